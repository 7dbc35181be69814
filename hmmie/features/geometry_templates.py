"""The values of the templates of `Geometry` for each word of a layout.

A cell is a sequence of words that single spaces separate, and a row is a line of the text. The key of a word ignores
case and punctuation and reduces each number to one digit, so "Invoice No." and "INVOICE NO:" are the same label.
"""

from typing import NamedTuple

import numpy as np

from hmmie.features.characters import CATEGORY_DIGIT, CATEGORY_IDEOGRAPH, get_category, get_folded_code_point
from hmmie.jit.decorators import jit_compile
from hmmie.jit.hash_table import hash_pair

#: In the order of the values that `_fill_word_features` lists.
TEMPLATE_NAMES = (
    "left word",
    "two left words",
    "left cell",
    "last word of left cell",
    "row label",
    "right cell",
    "word above",
    "cell above",
    "first word of cell above",
    "second cell above",
    "cell below",
    "column header",
    "column header and row label",
    "index in cell",
    "gaps",
    "horizontal position",
    "vertical position",
    "page and position",
    "height",
)
_TEMPLATE_COUNT = len(TEMPLATE_NAMES)

_LEFT = 0
_TOP = 1
_RIGHT = 2
_BOTTOM = 3
_LINE_FEED = ord("\n")
#: The index of a neighbour that does not exist. The last element of an array of keys is 0 for it.
_NO_NEIGHBOUR = -1
#: How many preceding cells are searched for the one above a word, which bounds the time.
_MAX_SEARCHED_CELLS = 100
#: The numbers of intervals into which a side of the page is divided.
_FINE_BUCKET_COUNT = 12
_COARSE_BUCKET_COUNT = 4
#: The number of height intervals for each doubling of the median height.
_HEIGHT_BUCKETS_PER_OCTAVE = 3
#: Larger indices in a cell, and larger page numbers, share a value.
_MAX_CELL_INDEX = 3
_MAX_PAGE_NUMBER = 3
#: The lower bound of sizes, which keeps ratios finite.
_MIN_SIZE = 0.01


class _Words(NamedTuple):
    """The words of a layout, and their grouping into cells.

    Attributes:
        pages: As in `Layout`.
        boxes: As in `Layout`.
        keys: Int64, shape (word_count + 1,). The key of each word.
        cell_starts: Int64, shape (cell_count + 1,). Cell c has the words `cell_starts[c]:cell_starts[c + 1]`.
        cell_keys: Int64, shape (cell_count + 1,). The hash of the keys of each cell's words.
        row_starts: Int64, shape (cell_count + 1,). The first cell of each cell's row.
        has_digit: Bool, shape (cell_count,). Whether each cell has a digit, and so is no header.
    """

    pages: np.ndarray
    boxes: np.ndarray
    keys: np.ndarray
    cell_starts: np.ndarray
    cell_keys: np.ndarray
    row_starts: np.ndarray
    has_digit: np.ndarray


class _Neighbours(NamedTuple):
    """The vertical neighbours of each cell, as cell indices or `_NO_NEIGHBOUR`. Int64, shape (cell_count + 1,).

    Attributes:
        above: The nearest cell above that overlaps it horizontally.
        below: The first cell that has it as `above`.
        header: The nearest cell without a digit along the chain of `above`.
    """

    above: np.ndarray
    below: np.ndarray
    header: np.ndarray


