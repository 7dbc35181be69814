"""The bag of features of whole documents, for the classifiers of category fields.

A *term* is an occurrence of a word. It has the features of its word, if it is the first occurrence in its document,
and the bigram of that word with the one before. Model files hold the feature keys, so they must never change.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.features import word_features as templates
from hmmie.features.characters import get_folded_code_point
from hmmie.features.extraction import FeatureExtractor
from hmmie.features.tokenizer import Tokens, encode_texts, tokenize_code_points
from hmmie.features.word_classes import WordClassArrays, fill_class_features
from hmmie.features.word_features import compute_word_features
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import extend_hash, hash_pair

#: The word of a term whose word has occurred before in its document. It is the padding word, which has no features.
REPEATED_WORD = 0
_NGRAM_LENGTH = 4
_MAX_NGRAM_WORD_LENGTH = 24
#: Beyond this many tokens of a document, a repeated word is no term. This bounds the terms of a long document.
_MAX_REPEATED_TOKEN_INDEX = 300
#: Distinguish the keys of n-grams and bigrams from those of word templates, whose seed is their index.
_NGRAM_SEED = 1001
_BIGRAM_SEED = 1002
_WORD_BOUNDARY = 1


class Terms(NamedTuple):
    """The terms of a batch of documents, and the features of its distinct words.

    Attributes:
        key_offsets: Int64, shape (word_count + 1,). Word w has `word_keys[key_offsets[w]:key_offsets[w + 1]]`.
        word_keys: Uint32. The feature keys of the words.
        term_offsets: Int64, shape (document_count + 1,). The start of each document's terms, and then the end.
        word_ids: Int32, shape (term_count,). The word of each term, or `REPEATED_WORD`.
        bigram_keys: Uint32, shape (term_count,). The feature key of each term's bigram.
        token_indices: Int32, shape (term_count,). The index of each term's token within its document.
    """

    key_offsets: np.ndarray
    word_keys: np.ndarray
    term_offsets: np.ndarray
    word_ids: np.ndarray
    bigram_keys: np.ndarray
    token_indices: np.ndarray


def extract_terms(feature_extractor: FeatureExtractor, texts: Sequence[str]) -> Terms:
    """Return the terms of `texts`, with the word classes of `feature_extractor`."""
    # Terms use no feature that depends on the batch.
    arrays = feature_extractor.build_batch_arrays(())
    return _compute_terms(*encode_texts(texts), arrays.word_template_count, arrays.word_classes)


@jit_compile
def _compute_terms(
    code_points: np.ndarray,
    text_lengths: np.ndarray,
    character_table: np.ndarray,
    word_template_count: int,
    word_classes: WordClassArrays,
) -> Terms:
    """Return the terms of the texts that `encode_texts` encoded."""
    tokens = tokenize_code_points(code_points, text_lengths, character_table)
    word_features = compute_word_features(tokens, character_table, word_template_count)
    fill_class_features(word_classes, word_features)
    key_offsets, word_keys = _list_word_keys(tokens, word_features, character_table)

    term_offsets = np.zeros(len(text_lengths) + 1, np.int64)
    word_ids = np.empty(len(tokens.word_ids), np.int32)
    bigram_keys = np.empty(len(tokens.word_ids), np.uint32)
    token_indices = np.empty(len(tokens.word_ids), np.int32)
    last_documents = np.full(len(word_features), -1, np.int64)
    term_count = 0
    for document_index in range(len(text_lengths)):
        first_token = tokens.document_offsets[document_index]
        previous_key = np.uint32(_WORD_BOUNDARY)
        for token_index in range(tokens.document_offsets[document_index + 1] - first_token):
            word_id = tokens.word_ids[first_token + token_index]
            case = word_features[word_id, templates.CASE_TEMPLATE]
            key = (
                np.uint32(case)
                if case == templates.CASE_NUMBER
                else word_features[word_id, templates.LONG_PREFIX_TEMPLATE]
            )
            if case == templates.CASE_SYMBOL or case == templates.CASE_IDEOGRAPH:
                key = word_features[word_id, templates.WORD_TEMPLATE]
            is_repeated = last_documents[word_id] == document_index
            if not is_repeated or token_index < _MAX_REPEATED_TOKEN_INDEX:
                word_ids[term_count] = REPEATED_WORD if is_repeated else word_id
                bigram_keys[term_count] = hash_pair(_BIGRAM_SEED, hash_pair(previous_key, key))
                token_indices[term_count] = token_index
                term_count += 1
            last_documents[word_id] = document_index
            if case != templates.CASE_SYMBOL:
                previous_key = key
        term_offsets[document_index + 1] = term_count
    return Terms(
        key_offsets,
        word_keys,
        term_offsets,
        word_ids[:term_count],
        bigram_keys[:term_count],
        token_indices[:term_count],
    )


@jit_compile(python_callable=False)
def _list_word_keys(
    tokens: Tokens, word_features: np.ndarray, character_table: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `Terms.key_offsets` and `Terms.word_keys`. A number has no features, and a symbol only its identity."""
    word_count, template_count = word_features.shape
    key_offsets = np.zeros(word_count + 1, np.int64)
    word_keys = np.empty(word_count * (template_count + _MAX_NGRAM_WORD_LENGTH), np.uint32)
    key_count = 0
    for word_id in range(1, word_count):
        case = word_features[word_id, templates.CASE_TEMPLATE]
        has_letters = templates.CASE_LOWER <= case < templates.CASE_IDEOGRAPH
        for template in range(template_count):
            value = word_features[word_id, template]
            is_identity = template == templates.WORD_TEMPLATE and case != templates.CASE_NUMBER
            is_affix = has_letters and (
                template == templates.STEM_TEMPLATE or template == templates.LONG_PREFIX_TEMPLATE
            )
            is_class = template >= templates.WORD_FORM_TEMPLATE_COUNT and value != 0 and case >= templates.CASE_LOWER
            if is_identity or is_affix or is_class:
                word_keys[key_count] = hash_pair(template, value)
                key_count += 1
        start = tokens.word_spans[word_id, 0]
        end = tokens.word_spans[word_id, 1]
        if has_letters and end - start <= _MAX_NGRAM_WORD_LENGTH:
            for ngram_start in range(start - 1, end + 2 - _NGRAM_LENGTH):
                word_keys[key_count] = _hash_ngram(tokens.code_points, character_table, ngram_start, start, end)
                key_count += 1
        key_offsets[word_id + 1] = key_count
    return key_offsets, word_keys[:key_count]


@jit_inline
def _hash_ngram(
    code_points: np.ndarray, character_table: np.ndarray, ngram_start: int, start: int, end: int
) -> np.uint32:
    """Return the key of the folded n-gram at `ngram_start`, which may include a boundary of the word `start:end`."""
    state = np.uint64(_NGRAM_SEED)
    for offset in range(ngram_start, ngram_start + _NGRAM_LENGTH):
        is_inside = start <= offset < end
        state = extend_hash(
            state, get_folded_code_point(character_table[code_points[offset]]) if is_inside else _WORD_BOUNDARY
        )
    return hash_pair(_NGRAM_SEED, state)
