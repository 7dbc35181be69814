"""The token context source: context templates of a token's line, its neighbours and the rest of its document.

A chunk is a maximal run of tokens without whitespace between them, such as "555-0100".
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from hmmie.core.model_file import ModelPayload
from hmmie.features.templates import FeatureTemplate
from hmmie.features.tokenizer import (
    GAP_DOCUMENT_BOUNDARY,
    GAP_NEWLINE,
    GAP_NONE,
    GAP_RADIX,
    Tokens,
    count_max_document_tokens,
)
from hmmie.features.word_features import CASE_LOWER, CASE_RADIX, CASE_TEMPLATE, SHAPE_TEMPLATE, WORD_TEMPLATE
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import compute_table_size, find_slot, hash_pair
from hmmie.jit.simd import load_element, store_element

# Template indices, which are the rows of the context features. Feature keys depend on them.
#: The bucket of the line's index in its document.
LINE_INDEX_TEMPLATE = 0
LINE_FIRST_WORD_TEMPLATE = 1
LINE_LAST_WORD_TEMPLATE = 2
#: The set of cases in the line, and the bucket of its token count.
LINE_SHAPE_TEMPLATE = 3
PREVIOUS_LINE_FIRST_WORD_TEMPLATE = 4
NEXT_LINE_FIRST_WORD_TEMPLATE = 5
#: The templates below this index have one value for all tokens of a line.
LINE_TEMPLATE_COUNT = 6
#: The decile of the token's index in its document.
POSITION_TEMPLATE = 6
#: The gaps before and after the token, and its case.
GAPS_TEMPLATE = 7
LEFT_BIGRAM_TEMPLATE = 8
RIGHT_BIGRAM_TEMPLATE = 9
SHAPE_TRIGRAM_TEMPLATE = 10
#: The nearest preceding word of letters, and whether the token itself consists of letters.
PREVIOUS_ALPHABETIC_WORD_TEMPLATE = 11
#: The same for the nearest following word of letters.
NEXT_ALPHABETIC_WORD_TEMPLATE = 12
#: The shapes of all tokens of the chunk, and the token's index in the chunk.
CHUNK_SHAPE_TEMPLATE = 13
#: The chunk's count in the document, the rank of this occurrence, and the token's case.
CHUNK_REPETITION_TEMPLATE = 14
#: The word's count and set of cases in the document, whether this is its first occurrence, and the token's case.
WORD_REPETITION_TEMPLATE = 15

_TEMPLATES = (
    FeatureTemplate("line_index"),
    FeatureTemplate("line_first_word"),
    FeatureTemplate("line_last_word"),
    FeatureTemplate("line_shape"),
    FeatureTemplate("previous_line_first_word"),
    FeatureTemplate("next_line_first_word"),
    FeatureTemplate("position"),
    FeatureTemplate("gaps"),
    FeatureTemplate("left_bigram"),
    FeatureTemplate("right_bigram"),
    FeatureTemplate("shape_trigram"),
    FeatureTemplate("previous_alphabetic_word"),
    FeatureTemplate("next_alphabetic_word"),
    FeatureTemplate("chunk_shape"),
    FeatureTemplate("chunk_repetition"),
    FeatureTemplate("word_repetition"),
)

#: Each count up to this has its own bucket.
_MAX_EXACT_COUNT = 4
#: The smallest count of each further bucket.
_BUCKET_STARTS = (7, 10, 15, 25, 50)
#: A power of two above every line length bucket, for packing one into the low bits of an integer.
_LINE_LENGTH_RADIX = 8
_POSITION_BUCKET_COUNT = 10
#: Keeps a position on a bucket boundary from being rounded into the lower bucket.
_POSITION_EPSILON = 0.01
#: Occurrence counts saturate at this value.
_MAX_OCCURRENCE_COUNT = 5
#: A power of two above every occurrence count.
_OCCURRENCE_RADIX = 8
#: In the statistics of a word or chunk, the count is in the low bits, and the set of cases starts at this bit.
_CASE_SET_SHIFT = 8


@dataclass(frozen=True)
class TokenContext:
    """The `FeatureSource` of lines, neighbours, chunks and repetitions. It has no parameters."""

    source_name: ClassVar[str] = "token_context"
    word_templates = ()
    context_templates = _TEMPLATES

    def to_payload(self) -> ModelPayload:
        """Return an empty payload."""
        return ModelPayload({}, {})

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> Self:
        """Return the source, whatever `payload` holds."""
        return cls()


class _TokenForms(NamedTuple):
    """The values of three word templates for each token, uint32, shape (token_count + 2,).

    Token t is at index t + 1, and the first and last elements are 0, so that every token has two neighbours.
    """

    cases: np.ndarray
    words: np.ndarray
    shapes: np.ndarray


class _RepetitionBuffers(NamedTuple):
    """Scratch space for counting the words and chunks of one document. All arrays are uint32.

    Attributes:
        slot_keys: The keys of an open-addressing hash table.
        slot_statistics: For each slot, the occurrence count and the set of cases (see `_CASE_SET_SHIFT`).
        word_slots: For each token of the document, the slot of its word.
        chunk_slots: For each token of the document, the slot of its chunk.
    """

    slot_keys: np.ndarray
    slot_statistics: np.ndarray
    word_slots: np.ndarray
    chunk_slots: np.ndarray


@jit_compile(python_callable=False)
def fill_context_features(tokens: Tokens, word_features: np.ndarray, context_features: np.ndarray) -> None:
    """Fill the first rows of `context_features` with the values of the templates of `TokenContext`.

    Args:
        tokens: The tokens of the batch.
        word_features: Uint32, shape (word_count, word_template_count).
        context_features: Uint32, shape (context_template_count, token_count).
    """
    padded_values = np.zeros((3, len(tokens.word_ids) + 2), np.uint32)
    forms = _TokenForms(padded_values[0], padded_values[1], padded_values[2])
    max_token_count = count_max_document_tokens(tokens)
    max_table_size = _compute_repetition_table_size(max_token_count)
    buffers = _RepetitionBuffers(
        slot_keys=np.empty(max_table_size, np.uint32),
        slot_statistics=np.empty(max_table_size, np.uint32),
        word_slots=np.empty(max_token_count, np.uint32),
        chunk_slots=np.empty(max_token_count, np.uint32),
    )
    _gather_token_forms(tokens.word_ids, word_features, forms)
    _fill_ngram_features(tokens.gaps, forms, context_features)
    _fill_alphabetic_word_features(tokens.gaps, forms, context_features)
    _fill_document_features(tokens, forms, buffers, context_features)


@jit_compile(allocates=False, python_callable=False)
def _gather_token_forms(word_ids: np.ndarray, word_features: np.ndarray, forms: _TokenForms) -> None:
    """Copy the case, word and shape of each token from its row of `word_features` to `forms`."""
    for token_index in range(len(word_ids)):
        row_offset = np.int64(word_ids[token_index]) * word_features.shape[1]
        forms.cases[token_index + 1] = load_element(word_features, row_offset + CASE_TEMPLATE)
        forms.words[token_index + 1] = load_element(word_features, row_offset + WORD_TEMPLATE)
        forms.shapes[token_index + 1] = load_element(word_features, row_offset + SHAPE_TEMPLATE)


@jit_inline
def _mask_across_boundary(value: np.uint32, gap: int) -> np.uint32:
    """Return a neighbour's `value`, or 0 if `gap` separates two documents."""
    return np.uint32(0) if gap == GAP_DOCUMENT_BOUNDARY else value


