"""The steps of the left-to-right topology: the tokens of a document or, for a typed field, its whole values.

Each step has a few features with small integer values, whose weights are dense and are never dropped out.
"""

from typing import NamedTuple

import numpy as np

from hmmie.features.tokenizer import GAP_DOCUMENT_BOUNDARY, GAP_NEWLINE, GAP_NONE, count_max_document_tokens
from hmmie.features.word_features import CASE_IDEOGRAPH, CASE_NUMBER, CASE_SYMBOL
from hmmie.inference.single.scanners import ScannedValue, get_word_class, scan_date, scan_duration, scan_number
from hmmie.inference.single.words import CURRENCY, DIGITS, MONTH_NAME, NUMBER_WORD, SYMBOL, WordTable
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import compute_table_size, find_slot

#: The step types, as model files store them. Compiled code identifies a type by its index.
STEP_TYPES = ("tokens", "numbers", "dates_day_first", "dates_month_first", "durations")
_NUMBER_STEPS = STEP_TYPES.index("numbers")
_DAY_FIRST_STEPS = STEP_TYPES.index("dates_day_first")
_DURATION_STEPS = STEP_TYPES.index("durations")

MAX_STEP_FEATURE_COUNT = 10
#: The exclusive upper bound of the value of a step feature.
STEP_FEATURE_RADIX = 128

# The features of a token.
_BIAS_FEATURE = 0
# Each feature of the left side is followed by its counterpart of the right side.
#: The widest gap between the token and the nearest word or number on that side, and whether the next token adjoins it.
_LEFT_GAP_FEATURE = 1
_LEFT_CASES_FEATURE = 3
#: The frequency level of the token, with that of its neighbour. A value tends to be rarer than the words around it.
_LEFT_FREQUENCIES_FEATURE = 5
_TOKEN_FEATURE_COUNT = 7
#: A frequency level is 0 for a stem that no other training document has, and grows with the fraction that has it.
FREQUENCY_LEVEL_COUNT = 5
#: Words and numbers have separate codes for each level, and all symbols share the last code.
_FREQUENCY_CODE_COUNT = 2 * FREQUENCY_LEVEL_COUNT + 1
_CASE_COUNT = CASE_IDEOGRAPH + 1

# The features of a whole value, after `_BIAS_FEATURE`. Complete and incomplete values are ranked separately.
_SHAPE_FEATURE = 1
_OCCURRENCE_COUNT_FEATURE = 2
#: The index among the occurrences of the value, and whether it is the last.
_OCCURRENCE_INDEX_FEATURE = 3
#: The rank among the distinct magnitudes, from the smallest and from the largest.
_ASCENDING_RANK_FEATURE = 4
_DESCENDING_RANK_FEATURE = 5
#: The index among the values, from the first and from the last.
_POSITION_FEATURE = 6
#: Whether the previous or the next value is smaller, equal or larger, and whether it is adjacent, as in a range.
_PREVIOUS_ORDER_FEATURE = 7
_NEXT_ORDER_FEATURE = 8
#: Whether a currency adjoins the value, and whether it is joined to a word or to other digits, as in an identifier.
_SURROUNDINGS_FEATURE = 9
#: Counts and ranks saturate at this value.
_MAX_RANK = 4
_RANK_RADIX = _MAX_RANK + 1
_ORDER_COUNT = 3
_NO_NEIGHBOUR = 2 * _ORDER_COUNT


class Steps(NamedTuple):
    """The steps of all documents of a batch.

    Attributes:
        is_whole_value: Whether a span is exactly one step. Such steps may overlap.
        offsets: Int64, shape (document_count + 1,). Document d has the steps from `offsets[d]` to `offsets[d + 1]`.
        starts: Int32, shape (step_count,). The index in the batch of each step's first token.
        ends: Int32, shape (step_count,). The index after its last token.
        magnitudes: Float64, shape (step_count,), or empty for tokens. See `ScannedValue`.
        features: Uint8, shape (step_count, feature_count).
    """

    is_whole_value: bool
    offsets: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    magnitudes: np.ndarray
    features: np.ndarray


class _RankingBuffers(NamedTuple):
    """Scratch space for comparing the values of one document.

    Attributes:
        slot_keys: Uint64. The keys of an open-addressing table of magnitudes.
        slot_counts: Int32. The occurrence count of each slot.
        step_slots: Int32. The slot of each step of the document.
        extremes: Float64, shape (2, _MAX_RANK). The smallest distinct magnitudes, and the smallest negated ones.
    """

    slot_keys: np.ndarray
    slot_counts: np.ndarray
    step_slots: np.ndarray
    extremes: np.ndarray


