"""The tokenizer. A token is a run of letters, a run of digits, or a single ideograph or symbol.

Combining marks and invisible format characters belong to the preceding token.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.features import characters
from hmmie.features.characters import CHARACTER_TABLE, encode_code_points, get_category, get_folded_code_point
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import compute_table_size, extend_hash, find_slot

# The types of whitespace before a token. They are feature values, so they must not change. A token starts a line if
# its gap is `GAP_NEWLINE` or greater.
GAP_NONE = 0
GAP_SPACE = 1
GAP_SPACES = 2
GAP_NEWLINE = 3
GAP_INDENT = 4
GAP_BLANK_LINE = 5
GAP_DOCUMENT_BOUNDARY = 6
#: A power of two above every gap type, for packing two of them into one integer.
GAP_RADIX = 8

# Sets of character categories, with one bit per category.
_SPACE_MASK = 1 << characters.CATEGORY_SPACE
_LINE_BREAK_MASK = 1 << characters.CATEGORY_LINE_BREAK
_DIGIT_MASK = 1 << characters.CATEGORY_DIGIT
_LETTER_MASK = (
    1 << characters.CATEGORY_UPPERCASE | 1 << characters.CATEGORY_LOWERCASE | 1 << characters.CATEGORY_UNCASED_LETTER
)
_ATTACHED_MASK = 1 << characters.CATEGORY_MARK | 1 << characters.CATEGORY_INVISIBLE
_SEPARATOR_MASK = _SPACE_MASK | _LINE_BREAK_MASK | 1 << characters.CATEGORY_INVISIBLE

_CARRIAGE_RETURN = ord("\r")
_LINE_FEED = ord("\n")
#: The hash table of words is first sized for one distinct word per this many tokens.
_EXPECTED_TOKENS_PER_WORD = 4
_TABLE_GROWTH_FACTOR = 4


class Tokens(NamedTuple):
    """The tokens of a batch of texts, in columns.

    Tokens with equal folded characters and equal character categories are occurrences of one word, whose features are
    computed once. Word 0 is empty, and pads the windows at document boundaries.

    Attributes:
        code_points: All texts, each followed by a space, uint32.
        document_offsets: Document d has the tokens from `document_offsets[d]` to `document_offsets[d + 1]`, int64,
            shape (document_count + 1,).
        starts: The offset of each token's first code point in its own text, int32, shape (token_count,).
        ends: The offset after each token's last code point in its own text, int32, shape (token_count,).
        word_ids: The word of each token, int32, shape (token_count,).
        gaps: The `GAP_*` constant before each token and then `GAP_DOCUMENT_BOUNDARY`, uint8, shape (token_count + 1,).
        word_spans: The start and end in `code_points` of each word's first occurrence, int32, shape (word_count, 2).
    """

    code_points: np.ndarray
    document_offsets: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    word_ids: np.ndarray
    gaps: np.ndarray
    word_spans: np.ndarray

    def get_word_text(self, word_id: int) -> str:
        """Return the surface text of the first occurrence of the word `word_id`."""
        start, end = self.word_spans[word_id]
        return "".join(map(chr, self.code_points[start:end]))


class _TokenBuffers(NamedTuple):
    """The output of `_scan_texts`. Each array but `document_offsets` has capacity for one token per code point.

    Attributes:
        document_offsets: As in `Tokens`.
        starts: As in `Tokens`.
        ends: As in `Tokens`.
        gaps: As in `Tokens`.
        batch_starts: The offset of each token in the code points of the whole batch, int32.
        hashes: A nonzero hash of each token's character table entries, uint64.
    """

    document_offsets: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    gaps: np.ndarray
    batch_starts: np.ndarray
    hashes: np.ndarray


def tokenize(texts: Sequence[str]) -> Tokens:
    """Split each of `texts` into tokens."""
    return tokenize_code_points(*encode_texts(texts))


def encode_texts(texts: Sequence[str]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the arguments through which compiled code reads `texts`.

    Returns:
        The code points of all texts, each text followed by a space (uint32); the length of each text (int64); and
        `CHARACTER_TABLE`, which is an argument because Numba would freeze a global array at compile time.
    """
    code_points = encode_code_points(" ".join([*texts, ""]))
    text_lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    return code_points, text_lengths, CHARACTER_TABLE


@jit_compile
def tokenize_code_points(code_points: np.ndarray, text_lengths: np.ndarray, character_table: np.ndarray) -> Tokens:
    """Split the texts that `encode_texts` encoded into tokens."""
    # Memory pages that are never written are never committed, so the worst-case capacity is free.
    capacity = len(code_points)
    buffers = _TokenBuffers(
        document_offsets=np.empty(len(text_lengths) + 1, np.int64),
        starts=np.empty(capacity, np.int32),
        ends=np.empty(capacity, np.int32),
        gaps=np.empty(capacity + 1, np.uint8),
        batch_starts=np.empty(capacity, np.int32),
        hashes=np.empty(capacity, np.uint64),
    )
    token_count = _scan_texts(code_points, text_lengths, character_table, buffers)
    word_ids, word_spans = _assign_word_ids(buffers, token_count)
    return Tokens(
        code_points,
        buffers.document_offsets,
        buffers.starts[:token_count],
        buffers.ends[:token_count],
        word_ids,
        buffers.gaps[: token_count + 1],
        word_spans,
    )