@jit_compile(allocates=False, python_callable=False)
def _fill_ngram_features(gaps: np.ndarray, forms: _TokenForms, context_features: np.ndarray) -> None:
    """Fill the rows of the gaps, bigram and trigram templates. Each has its own loop, so that LLVM vectorizes it."""
    token_count = context_features.shape[1]
    cases, words, shapes = forms
    for token_index in range(token_count):
        gap_pair = gaps[token_index] * GAP_RADIX + gaps[token_index + 1]
        context_features[GAPS_TEMPLATE, token_index] = gap_pair * CASE_RADIX + cases[token_index + 1]
    for token_index in range(token_count):
        previous_word = _mask_across_boundary(words[token_index], gaps[token_index])
        context_features[LEFT_BIGRAM_TEMPLATE, token_index] = hash_pair(previous_word, words[token_index + 1])
    for token_index in range(token_count):
        next_word = _mask_across_boundary(words[token_index + 2], gaps[token_index + 1])
        context_features[RIGHT_BIGRAM_TEMPLATE, token_index] = hash_pair(words[token_index + 1], next_word)
    for token_index in range(token_count):
        previous_shape = _mask_across_boundary(shapes[token_index], gaps[token_index])
        next_shape = _mask_across_boundary(shapes[token_index + 2], gaps[token_index + 1])
        shape_bigram = hash_pair(previous_shape, shapes[token_index + 1])
        context_features[SHAPE_TRIGRAM_TEMPLATE, token_index] = hash_pair(shape_bigram, next_shape)


