"""Reviewers' corrections: loading, replacing, merging into predictions, and export as training documents.

A correction applies to every document with the same text hash, and sets all mentions of one field. It may instead
give values that are not in the text, such as a category. The order of its rows matters: a single-valued field stores
the first.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Annotated, NamedTuple, Self

import msgspec
import numpy as np
from sqlalchemy import Connection, func, select

from hmmie.core.documents import Document, KnownValue, Span
from hmmie.core.errors import InputError
from hmmie.core.messages import quote_text
from hmmie.db.bulk import Cell, build_in_clause
from hmmie.db.catalog import load_extractor_ids, load_fields
from hmmie.db.database import Database
from hmmie.db.predictions import MentionRow, Predictions, build_mentions, list_mention_rows
from hmmie.db.stored_documents import StoredDocument, load_archived_documents, load_documents
from hmmie.records.columns import UNSTORABLE_CHARACTER_PATTERN
from hmmie.records.direct_values import DirectValues, build_canonical_parser, format_canonical_text
from hmmie.records.fields import Field
from hmmie.values import UNPARSED_TYPES

_MAX_ITEM_ORDINAL = 1_000_000


class CorrectionEntry(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One corrected mention or value. It has one of `span`, `value` and `typed_text`.

    Attributes:
        span: The start and end offsets of a mention.
        value: The canonical text of a value.
        typed_text: A value as someone typed it. It is stored as `value`.
        item_ordinal: The 1-based position of its line item within the field's group, or None to infer the item.
    """

    span: tuple[int, int] | None = None
    value: str | None = None
    typed_text: str | None = msgspec.field(name="text", default=None)
    item_ordinal: Annotated[int, msgspec.Meta(ge=1, le=_MAX_ITEM_ORDINAL)] | None = msgspec.field(
        name="item", default=None
    )


#: An entry, the [start, end] offsets of a mention, or a value: a text as someone typed it, or a typed value.
type CorrectedValue = CorrectionEntry | Sequence[int] | str | Decimal | date | time
#: By field name, all its mentions or values, or None to restore the model's predictions.
type CorrectionUpdate = Mapping[str, Sequence[CorrectedValue] | None]
#: By field name, its stored entries in order. An empty list means that it has no value.
type EntriesByLabel = Mapping[str, list[CorrectionEntry]]

_CORRECTION_CONFIDENCE = 1.0


class Corrections(NamedTuple):
    """The corrections of a batch of documents.

    Attributes:
        entries: The corrected fields of each document.
        is_outdated: Whether the document has corrections that all refer to an earlier text. Bool, shape
            (document_count,).
    """

    entries: Sequence[EntriesByLabel]
    is_outdated: np.ndarray

    @classmethod
    def create_empty(cls, document_count: int) -> Self:
        """Return the corrections of `document_count` documents that have none."""
        return cls([frozendict()] * document_count, np.zeros(document_count, bool))

    def build_field_mask(self, fields: Sequence[Field]) -> np.ndarray:
        """Return whether each of `fields` is corrected in each document. Bool, shape (document_count, field_count)."""
        is_corrected = np.zeros((len(self.entries), len(fields)), bool)
        for document_index, entries_by_label in enumerate(self.entries):
            if entries_by_label:
                is_corrected[document_index] = [field.name in entries_by_label for field in fields]
        return is_corrected


def load_corrections(database: Database, connection: Connection, documents: Sequence[StoredDocument]) -> Corrections:
    """Load the corrections that apply to `documents`."""
    table = database.tables.corrections
    has_same_text = build_in_clause(connection, table.c.text_hash, {document.text_hash for document in documents})
    entries_by_text_hash: dict[str, dict[str, list[CorrectionEntry]]] = defaultdict(dict)
    for row in connection.execute(select(table).where(has_same_text).order_by(table.c.id)):
        field_entries = entries_by_text_hash[row.text_hash].setdefault(row.label, [])
        if row.start_offset is not None:
            field_entries.append(CorrectionEntry((row.start_offset, row.end_offset), item_ordinal=row.item_ordinal))
        elif row.value is not None:
            field_entries.append(CorrectionEntry(value=row.value, item_ordinal=row.item_ordinal))
    entries = [entries_by_text_hash[document.text_hash] for document in documents]

    has_same_id = build_in_clause(connection, table.c.document_id, [document.id for document in documents])
    corrected_ids = set(connection.scalars(select(table.c.document_id).where(has_same_id)))
    is_outdated = [
        document.id in corrected_ids and not entries_by_label
        for document, entries_by_label in zip(documents, entries, strict=True)
    ]
    return Corrections(entries, np.array(is_outdated, bool))


