"""Emission scores: for each token and node, the sum of the quantized weights of the token's features.

Scores are int16 multiples of the score unit, added with saturation one SIMD vector at a time. The word features are
summed once per distinct word and the line features once per line, so a token costs few additions.
"""

from typing import NamedTuple, Self

import numpy as np

from hmmie.features.context_features import LINE_TEMPLATE_COUNT
from hmmie.features.templates import MAX_WINDOW_RADIUS, WINDOW_SIZE, compute_feature_key, get_window_word_ids
from hmmie.features.tokenizer import GAP_NEWLINE, Tokens
from hmmie.inference.weights import QuantizedWeights
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import build_cuckoo_table, look_up_key
from hmmie.jit.simd import Vector, allocate_aligned, load_element, pad_to_vectors, store_element, store_vector
from hmmie.jit.simd_int16 import INT16_LANE_COUNT, add_int16, load_int16

#: The row index of a feature that has no weights. That row is all zeros.
UNKNOWN_FEATURE_ROW = 0


class ScoringArrays(NamedTuple):
    """`QuantizedWeights` for compiled code.

    Attributes:
        word_table: The cuckoo table from a word feature's key to its element of `word_row_indices`, uint64.
        context_table: The cuckoo table from a context feature's key to its row index, uint64.
        window_radii: The window radius of each word template, int64.
        rows: Int8, shape (row_count, row_width), where `row_width` is the node count padded to whole SIMD vectors.
    """

    word_table: np.ndarray
    context_table: np.ndarray
    window_radii: np.ndarray
    rows: np.ndarray

    @classmethod
    def from_weights(cls, weights: QuantizedWeights, window_radii: np.ndarray) -> Self:
        """Build the hash tables and padded rows of `weights`, which must have been validated."""
        row_count, node_count = weights.rows.shape
        rows = allocate_aligned((row_count, pad_to_vectors(node_count, np.int16)), np.int8, fill_value=0)
        rows[:, :node_count] = weights.rows
        word_table = build_cuckoo_table(weights.word_keys, weights.word_row_indices)
        context_table = build_cuckoo_table(weights.context_keys, WINDOW_SIZE + np.arange(len(weights.context_keys)))
        return cls(word_table, context_table, window_radii, rows)


class WordWeights(NamedTuple):
    """The weights that the word features of one batch select.

    Attributes:
        row_indices: The value in `word_table` of each word feature, uint32, shape (word_count, word_template_count).
        scores: What each word adds to the score of a token that has it at each window position, int16, shape
            (word_count, WINDOW_SIZE, row_width).
    """

    row_indices: np.ndarray
    scores: np.ndarray


@jit_compile
def compute_word_weights(arrays: ScoringArrays, word_features: np.ndarray) -> WordWeights:
    """Look up the rows of all `word_features`, shape (word_count, word_template_count), and sum those of each word."""
    row_indices = np.empty(word_features.shape, np.uint32)
    scores = np.empty((len(word_features), WINDOW_SIZE, arrays.rows.shape[1]), np.int16)
    _fill_word_rows(arrays.word_table, word_features, row_indices)
    _fill_word_scores(arrays, row_indices, scores)
    return WordWeights(row_indices, scores)


@jit_compile(allocates=False)
def look_up_context_rows_in_place(context_table: np.ndarray, gaps: np.ndarray, context_features: np.ndarray) -> None:
    """Overwrite each of `context_features`, shape (context_template_count, token_count), with its row index.

    This is the only stage that modifies its input: a second array of this size, the largest of a batch's features,
    slows extraction measurably. The line templates are looked up only for the first token of a line, as `gaps` shows,
    and their other elements must not be used afterwards.
    """
    template_count, token_count = context_features.shape
    for token_index in range(token_count):
        if gaps[token_index] >= GAP_NEWLINE:
            for template_index in range(LINE_TEMPLATE_COUNT):
                offset = template_index * token_count + token_index
                key = compute_feature_key(template_index, load_element(context_features, offset))
                store_element(context_features, offset, look_up_key(context_table, key))
    for template_index in range(LINE_TEMPLATE_COUNT, template_count):
        for token_index in range(token_count):
            key = compute_feature_key(template_index, context_features[template_index, token_index])
            context_features[template_index, token_index] = look_up_key(context_table, key)