@jit_compile(allocates=False, python_callable=False)
def _fill_alphabetic_word_features(gaps: np.ndarray, forms: _TokenForms, context_features: np.ndarray) -> None:
    """Fill the rows of the previous and next alphabetic word templates, scanning in both directions at once."""
    token_count = context_features.shape[1]
    previous_word_row = context_features[PREVIOUS_ALPHABETIC_WORD_TEMPLATE]
    next_word_row = context_features[NEXT_ALPHABETIC_WORD_TEMPLATE]
    previous_word = np.uint32(0)
    next_word = np.uint32(0)
    for forward_index in range(token_count):
        previous_word = _mask_across_boundary(previous_word, gaps[forward_index])
        previous_word = _store_nearest_word(forms, forward_index, previous_word, previous_word_row)
        backward_index = token_count - 1 - forward_index
        next_word = _mask_across_boundary(next_word, load_element(gaps, backward_index + 1))
        next_word = _store_nearest_word(forms, backward_index, next_word, next_word_row)


@jit_inline
def _store_nearest_word(forms: _TokenForms, token_index: int, nearest_word: np.uint32, row: np.ndarray) -> np.uint32:
    """Store the feature of `nearest_word` in `row`, and return the nearest alphabetic word for the next token."""
    word = load_element(forms.words, token_index + 1)
    is_alphabetic = load_element(forms.cases, token_index + 1) >= CASE_LOWER
    store_element(row, token_index, nearest_word + np.uint32(is_alphabetic))
    return word if is_alphabetic else nearest_word


@jit_compile(allocates=False, python_callable=False)
def _fill_document_features(
    tokens: Tokens, forms: _TokenForms, buffers: _RepetitionBuffers, context_features: np.ndarray
) -> None:
    """Fill the rows of the position, line, chunk and repetition templates, one document at a time."""
    # Without the leading padding, token t is at index t.
    cases = forms.cases[1:]
    words = forms.words[1:]
    shapes = forms.shapes[1:]
    for document_index in range(len(tokens.document_offsets) - 1):
        start = tokens.document_offsets[document_index]
        end = tokens.document_offsets[document_index + 1]
        _fill_line_features(tokens.gaps, cases, words, start, end, context_features)
        _count_words_and_chunks(tokens.gaps, cases, words, shapes, start, end, buffers, context_features)
        _finish_repetition_features(cases, start, end, buffers, context_features)


@jit_inline
def _bucket_count(count: int) -> int:
    """Return the index of the roughly logarithmic bucket of `count`, from 0 to 9."""
    bucket = min(count, _MAX_EXACT_COUNT)
    for bucket_start in _BUCKET_STARTS:
        if count >= bucket_start:
            bucket += 1
    return bucket


@jit_inline
def _fill_line_features(
    gaps: np.ndarray, cases: np.ndarray, words: np.ndarray, start: int, end: int, context_features: np.ndarray
) -> None:
    """Fill the line and position templates for the document of the tokens from `start` to `end`."""
    buckets_per_token = _POSITION_BUCKET_COUNT / max(end - start, 1)
    previous_first_word = np.uint32(0)
    line_index = 0
    line_start = start
    while line_start < end:
        line_end = line_start + 1
        case_set = 1 << cases[line_start]
        while load_element(gaps, line_end) < GAP_NEWLINE:
            case_set |= 1 << load_element(cases, line_end)
            line_end += 1
        line_bucket = _bucket_count(line_index)
        first_word = words[line_start]
        last_word = words[line_end - 1]
        next_first_word = _mask_across_boundary(words[line_end], gaps[line_end])
        line_shape = case_set * _LINE_LENGTH_RADIX + _bucket_count(line_end - line_start) // 2
        for token_index in range(line_start, line_end):
            position_bucket = np.int32((token_index - start + _POSITION_EPSILON) * buckets_per_token)
            store_element(context_features[POSITION_TEMPLATE], token_index, position_bucket)
            store_element(context_features[LINE_INDEX_TEMPLATE], token_index, line_bucket)
            store_element(context_features[LINE_FIRST_WORD_TEMPLATE], token_index, first_word)
            store_element(context_features[LINE_LAST_WORD_TEMPLATE], token_index, last_word)
            store_element(context_features[LINE_SHAPE_TEMPLATE], token_index, line_shape)
            store_element(context_features[PREVIOUS_LINE_FIRST_WORD_TEMPLATE], token_index, previous_first_word)
            store_element(context_features[NEXT_LINE_FIRST_WORD_TEMPLATE], token_index, next_first_word)
        previous_first_word = first_word
        line_index += 1
        line_start = line_end


@jit_inline
def _compute_repetition_table_size(token_count: int) -> int:
    """Return the size of a hash table with capacity for a word and a chunk for each of `token_count` tokens."""
    return compute_table_size(2 * token_count)


