"""The candidates for the cells of each line: the spans of the tagger, and the table cells and numbers near them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.inference.candidates import Candidates
from hmmie.inference.rows.line_index import LineIndex, Ranges
from hmmie.records.fields import Field

#: A line gets candidates from its cells and words only if it or a neighbour has a span of this confidence.
_MIN_LINE_CONFIDENCE = 0.02


class CellCandidates(NamedTuple):
    """Distinct spans within one line each, sorted by slot and offsets. Each array has the shape (candidate_count,).

    A *slot* is a pair of a line and a field of the group, with the index `line * member_count + member`.

    Attributes:
        lines: Int64. The index into `LineIndex.lines`.
        members: Int64. The index of the field within its group.
        starts: Int64. The offset in `LineIndex.text` of the first code point.
        ends: Int64. The offset after the last one.
        confidences: Float64. The confidence of the tagger, which is 0 for a span that it did not propose.
        slots: Int64. The slot.
    """

    lines: np.ndarray
    members: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    confidences: np.ndarray
    slots: np.ndarray


def build_cell_candidates(
    index: LineIndex, candidates: Candidates, confidences: np.ndarray, fields: Sequence[Field], group: Sequence[int]
) -> CellCandidates:
    """Return the candidates of the fields `group`.

    Args:
        index: The texts of a batch.
        candidates: The spans of the tagger in these texts.
        confidences: Float, shape (span_count,). Their calibrated confidences.
        fields: The fields of the tagger.
        group: Indices into `fields`.
    """
    member_by_field = np.full(len(fields), -1)
    member_by_field[list(group)] = np.arange(len(group))
    span_indices = np.flatnonzero(member_by_field[candidates.field_indices] >= 0)
    document_starts = index.document_starts[candidates.document_indices[span_indices]]
    line_ranges, source_indices = _split_at_lines(
        index, document_starts + candidates.starts[span_indices], document_starts + candidates.ends[span_indices]
    )
    span_indices = span_indices[source_indices]
    columns = [(*line_ranges, member_by_field[candidates.field_indices[span_indices]], confidences[span_indices])]

    is_active = np.zeros(len(index.lines.starts), bool)
    is_active[index.lines.find_containing(line_ranges.starts[confidences[span_indices] >= _MIN_LINE_CONFIDENCE])] = True
    is_active = (is_active + index.shift_lines(is_active, -1) + index.shift_lines(is_active, 1)) > 0
    for member, field_index in enumerate(group):
        is_text = fields[field_index].value_type == "text"
        ranges = index.cells if is_text else index.words
        is_proposed = is_active[index.lines.find_containing(ranges.starts)]
        is_proposed &= np.logical_or.reduceat(index.is_letter if is_text else index.is_digit, ranges.starts)
        count = is_proposed.sum()
        columns.append((ranges.starts[is_proposed], ranges.ends[is_proposed], np.full(count, member), np.zeros(count)))

    starts, ends, members, masses = map(np.concatenate, zip(*columns, strict=True))
    lines = index.lines.find_containing(starts)
    slots = lines * len(group) + members
    order = np.lexsort((ends, starts, slots))
    is_new = np.diff(np.c_[slots, starts, ends][order], axis=0, prepend=-1).any(axis=1)
    summed_masses = np.bincount(is_new.cumsum() - 1, masses[order]).clip(max=1)
    order = order[is_new]
    return CellCandidates(lines[order], members[order], starts[order], ends[order], summed_masses, slots[order])


def _split_at_lines(index: LineIndex, starts: np.ndarray, ends: np.ndarray) -> tuple[Ranges, np.ndarray]:
    """Return the non-blank part on each line of the spans from `starts` to `ends`, and the index of its span."""
    first_lines = index.lines.ends.searchsorted(starts, "right")
    line_counts = (index.lines.starts.searchsorted(ends) - first_lines).clip(min=0)
    source_indices = np.arange(len(starts)).repeat(line_counts)
    lines = first_lines[source_indices] + np.arange(len(source_indices)) - source_indices.searchsorted(source_indices)
    range_starts = np.maximum(starts[source_indices], index.lines.starts[lines])
    return Ranges(range_starts, np.minimum(ends[source_indices], index.lines.ends[lines])), source_indices
