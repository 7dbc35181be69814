"""The separation of category fields from extracted fields, before training."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from hmmie.core.documents import Document, KnownValue
from hmmie.core.errors import InputError
from hmmie.evaluation.gold_index import collect_field_names
from hmmie.records.fields import parse_field_overrides
from hmmie.training.label_merging import collect_all_field_names, remove_fields

logger = logging.getLogger(__name__)


class FieldPartition(NamedTuple):
    """The fields of a training set, by the model that learns them.

    Attributes:
        documents: The documents. A category has only known values in them, and an unlearnable field has no labels.
        category_names: The sorted names of the category fields.
        span_type_specs: The user's specifications of the other fields.
    """

    documents: list[Document]
    category_names: list[str]
    span_type_specs: dict[str, str]


def partition_fields(documents: Sequence[Document], type_specs: Mapping[str, str]) -> FieldPartition:
    """Find the category fields: those that `type_specs` names, and the others that have values but no mentions.

    Raises:
        InputError: If `type_specs` is invalid, or no field can be learned.
    """
    span_names = collect_field_names(documents)
    category_names = []
    unlearnable_names = []
    for name, override in parse_field_overrides(type_specs, sorted(collect_all_field_names(documents))).items():
        # A value that was searched for and not located makes its field unknown, which a category never is.
        has_classes = any(document.known_values.get(name) and name not in document.unknown for document in documents)
        if override.value_type == "category" or (
            override.value_type is None and has_classes and name not in span_names
        ):
            category_names.append(name)
        elif name not in span_names:
            unlearnable_names.append(name)
    if not span_names and not category_names:
        raise InputError(
            f"{documents[0].source or 'the input'}: has no labelled spans to learn from; label some text first"
        )
    if unlearnable_names:
        logger.warning("Left out %s, of which no value is in the documents", ", ".join(map(repr, unlearnable_names)))
    return FieldPartition(
        documents=[
            _convert_to_classes(remove_fields(document, unlearnable_names), category_names) for document in documents
        ],
        category_names=category_names,
        span_type_specs={
            name: type_specs[name] for name in type_specs if name in span_names and name not in category_names
        },
    )


def _convert_to_classes(document: Document, category_names: Sequence[str]) -> Document:
    """Return `document` without mentions of `category_names`. A span gives the class where no value is known."""
    if not category_names:
        return document
    classes = {
        span.label: [KnownValue(document.text[span.start : span.end])]
        for span in document.spans
        if span.label in category_names
    }
    return replace(remove_fields(document, category_names), known_values=classes | dict(document.known_values))