@jit_inline
def _count_occurrence(slot_keys: np.ndarray, slot_statistics: np.ndarray, value: np.uint32, case: int) -> np.uint64:
    """Count one occurrence of the word or chunk hash `value` with `case`, and return its slot."""
    key = np.uint32(value | np.uint32(1))
    slot = find_slot(slot_keys, key)
    slot_keys[slot] = key
    count_increment = 1 if _get_occurrence_count(slot_statistics[slot]) < _MAX_OCCURRENCE_COUNT else 0
    slot_statistics[slot] = (slot_statistics[slot] | 1 << (_CASE_SET_SHIFT + case)) + count_increment
    return slot


@jit_inline
def _get_occurrence_count(statistics: int) -> int:
    """Return the occurrence count in an element of `_RepetitionBuffers.slot_statistics`."""
    return statistics & (_OCCURRENCE_RADIX - 1)


@jit_inline
def _count_words_and_chunks(
    gaps: np.ndarray,
    cases: np.ndarray,
    words: np.ndarray,
    shapes: np.ndarray,
    start: int,
    end: int,
    buffers: _RepetitionBuffers,
    context_features: np.ndarray,
) -> None:
    """Count the words and chunks of the document from `start` to `end` in `buffers`, and fill its chunk shapes.

    The rows of the two repetition templates receive the rank of each occurrence, which
    `_finish_repetition_features` combines with the final counts.
    """
    slot_keys = buffers.slot_keys[: _compute_repetition_table_size(end - start)]
    slot_statistics = buffers.slot_statistics
    for slot_index in range(len(slot_keys)):
        slot_keys[slot_index] = 0
        slot_statistics[slot_index] = 0
    chunk_start = start
    while chunk_start < end:
        chunk_end = chunk_start + 1
        chunk_shape = load_element(shapes, chunk_start)
        chunk_hash = load_element(words, chunk_start)
        while load_element(gaps, chunk_end) == GAP_NONE:
            chunk_shape = hash_pair(chunk_shape, load_element(shapes, chunk_end))
            chunk_hash = hash_pair(chunk_hash, load_element(words, chunk_end))
            chunk_end += 1
        word_slot = np.uint64(0)
        for token_index in range(chunk_start, chunk_end):
            word = load_element(words, token_index)
            word_slot = _count_occurrence(slot_keys, slot_statistics, word, load_element(cases, token_index))
            word_rank = _get_occurrence_count(slot_statistics[word_slot])
            store_element(buffers.word_slots, token_index - start, word_slot)
            store_element(context_features[WORD_REPETITION_TEMPLATE], token_index, word_rank)
        # A chunk of one token is its word, which has been counted.
        chunk_slot = word_slot
        if chunk_end - chunk_start > 1:
            chunk_slot = _count_occurrence(slot_keys, slot_statistics, chunk_hash, np.uint32(0))
        chunk_rank = _get_occurrence_count(slot_statistics[chunk_slot])
        for token_index in range(chunk_start, chunk_end):
            store_element(buffers.chunk_slots, token_index - start, chunk_slot)
            store_element(context_features[CHUNK_REPETITION_TEMPLATE], token_index, chunk_rank)
            store_element(context_features[CHUNK_SHAPE_TEMPLATE], token_index, chunk_shape + token_index - chunk_start)
        chunk_start = chunk_end


@jit_inline
def _finish_repetition_features(
    cases: np.ndarray, start: int, end: int, buffers: _RepetitionBuffers, context_features: np.ndarray
) -> None:
    """Replace the ranks that `_count_words_and_chunks` stored with the values of the two repetition templates."""
    word_row = context_features[WORD_REPETITION_TEMPLATE]
    chunk_row = context_features[CHUNK_REPETITION_TEMPLATE]
    for token_index in range(start, end):
        case = load_element(cases, token_index)
        word_statistics = load_element(buffers.slot_statistics, load_element(buffers.word_slots, token_index - start))
        first_occurrence_bit = 1 if load_element(word_row, token_index) == 1 else 0
        store_element(word_row, token_index, (word_statistics << 1 | first_occurrence_bit) * CASE_RADIX + case)
        chunk_statistics = load_element(buffers.slot_statistics, load_element(buffers.chunk_slots, token_index - start))
        chunk_rank = load_element(chunk_row, token_index)
        count_and_rank = _get_occurrence_count(chunk_statistics) * _OCCURRENCE_RADIX + chunk_rank
        store_element(chunk_row, token_index, count_and_rank * CASE_RADIX + case)