@jit_inline
def count_max_document_tokens(tokens: Tokens) -> int:
    """Return the token count of the longest document of `tokens`."""
    offsets = tokens.document_offsets
    max_token_count = 0
    for document_index in range(len(offsets) - 1):
        max_token_count = max(max_token_count, offsets[document_index + 1] - offsets[document_index])
    return max_token_count


@jit_compile(allocates=False, python_callable=False)
def _scan_texts(
    code_points: np.ndarray, text_lengths: np.ndarray, character_table: np.ndarray, buffers: _TokenBuffers
) -> int:
    """Fill `buffers` with the tokens of all texts, and return the token count.

    Indices are cast to uint64 to omit Numba's check for negative indices.
    """
    token_count = 0
    text_start = 0
    for document_index in range(len(text_lengths)):
        first_token_index = token_count
        text_end = text_start + text_lengths[document_index]
        offset = text_start
        space_count = 0
        line_break_count = 0
        while offset < text_end:
            category_bit = 1 << get_category(character_table[code_points[np.uint64(offset)]])
            if category_bit & _SEPARATOR_MASK:
                if category_bit == _LINE_BREAK_MASK:
                    if code_points[offset] != _CARRIAGE_RETURN or code_points[offset + 1] != _LINE_FEED:
                        line_break_count += 1
                    space_count = 0
                if category_bit == _SPACE_MASK:
                    space_count += 1
                offset += 1
                continue
            token_end, token_hash = _scan_token(code_points, character_table, offset)
            token_index = np.uint64(token_count)
            buffers.starts[token_index] = offset - text_start
            buffers.ends[token_index] = token_end - text_start
            buffers.gaps[token_index] = _classify_gap(space_count, line_break_count)
            buffers.batch_starts[token_index] = offset
            buffers.hashes[token_index] = token_hash
            token_count += 1
            offset = token_end
            space_count = 0
            line_break_count = 0
        buffers.document_offsets[document_index] = first_token_index
        buffers.gaps[first_token_index] = GAP_DOCUMENT_BOUNDARY
        text_start = text_end + 1
    buffers.document_offsets[-1] = token_count
    buffers.gaps[token_count] = GAP_DOCUMENT_BOUNDARY
    return token_count


@jit_inline
def _scan_token(code_points: np.ndarray, character_table: np.ndarray, start: int) -> tuple[int, np.uint64]:
    """Return the end offset and the nonzero hash of the token that begins at the offset `start`."""
    entry = character_table[code_points[np.uint64(start)]]
    category_bit = 1 << get_category(entry)
    run_mask = _LETTER_MASK if category_bit & _LETTER_MASK else category_bit & _DIGIT_MASK
    continuation_mask = run_mask | _ATTACHED_MASK
    token_hash = extend_hash(1, entry)
    # The space after each text ends every token, so the loop needs no bounds check.
    end = start + 1
    entry = character_table[code_points[np.uint64(end)]]
    while (1 << get_category(entry)) & continuation_mask:
        if get_folded_code_point(entry) != 0:
            token_hash = extend_hash(token_hash, entry)
        end += 1
        entry = character_table[code_points[np.uint64(end)]]
    return end, token_hash | np.uint64(1)


@jit_inline
def _classify_gap(space_count: int, line_break_count: int) -> int:
    """Return the `GAP_*` constant for `line_break_count` line breaks that are followed by `space_count` spaces."""
    if line_break_count > 1:
        return GAP_BLANK_LINE
    if line_break_count == 1:
        return GAP_INDENT if space_count > 0 else GAP_NEWLINE
    # GAP_NONE and GAP_SPACE equal their space counts.
    return min(space_count, GAP_SPACES)


@jit_compile(python_callable=False)
def _assign_word_ids(buffers: _TokenBuffers, token_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Number the distinct token hashes from 1, and return the `word_ids` and `word_spans` of `Tokens`.

    The open-addressing table is rebuilt at a larger size whenever it is half full.
    """
    hashes = buffers.hashes
    word_ids = np.empty(token_count, np.int32)
    word_spans = np.empty((token_count + 1, 2), np.int32)
    word_spans[0, 0] = 0
    word_spans[0, 1] = 0
    word_count = 1
    token_index = 0
    table_size = compute_table_size(token_count // _EXPECTED_TOKENS_PER_WORD)
    while token_index < token_count:
        slot_hashes = np.zeros(table_size, np.uint64)
        slot_word_ids = np.empty(table_size, np.int32)
        for previous_index in range(token_index):
            slot = find_slot(slot_hashes, hashes[previous_index])
            slot_hashes[slot] = hashes[previous_index]
            slot_word_ids[slot] = word_ids[previous_index]
        while token_index < token_count and 2 * word_count < table_size:
            slot = find_slot(slot_hashes, hashes[token_index])
            if slot_hashes[slot] == 0:
                slot_hashes[slot] = hashes[token_index]
                slot_word_ids[slot] = word_count
                start = buffers.batch_starts[token_index]
                word_spans[word_count, 0] = start
                word_spans[word_count, 1] = start + buffers.ends[token_index] - buffers.starts[token_index]
                word_count += 1
            word_ids[token_index] = slot_word_ids[slot]
            token_index += 1
        table_size *= _TABLE_GROWTH_FACTOR
    return word_ids, word_spans[:word_count]
