"""Training of the classifier of a category field.

The model is ridge regression on class indicators, with each feature scaled by its chi-squared association with the
classes, as naive Bayes weighting does for two (Wang and Manning, 2012). Held-out folds select how fast the weight of a
term decays with its position, and the temperature that turns scores into calibrated probabilities.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.evaluation.expected_cells import get_expected_cells
from hmmie.features.terms import Terms
from hmmie.inference.categories import (
    CategoryClassifier,
    compute_absence_probabilities,
    compute_softmax,
    compute_term_weights,
)
from hmmie.jit.decorators import jit_compile
from hmmie.records.fields import Field
from hmmie.records.mentions import Mentions
from hmmie.training.column_roles import MAX_CATEGORY_VALUE_COUNT

_UNKNOWN_CLASS = -1
#: The candidates for `CategoryClassifier.half_weight_index`: the first words, the first page, or the whole text.
_HALF_WEIGHT_INDICES = (15.0, 150.0, 1e6)
_L2_PENALTY = 0.3
_ASSOCIATION_EXPONENT = 0.5
_MAX_ITERATIONS = 40
_RESIDUAL_TOLERANCE = 1e-3
#: With this many documents, a feature of only one document is dropped, which keeps the model small.
_MIN_PRUNED_DOCUMENT_COUNT = 1000
_INVERSE_TEMPERATURES = np.geomspace(0.25, 40, 60)
#: A class empties a field if it lacks it in this fraction of its documents, and in at least this many, while the other
#: classes have it in most of theirs.
_MIN_EMPTIED_FRACTION = 0.95
_MIN_EMPTIED_COUNT = 2


class TrainedCategory(NamedTuple):
    """A classifier, and logits of shape (document_count, class_count) from models that did not see the document."""

    classifier: CategoryClassifier
    held_out_logits: np.ndarray


class HeldOutSpans(NamedTuple):
    """The extracted fields, and their out-of-fold mentions in the documents at `document_indices`."""

    fields: Sequence[Field]
    document_indices: np.ndarray
    mentions: Mentions


class _SparseMatrix(NamedTuple):
    """A matrix of documents by features, as its entries, sorted by document and feature.

    Attributes:
        rows: Int64, shape (entry_count,). The document of each entry.
        columns: Int64, shape (entry_count,). Its feature.
        values: Float64, shape (entry_count,).
        shape: The numbers of documents and of features.
    """

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray
    shape: tuple[int, int]

    def multiply(self, dense: np.ndarray) -> np.ndarray:
        """Return this matrix times `dense`, which has shape (feature_count, class_count)."""
        return _multiply_sparse(self.rows, self.columns, self.values, dense, self.shape[0])

    def multiply_transposed(self, dense: np.ndarray) -> np.ndarray:
        """Return the transpose of this matrix times `dense`, which has shape (document_count, class_count)."""
        return _multiply_sparse(self.columns, self.rows, self.values, dense, self.shape[1])


def train_category(
    name: str, documents: Sequence[Document], terms: Terms, spans: HeldOutSpans, folds: Sequence[np.ndarray]
) -> TrainedCategory:
    """Train the classifier of the field `name` on the `documents` in which it is known.

    Args:
        name: A key of `Document.known_values`.
        documents: All training documents.
        terms: Their terms.
        spans: The extracted fields, which a class may imply to be absent.
        folds: A partition of the indices of `documents`.

    Raises:
        InputError: If the field has no value, or more than `MAX_CATEGORY_VALUE_COUNT`.
    """
    classes, class_indices = _index_classes(name, documents)
    is_known = class_indices != _UNKNOWN_CLASS
    indicators = (class_indices[:, None] == np.arange(len(classes))).astype(float)
    trials = []
    for half_weight_index in _HALF_WEIGHT_INDICES:
        keys, matrix = _build_feature_matrix(terms, half_weight_index)
        scores = np.zeros(indicators.shape)
        for fold in folds:
            is_trained = is_known.copy()
            is_trained[fold] = False
            weights = _fit_weights(matrix, indicators, is_trained)
            scores[fold] = (weights[0] + matrix.multiply(weights[1:]))[fold]
        loss, inverse_temperature = _fit_temperature(scores[is_known], indicators[is_known])
        trials.append((loss, half_weight_index, inverse_temperature, scores))

    _, half_weight_index, inverse_temperature, scores = min(trials, key=lambda trial: trial[0])
    keys, matrix = _build_feature_matrix(terms, half_weight_index)
    weights = (inverse_temperature * _fit_weights(matrix, indicators, is_known)).astype(np.float32)
    is_used = weights[1:].any(axis=1)
    is_emptied = _find_emptied_fields(documents, indicators, spans.fields)
    absence_rates = _estimate_absence_rates(spans, indicators, is_emptied)
    classifier = CategoryClassifier(
        classes, half_weight_index, keys[is_used], weights[np.r_[True, is_used]], absence_rates, is_emptied
    )
    return TrainedCategory(classifier, inverse_temperature * scores)


def _index_classes(name: str, documents: Sequence[Document]) -> tuple[tuple[str | None, ...], np.ndarray]:
    """Return the classes in their most frequent spellings, and the class index of each document or `_UNKNOWN_CLASS`."""
    texts = {
        index: " ".join(document.known_values[name][0].text.split()) if document.known_values[name] else None
        for index, document in enumerate(documents)
        if name in document.known_values
    }
    spellings: dict[str | None, str | None] = {}
    for text, _ in Counter(texts.values()).most_common():
        spellings.setdefault(text and text.casefold(), text)
    value_count = len(spellings.keys() - {None})
    if not 0 < value_count <= MAX_CATEGORY_VALUE_COUNT:
        raise InputError(
            f"the category {name!r} has {value_count} distinct values; "
            f"give it from 1 to {MAX_CATEGORY_VALUE_COUNT} in a sheet, or choose another kind"
        )
    index_by_key = {key: class_index for class_index, key in enumerate(spellings)}
    class_indices = np.full(len(documents), _UNKNOWN_CLASS)
    class_indices[list(texts)] = [index_by_key[text and text.casefold()] for text in texts.values()]
    return tuple(spellings.values()), class_indices


def _build_feature_matrix(terms: Terms, half_weight_index: float) -> tuple[np.ndarray, _SparseMatrix]:
    """Return the sorted distinct feature keys, and the summed term weight of each in each document."""
    document_count = len(terms.term_offsets) - 1
    term_weights = compute_term_weights(terms, half_weight_index).astype(float)
    term_documents = np.arange(document_count).repeat(np.diff(terms.term_offsets))
    keys, feature_indices = np.unique(np.r_[terms.word_keys, terms.bigram_keys], return_inverse=True)
    key_counts = np.diff(terms.key_offsets)[terms.word_ids]
    # The index into `word_keys` of each key of each term's word.
    key_indices = np.arange(key_counts.sum()) + (
        terms.key_offsets[terms.word_ids] - key_counts.cumsum() + key_counts
    ).repeat(key_counts)
    rows = np.r_[term_documents.repeat(key_counts), term_documents]
    columns = np.r_[feature_indices[key_indices], feature_indices[len(terms.word_keys) :]]
    cells, entry_indices = np.unique(rows * len(keys) + columns, return_inverse=True)
    values = np.bincount(entry_indices, np.r_[term_weights.repeat(key_counts), term_weights]).astype(float)
    return keys, _SparseMatrix(*np.divmod(cells, max(len(keys), 1)), values, (document_count, len(keys)))


def _fit_weights(matrix: _SparseMatrix, indicators: np.ndarray, is_trained: np.ndarray) -> np.ndarray:
    """Return the bias and the feature weights, shape (feature_count + 1, class_count), for the `is_trained` rows."""
    document_count = max(is_trained.sum(), 1)
    indicators = indicators * is_trained[:, None]
    class_fractions = indicators.sum(axis=0) / document_count
    class_counts = matrix._replace(values=np.ones(len(matrix.values))).multiply_transposed(indicators)
    document_counts = class_counts.sum(axis=1, keepdims=True)
    expected_counts = document_counts * class_fractions
    scales = ((class_counts - expected_counts) ** 2 / (expected_counts + 1)).sum(axis=1) ** _ASSOCIATION_EXPONENT
    if document_count >= _MIN_PRUNED_DOCUMENT_COUNT:
        scales[document_counts[:, 0] < 2] = 0
    values = matrix.values * scales[matrix.columns] * is_trained[matrix.rows]
    mean_norm = np.sqrt((values**2).sum() / document_count) or 1
    is_nonzero = values != 0
    scaled_matrix = _SparseMatrix(
        matrix.rows[is_nonzero], matrix.columns[is_nonzero], values[is_nonzero] / mean_norm, matrix.shape
    )
    coefficients = _solve_dual_ridge(scaled_matrix, (indicators - class_fractions) * is_trained[:, None])
    return np.vstack([class_fractions, scaled_matrix.multiply_transposed(coefficients) * scales[:, None] / mean_norm])


def _solve_dual_ridge(matrix: _SparseMatrix, targets: np.ndarray) -> np.ndarray:
    """Solve (X Xᵀ + λI) A = `targets` for A by conjugate gradients. Both have shape (document_count, class_count)."""
    coefficients = np.zeros(targets.shape)
    residual = targets.copy()
    direction = targets.copy()
    squared_norm = (residual**2).sum()
    min_squared_norm = _RESIDUAL_TOLERANCE**2 * squared_norm
    for _ in range(_MAX_ITERATIONS):
        if squared_norm <= min_squared_norm:
            break
        product = matrix.multiply(matrix.multiply_transposed(direction)) + _L2_PENALTY * direction
        step = squared_norm / (direction * product).sum()
        coefficients += step * direction
        residual -= step * product
        previous_squared_norm = squared_norm
        squared_norm = (residual**2).sum()
        direction = residual + squared_norm / previous_squared_norm * direction
    return coefficients


@jit_compile
def _multiply_sparse(
    rows: np.ndarray, columns: np.ndarray, values: np.ndarray, dense: np.ndarray, row_count: int
) -> np.ndarray:
    """Return the sparse matrix with the given entries times `dense`, shape (row_count, dense.shape[1])."""
    product = np.zeros((row_count, dense.shape[1]))
    for entry_index in range(len(values)):
        for class_index in range(dense.shape[1]):
            product[rows[entry_index], class_index] += values[entry_index] * dense[columns[entry_index], class_index]
    return product


def _fit_temperature(scores: np.ndarray, indicators: np.ndarray) -> tuple[float, float]:
    """Return the least cross-entropy of the held-out `scores`, and the inverse temperature that gives it.

    The targets are smoothed as in Platt scaling, so that a few documents without an error do not give certainty.
    """
    smoothing = 1 / (len(scores) + 2)
    targets = (1 - smoothing) * indicators + smoothing / indicators.shape[1]
    losses = [
        -(targets * np.log(compute_softmax(inverse_temperature * scores) + np.finfo(float).tiny)).sum()
        for inverse_temperature in _INVERSE_TEMPERATURES
    ]
    return float(min(losses)), float(_INVERSE_TEMPERATURES[np.argmin(losses)])


def _estimate_absence_rates(spans: HeldOutSpans, indicators: np.ndarray, is_emptied: np.ndarray) -> np.ndarray:
    """Return the `absence_rates` of a classifier. The classes that do not empty a field share one rate for it."""
    held_out_indicators = indicators[spans.document_indices]
    absent_counts = held_out_indicators.T @ compute_absence_probabilities(spans.mentions)
    document_counts = np.broadcast_to(held_out_indicators.sum(axis=0)[:, None], absent_counts.shape)
    absent_counts = np.where(is_emptied, absent_counts, (absent_counts * ~is_emptied).sum(axis=0))
    document_counts = np.where(is_emptied, document_counts, (document_counts * ~is_emptied).sum(axis=0))
    # Laplace's rule of succession.
    return (absent_counts + 1) / (document_counts + 2)


def _find_emptied_fields(
    documents: Sequence[Document], indicators: np.ndarray, span_fields: Sequence[Field]
) -> np.ndarray:
    """Return the `is_emptied` of a classifier whose training classes are `indicators`."""
    is_known = np.zeros((len(documents), len(span_fields)))
    is_absent = np.zeros(is_known.shape)
    for document_index, document in enumerate(documents):
        cells = get_expected_cells(document, span_fields)
        is_known[document_index] = [field.name in cells for field in span_fields]
        is_absent[document_index] = [cells.get(field.name) == [] for field in span_fields]
    known_counts = indicators.T @ is_known
    absent_counts = indicators.T @ is_absent
    is_emptied = (absent_counts >= _MIN_EMPTIED_COUNT) & (absent_counts >= _MIN_EMPTIED_FRACTION * known_counts)
    is_usually_present = 2 * (absent_counts * ~is_emptied).sum(axis=0) < (known_counts * ~is_emptied).sum(axis=0)
    return is_emptied & is_usually_present
