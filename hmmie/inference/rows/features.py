"""The features of candidates for cells, and of lines. Model files store weights in the order of their columns."""

from collections.abc import Sequence
from decimal import Decimal

import numpy as np

from hmmie.inference.rows.candidates import CellCandidates
from hmmie.inference.rows.line_index import LineIndex
from hmmie.inference.rows.sums import LineAmount, mark_sum_runs
from hmmie.records.fields import Field

#: The column of the tagger's log odds among the cell features, and of the mean of its fields among the line features.
LOG_ODDS_FEATURE = 1
CELL_FEATURE_COUNT = 21
LINE_FEATURE_COUNT = 14
_MIN_PROBABILITY = 0.002
#: Columns are identified by the number of words with a digit to their right, up to this.
_MAX_COLUMN = 7
_OPENING_BRACKET = ord("(")
_CLOSING_BRACKET = ord(")")


def compute_log_odds(probabilities: np.ndarray) -> np.ndarray:
    """Return the log odds of `probabilities`, which are finite for 0 and 1."""
    return np.log(probabilities + _MIN_PROBABILITY) - np.log(1 - probabilities.clip(max=1) + _MIN_PROBABILITY)


def compute_cell_features(index: LineIndex, cells: CellCandidates, member_count: int) -> np.ndarray:
    """Return the features of each of `cells`: float64, shape (candidate_count, CELL_FEATURE_COUNT)."""
    starts = cells.starts
    ends = cells.ends
    line_starts = index.lines.starts[cells.lines]
    line_ends = index.lines.ends[cells.lines]
    first_cells = index.cells.find_containing(starts)
    last_cells = index.cells.find_containing(ends - 1)
    first_words = index.words.find_containing(starts)
    last_words = index.words.find_containing(ends - 1)
    is_alphanumeric = index.is_letter | index.is_digit
    next_offsets = np.minimum(ends + index.is_space[ends], line_ends)

    slot_masses = np.bincount(cells.slots, cells.confidences)[cells.slots]
    start_masses = _sum_by_key(cells.confidences, starts * member_count + cells.members)
    end_masses = _sum_by_key(cells.confidences, ends * member_count + cells.members)
    earlier_masses, later_masses = _sum_disjoint_masses(cells, member_count, len(index.text))
    columns = [
        np.ones(len(starts)),
        compute_log_odds(cells.confidences),
        cells.confidences == 0,
        cells.confidences / (slot_masses + _MIN_PROBABILITY),
        np.log(start_masses + _MIN_PROBABILITY),
        np.log(end_masses + _MIN_PROBABILITY),
        earlier_masses.clip(max=1),
        later_masses.clip(max=1),
        _measure_other_field_overlap(cells, member_count, len(index.text)),
        starts == line_starts,
        ends == line_ends,
        starts == index.cells.starts[first_cells],
        ends == index.cells.ends[last_cells],
        last_cells > first_cells,
        starts > index.words.starts[first_words],
        (ends < index.words.ends[last_words]) & is_alphanumeric[np.minimum(ends + 1, line_ends)],
        is_alphanumeric[next_offsets],
        np.log(last_words - first_words + 1),
        _count_between(index.code_points == _OPENING_BRACKET, line_starts, starts)
        > _count_between(index.code_points == _CLOSING_BRACKET, line_starts, starts),
        _count_between(index.is_letter, starts, ends) / (ends - starts),
        _measure_column_agreement(index, cells, member_count, last_words),
    ]
    return np.column_stack(columns)