def build_steps(words: WordTable, frequency_levels: np.ndarray, step_type: str) -> Steps:
    """Return the steps of a batch, given the int32 frequency level of each word and one of `STEP_TYPES`."""
    if step_type == "tokens":
        return _build_token_steps(words, frequency_levels)
    return _build_value_steps(words, STEP_TYPES.index(step_type))


@jit_compile
def _build_token_steps(words: WordTable, frequency_levels: np.ndarray) -> Steps:
    """Return a step for each token."""
    token_count = len(words.tokens.word_ids)
    boundaries = np.empty(token_count + 1, np.int32)
    for token_index in range(token_count + 1):
        boundaries[token_index] = token_index
    features = np.empty((token_count, _TOKEN_FEATURE_COUNT), np.uint8)
    _fill_token_features(words, frequency_levels, features)
    return Steps(False, words.tokens.document_offsets, boundaries[:-1], boundaries[1:], np.empty(0), features)


@jit_compile(allocates=False, python_callable=False)
def _fill_token_features(words: WordTable, frequency_levels: np.ndarray, features: np.ndarray) -> None:
    """Fill the row of `features` of each token: its left side from left to right, and then its right side."""
    token_count = len(features)
    for is_right_side in range(2):
        neighbour_case = 0
        neighbour_frequency = 0
        widest_gap = 0
        for scan_index in range(token_count):
            token_index = np.uint64(token_count - 1 - scan_index if is_right_side else scan_index)
            word_id = np.uint64(words.tokens.word_ids[token_index])
            gap = int(words.tokens.gaps[token_index + np.uint64(is_right_side)])
            if gap == GAP_DOCUMENT_BOUNDARY:
                neighbour_case = 0
                neighbour_frequency = _FREQUENCY_CODE_COUNT - 1
            widest_gap = max(widest_gap, gap) if neighbour_case == CASE_SYMBOL else gap
            case = int(words.cases[word_id])
            frequency = frequency_levels[word_id] + (FREQUENCY_LEVEL_COUNT if case == CASE_NUMBER else 0)
            frequency = _FREQUENCY_CODE_COUNT - 1 if case == CASE_SYMBOL else frequency
            row = features[token_index]
            row[_BIAS_FEATURE] = 0
            row[_LEFT_GAP_FEATURE + is_right_side] = min(widest_gap, GAP_NEWLINE) * 2 + (gap == GAP_NONE)
            row[_LEFT_CASES_FEATURE + is_right_side] = neighbour_case * _CASE_COUNT + case
            row[_LEFT_FREQUENCIES_FEATURE + is_right_side] = neighbour_frequency * _FREQUENCY_CODE_COUNT + frequency
            neighbour_case = case
            neighbour_frequency = frequency


@jit_compile
def _build_value_steps(words: WordTable, step_type: int) -> Steps:
    """Return a step for each value that the scanner of `STEP_TYPES[step_type]` finds."""
    document_offsets = words.tokens.document_offsets
    # At most two values start at a token. Memory pages that are never written are never committed.
    capacity = 2 * len(words.tokens.word_ids)
    steps = Steps(
        is_whole_value=True,
        offsets=np.zeros(len(document_offsets), np.int64),
        starts=np.empty(capacity, np.int32),
        ends=np.empty(capacity, np.int32),
        magnitudes=np.empty(capacity, np.float64),
        features=np.empty((capacity, MAX_STEP_FEATURE_COUNT), np.uint8),
    )
    max_step_count = 2 * count_max_document_tokens(words.tokens)
    buffers = _RankingBuffers(
        slot_keys=np.empty(compute_table_size(max_step_count), np.uint64),
        slot_counts=np.empty(compute_table_size(max_step_count), np.int32),
        step_slots=np.empty(max_step_count, np.int32),
        extremes=np.empty((2, _MAX_RANK), np.float64),
    )
    _fill_value_steps(words, step_type, steps, buffers, steps.magnitudes.view(np.uint64))
    count = steps.offsets[-1]
    return Steps(
        True, steps.offsets, steps.starts[:count], steps.ends[:count], steps.magnitudes[:count], steps.features[:count]
    )


