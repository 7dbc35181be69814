"""The encoded training corpus: tokens, dense feature IDs and label constraints, independent of the topology.

A window template is a word template at one offset from the current token, such as "the shape of the previous word".
Each token has one feature for each window template and at most one for each context template.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.features.extraction import FeatureExtractor
from hmmie.features.templates import MAX_WINDOW_RADIUS, WINDOW_SIZE, compute_feature_keys
from hmmie.features.tokenizer import Tokens
from hmmie.jit.decorators import jit_compile
from hmmie.jit.hash_table import build_cuckoo_table, look_up_key
from hmmie.kernels.bio_tags import OUTSIDE_TAG
from hmmie.training.label_constraints import LabelConstraints, build_label_constraints

NO_FEATURE = 0
#: Training selects templates by the bits of one uint64 for window templates and one for context templates.
MAX_TEMPLATE_COUNT = 64
#: A context feature that occurs once can only be memorized.
_MIN_CONTEXT_FEATURE_COUNT = 2
#: A document of more than twice this many tokens is split into subsequences of about this length.
_SUBSEQUENCE_LENGTH = 200
#: A split point needs this many tokens on each side that may be outside every span.
_SPLIT_MARGIN = 4


class Subsequences(NamedTuple):
    """The training examples: documents or parts of long documents. Each array is int64, shape (subsequence_count,).

    Attributes:
        document_indices: The document of each subsequence.
        starts: The corpus-wide index of its first token.
        ends: The corpus-wide index after its last token.
    """

    document_indices: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


class CorpusArrays(NamedTuple):
    """The part of a corpus that compiled code reads.

    Attributes:
        word_ids: `Tokens.word_ids`.
        gaps: `Tokens.gaps`.
        word_feature_ids: Int32, shape (word_count, window_template_count). The feature that each word type
            contributes through each window template.
        window_offsets: Int64, shape (window_template_count,). The offset of each window template, in tokens.
        context_feature_ids: Int32, shape (token_count, context_template_count), with `NO_FEATURE` for rare ones.
        constraints: The tags that the labels allow at each token.
        subsequences: The training examples.
    """

    word_ids: np.ndarray
    gaps: np.ndarray
    word_feature_ids: np.ndarray
    window_offsets: np.ndarray
    context_feature_ids: np.ndarray
    constraints: LabelConstraints
    subsequences: Subsequences


@dataclass(frozen=True)
class FeatureVocabulary:
    """The hashed keys behind the dense feature IDs.

    The first `WINDOW_SIZE` IDs are reserved. Each word key then has `WINDOW_SIZE` IDs, one for each offset, and each
    context key has one.

    Attributes:
        word_keys: Uint32, sorted, shape (word_key_count,).
        word_key_radii: Int64, shape (word_key_count,). The window radius of each key's template, in tokens.
        context_keys: Uint32, sorted, shape (context_key_count,).
    """

    word_keys: np.ndarray
    word_key_radii: np.ndarray
    context_keys: np.ndarray

    @property
    def first_context_id(self) -> int:
        """The feature ID of the first context key."""
        return (len(self.word_keys) + 1) * WINDOW_SIZE

    @property
    def feature_count(self) -> int:
        """The number of feature IDs, including the reserved ones."""
        return self.first_context_id + len(self.context_keys)


@dataclass(frozen=True)
class Corpus:
    """Labelled documents, encoded once for all folds and topologies.

    Attributes:
        field_names: The names that field indices refer to.
        feature_extractor: The extractor that computed the features.
        texts: The text of each document.
        tokens: The tokens of all documents.
        arrays: The features and label constraints.
        vocabulary: The keys of the feature IDs in `arrays`.
        word_templates: Int64, shape (window_template_count,). The word template of each window template.
    """

    field_names: tuple[str, ...]
    feature_extractor: FeatureExtractor
    texts: list[str]
    tokens: Tokens
    arrays: CorpusArrays
    vocabulary: FeatureVocabulary
    word_templates: np.ndarray

    @property
    def token_counts(self) -> np.ndarray:
        """The number of tokens of each document, shape (document_count,)."""
        return np.diff(self.tokens.document_offsets)

    @property
    def subsequence_lengths(self) -> np.ndarray:
        """The number of tokens of each subsequence, shape (subsequence_count,)."""
        return self.arrays.subsequences.ends - self.arrays.subsequences.starts

    def get_texts(self, document_indices: np.ndarray) -> list[str]:
        """Return the texts of the documents at `document_indices`."""
        return [self.texts[index] for index in document_indices]

    def select_subsequences(self, document_indices: np.ndarray) -> np.ndarray:
        """Return the sorted indices of the subsequences of the documents at `document_indices`."""
        return np.flatnonzero(np.isin(self.arrays.subsequences.document_indices, document_indices))

    def collect_label_lengths(self) -> dict[str, set[int]]:
        """Return the distinct lengths in tokens of the labelled spans and choices, by field name."""
        constraints = self.arrays.constraints
        field_indices, starts, ends = np.vstack([constraints.gold_spans, constraints.choice_spans]).T
        lengths = ends - starts
        return {name: set(lengths[field_indices == index].tolist()) for index, name in enumerate(self.field_names)}


def encode_corpus(
    documents: Sequence[Document], field_names: Sequence[str], feature_extractor: FeatureExtractor
) -> Corpus:
    """Tokenize `documents`, assign IDs to their features, and convert their labels into constraints."""
    texts = [document.text for document in documents]
    tokens, word_features, context_features = feature_extractor.extract_features(texts)
    word_templates, window_offsets = _list_window_templates(feature_extractor.window_radii)
    _check_template_count("window", len(window_offsets))
    _check_template_count("context", len(context_features))

    word_keys, word_key_ids = _assign_key_ids(np.ascontiguousarray(word_features.T), min_count=1)
    context_keys, context_key_ids = _assign_key_ids(context_features, _MIN_CONTEXT_FEATURE_COUNT)
    word_key_radii = np.zeros(len(word_keys), np.int64)
    word_key_radii[word_key_ids - 1] = feature_extractor.window_radii
    vocabulary = FeatureVocabulary(word_keys, word_key_radii, context_keys)

    word_feature_ids = word_key_ids[:, word_templates] * WINDOW_SIZE + window_offsets + MAX_WINDOW_RADIUS
    # The key IDs become feature IDs in place, since this is the largest array of the corpus.
    context_feature_ids = context_key_ids
    context_feature_ids[context_key_ids != NO_FEATURE] += vocabulary.first_context_id - 1
    constraints = build_label_constraints(documents, tokens, field_names)
    arrays = CorpusArrays(
        word_ids=tokens.word_ids,
        gaps=tokens.gaps,
        word_feature_ids=np.ascontiguousarray(word_feature_ids, np.int32),
        window_offsets=window_offsets,
        context_feature_ids=context_feature_ids,
        constraints=constraints,
        subsequences=_split_subsequences(tokens, constraints),
    )
    return Corpus(tuple(field_names), feature_extractor, texts, tokens, arrays, vocabulary, word_templates)


def _list_window_templates(window_radii: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the word template and the offset of every window template, given the radius of each word template."""
    word_templates = np.repeat(np.arange(len(window_radii)), 2 * window_radii + 1)
    window_offsets = np.concatenate([np.arange(-radius, radius + 1) for radius in window_radii])
    return word_templates, window_offsets


