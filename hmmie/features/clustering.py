"""Word classes from unlabelled text.

Each word is represented by the smoothed ratios of its observed to its expected context counts, as in PMI embeddings
(Levy, Goldberg and Dagan, 2015). The vectors are reduced by a truncated SVD and clustered by spherical k-means.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.features.tokenizer import GAP_DOCUMENT_BOUNDARY, GAP_RADIX, Tokens, tokenize
from hmmie.features.word_classes import WordClasses
from hmmie.features.word_features import SHAPE_TEMPLATE, WORD_TEMPLATE, compute_token_word_features


class _Clustering(NamedTuple):
    """The maximum number of classes of one clustering, and the window radius of its template in tokens."""

    max_class_count: int
    window_radius: int


_CLUSTERINGS = (_Clustering(24, window_radius=1), _Clustering(96, window_radius=1), _Clustering(384, window_radius=0))
_MIN_WORDS_PER_CLASS = 3
_MIN_WORD_FREQUENCY = 2
_MIN_VOCABULARY_SIZE = 50
_MAX_VOCABULARY_SIZE = 20_000

#: As a neighbour, each of this many most frequent words has its own context id. Other words have that of their shape.
_CONTEXT_WORD_COUNT = 300
_CONTEXT_SHAPE_COUNT = 100
#: The context id of a position outside the document.
_BOUNDARY_CONTEXT_ID = _CONTEXT_WORD_COUNT + _CONTEXT_SHAPE_COUNT
#: Neighbours at each of these distances are counted separately.
_NEAR_DISTANCES = (-2, -1, 1, 2)
#: Neighbours at these distances are counted together, with the weight `_FAR_WEIGHT`.
_FAR_DISTANCES = (-5, -4, -3, 3, 4, 5)
_FAR_WEIGHT = 0.5
#: Context distribution smoothing, which reduces the influence of rare contexts.
_CONTEXT_SMOOTHING_EXPONENT = 0.75
_CONTEXT_EPSILON = 1e-6

_DIMENSION_COUNT = 48
_SUBSPACE_ITERATIONS = 4
_NORM_EPSILON = 1e-9
_KMEANS_ITERATIONS = 12


def learn_word_classes(texts: Sequence[str], seed: int) -> WordClasses | None:
    """Cluster the repeated words of the distinct `texts`, or return None if there are too few such words."""
    tokens = tokenize(list(dict.fromkeys(texts)))
    features = compute_token_word_features(tokens)
    word_hashes, word_indices, frequencies = np.unique(
        features[:, WORD_TEMPLATE], return_inverse=True, return_counts=True
    )
    vocabulary_size = min(_MAX_VOCABULARY_SIZE, int((frequencies >= _MIN_WORD_FREQUENCY).sum()))
    if vocabulary_size < _MIN_VOCABULARY_SIZE:
        return None
    vocabulary_indices = np.argsort(-frequencies, kind="stable")[:vocabulary_size]
    # All words outside the vocabulary have the rank `vocabulary_size`.
    word_ranks = np.full(len(word_hashes), vocabulary_size)
    word_ranks[vocabulary_indices] = np.arange(vocabulary_size)
    _, shape_ids = np.unique(features[:, SHAPE_TEMPLATE], return_inverse=True)

    context_counts = _count_contexts(tokens, word_ranks[word_indices], shape_ids, vocabulary_size)
    vectors = _reduce_dimensions(_compute_associations(context_counts))
    rng = np.random.default_rng(seed)
    class_id_columns = []
    for clustering in _CLUSTERINGS:
        class_count = min(clustering.max_class_count, vocabulary_size // _MIN_WORDS_PER_CLASS)
        # Class 0 is reserved for unknown words.
        class_id_columns.append(_run_spherical_kmeans(vectors, class_count, rng) + 1)

    vocabulary_hashes = word_hashes[vocabulary_indices]
    hash_order = vocabulary_hashes.argsort()
    class_ids = np.stack(class_id_columns, axis=1)[hash_order].astype(np.uint16)
    window_radii = tuple(clustering.window_radius for clustering in _CLUSTERINGS)
    return WordClasses(vocabulary_hashes[hash_order], class_ids, window_radii)


def _count_contexts(tokens: Tokens, word_ranks: np.ndarray, shape_ids: np.ndarray, vocabulary_size: int) -> np.ndarray:
    """Count the neighbours and surrounding gaps of each word, float32, shape (vocabulary_size, context_count).

    `word_ranks` and `shape_ids` hold the frequency rank and the shape of each token, shape (token_count,).
    """
    is_context_word = word_ranks < min(_CONTEXT_WORD_COUNT, vocabulary_size)
    shape_context_ids = _CONTEXT_WORD_COUNT + shape_ids.clip(max=_CONTEXT_SHAPE_COUNT - 1)
    token_context_ids = np.where(is_context_word, word_ranks, shape_context_ids)
    document_ids = np.cumsum(tokens.gaps[:-1] == GAP_DOCUMENT_BOUNDARY)

    def count_pairs(context_ids: np.ndarray, context_count: int) -> np.ndarray:
        """Count the (word, context id) pairs of all tokens, shape (vocabulary_size, context_count)."""
        counts = np.bincount(word_ranks * context_count + context_ids, minlength=(vocabulary_size + 1) * context_count)
        return counts.reshape(-1, context_count)[:vocabulary_size].astype(np.float32)

    def count_neighbours(distance: int) -> np.ndarray:
        """Count the context ids that occur `distance` tokens before each word."""
        is_same_document = np.roll(document_ids, distance) == document_ids
        neighbour_ids = np.where(is_same_document, np.roll(token_context_ids, distance), _BOUNDARY_CONTEXT_ID)
        return count_pairs(neighbour_ids, _BOUNDARY_CONTEXT_ID + 1)

    far_counts = sum(map(count_neighbours, _FAR_DISTANCES)) * _FAR_WEIGHT
    gap_pair_ids = tokens.gaps[:-1].astype(int) * GAP_RADIX + tokens.gaps[1:]
    return np.hstack([*map(count_neighbours, _NEAR_DISTANCES), far_counts, count_pairs(gap_pair_ids, GAP_RADIX**2)])


def _compute_associations(counts: np.ndarray) -> np.ndarray:
    """Return log(1 + P(context | word) / P(context)) for the words and the observed contexts of `counts`."""
    context_weights = counts.sum(axis=0) ** _CONTEXT_SMOOTHING_EXPONENT + _CONTEXT_EPSILON
    context_probabilities = context_weights / context_weights.sum()
    associations = np.log1p(counts / counts.sum(axis=1, keepdims=True) / context_probabilities)
    return associations[:, counts.any(axis=0)]


def _reduce_dimensions(matrix: np.ndarray) -> np.ndarray:
    """Return unit vectors of at most `_DIMENSION_COUNT` principal components for the rows of `matrix`.

    It uses subspace iteration (Halko, Martinsson and Tropp, 2011), starting from evenly spaced rows.
    """
    centred = matrix - matrix.mean(axis=0)
    row_stride = max(1, len(centred) // (2 * _DIMENSION_COUNT))
    basis = centred[::row_stride].T
    for _ in range(_SUBSPACE_ITERATIONS):
        basis = np.linalg.qr(centred.T @ (centred @ basis)).Q
    left_vectors, singular_values, _ = np.linalg.svd(centred @ basis, full_matrices=False)
    return _normalize_vectors(left_vectors[:, :_DIMENSION_COUNT] * np.sqrt(singular_values[:_DIMENSION_COUNT]))


def _normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return the rows of `vectors` scaled to unit length. A zero row stays zero."""
    return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + _NORM_EPSILON)


def _run_spherical_kmeans(vectors: np.ndarray, cluster_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the cluster index of each unit row of `vectors` under cosine similarity, shape (len(vectors),)."""
    centroids = vectors[rng.choice(len(vectors), cluster_count, replace=False)]
    for _ in range(_KMEANS_ITERATIONS):
        cluster_indices = (vectors @ centroids.T).argmax(axis=1)
        sums = np.stack([np.bincount(cluster_indices, column, cluster_count) for column in vectors.T], axis=1)
        centroids = _normalize_vectors(sums).astype(np.float32)
    return cluster_indices
