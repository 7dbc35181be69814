"""Alignment of the known line items of a document to its text.

A value such as a quantity of 1 occurs many times, so cells are not located one by one. Each row gets candidate
*placements*, in which its cells are close together, and a dynamic program chooses disjoint placements in row order.
"""

import math
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from hmmie.training.searchable_document import TextRange

#: One occurrence of a value. It has several ranges if it wraps around other cells.
type Occurrence = tuple[TextRange, ...]
#: The occurrences of each cell of a row by field name, in text order.
type RowCandidates = Mapping[str, Sequence[Occurrence]]
#: The chosen occurrence of each located cell by field name.
type AlignedRow = dict[str, Occurrence]

# A placement scores 1 for each cell, less these costs for its extent.
_LINE_COST = 0.2
_CHARACTER_COST = 1e-4
#: A cell is at most this many lines from the anchor of its placement.
_MAX_LINE_DISTANCE = 4
#: A cell anchors placements only if it has at most this many times the occurrences of the rarest cell of its row.
_MAX_ANCHOR_RATIO = 4
#: Rows are aligned out of order only if that raises the total score by this much.
_MIN_REORDERING_GAIN = 0.5
#: The weight of the rows of the same document, relative to those of others, as evidence for a column.
_SAME_DOCUMENT_WEIGHT = 3
_NUMBER_PATTERN = re.compile(r"\d+(?:[.,]\d+)*")
#: Numbers are counted within this many characters of an occurrence.
_MAX_CONTEXT_LENGTH = 200


class _Placement(NamedTuple):
    """Occurrences of the cells of one row, which extend from `start` to `end`."""

    score: float
    start: int
    end: int
    row_index: int
    cells: AlignedRow


class _Chain(NamedTuple):
    """A linked list of placements in row and text order, from its last one. `score` is their total."""

    score: float
    placement: _Placement
    previous: _Chain | None


class _Lines:
    """The line breaks of a text."""

    def __init__(self, text: str) -> None:
        """Find the offsets of the line breaks of `text`."""
        self._text = text
        self._break_offsets = [match.start() for match in re.finditer("\n", text)]

    def get_index(self, offset: int) -> int:
        """Return the 0-based line of `offset`."""
        return bisect_left(self._break_offsets, offset)

    def describe_column(self, occurrence: Occurrence) -> tuple[tuple[str, int], ...]:
        """Return the counts of numbers before and after `occurrence` on its line, which identify its column."""
        start, end = occurrence[0]
        text_before = self._text[max(0, start - _MAX_CONTEXT_LENGTH) : start].rpartition("\n")[2]
        text_after = self._text[end : end + _MAX_CONTEXT_LENGTH].partition("\n")[0]
        count_before = len(_NUMBER_PATTERN.findall(text_before))
        count_after = len(_NUMBER_PATTERN.findall(text_after))
        return ("before", count_before), ("after", count_after)


def align_items(texts: Sequence[str], rows_by_text: Sequence[Sequence[RowCandidates]]) -> list[list[AlignedRow]]:
    """Return, for each row of each of `texts`, the occurrences that are its cells. No two of them overlap.

    If a value occurs twice on the line of its row, as an amount that equals the unit price does, the column is that of
    the rows without such ambiguity.
    """
    lines_by_text = list(map(_Lines, texts))
    alignments = list(map(_align_rows, lines_by_text, rows_by_text, strict=True))
    column_counts = list(map(_count_columns, lines_by_text, rows_by_text, alignments, strict=True))
    corpus_counts: Counter[tuple[str, str, int]] = Counter()
    for document_counts in column_counts:
        corpus_counts.update(document_counts)
    for lines, rows, alignment, document_counts in zip(
        lines_by_text, rows_by_text, alignments, column_counts, strict=True
    ):
        _choose_columns(lines, rows, alignment, document_counts, corpus_counts)
    return alignments


