"""The training settings of a model, under the names that its fields have been given in the review page."""

from collections.abc import Mapping
from dataclasses import replace

from hmmie.db.catalog import ModelLabels
from hmmie.extractor import Extractor


def rename_settings(extractor: Extractor, labels: ModelLabels) -> Extractor:
    """Return a copy of `extractor`, only for `retrain`, whose per-field settings are keyed by `labels`.

    The settings of a removed field, and of one that was merged into another field of `extractor`, are dropped.
    """
    label_by_name = dict(zip(extractor.field_names, labels, strict=True))
    unchanged_names = {name for name, label in label_by_name.items() if name == label}

    def get_label(name: str) -> str | None:
        """Return the new key for the settings of the field `name`, or None to drop them."""
        label = label_by_name.get(name, name)
        return None if label != name and label in unchanged_names else label

    def rename_keys[Setting](settings: Mapping[str, Setting]) -> dict[str, Setting]:
        """Return `settings` with their new keys."""
        return {label: setting for name, setting in settings.items() if (label := get_label(name))}

    topology = extractor.topology
    groups = {name: tuple(rename_keys(dict.fromkeys(members))) for name, members in topology.groups.items()}
    return replace(
        extractor,
        topology=replace(
            topology,
            fields=rename_keys(topology.fields),
            groups={name: members for name, members in groups.items() if members},
        ),
        field_overrides=rename_keys(extractor.field_overrides),
        categories=rename_keys(extractor.categories),
    )
