"""Generative training by the Baum-Welch algorithm (Rabiner, 1989), constrained by the labels.

Each node emits the case, word, shape, word class and spacing of a token independently, and any further features that
the topology selects. The emission distributions use Witten-Bell smoothing (Witten and Bell, 1991): a node backs off to
the nodes of its field and role, and those to the whole corpus. Each distribution is raised to a weight, like the
streams of a multi-stream HMM. The result has the form of the CRF's parameters, so inference is the same for both.
"""

import numpy as np

from hmmie.features.context_features import GAPS_TEMPLATE
from hmmie.features.tokenizer import GAP_DOCUMENT_BOUNDARY
from hmmie.features.word_features import (
    CASE_TEMPLATE,
    FIRST_SUFFIX_TEMPLATE,
    LONG_PREFIX_TEMPLATE,
    LONG_SHAPE_TEMPLATE,
    WORD_TEMPLATE,
)
from hmmie.kernels.graph import BOUNDARY_STATE
from hmmie.structures.state_graph import StateGraph, assign_group_ids
from hmmie.structures.tagger_features import TaggerFeatures
from hmmie.training.constrained_posteriors import compute_expected_counts
from hmmie.training.corpus import NO_FEATURE, Corpus
from hmmie.training.parameters import ModelParameters
from hmmie.training.template_selection import FIRST_WORD_CLASS_TEMPLATE, select_templates
from hmmie.training.workspace import allocate_workspace

_ITERATION_COUNT = 6
_MIN_ITERATION_COUNT = 3
#: The word templates that are always emitted for the token itself.
_CORE_WORD_TEMPLATES = (CASE_TEMPLATE, WORD_TEMPLATE, LONG_SHAPE_TEMPLATE, FIRST_WORD_CLASS_TEMPLATE)
#: Affixes of different lengths are nearly redundant, so only the first 4 and the last 3 characters are emitted.
_EMITTED_AFFIX_TEMPLATES = (LONG_PREFIX_TEMPLATE, FIRST_SUFFIX_TEMPLATE + 2)
#: The weight of the other templates relative to the core ones, with which they are correlated.
_OPTIONAL_TEMPLATE_WEIGHT = 0.5
#: The decoding beam in nats narrows with the emission weight, which scales the differences between paths.
_BEAM_WIDTH = 15.0
_MIN_BEAM_WIDTH = 8.5
#: The standard deviation of the initial emission weights, which breaks the symmetry of parallel states.
_INITIALIZATION_SCALE = 0.3
#: The pseudo-count of an edge is this divided by the square root of the out-degree of its source.
_EDGE_PSEUDO_COUNT = 0.05
_MIN_EDGE_LOG_PROBABILITY = -14


def fit_baum_welch(
    corpus: Corpus,
    state_graph: StateGraph,
    features: TaggerFeatures,
    subsequence_indices: np.ndarray,
    seed: int,
    iteration_scale: float = 1,
) -> ModelParameters:
    """Fit the HMM on the subsequences at `subsequence_indices`, for `iteration_scale` times the default iterations."""
    window_templates, context_templates, template_weights = _select_emitted_templates(corpus, features)
    window_mask = sum(1 << template for template in window_templates)
    context_mask = sum(1 << template for template in context_templates)
    emitted_features = _gather_emitted_features(corpus, window_templates, context_templates)
    feature_rows, template_slices = _assign_feature_rows(emitted_features, corpus.vocabulary.feature_count)
    emitted_rows = feature_rows[emitted_features]
    node_groups = assign_group_ids((node.role, node.field_index) for node in state_graph.nodes)

    workspace = allocate_workspace(corpus, state_graph, seed)
    parameters = _initialize_parameters(state_graph, feature_rows, template_slices[-1].stop, seed)
    for _ in range(max(_MIN_ITERATION_COUNT, round(_ITERATION_COUNT * iteration_scale))):
        counts = compute_expected_counts(
            corpus.arrays, workspace, parameters, subsequence_indices, window_mask, context_mask, emitted_rows
        )
        parameters = ModelParameters(
            feature_rows,
            _estimate_emission_weights(counts.node_counts, template_slices, template_weights, node_groups),
            _estimate_edge_log_probabilities(state_graph, counts.edge_counts),
        )
    return parameters._replace(beam_width=max(_MIN_BEAM_WIDTH, _BEAM_WIDTH * features.emission_weight))


def _select_emitted_templates(corpus: Corpus, features: TaggerFeatures) -> tuple[list[int], list[int], list[float]]:
    """Return the emitted window templates, the emitted context templates, and the weight of each in that order.

    A neighbouring token contributes only its word. The first window template is the case of the token itself.
    """
    is_selected_window, is_selected_context = select_templates(corpus, features)
    word_templates = corpus.word_templates
    is_central = corpus.arrays.window_offsets == 0
    is_core = is_central & np.isin(word_templates, _CORE_WORD_TEMPLATES)
    is_optional = np.isin(word_templates, _EMITTED_AFFIX_TEMPLATES) | (word_templates > FIRST_WORD_CLASS_TEMPLATE)
    is_emittable = is_core | (is_central & is_optional) | (word_templates == WORD_TEMPLATE)
    window_templates = np.flatnonzero(is_selected_window & is_emittable)
    context_templates = np.flatnonzero(is_selected_context)
    has_full_weight = np.r_[is_core[window_templates], context_templates == GAPS_TEMPLATE]
    template_weights = features.emission_weight * np.where(has_full_weight, 1, _OPTIONAL_TEMPLATE_WEIGHT)
    return window_templates.tolist(), context_templates.tolist(), template_weights.tolist()