def _sum_by_key(values: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return, for each of `values`, the sum of those that have the same one of `keys`."""
    key_indices = np.unique(keys, return_inverse=True)[1]
    return np.bincount(key_indices, values)[key_indices]


def _count_between(mask: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the number of true entries of `mask` in each range."""
    offsets = np.flatnonzero(mask)
    return offsets.searchsorted(ends) - offsets.searchsorted(starts)


def _sum_below(values: np.ndarray, keys: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Return, for each of `limits`, the sum of the `values` whose key is less than it."""
    order = keys.argsort()
    return np.cumulative_sum(values[order], include_initial=True)[keys[order].searchsorted(limits)]


def _sum_disjoint_masses(cells: CellCandidates, member_count: int, text_length: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the summed confidence of the candidates of the same slot that end before each one, and start after it."""
    bases = cells.slots * text_length
    earlier_sums = _sum_below(cells.confidences, bases + cells.ends, np.stack([bases, bases + cells.starts + 1]))
    later_sums = _sum_below(
        cells.confidences, bases + cells.starts, np.stack([bases + cells.ends, bases + text_length])
    )
    return earlier_sums[1] - earlier_sums[0], later_sums[1] - later_sums[0]


def _measure_other_field_overlap(cells: CellCandidates, member_count: int, text_length: int) -> np.ndarray:
    """Return the summed confidence, up to 1, of the candidates of other fields that overlap each candidate."""

    def sum_overlapping(bases: np.ndarray) -> np.ndarray:
        """Return the summed confidence of the overlapping candidates that have the same one of `bases`."""
        started_masses = _sum_below(cells.confidences, bases + cells.starts, bases + cells.ends)
        return started_masses - _sum_below(cells.confidences, bases + cells.ends, bases + cells.starts + 1)

    return (sum_overlapping(np.zeros_like(cells.starts)) - sum_overlapping(cells.members * text_length)).clip(0, 1)


def _measure_column_agreement(
    index: LineIndex, cells: CellCandidates, member_count: int, last_words: np.ndarray
) -> np.ndarray:
    """Return the fraction of the field's confidence on the other lines of the document that is in the same column."""
    has_digit = np.logical_or.reduceat(index.is_digit, index.words.starts)
    line_last_words = index.words.find_containing(index.lines.ends[cells.lines] - 1)
    columns = _count_between(has_digit, last_words + 1, line_last_words + 1).clip(max=_MAX_COLUMN)
    field_keys = index.line_documents[cells.lines] * member_count + cells.members
    column_masses = _sum_by_key(cells.confidences, field_keys * (_MAX_COLUMN + 1) + columns)
    column_masses -= _sum_by_key(cells.confidences, cells.slots * (_MAX_COLUMN + 1) + columns)
    field_masses = _sum_by_key(cells.confidences, field_keys) - _sum_by_key(cells.confidences, cells.slots)
    return column_masses / (field_masses + 1)


def compute_line_features(
    index: LineIndex, cells: CellCandidates, probabilities: np.ndarray, members: Sequence[Field]
) -> np.ndarray:
    """Return the features of all lines: float64, shape (line_count, LINE_FEATURE_COUNT + len(members)).

    Args:
        index: The texts of a batch.
        cells: The candidates.
        probabilities: Float64, shape (candidate_count,). The probability of each, given that its line is a row.
        members: The fields of the group.
    """
    line_count = len(index.lines.starts)
    slot_count = line_count * len(members)
    masses = np.bincount(cells.slots, cells.confidences, slot_count).reshape(line_count, -1).clip(max=1)
    weights = masses.mean(axis=1)
    follows_blank = np.diff(index.line_numbers, prepend=0) > 1
    previous_weights = index.shift_lines(weights, -1)
    next_weights = index.shift_lines(weights, 1)
    document_weights = np.bincount(index.line_documents, weights)[index.line_documents]
    best_probabilities = np.zeros(slot_count)
    np.maximum.at(best_probabilities, cells.slots, probabilities)
    columns = [
        np.ones(line_count),
        compute_log_odds(weights),
        previous_weights,
        next_weights,
        previous_weights * next_weights,
        previous_weights * follows_blank,
        next_weights * np.roll(follows_blank, -1),
        index.shift_lines(weights, -2) + index.shift_lines(weights, 2),
        weights / (document_weights + _MIN_PROBABILITY),
        best_probabilities.reshape(line_count, -1).min(axis=1),
        masses.min(axis=1),
        mark_sum_runs(index, _list_amounts(index, cells, probabilities, members, weights)),
        compute_log_odds(masses) / len(members),
    ]
    return np.column_stack(columns)


def find_best_candidates(cells: CellCandidates, probabilities: np.ndarray) -> np.ndarray:
    """Return the index of the most probable candidate of each slot that has any, in slot order."""
    order = np.lexsort((-probabilities, cells.slots))
    return order[np.diff(cells.slots[order], prepend=-1) > 0]


def _list_amounts(
    index: LineIndex, cells: CellCandidates, probabilities: np.ndarray, members: Sequence[Field], weights: np.ndarray
) -> list[LineAmount]:
    """Return the best value on each line of the field that adds up to another or, without one, of the last amount."""
    summed_members = [
        member for member, field in enumerate(members) if field.loop_state and field.loop_state.sum_relation
    ]
    amount_members = summed_members or [member for member, field in enumerate(members) if field.value_type == "money"]
    if not amount_members:
        return []
    best_indices = find_best_candidates(cells, probabilities)
    best_indices = best_indices[
        (cells.members[best_indices] == amount_members[-1]) & (probabilities[best_indices] > 0.5)
    ]
    parse = members[amount_members[-1]].parse
    amounts = []
    for line, start, end in np.c_[cells.lines, cells.starts, cells.ends][best_indices].tolist():
        value = parse(index.text[start:end]).value
        if isinstance(value, Decimal):
            amounts.append(LineAmount(line, value, weights.item(line)))
    return amounts
