"""The settings with which a model is retrained after its fields were renamed, merged or removed."""

from dataclasses import replace

from hmmie.structures.topology import FieldTopology, Topology
from hmmie.web.review.renamed_settings import rename_settings


def test_settings_follow_renamed_fields(extractor):
    label_by_name = {"guests": "covers", "budget": None, "phone": "name"}
    model = replace(
        extractor,
        topology=Topology(fields={"guests": FieldTopology()}, groups={"items": ("guests", "budget", "date")}),
        field_overrides={"name": "text", "phone": "number", "guests": "number", "note": "ignore"},
    )
    renamed_model = rename_settings(model, [label_by_name.get(name, name) for name in model.field_names])
    assert renamed_model.topology == Topology(fields={"covers": FieldTopology()}, groups={"items": ("covers", "date")})
    assert renamed_model.field_overrides == {"name": "text", "covers": "number", "note": "ignore"}