def replace_corrections(
    database: Database, connection: Connection, document: StoredDocument, update: CorrectionUpdate
) -> None:
    """Replace the corrections of the fields in `update` for the text of `document`. Records are not rebuilt.

    Raises:
        InputError: If `update` names an unknown field, has offsets that are empty or outside the text, or has a value
            that its field cannot parse.
    """
    field_by_name = {stored_field.field.name: stored_field.field for stored_field in load_fields(database, connection)}
    shared_cells = {
        "document_id": document.id,
        "text_hash": document.text_hash,
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    rows = []
    for label, corrected_values in update.items():
        if label not in field_by_name:
            raise InputError(f"there is no field {label!r}; add it first")
        if corrected_values is not None:
            value_cells = _build_correction_cells(document, field_by_name[label], corrected_values)
            rows += [{**shared_cells, "label": label, **cells} for cells in value_cells]
    table = database.tables.corrections
    has_updated_label = build_in_clause(connection, table.c.label, update)
    connection.execute(table.delete().where(table.c.text_hash == document.text_hash, has_updated_label))
    if rows:
        connection.execute(table.insert(), rows)


def _build_correction_cells(
    document: StoredDocument, field: Field, corrected_values: Sequence[CorrectedValue]
) -> list[dict[str, Cell]]:
    """Return the cells of a row for each distinct mention or value, or one row of NULLs if there is none."""
    entries = dict.fromkeys(_build_stored_entry(document, field, value) for value in corrected_values)
    if len({entry.span is None for entry in entries if entry.item_ordinal is None}) > 1:
        raise InputError(f"the field {field.name!r} has both spans and typed values; give only one of the two")
    rows: list[dict[str, Cell]] = []
    for entry in entries or [CorrectionEntry()]:
        start, end = entry.span or (None, None)
        span_cells = {"start_offset": start, "end_offset": end, "text": entry.span and document.text[start:end]}
        rows.append({**span_cells, "value": entry.value, "item_ordinal": entry.item_ordinal})
    return rows


def _build_stored_entry(document: StoredDocument, field: Field, corrected_value: CorrectedValue) -> CorrectionEntry:
    """Return `corrected_value` as an entry with a valid span or a canonical value."""
    match corrected_value:
        case CorrectionEntry():
            entry = corrected_value
        case str():
            entry = CorrectionEntry(typed_text=corrected_value)
        case Decimal():
            entry = CorrectionEntry(value=f"{corrected_value:f}")
        case date() | time():
            entry = CorrectionEntry(value=str(corrected_value))
        case _:
            entry = CorrectionEntry((corrected_value[0], corrected_value[1]))
    if entry.span is None:
        return CorrectionEntry(value=_canonicalize_value(document, field, entry), item_ordinal=entry.item_ordinal)
    start, end = entry.span
    text_length = len(document.text)
    if not 0 <= start < end <= text_length:
        raise InputError(
            f"the span {start} to {end} is empty or outside the text of {text_length} characters; select some words"
        )
    return CorrectionEntry(entry.span, item_ordinal=entry.item_ordinal)


def _canonicalize_value(document: StoredDocument, field: Field, entry: CorrectionEntry) -> str:
    """Return the canonical text of `entry`. A typed text is read in the format of `field`, or else as canonical."""
    text = UNSTORABLE_CHARACTER_PATTERN.sub("\ufffd", entry.typed_text or entry.value or "")
    parsed_values = [build_canonical_parser(field).parse(text, document.text, document.timestamp)]
    if entry.typed_text:
        parsed_values.insert(0, field.parse(text, document.text, document.timestamp))
    for parsed_value in parsed_values:
        if parsed_value.serialized:
            return format_canonical_text(parsed_value)
    reason = parsed_values[0].failure_reason or "empty"
    raise InputError(f"{quote_text(text)} is no value of {field.name!r} ({reason}); type it again")


def merge_corrections(predictions: Predictions, corrections: Corrections) -> Predictions:
    """Return `predictions` with `corrections` applied. Neither argument is modified.

    The result lacks the typed values, which `build_corrected_records` adds.

    A predicted mention is dropped if its field is corrected, or if it overlaps a corrected mention of another field
    of the same extractor that the predictions of that field did not overlap.
    """
    is_corrected = corrections.build_field_mask(predictions.fields)
    if not is_corrected.any():
        return predictions
    mentions = predictions.mentions
    merged_rows = [
        *_merge_mention_rows(document_index, predictions, predicted_rows, corrections.entries[document_index])
        for document_index, predicted_rows in enumerate(mentions.split_by_document(list_mention_rows(mentions)))
    ]
    miss_probability = np.where(is_corrected, 0, mentions.miss_probability)
    direct_values = _select_uncorrected_categories(predictions, corrections)
    return replace(
        predictions,
        mentions=build_mentions(mentions.texts, merged_rows, miss_probability, direct_values),
        is_evaluated=predictions.is_evaluated | is_corrected,
        records=None,
    )


def _select_uncorrected_categories(predictions: Predictions, corrections: Corrections) -> DirectValues:
    """Return the predicted categories of the cells that are not corrected."""
    direct_values = {}
    for field_index, field in enumerate(predictions.fields):
        predicted_cells = predictions.mentions.direct_values.get(field_index, [()] * len(corrections.entries))
        cells = [
            () if field.name in entries_by_label else predicted_cell
            for predicted_cell, entries_by_label in zip(predicted_cells, corrections.entries, strict=True)
        ]
        if any(cells):
            direct_values[field_index] = cells
    return direct_values


def _merge_mention_rows(
    document_index: int, predictions: Predictions, predicted_rows: list[MentionRow], entries_by_label: EntriesByLabel
) -> list[MentionRow]:
    """Return the corrected mentions of one document, and those of its `predicted_rows` that remain valid."""
    if not entries_by_label:
        return predicted_rows
    text = predictions.mentions.texts[document_index]
    # A confirmed prediction keeps its normalized text, so that its value does not change.
    normalized_texts = {(row.start, row.end): row.normalized_text for row in predicted_rows}
    corrected_rows = []
    for field_index, field in enumerate(predictions.fields):
        for start, end in {entry.span for entry in entries_by_label.get(field.name, ()) if entry.span}:
            normalized_text = normalized_texts.get((start, end), text[start:end])
            corrected_rows.append(
                MentionRow(document_index, start, end, field_index, _CORRECTION_CONFIDENCE, normalized_text)
            )
    return corrected_rows + [
        row
        for row in predicted_rows
        if predictions.fields[row.field_index].name not in entries_by_label
        and _find_overlapping_fields(row, corrected_rows) <= _find_overlapping_fields(row, predicted_rows)
    ]


def _find_overlapping_fields(row: MentionRow, other_rows: list[MentionRow]) -> set[int]:
    """Return the field indices of those `other_rows` that overlap `row`."""
    return {other.field_index for other in other_rows if other.start < row.end and row.start < other.end}


def labelled_documents(database: Database, name: str | None = None) -> list[Document]:
    """Return one training document for each distinct text that has corrections, even if it has been pruned.

    Args:
        database: The reviewed database.
        name: The extractor whose fields to return, or None for the fields of all extractors.

    Returns:
        Documents whose `spans` are the corrected mentions, whose `known_values` are the corrected cells, whose
        `known_items` are the corrected line items, and whose `unknown` holds the uncorrected fields.
    """
    columns = database.tables.documents.c
    has_corrections = columns.text_hash.in_(select(database.tables.corrections.c.text_hash))
    first_id_query = select(func.min(columns.id)).where(has_corrections).group_by(columns.text_hash)
    with database.begin_read() as connection:
        documents = load_documents(database, connection, sorted(connection.scalars(first_id_query)))
        documents += load_archived_documents(database, connection)
        extractor_id = load_extractor_ids(database, connection).get(name or "")
        fields = [
            stored_field.field
            for stored_field in load_fields(database, connection)
            if name is None or stored_field.extractor_id == extractor_id
        ]
        corrections = load_corrections(database, connection, documents)
    return [
        _build_labelled_document(document, entries_by_label, fields, database.name)
        for document, entries_by_label in zip(documents, corrections.entries, strict=True)
        if any(field.name in entries_by_label for field in fields)
    ]


def _build_labelled_document(
    document: StoredDocument, entries_by_label: EntriesByLabel, fields: Sequence[Field], database_name: str
) -> Document:
    """Return `document` labelled with its corrections of `fields`. Its line number is its database id."""
    spans = []
    known_values = {}
    for name, field in {field.name: field for field in fields if field.name in entries_by_label}.items():
        entries = entries_by_label[name]
        spans += [Span(name, *entry.span, document.text[slice(*entry.span)]) for entry in entries if entry.span]
        known_values[name] = [_build_known_value(document, field, entry) for entry in entries]
    # Span labels cannot overlap, but choices can, so each span of an inner field is a choice of one candidate.
    nested_labels = _find_nested_labels(spans)
    spans = sorted(set(spans), key=lambda span: span.start)
    return Document(
        id=document.name,
        text=document.text,
        spans=[span for span in spans if span.label not in nested_labels],
        choices=[[span] for span in spans if span.label in nested_labels],
        source=database_name,
        line=document.id or None,
        timestamp=document.timestamp,
        unknown=frozenset(field.name for field in fields).difference(entries_by_label),
        known_values=known_values,
        known_items=_build_known_items(document, entries_by_label, fields),
    )


def _find_nested_labels(spans: Sequence[Span]) -> set[str]:
    """Return the labels of those `spans` that start inside an earlier or longer span of another field."""
    nested_labels = set()
    outer_span = None
    for span in sorted(spans, key=lambda span: (span.start, -span.end)):
        if outer_span is None or span.start >= outer_span.end:
            outer_span = span
        elif span.label != outer_span.label:
            nested_labels.add(span.label)
    return nested_labels


def _build_known_items(
    document: StoredDocument, entries_by_label: EntriesByLabel, fields: Sequence[Field]
) -> list[dict[str, KnownValue | None]]:
    """Return the corrected line items of `document`, each with a key for every corrected field of its group."""
    item_fields = [field for field in fields if field.group_id is not None and field.name in entries_by_label]
    items: dict[tuple[int | None, int], dict[str, KnownValue | None]] = {}
    for field in item_fields:
        group_names = [other.name for other in item_fields if other.group_id == field.group_id]
        for entry in entries_by_label[field.name]:
            if entry.item_ordinal is not None:
                item = items.setdefault((field.group_id, entry.item_ordinal), dict.fromkeys(group_names))
                value = _build_known_value(document, field, entry)
                first_lines = item[field.name]
                item[field.name] = KnownValue(f"{first_lines.text} {value.text}") if first_lines else value
    return [items[key] for key in sorted(items)]


def _build_known_value(document: StoredDocument, field: Field, entry: CorrectionEntry) -> KnownValue:
    """Return the mention or the canonical value of `entry` as an expected value of `field`."""
    if entry.span:
        return KnownValue(document.text[slice(*entry.span)])
    text = entry.value or ""
    return KnownValue(
        text, None if field.value_type in UNPARSED_TYPES else build_canonical_parser(field).parse(text).value
    )
