"""Aggregation of corrected mentions, in which a reviewer's choice of a value or a line item replaces the heuristics."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hmmie.db.corrections import CorrectionEntry, Corrections
from hmmie.db.predictions import Predictions
from hmmie.records.aggregation import Records, aggregate_mentions, flag_uncertain_items
from hmmie.records.direct_values import build_canonical_parser
from hmmie.records.line_items import LineItems
from hmmie.records.mentions import NO_MENTION, Mentions

#: The mention indices of each cell of a line item, by field index. A wrapped value has several.
type _Item = dict[int, list[int]]
#: A document index and a group id.
type _GroupKey = tuple[int, int]


def build_corrected_records(predictions: Predictions, corrections: Corrections) -> Records:
    """Return the records of `predictions`, which is the result of `merge_corrections` with `corrections`.

    A corrected single-valued field takes its first entry. A corrected cell has the confidence 1, or 0 if a value is
    unreadable. The typed values of line items are appended to `Records.parsed_values`, after those of the mentions.
    """
    if predictions.records:
        return predictions.records
    records = aggregate_mentions(predictions.mentions, predictions.fields, predictions.timestamps)
    corrected_items: dict[_GroupKey, dict[int, _Item]] = defaultdict(lambda: defaultdict(dict))
    for document_index, field_index in np.argwhere(corrections.build_field_mask(records.fields)).tolist():
        field = records.fields[field_index]
        entries = corrections.entries[document_index][field.name]
        value_indices = _locate_entries(records, predictions.mentions, document_index, field_index, entries)
        for entry, value_index in zip(entries, value_indices, strict=True):
            if entry.item_ordinal is not None and field.group_id is not None:
                item = corrected_items[document_index, field.group_id][entry.item_ordinal]
                item.setdefault(field_index, []).append(value_index)
        _set_cell(records, len(predictions.mentions.start), document_index, field_index, value_indices)
    if corrected_items:
        records = replace(records, line_items=_replace_items(records, corrected_items))
    flag_uncertain_items(records)
    return records


def _locate_entries(
    records: Records, mentions: Mentions, document_index: int, field_index: int, entries: Sequence[CorrectionEntry]
) -> list[int]:
    """Return the index of each of `entries` in `records.parsed_values`, to which the typed values are appended."""
    index_by_span = {
        (int(mentions.start[index]), int(mentions.end[index])): index
        for index in range(*mentions.offsets[document_index : document_index + 2])
        if mentions.field_index[index] == field_index
    }
    value_indices = []
    for entry in entries:
        if entry.span is not None:
            value_indices.append(index_by_span[entry.span])
            continue
        value_indices.append(len(records.parsed_values))
        records.parsed_values.append(build_canonical_parser(records.fields[field_index]).parse(entry.value or ""))
        records.surface_texts.append(entry.value or "")
    return value_indices


def _set_cell(
    records: Records, mention_count: int, document_index: int, field_index: int, value_indices: list[int]
) -> None:
    """Make the values at `value_indices` of `records.parsed_values` the content of a corrected cell."""
    if not records.fields[field_index].is_multivalued:
        value_indices = value_indices[:1]
        records.selected_mentions[document_index, field_index] = value_indices[0] if value_indices else NO_MENTION
    elif any(index >= mention_count for index in value_indices):
        records.multivalued_mentions[field_index][document_index] = value_indices
    is_readable = all(records.parsed_values[index].failure_reason is None for index in value_indices)
    records.confidence[document_index, field_index] = 1 if is_readable else 0


def _replace_items(records: Records, corrected_items: dict[_GroupKey, dict[int, _Item]]) -> LineItems:
    """Return `records.line_items`, with the items of each group in `corrected_items` replaced. Those are by ordinal."""
    old_items = records.line_items
    old_rows = zip(
        old_items.document_index.tolist(),
        old_items.group_id.tolist(),
        old_items.mention_indices.tolist(),
        old_items.cell_confidence.tolist(),
        strict=True,
    )
    rows = [row for row in old_rows if row[:2] not in corrected_items]
    continuations = dict(old_items.continuations)
    field_count = len(records.fields)
    for group_key, item_by_ordinal in corrected_items.items():
        for _, item in sorted(item_by_ordinal.items()):
            mention_indices = [item[index][0] if index in item else NO_MENTION for index in range(field_count)]
            rows.append((*group_key, mention_indices, [1.0] * field_count))
            continuations |= {cell[0]: cell[1:] for cell in item.values()}
    rows.sort(key=lambda row: row[0])
    document_indices, group_ids, mention_index_rows, cell_confidences = map(np.array, zip(*rows, strict=True))
    return old_items._replace(
        document_index=document_indices,
        ordinal=np.arange(len(rows)) - document_indices.searchsorted(document_indices) + 1,
        group_id=group_ids,
        mention_indices=mention_index_rows,
        continuations={first_mention: others for first_mention, others in continuations.items() if others},
        cell_confidence=cell_confidences,
    )
