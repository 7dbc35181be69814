"""Discriminative training of a latent-state conditional random field, by stochastic gradient ascent.

The labels constrain the BIO tag of each token, and the node within a tag is latent (Morency et al., 2007).
`crf_gradient` defines the objective and `adagrad` the update. Features are regularized by dropout.
"""

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.structures.state_graph import StateGraph
from hmmie.structures.tagger_features import TaggerFeatures
from hmmie.training.adagrad import OptimizerState, initialize_optimizer, update_edge_weights, update_feature_weights
from hmmie.training.corpus import MAX_TEMPLATE_COUNT, Corpus, CorpusArrays
from hmmie.training.crf_gradient import (
    GradientBuffers,
    allocate_gradient_buffers,
    compute_score_gradient,
    run_gradient_passes,
)
from hmmie.training.parameters import ModelParameters
from hmmie.training.template_selection import restrict_corpus
from hmmie.training.workspace import (
    TrainingWorkspace,
    allocate_workspace,
    draw_random_bits,
    select_token_features,
    sum_feature_weights,
)

#: The number of epochs is interpolated linearly between these (token count, epoch count) points.
_EPOCH_SCHEDULE = ((15e3, 40), (40e3, 15), (1.3e6, 15), (5e6, 4), (20e6, 2))
#: The decoding beam is interpolated between these (subsequence count, beam width in nats) points. A model that is
#: trained on little data needs more of the following tokens to disambiguate a path.
_BEAM_WIDTH_SCHEDULE = ((100, 8.5), (140, 6.0))
#: The learning rates decay linearly by this fraction over all epochs.
_LEARNING_RATE_DECAY = 0.3
#: The probability that dropout keeps a feature. `_draw_dropout_mask` implements this value with bit operations.
_KEEP_PROBABILITY = 6 / 16
#: Margins inflate the weights, so the final weights are scaled by this to give less extreme posteriors.
_INVERSE_TEMPERATURE = 0.7
#: The edge gradient is accumulated over at least this many tokens for each update.
_TOKENS_PER_EDGE_UPDATE = 128
#: Compiled code cannot be interrupted, so it returns to Python after about this many tokens.
_TOKENS_PER_CALL = 200_000


def fit_crf(
    corpus: Corpus,
    state_graph: StateGraph,
    features: TaggerFeatures,
    subsequence_indices: np.ndarray,
    seed: int,
    iteration_scale: float = 1,
) -> ModelParameters:
    """Fit the CRF on the subsequences at `subsequence_indices`, for `iteration_scale` times the default epochs."""
    corpus = restrict_corpus(corpus, features)
    workspace = allocate_workspace(corpus, state_graph, seed)
    gradient_buffers = allocate_gradient_buffers(workspace)
    optimizer = initialize_optimizer(state_graph, corpus.vocabulary.feature_count, workspace.graph.row_width, seed)
    random_generator = np.random.default_rng(seed)
    token_count = corpus.subsequence_lengths[subsequence_indices].sum()
    epoch_count = round(_interpolate_schedule(_EPOCH_SCHEDULE, token_count) * iteration_scale)
    for epoch in range(epoch_count):
        learning_rate_scale = 1 - _LEARNING_RATE_DECAY * epoch / epoch_count
        shuffled_indices = random_generator.permutation(subsequence_indices)
        for chunk in np.array_split(shuffled_indices, 1 + token_count // _TOKENS_PER_CALL):
            _train_on_subsequences(corpus.arrays, workspace, gradient_buffers, optimizer, chunk, learning_rate_scale)

    feature_weights = optimizer.weight_rows[: optimizer.last_row[0] + 1, : len(state_graph.nodes)]
    return ModelParameters(
        feature_rows=optimizer.feature_rows,
        # Inference uses every feature, so the weights are scaled to keep the expected score under dropout.
        feature_weights=feature_weights * np.float32(_KEEP_PROBABILITY * _INVERSE_TEMPERATURE),
        edge_log_weights=optimizer.edge_log_weights * np.float32(_INVERSE_TEMPERATURE),
        beam_width=_interpolate_schedule(_BEAM_WIDTH_SCHEDULE, len(subsequence_indices)),
    )


def _interpolate_schedule(schedule: tuple[tuple[float, float], ...], size: float) -> float:
    """Interpolate linearly between the (size, value) points of `schedule`. The result is constant beyond them."""
    sizes, values = zip(*schedule, strict=True)
    return float(np.interp(size, sizes, values))


@jit_compile(allocates=False)
def _train_on_subsequences(
    arrays: CorpusArrays,
    workspace: TrainingWorkspace,
    gradient_buffers: GradientBuffers,
    optimizer: OptimizerState,
    subsequence_indices: np.ndarray,
    learning_rate_scale: float,
) -> None:
    """Update the weights with the gradient of each subsequence in turn."""
    pending_token_count = 0
    for subsequence_index in subsequence_indices:
        first_token = arrays.subsequences.starts[subsequence_index]
        step_count = arrays.subsequences.ends[subsequence_index] - first_token
        for step in range(step_count):
            window_mask = _draw_dropout_mask(workspace.random_state, len(arrays.window_offsets))
            context_mask = _draw_dropout_mask(workspace.random_state, arrays.context_feature_ids.shape[1])
            select_token_features(arrays, workspace, first_token + step, step, window_mask, context_mask)
        sum_feature_weights(workspace, step_count, optimizer.feature_rows, optimizer.weight_rows)
        if not run_gradient_passes(arrays, workspace, gradient_buffers, subsequence_index):
            continue
        for step in range(step_count):
            compute_score_gradient(workspace, gradient_buffers, step)
            update_feature_weights(workspace, optimizer, gradient_buffers.score_gradient, step, learning_rate_scale)
        pending_token_count += step_count
        if pending_token_count >= _TOKENS_PER_EDGE_UPDATE or subsequence_index == subsequence_indices[-1]:
            update_edge_weights(workspace, optimizer, learning_rate_scale)
            pending_token_count = 0


@jit_inline
def _draw_dropout_mask(random_state: np.ndarray, template_count: int) -> np.uint64:
    """Return `template_count` random bits, each of which is set with probability 1/2 * 3/4 = `_KEEP_PROBABILITY`."""
    half_mask = draw_random_bits(random_state)
    three_quarters_mask = draw_random_bits(random_state) | draw_random_bits(random_state)
    return (half_mask & three_quarters_mask) >> np.uint64(MAX_TEMPLATE_COUNT - template_count)
