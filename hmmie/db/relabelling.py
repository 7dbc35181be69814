"""The mapping from the fields of a model to those of a database, in which they may be renamed, merged or removed.

`models.labels` has the database's name for each output of a model, or null for a field that was removed.
"""

from collections.abc import Sequence
from copy import replace

import numpy as np

from hmmie.db.catalog import ExtractorSchema, ModelLabels
from hmmie.db.predictions import build_mentions, list_mention_rows
from hmmie.records.fields import Field
from hmmie.records.mentions import Mentions


def relabel_fields(model_fields: Sequence[Field], labels: ModelLabels) -> list[Field]:
    """Return `model_fields` under their `labels`. Of merged fields, the one that kept its name gives the settings."""
    field_by_label: dict[str, Field] = {}
    for field, label in zip(model_fields, labels, strict=True):
        if label is not None and (label == field.name or label not in field_by_label):
            field_by_label[label] = replace(field, name=label)
    return list(field_by_label.values())


def relabel_mentions(mentions: Mentions, schema: ExtractorSchema) -> tuple[Mentions, list[Field]]:
    """Return `mentions` of the current model of `schema` as mentions of all fields of `schema`, and those fields."""
    fields = [stored_field.field for stored_field in schema.fields]
    field_names = [field.name for field in fields]
    new_indices = {index: field_names.index(label) for index, label in enumerate(schema.model_labels) if label}
    # Of two merged mentions with the same start, which is part of the key of `spans`, the longer one is kept.
    row_by_key = {}
    for row in sorted(list_mention_rows(mentions)):
        if (new_index := new_indices.get(row.field_index)) is not None:
            row_by_key[row.document_index, row.start, new_index] = row._replace(field_index=new_index)
    miss_probability = np.zeros((len(mentions.texts), len(fields)), np.float32)
    for old_index, new_index in new_indices.items():
        new_column = miss_probability[:, new_index]
        np.maximum(new_column, mentions.miss_probability[:, old_index], out=new_column)
    direct_values = {
        new_indices[index]: cells for index, cells in mentions.direct_values.items() if index in new_indices
    }
    return build_mentions(mentions.texts, list(row_by_key.values()), miss_probability, direct_values), fields