def compute_geometry_features(
    code_points: np.ndarray,
    character_table: np.ndarray,
    offsets: np.ndarray,
    pages: np.ndarray,
    boxes: np.ndarray,
    page_sizes: np.ndarray,
) -> np.ndarray:
    """Return the values of the templates, uint32, shape (word_count, template_count).

    Args:
        code_points: The text, uint32.
        character_table: `CHARACTER_TABLE`.
        offsets: As in `Layout`, with at least one word.
        pages: As in `Layout`.
        boxes: As in `Layout`.
        page_sizes: As in `Layout`.
    """
    keys = np.zeros(len(offsets) + 1, np.int64)
    has_digit = np.zeros(len(offsets), bool)
    _fill_word_keys(code_points, character_table, offsets, keys, has_digit)
    starts_row = np.r_[True, code_points[offsets[1:, 0] - 1] == _LINE_FEED]
    cell_starts = np.flatnonzero(starts_row | np.r_[True, offsets[1:, 0] - offsets[:-1, 1] > 1])
    cell_count = len(cell_starts)
    words = _Words(
        pages=pages,
        boxes=boxes,
        keys=keys,
        cell_starts=np.r_[cell_starts, len(offsets)],
        cell_keys=np.zeros(cell_count + 1, np.int64),
        row_starts=np.maximum.accumulate(np.arange(cell_count + 1) * np.r_[starts_row[cell_starts], True]),
        has_digit=np.logical_or.reduceat(has_digit, cell_starts),
    )
    neighbours = _Neighbours(*np.full((len(_Neighbours._fields), cell_count + 1), _NO_NEIGHBOUR))
    _link_cells(words, neighbours)
    heights = np.maximum(boxes[:, _BOTTOM] - boxes[:, _TOP], _MIN_SIZE)
    height_buckets = np.rint(_HEIGHT_BUCKETS_PER_OCTAVE * np.log2(heights / np.median(heights))).astype(np.int64)
    positions = np.clip(boxes[:, :_RIGHT] / np.maximum(page_sizes[pages - 1], _MIN_SIZE), 0, 1)
    features = np.empty((len(offsets), _TEMPLATE_COUNT), np.uint32)
    _fill_word_features(words, neighbours, positions, height_buckets, len(page_sizes), features)
    return features


@jit_compile(allocates=False)
def _fill_word_keys(
    code_points: np.ndarray, character_table: np.ndarray, offsets: np.ndarray, keys: np.ndarray, has_digit: np.ndarray
) -> None:
    """Write the key of each word of `offsets` to `keys`, and whether it has a digit to `has_digit`."""
    for word_index in range(len(offsets)):
        key = np.int64(1)
        follows_digit = False
        for offset in range(offsets[word_index, 0], offsets[word_index, 1]):
            entry = character_table[code_points[offset]]
            category = get_category(entry)
            if category == CATEGORY_DIGIT:
                if not follows_digit:
                    key = np.int64(hash_pair(key, 0))
                follows_digit = True
                has_digit[word_index] = True
            elif category >= CATEGORY_IDEOGRAPH:
                key = np.int64(hash_pair(key, get_folded_code_point(entry)))
                follows_digit = False
        keys[word_index] = key


@jit_compile(allocates=False)
def _link_cells(words: _Words, neighbours: _Neighbours) -> None:
    """Fill `neighbours` and `words.cell_keys`."""
    for cell_index in range(len(words.has_digit)):
        first_word = words.cell_starts[cell_index]
        last_word = words.cell_starts[cell_index + 1] - 1
        for word_index in range(first_word, last_word + 1):
            words.cell_keys[cell_index] = hash_pair(words.cell_keys[cell_index], words.keys[word_index])
        above = _find_cell_above(words, cell_index, words.boxes[first_word, _LEFT], words.boxes[last_word, _RIGHT])
        if above != _NO_NEIGHBOUR:
            neighbours.above[cell_index] = above
            neighbours.header[cell_index] = neighbours.header[above] if words.has_digit[above] else above
            if neighbours.below[above] == _NO_NEIGHBOUR:
                neighbours.below[above] = cell_index


@jit_compile(allocates=False, python_callable=False)
def _find_cell_above(words: _Words, cell_index: int, left: float, right: float) -> int:
    """Return the cell that overlaps `left` to `right` most, in the nearest row above `cell_index` that has one."""
    page = words.pages[words.cell_starts[cell_index]]
    best_index = _NO_NEIGHBOUR
    best_overlap = 0.0
    row_start = words.row_starts[cell_index]
    for candidate in range(row_start - 1, max(row_start - _MAX_SEARCHED_CELLS, 0) - 1, -1):
        first_word = words.cell_starts[candidate]
        last_word = words.cell_starts[candidate + 1] - 1
        if words.pages[first_word] != page:
            break
        overlap = min(right, words.boxes[last_word, _RIGHT]) - max(left, words.boxes[first_word, _LEFT])
        if overlap > best_overlap:
            best_index = candidate
            best_overlap = overlap
        if best_index != _NO_NEIGHBOUR and words.row_starts[candidate] == candidate:
            break
    return best_index