def _check_template_count(template_type: str, template_count: int) -> None:
    """Raise InputError if a template mask has too few bits for `template_count`."""
    if template_count > MAX_TEMPLATE_COUNT:
        raise InputError(
            f"the feature sources define {template_count} {template_type} templates, and the limit is "
            f"{MAX_TEMPLATE_COUNT}; use fewer feature sources"
        )


def _assign_key_ids(values: np.ndarray, min_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Hash feature values into keys, and assign IDs from 1 to the keys that occur at least `min_count` times.

    Args:
        values: Uint32, shape (template_count, item_count), where an item is a word type or a token.
        min_count: The minimum number of occurrences of a key.

    Returns:
        The sorted keys that have IDs, and the int32 ID of each value, or 0, in shape (item_count, template_count).
    """
    keys = compute_feature_keys(values)
    distinct_keys, key_counts = np.unique(keys, return_counts=True)
    frequent_keys = distinct_keys[key_counts >= min_count]
    key_ids = np.empty(keys.T.shape, np.int32)
    _look_up_key_ids(build_cuckoo_table(frequent_keys), keys, key_ids)
    return frequent_keys, key_ids


@jit_compile(allocates=False)
def _look_up_key_ids(table: np.ndarray, keys: np.ndarray, key_ids: np.ndarray) -> None:
    """Fill `key_ids`, which has the transposed shape of `keys`, with the value of each key in the cuckoo `table`."""
    template_count, item_count = keys.shape
    for item_index in range(item_count):
        for template in range(template_count):
            key_ids[item_index, template] = look_up_key(table, keys[template, item_index])


def _split_subsequences(tokens: Tokens, constraints: LabelConstraints) -> Subsequences:
    """Return a subsequence for each non-empty document, or several for a long one."""
    split_points = _find_split_points(constraints)
    rows = []
    for document_index, (start, end) in enumerate(pairwise(tokens.document_offsets.tolist())):
        # A choice is sampled among all its alternatives, so they must be in one subsequence.
        has_choices = constraints.group_offsets[document_index] < constraints.group_offsets[document_index + 1]
        while end - start > 2 * _SUBSEQUENCE_LENGTH and not has_choices:
            point_index = split_points.searchsorted(start + _SUBSEQUENCE_LENGTH)
            if point_index == len(split_points) or split_points[point_index] >= end - _SPLIT_MARGIN:
                break
            split_point = int(split_points[point_index])
            rows.append((document_index, start, split_point))
            start = split_point
        if start < end:
            rows.append((document_index, start, end))
    return Subsequences(*np.array(rows, np.int64).reshape(-1, 3).T.copy())


def _find_split_points(constraints: LabelConstraints) -> np.ndarray:
    """Return the sorted token indices that have no labelled token within `_SPLIT_MARGIN` tokens on either side."""
    is_labelled = ~constraints.allowed_tags[constraints.constraint_ids, OUTSIDE_TAG]
    labelled_counts = np.r_[0, np.cumsum(is_labelled)]
    window_length = 2 * _SPLIT_MARGIN
    return np.flatnonzero(labelled_counts[window_length:] == labelled_counts[:-window_length]) + _SPLIT_MARGIN
