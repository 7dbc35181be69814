"""Inference of each field's value type, value format, cardinality and line item group from labelled documents."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from copy import replace
from itertools import combinations, pairwise
from statistics import mean
from typing import Literal, NamedTuple

from hmmie.core.documents import Document, KnownValue, Span
from hmmie.records.fields import Field, FieldOverride, parse_field_overrides
from hmmie.records.whole_mentions import infer_excluded_affixes
from hmmie.values import ParseContext, ValueFormat, ValueType, fit_value_format, infer_value_format, infer_value_type

#: A field is multivalued if it has distinct values in this fraction of the documents that mention it.
_MIN_MULTIVALUED_FRACTION = 0.15
#: Two fields form a group if they alternate in this fraction of the documents in which they repeat.
_MIN_ALTERNATING_FRACTION = 0.7
#: Both properties need this many supporting documents, but a field that occurs in only one can be multivalued.
_MIN_SUPPORTING_DOCUMENTS = 2
#: The weight of a document in which one field repeats and the other occurs once. A value that is stated once for a
#: whole list is only weak evidence against its belonging to each line item.
_ONE_SIDED_REPEAT_WEIGHT = 0.25
#: Limits the pairwise comparison of a text field's mentions within one document.
_MAX_COMPARED_MENTIONS = 50


class _FieldExample(NamedTuple):
    """The labelled mentions of one field in one document."""

    document: Document
    surface_texts: list[str]


def infer_fields(documents: Iterable[Document], type_specs: Mapping[str, str] | None = None) -> tuple[Field, ...]:
    """Return a `Field` for each label in `documents`, sorted by name.

    Args:
        documents: The labelled documents.
        type_specs: Specifications such as "date:dmy" or "text:many" by field name, which override the inference.

    Raises:
        InputError: If `type_specs` names an unknown field or holds an invalid specification.
    """
    examples_by_field: defaultdict[str, list[_FieldExample]] = defaultdict(list)
    label_sequences = []
    for document in documents:
        spans = _list_labelled_spans(document)
        labels = [span.label for span in spans]
        label_sequences.append(labels)
        for label in dict.fromkeys(labels):
            surface_texts = [document.text[span.start : span.end] for span in spans if span.label == label]
            examples_by_field[label].append(_FieldExample(document, surface_texts))

    overrides = parse_field_overrides(type_specs or {}, sorted(examples_by_field))
    fields = [_infer_field(name, examples_by_field[name], override) for name, override in overrides.items()]
    fields = _propagate_format_attribute(fields, "date_order", ("date", "datetime"))
    fields = _propagate_format_attribute(fields, "decimal_mark", ("number", "money"))
    return _assign_groups(fields, label_sequences)


def _list_labelled_spans(document: Document) -> list[Span]:
    """Return the spans of `document` in text order, with the first candidate of each group in `document.choices`."""
    first_candidates = [candidates[0] for candidates in document.choices if candidates]
    return sorted([*document.spans, *first_candidates], key=lambda span: span.start)


def _infer_field(name: str, examples: list[_FieldExample], override: FieldOverride) -> Field:
    """Return the field `name` with the value type, format and cardinality that `override` sets or `examples` show."""
    texts = [*example.surface_texts for example in examples]
    contexts = [
        ParseContext(document.text, document.timestamp) for document, surface_texts in examples for _ in surface_texts
    ]
    known_values = [*_list_known_values(example.document, name) for example in examples]
    typed_cells = [known_value.text for known_value in known_values if known_value.value is not None]
    value_type = override.value_type or _infer_type_with_cells(name, texts, typed_cells)
    value_format = infer_value_format(value_type, texts, contexts)
    if typed_cells:
        value_format = _fit_format_to_cells(name, value_type, value_format, examples, typed_cells)
    field = Field(name, value_type, replace(value_format, **override.format_overrides))
    excluded_affixes = infer_excluded_affixes(field, _iterate_certain_labels(name, examples))
    field = replace(field, value_format=replace(field.value_format, excluded_affixes=excluded_affixes))
    if override.is_multivalued is not None:
        return replace(field, is_multivalued=override.is_multivalued)
    multivalued_count = sum(_has_distinct_values(field, example) for example in examples)
    min_count = max(_MIN_MULTIVALUED_FRACTION * len(examples), min(_MIN_SUPPORTING_DOCUMENTS, len(examples)))
    return replace(field, is_multivalued=multivalued_count >= min_count)


def _iterate_certain_labels(name: str, examples: list[_FieldExample]) -> Iterator[tuple[str, Span]]:
    """Yield each label of the field `name` that is not one of several choices, with the text of its document."""
    for document, _ in examples:
        sole_candidates = [candidates[0] for candidates in document.choices if len(candidates) == 1]
        yield from ((document.text, span) for span in (*document.spans, *sole_candidates) if span.label == name)


def _infer_type_with_cells(name: str, texts: list[str], typed_cells: list[str]) -> ValueType:
    """Return the type of the sheet's `typed_cells` or, if they have none, of the mentions `texts`."""
    mention_type = infer_value_type(name, texts)
    cell_type = infer_value_type(name, typed_cells, keeps_units=True) if typed_cells else "text"
    has_currency_in_text_only = cell_type == "number" and mention_type == "money"
    return mention_type if cell_type == "text" or has_currency_in_text_only else cell_type


