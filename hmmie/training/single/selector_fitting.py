"""Fitting of a `ValueSelector` on out-of-fold spans.

The conditional logit is hierarchical: weights for all fields are fitted first, around a fixed prior, and are the prior
mean of each field's weights.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from hmmie.core.logistic_regression import fit_logistic_regression
from hmmie.inference.single import pooling, span_features
from hmmie.inference.single.decoding import ProbableSpans
from hmmie.inference.single.pooling import FIRST_SPAN_FEATURE, NO_SPAN, OUTCOME_FEATURE_COUNT, pool_outcomes
from hmmie.inference.single.selection import ValueSelector
from hmmie.training.single.examples import FieldExamples, IndexRange

#: For each feature: the prior mean, and the standard deviations of the shared weight and of a field's around it.
_PRIORS = frozendict(
    {
        pooling.ABSENT_BIAS_FEATURE: (0.0, 1.0, 2.0),
        pooling.ABSENT_LOG_ODDS_FEATURE: (0.35, 0.15, 0.2),
        pooling.VALUE_BIAS_FEATURE: (2.3, 0.7, 0.7),
        pooling.PRESENCE_LOG_ODDS_FEATURE: (0.2, 0.1, 0.07),
        pooling.LOG_POSTERIOR_FEATURE: (0.7, 0.15, 0.15),
        pooling.MENTION_COUNT_FEATURE: (0.2, 0.3, 0.3),
        pooling.COMPETITOR_FEATURE: (-2.0, 0.7, 0.5),
        FIRST_SPAN_FEATURE + span_features.SEEN_FEATURE: (0.5, 0.5, 0.7),
        FIRST_SPAN_FEATURE + span_features.LENGTH_FEATURE: (0.15, 0.2, 0.15),
        FIRST_SPAN_FEATURE + span_features.SHAPE_FEATURE: (0.15, 0.15, 0.1),
        FIRST_SPAN_FEATURE + span_features.BRACKET_FEATURE: (-1.5, 0.7, 0.5),
        FIRST_SPAN_FEATURE + span_features.UNPARSED_FEATURE: (-4.0, 0.7, 0.7),
    }
)
#: Two fields may overlap if they have no disjoint mentions in this fraction of the documents that have both.
_MIN_NESTED_FRACTION = 0.05


def find_overlapping_fields(field_examples: Sequence[FieldExamples]) -> np.ndarray:
    """Return `ValueSelector.can_overlap`: the pairs of fields whose training values have no disjoint mentions."""
    can_overlap = np.eye(len(field_examples), dtype=bool)
    for (first_index, first_examples), (second_index, second_examples) in combinations(enumerate(field_examples), 2):
        is_nested = [
            _do_all_overlap(first_ranges, second_ranges)
            for first_ranges, second_ranges in zip(
                first_examples.token_ranges, second_examples.token_ranges, strict=True
            )
            if first_ranges and second_ranges
        ]
        if is_nested and np.mean(is_nested) >= _MIN_NESTED_FRACTION:
            can_overlap[first_index, second_index] = can_overlap[second_index, first_index] = True
    return can_overlap


def _do_all_overlap(first_ranges: Sequence[IndexRange], second_ranges: Sequence[IndexRange]) -> bool:
    """Return whether each of `first_ranges` overlaps each of `second_ranges`."""
    return all(
        start < other_end and other_start < end
        for start, end in first_ranges
        for other_start, other_end in second_ranges
    )


def fit_selector(
    spans: ProbableSpans, field_examples: Sequence[FieldExamples], can_overlap: np.ndarray, document_indices: np.ndarray
) -> ValueSelector:
    """Fit the confidence model on `document_indices`. The stacked `spans` cover the whole corpus."""
    field_count = len(field_examples)
    outcomes = pool_outcomes(spans, can_overlap)
    cell_indices = np.repeat(np.arange(spans.counts.size), np.diff(outcomes.offsets))
    outcome_documents, outcome_fields = np.divmod(cell_indices, field_count)
    is_known = np.array([examples.is_known for examples in field_examples])
    is_used = is_known[outcome_fields, outcome_documents] & np.isin(outcome_documents, document_indices)
    keys = spans.keys[outcome_fields, outcome_documents, outcomes.span_ranks]

    is_correct = np.zeros(len(cell_indices))
    for outcome in np.flatnonzero(is_used).tolist():
        examples = field_examples[outcome_fields[outcome]]
        if outcomes.span_ranks[outcome] == NO_SPAN:
            is_correct[outcome] = not examples.has_value[outcome_documents[outcome]]
        else:
            is_correct[outcome] = int(keys[outcome]) in examples.value_keys[outcome_documents[outcome]]
    # Several variants of a value may be labelled, so the target probability is divided equally among them.
    targets = is_correct / np.bincount(cell_indices, is_correct, spans.counts.size).clip(min=1)[cell_indices]

    def fit_weights(mask: np.ndarray, prior_means: np.ndarray, deviations: np.ndarray) -> np.ndarray:
        """Return the weights for the outcomes in `mask`, under a Gaussian prior with the standard `deviations`."""
        if not mask.any():
            return prior_means
        scaled_features = outcomes.features[mask] * deviations
        scaled_means = prior_means / deviations
        return fit_logistic_regression(scaled_features, targets[mask], scaled_means, 1, cell_indices[mask]) * deviations

    means, shared_deviations, field_deviations = np.array([_PRIORS[index] for index in range(OUTCOME_FEATURE_COUNT)]).T
    shared_weights = fit_weights(is_used, means, shared_deviations)
    field_weights = [
        fit_weights(is_used & (outcome_fields == field_index), shared_weights, field_deviations)
        for field_index in range(field_count)
    ]
    return ValueSelector(np.array(field_weights, np.float32), can_overlap)