@jit_compile(allocates=False, python_callable=False)
def _fill_value_steps(
    words: WordTable, step_type: int, steps: Steps, buffers: _RankingBuffers, magnitude_bits: np.ndarray
) -> None:
    """Fill all arrays of `steps`. `magnitude_bits` is a uint64 view of `steps.magnitudes`."""
    document_offsets = words.tokens.document_offsets
    for document_index in range(len(document_offsets) - 1):
        first_step = steps.offsets[document_index]
        start = document_offsets[document_index]
        end_step = _scan_values(words, step_type, start, document_offsets[document_index + 1], steps, first_step)
        steps.offsets[document_index + 1] = end_step
        for step in range(first_step, end_step):
            surroundings = _classify_surroundings(words, steps.starts[step], steps.ends[step])
            steps.features[step, _SURROUNDINGS_FEATURE] = surroundings
        _fill_occurrence_features(steps, magnitude_bits, first_step, end_step, buffers)
        for is_complete in range(2):
            _fill_rank_features(steps, first_step, end_step, is_complete, buffers.extremes)


@jit_inline
def _get_neighbour(words: WordTable, boundary: int, direction: int) -> tuple[int, bool]:
    """Return the class of the first token in `direction`, 1 or -1, from the start of the token `boundary`.

    One symbol is skipped, and the line is not left. The second result is whether no whitespace lies in between.
    """
    is_joined = True
    for distance in range(2):
        gap_index = boundary + direction * distance
        if words.tokens.gaps[gap_index] >= GAP_NEWLINE:
            break
        is_joined = is_joined and words.tokens.gaps[gap_index] == GAP_NONE
        word_class = get_word_class(words, gap_index + min(direction, 0), len(words.tokens.word_ids))
        if word_class != SYMBOL:
            return word_class, is_joined
    return SYMBOL, False


@jit_compile(allocates=False, python_callable=False)
def _classify_surroundings(words: WordTable, start: int, end: int) -> int:
    """Return the value of `_SURROUNDINGS_FEATURE` for the tokens from `start` to `end`."""
    left_class, is_left_joined = _get_neighbour(words, start, -1)
    right_class, is_right_joined = _get_neighbour(words, end, 1)
    if (is_left_joined and left_class == DIGITS) or (is_right_joined and right_class == DIGITS):
        return 1
    if left_class == CURRENCY or right_class == CURRENCY:
        return 2
    return 3 if is_left_joined or is_right_joined else 0


@jit_inline
def _append_value(steps: Steps, step_count: int, start: int, value: ScannedValue) -> int:
    """Store `value`, which begins at the token `start`, as the step `step_count`, and return the new step count."""
    steps.starts[step_count] = start
    steps.ends[step_count] = value.end
    steps.magnitudes[step_count] = value.magnitude
    steps.features[step_count, _BIAS_FEATURE] = value.is_complete
    steps.features[step_count, _SHAPE_FEATURE] = value.shape
    return step_count + 1


@jit_compile(allocates=False, python_callable=False)
def _scan_values(words: WordTable, step_type: int, start: int, end: int, steps: Steps, step_count: int) -> int:
    """Append the values of the tokens from `start` to `end` to `steps`, and return the new step count."""
    next_start = start
    for index in range(start, end):
        word_class = get_word_class(words, index, end)
        if index < next_start or word_class not in (DIGITS, MONTH_NAME, NUMBER_WORD):
            continue
        if step_type == _NUMBER_STEPS:
            if word_class != DIGITS:
                continue
            value = scan_number(words, index, end, False)
            # "2 100.00" is one number or two, so both interpretations are steps.
            joined_value = scan_number(words, index, end, True)
            if joined_value.end > value.end:
                step_count = _append_value(steps, step_count, index, joined_value)
        elif step_type == _DURATION_STEPS:
            if word_class == MONTH_NAME:
                continue
            value = scan_duration(words, index, end)
        else:
            if word_class == NUMBER_WORD:
                continue
            value = scan_date(words, index, end, step_type == _DAY_FIRST_STEPS)
            # A date may follow a number, as in "4 May 12, 2020", so a complete date from the month name also counts.
            if value.end > 0 and get_word_class(words, index + 1, end) == MONTH_NAME:
                later_value = scan_date(words, index + 1, end, False)
                if later_value.is_complete and later_value.end > value.end:
                    step_count = _append_value(steps, step_count, index, value)
                    continue
        if value.end > 0:
            step_count = _append_value(steps, step_count, index, value)
            next_start = value.end
    return step_count