def _fit_format_to_cells(
    name: str, value_type: ValueType, value_format: ValueFormat, examples: list[_FieldExample], typed_cells: list[str]
) -> ValueFormat:
    """Return `value_format` with the units of `typed_cells`, and the settings that give mentions their known values."""
    if value_type == "quantity":
        value_format = replace(value_format, units=infer_value_format(value_type, typed_cells).units)
    pairs = [
        (text, known_value.value)
        for document, surface_texts in examples
        for known_value in _list_known_values(document, name)[:_MAX_COMPARED_MENTIONS]
        for text in surface_texts[:_MAX_COMPARED_MENTIONS]
        if known_value.value is not None
    ]
    return fit_value_format(value_type, value_format, pairs)


def _list_known_values(document: Document, name: str) -> list[KnownValue]:
    """Return the known values of the field `name` in the record and the line items of `document`."""
    return [*document.known_values.get(name, ()), *filter(None, (item.get(name) for item in document.known_items))]


def _has_distinct_values(field: Field, example: _FieldExample) -> bool:
    """Return whether the mentions in `example` denote more than one value.

    Two texts are distinct if they share under half of the shorter one's words, so "Dr. Osei" equals "Kofi Osei".
    """
    document, surface_texts = example
    if field.value_type != "text":
        parsed_values = (field.parse(text, document.text, document.timestamp) for text in surface_texts)
        return len({parsed.comparison_key for parsed in parsed_values if parsed.failure_reason is None}) > 1
    word_sets = [
        {word.strip(".,;:") for word in text.casefold().split()} for text in surface_texts[:_MAX_COMPARED_MENTIONS]
    ]
    return any(2 * len(first & second) < min(len(first), len(second)) for first, second in combinations(word_sets, 2))


def _propagate_format_attribute(
    fields: list[Field], attribute: Literal["date_order", "decimal_mark"], value_types: tuple[ValueType, ...]
) -> list[Field]:
    """Return `fields` with the format `attribute` set for all of `value_types`, if those that have it agree on it."""
    value_formats = [field.value_format for field in fields if field.value_type in value_types]
    known_values = {getattr(value_format, attribute) for value_format in value_formats} - {None}
    if len(known_values) != 1 or any(value_format.is_mixed for value_format in value_formats):
        return fields
    format_overrides = {attribute: known_values.pop()}
    return [
        replace(field, value_format=replace(field.value_format, **format_overrides))
        if field.value_type in value_types
        else field
        for field in fields
    ]


def _assign_groups(fields: list[Field], label_sequences: list[list[str]]) -> tuple[Field, ...]:
    """Return `fields` with `group_id` and `group_rank` set for those that repeat together.

    `label_sequences` holds the labels of each document in text order.
    """
    repeating_sequences = [labels for labels in label_sequences if len(set(labels)) < len(labels)]
    multivalued_names = [field.name for field in fields if field.is_multivalued]
    fields_by_name = {field.name: field for field in fields}
    for group_id, group in enumerate(_find_groups(multivalued_names, repeating_sequences)):
        for group_rank, name in enumerate(_sort_by_mean_position(group, repeating_sequences)):
            fields_by_name[name] = replace(fields_by_name[name], group_id=group_id, group_rank=group_rank)
    return tuple(fields_by_name.values())


def _find_groups(field_names: list[str], label_sequences: list[list[str]]) -> list[set[str]]:
    """Return the connected components of the graph that links alternating fields, sorted by their first name."""
    groups: list[set[str]] = []
    for first_name, second_name in combinations(field_names, 2):
        if not _are_alternating(first_name, second_name, label_sequences):
            continue
        pair = {first_name, second_name}
        merged_group = pair.union(*(group for group in groups if group & pair))
        groups = [group for group in groups if not group & pair]
        groups.append(merged_group)
    return sorted(groups, key=min)


def _are_alternating(first_name: str, second_name: str, label_sequences: list[list[str]]) -> bool:
    """Return whether two fields alternate where both repeat, and neither often repeats without the other."""
    alternating_count = 0
    repeating_weight = 0.0
    for labels in label_sequences:
        pair_labels = [label for label in labels if label in (first_name, second_name)]
        min_count, max_count = sorted((pair_labels.count(first_name), pair_labels.count(second_name)))
        if min_count > 1:
            repeating_weight += 1
            change_count = sum(label != next_label for label, next_label in pairwise(pair_labels))
            if change_count >= min_count:
                alternating_count += 1
        elif min_count == 1 and max_count > 1:
            repeating_weight += _ONE_SIDED_REPEAT_WEIGHT
    return alternating_count >= max(_MIN_SUPPORTING_DOCUMENTS, _MIN_ALTERNATING_FRACTION * repeating_weight)


def _sort_by_mean_position(group: set[str], label_sequences: list[list[str]]) -> list[str]:
    """Return the field names in `group`, sorted by the mean order of their first mentions and then by name."""
    field_orders = [list(dict.fromkeys(label for label in labels if label in group)) for labels in label_sequences]
    mean_positions = {
        name: mean(order.index(name) for order in field_orders if name in order and len(order) > 1) for name in group
    }
    return sorted(group, key=lambda name: (mean_positions[name], name))