@jit_compile(allocates=False, python_callable=False)
def _find_word_above(words: _Words, cell_above: int, word_index: int) -> int:
    """Return the first word of `cell_above` that ends to the right of the start of `word_index`, or its last word."""
    if cell_above == _NO_NEIGHBOUR:
        return _NO_NEIGHBOUR
    first_word = words.cell_starts[cell_above]
    last_word = min(words.cell_starts[cell_above + 1], first_word + _MAX_SEARCHED_CELLS) - 1
    for candidate in range(first_word, last_word):
        if words.boxes[candidate, _RIGHT] > words.boxes[word_index, _LEFT]:
            return candidate
    return last_word


@jit_compile(allocates=False, python_callable=False)
def _bucket_gap(words: _Words, left_word: int, right_word: int) -> int:
    """Return 0 if either word is `_NO_NEIGHBOUR`, and otherwise 1 plus the logarithm of their gap in line heights."""
    if left_word == _NO_NEIGHBOUR or right_word == _NO_NEIGHBOUR:
        return 0
    height = max(words.boxes[left_word, _BOTTOM] - words.boxes[left_word, _TOP], _MIN_SIZE)
    gap = max(words.boxes[right_word, _LEFT] - words.boxes[left_word, _RIGHT], 0.0)
    return 1 + int(np.log(1 + 2 * gap / height))


@jit_compile(allocates=False)
def _fill_word_features(
    words: _Words,
    neighbours: _Neighbours,
    positions: np.ndarray,
    height_buckets: np.ndarray,
    page_count: int,
    features: np.ndarray,
) -> None:
    """Fill `features`. `positions` has the top left corner of each word, in fractions of its page."""
    keys = words.keys
    cell_keys = words.cell_keys
    for cell_index in range(len(words.has_digit)):
        first_word = words.cell_starts[cell_index]
        end_word = words.cell_starts[cell_index + 1]
        row_start = words.row_starts[cell_index]
        first_row_word = words.cell_starts[row_start]
        left_cell = cell_index - 1 if cell_index > row_start else _NO_NEIGHBOUR
        right_cell = cell_index + 1 if words.row_starts[cell_index + 1] == row_start else _NO_NEIGHBOUR
        word_before_cell = first_word - 1 if cell_index > row_start else _NO_NEIGHBOUR
        cell_above = neighbours.above[cell_index]
        header_key = cell_keys[neighbours.header[cell_index]]
        row_label_key = cell_keys[row_start] if cell_index > row_start else keys[first_word]
        for word_index in range(first_word, end_word):
            left_word = word_index - 1 if word_index > first_row_word else _NO_NEIGHBOUR
            second_left_word = word_index - 2 if word_index - 1 > first_row_word else _NO_NEIGHBOUR
            right_word = word_index + 1 if word_index + 1 < end_word or right_cell != _NO_NEIGHBOUR else _NO_NEIGHBOUR
            word_cell_above = _find_cell_above(
                words, cell_index, words.boxes[word_index, _LEFT], words.boxes[word_index, _RIGHT]
            )
            x = positions[word_index, 0]
            y = positions[word_index, 1]
            page = words.pages[word_index]
            page_class = 0 if 1 < page == page_count else min(page, _MAX_PAGE_NUMBER)
            region = hash_pair(int(x * _COARSE_BUCKET_COUNT), int(y * _COARSE_BUCKET_COUNT))
            gaps = hash_pair(_bucket_gap(words, left_word, word_index), _bucket_gap(words, word_index, right_word))
            values = (
                keys[left_word],
                np.int64(hash_pair(keys[second_left_word], keys[left_word])),
                cell_keys[left_cell],
                keys[word_before_cell],
                row_label_key,
                cell_keys[right_cell],
                keys[_find_word_above(words, word_cell_above, word_index)],
                cell_keys[cell_above],
                keys[words.cell_starts[cell_above]],
                cell_keys[neighbours.above[cell_above]],
                cell_keys[neighbours.below[cell_index]],
                header_key,
                np.int64(hash_pair(header_key, row_label_key)),
                np.int64(hash_pair(min(word_index - first_word, _MAX_CELL_INDEX), word_index + 1 == end_word)),
                np.int64(gaps),
                np.int64(x * _FINE_BUCKET_COUNT),
                np.int64(y * _FINE_BUCKET_COUNT),
                np.int64(hash_pair(page_class, region)),
                height_buckets[word_index],
            )
            for template_index in range(_TEMPLATE_COUNT):
                # The hash keeps every value apart from the 0 of a text without a layout.
                features[word_index, template_index] = hash_pair(values[template_index], 1)