def _align_rows(lines: _Lines, rows: Sequence[RowCandidates]) -> list[AlignedRow]:
    """Return the cells of each of `rows`, which are in text order unless another order locates more."""
    placements = [_list_placements(lines, row_index, row) for row_index, row in enumerate(rows)]
    all_placements = [*row_placements for row_placements in placements]
    in_order = _add_greedily(_find_best_chain(placements), all_placements)
    out_of_order = _add_greedily([], all_placements)
    gain = sum(placement.score for placement in out_of_order) - sum(placement.score for placement in in_order)
    cells_by_row = {
        placement.row_index: placement.cells
        for placement in (out_of_order if gain > _MIN_REORDERING_GAIN else in_order)
    }
    return [dict(cells_by_row.get(row_index, {})) for row_index in range(len(rows))]


def _list_placements(lines: _Lines, row_index: int, row: RowCandidates) -> list[_Placement]:
    """Return a placement around each occurrence of the rarer cells of `row`."""
    names = sorted((name for name in row if row[name]), key=lambda name: len(row[name]))
    placements = {}
    for anchor_name in names:
        if len(row[anchor_name]) > _MAX_ANCHOR_RATIO * len(row[names[0]]):
            break
        for anchor in row[anchor_name]:
            cells = {anchor_name: anchor}
            for name in names:
                if name != anchor_name and (occurrence := _find_nearest(lines, row[name], anchor, cells)):
                    cells[name] = occurrence
            # The cells of other lines may belong to other rows, if this row's own are missing from the text.
            anchor_line = lines.get_index(anchor[0].start)
            same_line_cells = {
                name: cell for name, cell in cells.items() if lines.get_index(cell[0].start) == anchor_line
            }
            for variant in (cells, same_line_cells):
                placements[frozenset(variant.items())] = _score_placement(lines, row_index, variant)
    return list(placements.values())


def _find_nearest(
    lines: _Lines, occurrences: Sequence[Occurrence], anchor: Occurrence, cells: AlignedRow
) -> Occurrence | None:
    """Return the one of `occurrences` that is nearest to `anchor` and overlaps none of `cells`, or None."""
    anchor_line = lines.get_index(anchor[0].start)

    def measure_distance(occurrence: Occurrence) -> tuple[int, int]:
        """Return the distance of `occurrence` from `anchor` in lines, and in characters."""
        gap_length = max(occurrence[0].start - anchor[0].end, anchor[0].start - occurrence[0].end)
        return abs(lines.get_index(occurrence[0].start) - anchor_line), gap_length

    index = bisect_left(occurrences, anchor)
    radius = len(cells) + 1
    nearby_occurrences = [
        occurrence
        for occurrence in occurrences[max(0, index - radius) : index + radius]
        if measure_distance(occurrence)[0] <= _MAX_LINE_DISTANCE and not overlaps_any(occurrence, list(cells.values()))
    ]
    return min(nearby_occurrences, key=measure_distance, default=None)


def overlaps_any(occurrence: Occurrence, others: Sequence[Occurrence]) -> bool:
    """Return whether a range of `occurrence` overlaps a range of any of `others`."""
    other_ranges = [*other for other in others]
    return any(start < other.end and other.start < end for start, end in occurrence for other in other_ranges)


def _score_placement(lines: _Lines, row_index: int, cells: AlignedRow) -> _Placement:
    """Return `cells` with their extent and score."""
    start = min(occurrence[0].start for occurrence in cells.values())
    last_start = max(occurrence[0].start for occurrence in cells.values())
    end = max(occurrence[-1].end for occurrence in cells.values())
    line_count = lines.get_index(last_start) - lines.get_index(start)
    cost = _LINE_COST * line_count + min(_CHARACTER_COST * (end - start), _LINE_COST)
    return _Placement(len(cells) - cost, start, end, row_index, cells)