@jit_compile(allocates=False, python_callable=False)
def _fill_occurrence_features(
    steps: Steps, magnitude_bits: np.ndarray, first_step: int, end_step: int, buffers: _RankingBuffers
) -> None:
    """Fill the features that count the equal values among the steps from `first_step` to `end_step`."""
    slot_keys = buffers.slot_keys[: compute_table_size(end_step - first_step)]
    for slot in range(len(slot_keys)):
        slot_keys[slot] = 0
        buffers.slot_counts[slot] = 0
    for step in range(first_step, end_step):
        # The low bits of a round number are 0, so the high bits are folded into them.
        key = magnitude_bits[step] ^ (magnitude_bits[step] >> np.uint64(32)) | np.uint64(1 << 63)
        slot = find_slot(slot_keys, key)
        slot_keys[slot] = key
        buffers.slot_counts[slot] += 1
        buffers.step_slots[step - first_step] = slot
        steps.features[step, _OCCURRENCE_INDEX_FEATURE] = min(buffers.slot_counts[slot], _MAX_RANK)
    for step in range(first_step, end_step):
        count = buffers.slot_counts[buffers.step_slots[step - first_step]]
        occurrence_index = steps.features[step, _OCCURRENCE_INDEX_FEATURE]
        steps.features[step, _OCCURRENCE_COUNT_FEATURE] = min(count, _MAX_RANK + 1)
        steps.features[step, _OCCURRENCE_INDEX_FEATURE] = occurrence_index * 2 + (occurrence_index == count)


@jit_inline
def _count_smaller(extremes: np.ndarray, row: int, magnitude: float) -> int:
    """Return the number of elements of a row of `extremes` that are below `magnitude`."""
    count = 0
    for rank in range(_MAX_RANK):
        count += extremes[row, rank] < magnitude
    return count


@jit_inline
def _insert_extreme(extremes: np.ndarray, row: int, magnitude: float) -> None:
    """Insert `magnitude` into a sorted row of `extremes`, unless it is present or exceeds all elements."""
    rank = _count_smaller(extremes, row, magnitude)
    if rank < _MAX_RANK and extremes[row, rank] != magnitude:
        for later_rank in range(_MAX_RANK - 1, rank, -1):
            extremes[row, later_rank] = extremes[row, later_rank - 1]
        extremes[row, rank] = magnitude


@jit_compile(allocates=False, python_callable=False)
def _fill_rank_features(steps: Steps, first_step: int, end_step: int, is_complete: int, extremes: np.ndarray) -> None:
    """Fill the features that compare the complete values of one document, or its incomplete ones, with each other."""
    features = steps.features
    for rank in range(_MAX_RANK):
        extremes[0, rank] = np.inf
        extremes[1, rank] = np.inf
    value_count = 0
    for step in range(first_step, end_step):
        if features[step, _BIAS_FEATURE] == is_complete:
            _insert_extreme(extremes, 0, steps.magnitudes[step])
            _insert_extreme(extremes, 1, -steps.magnitudes[step])
            value_count += 1
    base = is_complete * _RANK_RADIX * _RANK_RADIX
    position = 0
    previous_step = -1
    for step in range(first_step, end_step):
        if features[step, _BIAS_FEATURE] != is_complete:
            continue
        magnitude = steps.magnitudes[step]
        features[step, _ASCENDING_RANK_FEATURE] = base + _count_smaller(extremes, 0, magnitude)
        features[step, _DESCENDING_RANK_FEATURE] = base + _count_smaller(extremes, 1, -magnitude)
        is_early = position < _MAX_RANK
        position_code = position if is_early else _RANK_RADIX + min(value_count - 1 - position, _MAX_RANK)
        features[step, _POSITION_FEATURE] = base + position_code
        features[step, _PREVIOUS_ORDER_FEATURE] = base + _NO_NEIGHBOUR
        features[step, _NEXT_ORDER_FEATURE] = base + _NO_NEIGHBOUR
        if previous_step >= 0:
            previous_magnitude = steps.magnitudes[previous_step]
            order = np.int64(magnitude >= previous_magnitude) + np.int64(magnitude > previous_magnitude)
            if steps.starts[step] <= steps.ends[previous_step] + 1:
                order += _ORDER_COUNT
            features[step, _PREVIOUS_ORDER_FEATURE] = base + order
            features[previous_step, _NEXT_ORDER_FEATURE] = base + order
        position += 1
        previous_step = step