def _gather_emitted_features(corpus: Corpus, window_templates: list[int], context_templates: list[int]) -> np.ndarray:
    """Return the feature ID of each token for each of the templates, int32, shape (token_count, template_count)."""
    arrays = corpus.arrays
    document_ids = np.cumsum(arrays.gaps[: len(arrays.word_ids)] == GAP_DOCUMENT_BOUNDARY)
    columns = []
    for template in window_templates:
        offset = int(arrays.window_offsets[template])
        is_in_document = _shift_values(document_ids, offset) == document_ids
        word_ids = np.where(is_in_document, _shift_values(arrays.word_ids, offset), 0)
        columns.append(arrays.word_feature_ids[word_ids, template])
    return np.column_stack([*columns, *(arrays.context_feature_ids[:, template] for template in context_templates)])


def _shift_values(values: np.ndarray, offset: int) -> np.ndarray:
    """Return the vector whose element i is `values[i + offset]`, or 0 where that index is out of range."""
    start = abs(offset) + offset
    return np.pad(values, abs(offset))[start : start + len(values)]


def _assign_feature_rows(emitted_features: np.ndarray, feature_count: int) -> tuple[np.ndarray, list[slice]]:
    """Assign weight rows from 1 to the IDs in `emitted_features`, shape (token_count, emitted_template_count).

    Returns:
        The row of each feature ID, or 0 for one that is not emitted, and the contiguous rows of each template.
    """
    feature_rows = np.zeros(feature_count, np.int32)
    template_slices = []
    row_count = 1
    for template_features in emitted_features.T:
        feature_ids = np.flatnonzero(np.bincount(template_features))
        feature_ids = feature_ids[feature_ids != NO_FEATURE]
        feature_rows[feature_ids] = row_count + np.arange(len(feature_ids))
        template_slices.append(slice(row_count, row_count + len(feature_ids)))
        row_count += len(feature_ids)
    return feature_rows, template_slices


def _initialize_parameters(
    state_graph: StateGraph, feature_rows: np.ndarray, row_count: int, seed: int
) -> ModelParameters:
    """Return `row_count` rows of random emission weights, and uniform edge weights."""
    shape = (row_count, len(state_graph.nodes))
    feature_weights = np.random.default_rng(seed).normal(0, _INITIALIZATION_SCALE, shape).astype(np.float32)
    feature_weights[0] = 0
    return ModelParameters(feature_rows, feature_weights, np.zeros(len(state_graph.edges), np.float32))


def _estimate_emission_weights(
    node_counts: np.ndarray, template_slices: list[slice], template_weights: list[float], node_groups: np.ndarray
) -> np.ndarray:
    """Return the M-step's feature weights from `node_counts`. Both are float32, shape (row_count, node_count).

    An unseen value has no row and so scores 0. The weights of each template are therefore relative to its unseen
    value, whose own score is added to the rows of the case template, which has no unseen values.
    """
    feature_weights = np.zeros(node_counts.shape, np.float32)
    case_slice = template_slices[0]
    for template_slice, weight in zip(template_slices, template_weights, strict=True):
        seen_log_ratios, unseen_log_ratios = _estimate_log_ratios(node_counts[template_slice], node_groups)
        feature_weights[template_slice] += weight * (seen_log_ratios - unseen_log_ratios)
        feature_weights[case_slice] += weight * unseen_log_ratios
    return feature_weights


def _estimate_log_ratios(value_counts: np.ndarray, node_groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `log(P(value | node) / P(value))` for the values of one template.

    Args:
        value_counts: Float32, shape (value_count, node_count). The expected count of each value in each node.
        node_groups: Int64, shape (node_count,). The group that each node backs off to.

    Returns:
        The log ratios of the seen values, shape (value_count, node_count), and of an unseen one, shape (node_count,).
    """
    counts = np.vstack([value_counts, np.zeros(len(node_groups), value_counts.dtype)])
    group_membership = np.eye(node_groups.max() + 1, dtype=np.float32)[node_groups]
    uniform_probability = np.array(1 / len(counts))
    corpus_probabilities = _interpolate_witten_bell(counts.sum(axis=1, keepdims=True), uniform_probability)
    group_probabilities = _interpolate_witten_bell(counts @ group_membership, corpus_probabilities)
    node_probabilities = _interpolate_witten_bell(counts, group_probabilities[:, node_groups])
    log_ratios = np.log(node_probabilities / corpus_probabilities)
    return log_ratios[:-1], log_ratios[-1]


def _interpolate_witten_bell(counts: np.ndarray, backoff_probabilities: np.ndarray) -> np.ndarray:
    """Return the distribution of each column of `counts`, with a back-off weight of its distinct values plus 1."""
    backoff_weights = np.minimum(counts, 1).sum(axis=0) + 1
    return (counts + backoff_weights * backoff_probabilities) / (counts.sum(axis=0) + backoff_weights)


def _estimate_edge_log_probabilities(state_graph: StateGraph, edge_counts: np.ndarray) -> np.ndarray:
    """Return the M-step's smoothed transition log probabilities: float32, shape (edge_count,)."""
    sources, _ = state_graph.edges.T
    source_bins = sources - BOUNDARY_STATE
    out_degrees = np.bincount(source_bins)[source_bins]
    smoothed_counts = edge_counts.clip(0) + _EDGE_PSEUDO_COUNT / out_degrees**0.5
    source_totals = np.bincount(source_bins, smoothed_counts)[source_bins]
    return np.log(smoothed_counts / source_totals).clip(_MIN_EDGE_LOG_PROBABILITY).astype(np.float32)