@jit_compile(allocates=False)
def fill_scores(
    rows: np.ndarray,
    word_scores: np.ndarray,
    context_rows: np.ndarray,
    tokens: Tokens,
    start: int,
    end: int,
    scores: np.ndarray,
) -> None:
    """Write the emission scores of one document to the start of `scores`.

    Args:
        rows: The `rows` of `ScoringArrays`.
        word_scores: The `scores` of `WordWeights`.
        context_rows: The context features of the batch after `look_up_context_rows_in_place`.
        tokens: The tokens of the batch.
        start: The index of the document's first token.
        end: The index after the document's last token.
        scores: Int16 and flat, with `row_width` elements for each token of the document.
    """
    row_width = rows.shape[1]
    template_count, token_count = context_rows.shape
    for first_node in range(0, row_width, INT16_LANE_COUNT):
        zeros = _load_row(rows, UNKNOWN_FEATURE_ROW, first_node)
        line_score = zeros
        for token_index in range(start, end):
            if load_element(tokens.gaps, token_index) >= GAP_NEWLINE:
                line_score = zeros
                for template_index in range(LINE_TEMPLATE_COUNT):
                    row_index = load_element(context_rows, template_index * token_count + token_index)
                    line_score = add_int16(line_score, _load_row(rows, row_index, first_node))
            score = line_score
            window_word_ids = get_window_word_ids(tokens.word_ids, tokens.gaps, token_index)
            for position in range(WINDOW_SIZE):
                offset = (window_word_ids[position] * WINDOW_SIZE + position) * row_width + first_node
                score = add_int16(score, load_int16(word_scores, offset))
            for template_index in range(LINE_TEMPLATE_COUNT, template_count):
                row_index = load_element(context_rows, template_index * token_count + token_index)
                score = add_int16(score, _load_row(rows, row_index, first_node))
            store_vector(scores, (token_index - start) * row_width + first_node, score)


@jit_inline
def _load_row(rows: np.ndarray, row_index: int, first_node: int) -> Vector:
    """Return one int16 vector of the row `row_index`, from the column `first_node` on."""
    return load_int16(rows, np.int64(row_index) * rows.shape[1] + first_node)


@jit_compile(allocates=False, python_callable=False)
def _fill_word_rows(word_table: np.ndarray, word_features: np.ndarray, word_rows: np.ndarray) -> None:
    """Write the value in `word_table` of each of `word_features` to `word_rows`."""
    template_count = word_features.shape[1]
    for template_index in range(template_count):
        for offset in range(template_index, word_features.size, template_count):
            key = compute_feature_key(template_index, load_element(word_features, offset))
            store_element(word_rows, offset, look_up_key(word_table, key))


@jit_compile(allocates=False, python_callable=False)
def _fill_word_scores(arrays: ScoringArrays, word_rows: np.ndarray, word_scores: np.ndarray) -> None:
    """Sum the rows of each word's features for each of the five window positions, which are kept in registers."""
    rows = arrays.rows
    row_width = rows.shape[1]
    word_count, template_count = word_rows.shape
    for word_id in range(word_count):
        for first_node in range(0, row_width, INT16_LANE_COUNT):
            zeros = _load_row(rows, UNKNOWN_FEATURE_ROW, first_node)
            far_left_sum = zeros
            left_sum = zeros
            centre_sum = zeros
            right_sum = zeros
            far_right_sum = zeros
            for template_index in range(template_count):
                first_row = np.int64(load_element(word_rows, word_id * template_count + template_index))
                centre_row = first_row + MAX_WINDOW_RADIUS
                window_radius = load_element(arrays.window_radii, template_index)
                centre_sum = add_int16(centre_sum, _load_row(rows, centre_row, first_node))
                if window_radius >= 1:
                    left_sum = add_int16(left_sum, _load_row(rows, centre_row - 1, first_node))
                    right_sum = add_int16(right_sum, _load_row(rows, centre_row + 1, first_node))
                    if window_radius >= 2:
                        far_left_sum = add_int16(far_left_sum, _load_row(rows, centre_row - 2, first_node))
                        far_right_sum = add_int16(far_right_sum, _load_row(rows, centre_row + 2, first_node))
            centre_offset = (word_id * WINDOW_SIZE + MAX_WINDOW_RADIUS) * row_width + first_node
            store_vector(word_scores, centre_offset - 2 * row_width, far_left_sum)
            store_vector(word_scores, centre_offset - row_width, left_sum)
            store_vector(word_scores, centre_offset, centre_sum)
            store_vector(word_scores, centre_offset + row_width, right_sum)
            store_vector(word_scores, centre_offset + 2 * row_width, far_right_sum)
