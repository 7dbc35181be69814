"""The rows of line items that the mentions of each group form, and their cells."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.records.fields import Field
from hmmie.records.item_loop import build_loop_steps, decode_row_starts, get_loop_state, list_groups
from hmmie.records.mentions import NO_MENTION, Mentions


class LineItems(NamedTuple):
    """The line items of a batch, sorted by document and then by their first mention.

    Attributes:
        document_index: Int64, shape (item_count,). The index of each item's document.
        ordinal: Int64, shape (item_count,). The 1-based position of each item within its document.
        group_id: Int64, shape (item_count,). The `Field.group_id` of each item's fields.
        mention_indices: Int64, shape (item_count, field_count). The first mention of each cell, or `NO_MENTION`.
        continuations: By the first mention of a cell whose value wraps, its further mentions.
        cell_confidence: Float64, shape (item_count, field_count). The probability that each cell is correct, which is 1
            for a field of another group.
        sum_mismatches: By the document and field index of amounts that fail to add up, and of their total, the reason.
    """

    document_index: np.ndarray
    ordinal: np.ndarray
    group_id: np.ndarray
    mention_indices: np.ndarray
    continuations: dict[int, list[int]]
    cell_confidence: np.ndarray
    sum_mismatches: dict[tuple[int, int], str]

    @property
    def confidence(self) -> np.ndarray:
        """The probability that all cells of each item are correct: float64, shape (item_count,)."""
        return self.cell_confidence.prod(axis=1)

    def list_cell_mentions(self, first_mention: int) -> list[int]:
        """Return all mentions of the cell that `first_mention`, an entry of `mention_indices`, begins."""
        return [] if first_mention == NO_MENTION else [first_mention, *self.continuations.get(first_mention, ())]


def build_line_items(mentions: Mentions, fields: Sequence[Field]) -> LineItems:
    """Return the line items formed by the mentions of those `fields` that have a `group_id`."""
    groups = list_groups(fields)
    if not groups:
        no_indices = np.empty(0, np.int64)
        no_cells = np.empty((0, len(fields)))
        return LineItems(no_indices, no_indices, no_indices, no_cells.astype(np.int64), {}, no_cells, {})
    row_starts = find_row_starts(mentions, fields)
    grouped_mentions = np.flatnonzero(row_starts != NO_MENTION)
    first_mentions, item_indices = np.unique(row_starts[grouped_mentions], return_inverse=True)
    cell_indices = item_indices * len(fields) + mentions.field_index[grouped_mentions]
    mention_indices = np.full((len(first_mentions), len(fields)), NO_MENTION)
    filled_cells, first_indices = np.unique(cell_indices, return_index=True)
    mention_indices.put(filled_cells, grouped_mentions[first_indices])

    continuations: dict[int, list[int]] = {}
    cell_starts = mention_indices.take(cell_indices)
    for first_mention, mention_index in np.c_[cell_starts, grouped_mentions][cell_starts != grouped_mentions].tolist():
        continuations.setdefault(first_mention, []).append(mention_index)

    document_indices = mentions.document_index[first_mentions]
    group_ids = np.array([field.group_id or 0 for field in fields])[mentions.field_index[first_mentions]]
    cell_confidences = np.ones(mention_indices.shape)
    np.multiply.at(cell_confidences.reshape(-1), cell_indices, mentions.confidence[grouped_mentions])
    for field_index in (*group for group in groups):
        field = fields[field_index]
        is_empty = (mention_indices[:, field_index] == NO_MENTION) & (group_ids == field.group_id)
        # A corrected field has no missed mention.
        no_miss_probabilities = 1 - mentions.miss_probability[document_indices[is_empty], field_index]
        cell_confidences[is_empty, field_index] = no_miss_probabilities.clip(min=get_loop_state(field).empty_confidence)
    ordinals = np.arange(len(first_mentions)) - document_indices.searchsorted(document_indices) + 1
    return LineItems(document_indices, ordinals, group_ids, mention_indices, continuations, cell_confidences, {})


def find_row_starts(mentions: Mentions, fields: Sequence[Field]) -> np.ndarray:
    """Return the first mention of each mention's row, or `NO_MENTION` without one: int64, shape (mention_count,)."""
    row_starts = np.full(len(mentions.start), NO_MENTION)
    for group in list_groups(fields):
        steps = build_loop_steps(mentions, fields, group)
        opens_row = decode_row_starts(steps, fields, group)
        row_starts[steps.mention_indices] = steps.mention_indices[opens_row][opens_row.cumsum() - 1]
    return row_starts
