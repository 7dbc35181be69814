"""The parameters of one field as a flat vector, and their sparse AdaGrad update."""

from typing import NamedTuple

import numpy as np

from hmmie.inference.single.emissions import ROLE_COUNT, ZONE_ROW_WIDTH, StepWeights
from hmmie.inference.single.steps import MAX_STEP_FEATURE_COUNT, STEP_FEATURE_RADIX
from hmmie.inference.single.trellis import STATE_COUNT
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.training.corpus import FeatureVocabulary

# The vector holds the state biases, the weights of the step features, of the zones, and of the token features.
FIRST_STEP_WEIGHT = STATE_COUNT
FIRST_ZONE_WEIGHT = FIRST_STEP_WEIGHT + MAX_STEP_FEATURE_COUNT * STEP_FEATURE_RADIX * ROLE_COUNT

#: The initial sum of squared gradients, which damps the first updates.
_DAMPING = 0.1


class FieldParameters(NamedTuple):
    """The float32 log weights of one field.

    Attributes:
        vector: All weights. The other attributes are views of it.
        step_weights: The weights of the steps. The row of `zones` of a stem is its 1-based index in the vocabulary.
        token_weights: Shape (feature_count, ROLE_COUNT). The weights of the token features.
    """

    vector: np.ndarray
    step_weights: StepWeights
    token_weights: np.ndarray


class SparseOptimizer(NamedTuple):
    """The state of AdaGrad. The arrays have the shape of `FieldParameters.vector`.

    Attributes:
        gradient: Float32. The gradient that has accumulated since the last update.
        squared_sums: Float32. The sum of the squares of all earlier gradients.
        is_pending: Bool. Whether an element of `gradient` is listed in `pending_indices`.
        pending_indices: Int32. The indices that the next update changes.
        pending_count: Int64, shape (1,). The length of that list.
    """

    gradient: np.ndarray
    squared_sums: np.ndarray
    is_pending: np.ndarray
    pending_indices: np.ndarray
    pending_count: np.ndarray


def allocate_parameters(vocabulary: FeatureVocabulary, stem_count: int) -> FieldParameters:
    """Return zero weights for the features of `vocabulary` and for `stem_count` stems."""
    first_token_weight = FIRST_ZONE_WEIGHT + (stem_count + 1) * ZONE_ROW_WIDTH
    vector = np.zeros(first_token_weight + vocabulary.feature_count * ROLE_COUNT, np.float32)
    step_weights = StepWeights(
        features=vector[FIRST_STEP_WEIGHT:FIRST_ZONE_WEIGHT].reshape(-1, STEP_FEATURE_RADIX, ROLE_COUNT),
        zones=vector[FIRST_ZONE_WEIGHT:first_token_weight].reshape(-1, ZONE_ROW_WIDTH),
        states=vector[:FIRST_STEP_WEIGHT],
    )
    return FieldParameters(vector, step_weights, vector[first_token_weight:].reshape(-1, ROLE_COUNT))


def allocate_optimizer(parameter_count: int) -> SparseOptimizer:
    """Return the initial state of AdaGrad for `parameter_count` weights."""
    return SparseOptimizer(
        gradient=np.zeros(parameter_count, np.float32),
        squared_sums=np.zeros(parameter_count, np.float32),
        is_pending=np.zeros(parameter_count, bool),
        pending_indices=np.empty(parameter_count, np.int32),
        pending_count=np.zeros(1, np.int64),
    )


@jit_inline
def add_gradient(optimizer: SparseOptimizer, parameter_index: int, amount: float) -> None:
    """Add `amount` to the gradient of the weight at `parameter_index`."""
    index = np.uint64(parameter_index)
    if not optimizer.is_pending[index]:
        optimizer.is_pending[index] = True
        optimizer.pending_indices[optimizer.pending_count[0]] = index
        optimizer.pending_count[0] += 1
    optimizer.gradient[index] += amount


@jit_compile(allocates=False, python_callable=False)
def apply_gradient(optimizer: SparseOptimizer, vector: np.ndarray, dense_rate: float, sparse_rate: float) -> None:
    """Add the pending gradient to `vector`, at `dense_rate` below `FIRST_ZONE_WEIGHT` and `sparse_rate` from there."""
    for pending_index in range(optimizer.pending_count[0]):
        index = np.uint64(optimizer.pending_indices[pending_index])
        gradient = optimizer.gradient[index]
        optimizer.squared_sums[index] += gradient * gradient
        learning_rate = dense_rate if index < FIRST_ZONE_WEIGHT else sparse_rate
        vector[index] += learning_rate * gradient / np.sqrt(optimizer.squared_sums[index] + _DAMPING)
        optimizer.gradient[index] = 0
        optimizer.is_pending[index] = False
    optimizer.pending_count[0] = 0