def _find_best_chain(placements: Sequence[Sequence[_Placement]]) -> list[_Placement]:
    """Return at most one of each row's `placements`, disjoint and in order, with the maximum total score."""
    # The Pareto frontier of the chains so far: their ends and their scores both increase.
    frontier: list[_Chain] = []
    for row_placements in placements:
        ends = [chain.placement.end for chain in frontier]
        chains = frontier.copy()
        for placement in row_placements:
            index = bisect_right(ends, placement.start)
            previous = frontier[index - 1] if index else None
            chains.append(_Chain(placement.score + (previous.score if previous else 0), placement, previous))
        frontier = []
        for chain in sorted(chains, key=lambda chain: (chain.placement.end, -chain.score)):
            if not frontier or chain.score > frontier[-1].score:
                frontier.append(chain)

    best_placements = []
    link = frontier[-1] if frontier else None
    while link is not None:
        best_placements.append(link.placement)
        link = link.previous
    return best_placements[::-1]


def _add_greedily(chosen: Sequence[_Placement], candidates: Sequence[_Placement]) -> list[_Placement]:
    """Return `chosen`, which is in text order, with the best `candidates` of other rows that overlap nothing."""
    placements = list(chosen)
    placed_rows = {placement.row_index for placement in placements}
    for candidate in sorted(candidates, key=lambda candidate: (-candidate.score, candidate.start)):
        if candidate.row_index in placed_rows:
            continue
        index = bisect_right(placements, candidate.start, key=lambda placement: placement.end)
        if index == len(placements) or candidate.end <= placements[index].start:
            placements.insert(index, candidate)
            placed_rows.add(candidate.row_index)
    return placements


def _list_same_line(lines: _Lines, occurrences: Sequence[Occurrence], chosen: Occurrence) -> Sequence[Occurrence]:
    """Return those of `occurrences` that start on the line of `chosen`."""

    def get_line(occurrence: Occurrence) -> int:
        """Return the line on which `occurrence` starts."""
        return lines.get_index(occurrence[0].start)

    line = get_line(chosen)
    return occurrences[bisect_left(occurrences, line, key=get_line) : bisect_right(occurrences, line, key=get_line)]


def _count_columns(
    lines: _Lines, rows: Sequence[RowCandidates], alignment: Sequence[AlignedRow]
) -> Counter[tuple[str, str, int]]:
    """Count the field name with each item of `describe_column`, for the cells that occur once on their line."""
    return Counter(
        (name, *column)
        for row, cells in zip(rows, alignment, strict=True)
        for name, occurrence in cells.items()
        if len(_list_same_line(lines, row[name], occurrence)) == 1
        for column in lines.describe_column(occurrence)
    )


def _choose_columns(
    lines: _Lines,
    rows: Sequence[RowCandidates],
    alignment: Sequence[AlignedRow],
    document_counts: Counter[tuple[str, str, int]],
    corpus_counts: Counter[tuple[str, str, int]],
) -> None:
    """Move each cell of `alignment`, in place, to the occurrence on its line whose column is the most frequent."""

    def score_column(name: str, occurrence: Occurrence) -> float:
        """Return the naive Bayes score of the column of `occurrence` for the field `name`."""
        keys = [(name, *column) for column in lines.describe_column(occurrence)]
        return sum(
            _SAME_DOCUMENT_WEIGHT * math.log1p(document_counts[key]) + math.log1p(corpus_counts[key]) for key in keys
        )

    line_counts = Counter(*{lines.get_index(cell[0].start) for cell in cells.values()} for cells in alignment)
    for row, cells in zip(rows, alignment, strict=True):
        # On a line with several rows, the other occurrences are theirs.
        if any(line_counts[lines.get_index(cell[0].start)] > 1 for cell in cells.values()):
            continue
        occurrences_by_name = {name: _list_same_line(lines, row[name], cell) for name, cell in cells.items()}
        ranking = sorted(
            (len(occurrences_by_name[name]) > 1, -score_column(name, occurrence), occurrence, name)
            for name in cells
            for occurrence in occurrences_by_name[name]
        )
        new_cells: AlignedRow = {}
        for _, _, occurrence, name in ranking:
            if name not in new_cells and not overlaps_any(occurrence, list(new_cells.values())):
                new_cells[name] = occurrence
        if len(new_cells) == len(cells):
            cells.update(new_cells)
