"""The gradient of the CRF objective on one subsequence.

The objective is the softmax-margin log likelihood (Gimpel and Smith, 2010), `log Z_gold - log Z_margin`. `Z_gold`
sums the weights of the paths that satisfy the labels. `Z_margin` sums those of all paths, with a margin added to the
score of each node that violates the labels.

For the scores of a token, a fraction `FILTERING_LOSS_WEIGHT` of `log Z_margin` is replaced by the log partition of
the prefix that ends at the token. This trains the forward pass alone to rank the correct node highly, so that a
narrow beam keeps the correct path.
"""

from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import allocate_aligned, broadcast_scalar, fma, load_vector, reduce_sum, store_vector
from hmmie.kernels.backward import run_backward_scaled
from hmmie.kernels.bio_tags import OUTSIDE_TAG
from hmmie.kernels.forward import run_forward_scaled
from hmmie.kernels.graph import Graph
from hmmie.training.constrained_posteriors import compute_constrained_posteriors, set_emission_scores
from hmmie.training.corpus import CorpusArrays
from hmmie.training.workspace import LANE_COUNT, TrainingWorkspace

#: The margin in nats of a node that incorrectly puts its token in a span.
FALSE_POSITIVE_MARGIN = 2
#: The margin in nats of a node that incorrectly puts its token outside every span.
FALSE_NEGATIVE_MARGIN = 4
FILTERING_LOSS_WEIGHT = 0.2
#: The pass over all paths can prune more than the constrained pass, whose paths may be improbable under the model.
_MARGIN_PASS_BEAM_THRESHOLD = 1e-6


class GradientBuffers(NamedTuple):
    """The float32 arrays that the gradient needs in addition to a `TrainingWorkspace`.

    Attributes:
        margins: Shape (constraint_count, row_width). The margin of each node under each constraint.
        gold_posteriors: Shape (max_length, row_width). The node posteriors given the labels.
        score_gradient: Shape (row_width,). The result of `compute_score_gradient`.
    """

    margins: np.ndarray
    gold_posteriors: np.ndarray
    score_gradient: np.ndarray


def allocate_gradient_buffers(workspace: TrainingWorkspace) -> GradientBuffers:
    """Return buffers of the sizes of `workspace`, with the margins of its constraints."""
    node_count = workspace.graph.state_count
    node_margins = np.where(workspace.node_tags == OUTSIDE_TAG, FALSE_NEGATIVE_MARGIN, FALSE_POSITIVE_MARGIN)
    is_violation = workspace.constraint_scores[:, :node_count] < 0
    margins = allocate_aligned(workspace.constraint_scores.shape, fill_value=-np.inf)
    margins[:, :node_count] = np.where(is_violation, node_margins, 0)
    gold_posteriors = allocate_aligned(workspace.feature_scores.shape)
    return GradientBuffers(margins, gold_posteriors, allocate_aligned(workspace.graph.row_width, fill_value=0))


@jit_compile(allocates=False, python_callable=False)
def run_gradient_passes(
    arrays: CorpusArrays, workspace: TrainingWorkspace, buffers: GradientBuffers, subsequence_index: int
) -> bool:
    """Run forward-backward for `Z_gold` and `Z_margin`, and add the edge gradient to `workspace.edge_counts`.

    `workspace.feature_scores` must hold the scores of the subsequence.

    Returns:
        False if no path satisfies the labels or if the scaled pass underflows, which takes extreme weights.
    """
    if not compute_constrained_posteriors(arrays, workspace, subsequence_index):
        return False
    graph = workspace.graph
    step_count = arrays.subsequences.ends[subsequence_index] - arrays.subsequences.starts[subsequence_index]
    for offset in range(0, step_count * graph.row_width, LANE_COUNT):
        store_vector(buffers.gold_posteriors, offset, load_vector(workspace.buffers.posteriors, offset))

    pruned_graph = Graph(
        state_count=graph.state_count,
        is_dense=graph.is_dense,
        beam_threshold=_MARGIN_PASS_BEAM_THRESHOLD,
        needs_log_space=graph.needs_log_space,
        row_width=graph.row_width,
        forward_tiles=graph.forward_tiles,
        backward_tiles=graph.backward_tiles,
    )
    set_emission_scores(workspace, step_count, buffers.margins)
    score_rows = workspace.score_rows[:step_count]
    if np.isnan(run_forward_scaled(pruned_graph, workspace.scores, score_rows, workspace.buffers)):
        return False
    run_backward_scaled(pruned_graph, workspace.scores, score_rows, workspace.buffers, workspace.edge_counts, -1.0)
    return True


@jit_inline
def compute_score_gradient(workspace: TrainingWorkspace, buffers: GradientBuffers, step: int) -> None:
    """Set `buffers.score_gradient` to the gradient for the node scores of `step`, after `run_gradient_passes`."""
    row_width = workspace.graph.row_width
    forward = workspace.buffers.forward
    forward_total = broadcast_scalar(0.0, forward)
    for column in range(0, row_width, LANE_COUNT):
        forward_total += load_vector(forward, step * row_width + column)
    # The normalized forward row is the filtering distribution.
    filtering_scale = FILTERING_LOSS_WEIGHT / reduce_sum(forward_total)
    for column in range(0, row_width, LANE_COUNT):
        offset = step * row_width + column
        smoothing_term = load_vector(workspace.buffers.posteriors, offset) * (1 - FILTERING_LOSS_WEIGHT)
        model_posterior = fma(load_vector(forward, offset), filtering_scale, smoothing_term)
        store_vector(buffers.score_gradient, column, load_vector(buffers.gold_posteriors, offset) - model_posterior)
