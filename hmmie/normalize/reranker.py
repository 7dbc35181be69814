"""A conditional logit model that gives each candidate its final probability, which is the confidence of an edit.

The channels model which replacements are possible. They do not model that a rare word after a quantity is a product,
or that a corpus keeps slang but always restores a dropped g. Training adjusts the default weights, and adds
boosted trees, on held-out folds of the user's pairs.
"""

from typing import NamedTuple

import numpy as np

from hmmie.core.logistic_regression import predict_probabilities
from hmmie.normalize.boosted_trees import BoostedTrees, predict_trees
from hmmie.normalize.candidates import MAX_CANDIDATE_COUNT, UNCHANGED_CANDIDATE
from hmmie.normalize.context_features import MISTYPED_DENSITY_COLUMN, build_token_context, fill_context_features
from hmmie.normalize.english.seed_data import load_reranker_weights
from hmmie.normalize.form_features import fill_form_features
from hmmie.normalize.lattice import LatticeInput
from hmmie.normalize.noise_states import MERGE_WITH_NEXT
from hmmie.normalize.parameters import RERANKER_FEATURE_COUNT, NormalizerParameters
from hmmie.normalize.token_batch import FormBatch
from hmmie.normalize.vocabulary import Vocabulary

#: Candidates whose probability without context is below this are not reranked.
_MIN_CANDIDATE_PROBABILITY = 1e-4
#: The trees correct only logits above this.
MIN_TREE_LOGIT = -7.0
#: A token is changed only if the odds of its best candidate against leaving it exceed these.
_MIN_CHANGE_ODDS = 2.0
_MIN_NUMBER_CHANGE_ODDS = 6.0
_MIN_MISTYPED_CHANGE_ODDS = 0.5
#: A token is in heavily mistyped text if `MISTYPED_DENSITY_COLUMN` exceeds this.
_MIN_HEAVY_TYPO_DENSITY = 0.2


class CandidateFeatures(NamedTuple):
    """One row for each candidate that changes a token, in token order.

    Attributes:
        token_indices: Int64, shape (row_count,). The index of the token in its `TokenBatch`.
        candidate_indices: Int64, shape (row_count,). The index among the candidates of the token, at least 1.
        values: Float64, shape (row_count, RERANKER_FEATURE_COUNT).
    """

    token_indices: np.ndarray
    candidate_indices: np.ndarray
    values: np.ndarray


def compute_reranker_weights(parameters: NormalizerParameters) -> np.ndarray:
    """Return the default weights plus the adjustments in `parameters`, float64 of shape (RERANKER_FEATURE_COUNT,)."""
    return load_reranker_weights() + parameters.get_weight_adjustments()


def extract_candidate_features(
    vocabulary: Vocabulary, forms: FormBatch, batch: LatticeInput, selections: np.ndarray
) -> CandidateFeatures:
    """Return the features of the tokens of `batch` that the Viterbi path `selections` does not merge."""
    probabilities = batch.posteriors.candidate_probabilities
    is_reranked = probabilities[:, 1:MAX_CANDIDATE_COUNT] > _MIN_CANDIDATE_PROBABILITY
    is_reranked[selections >= MERGE_WITH_NEXT] = False
    token_indices, columns = np.nonzero(is_reranked)
    features = CandidateFeatures(
        token_indices=np.ascontiguousarray(token_indices),
        candidate_indices=columns + 1,
        values=np.zeros((len(token_indices), RERANKER_FEATURE_COUNT)),
    )
    fill_form_features(
        vocabulary.word_tables,
        vocabulary.observed_forms,
        forms,
        batch.candidates,
        batch.tokens.form_ids,
        probabilities,
        *features,
    )
    is_allowed = np.ones(len(token_indices), bool)
    context = build_token_context(batch, forms, selections)
    fill_context_features(batch, forms, vocabulary.context_tables, context, *features, is_allowed)
    return CandidateFeatures(*(array[is_allowed] for array in features))


def rerank_candidates(
    features: CandidateFeatures, weights: np.ndarray, trees: BoostedTrees | None, probabilities: np.ndarray
) -> None:
    """Overwrite the candidate columns of `probabilities` with the predictions of `weights` and `trees`.

    The probability of a merge stays, and the candidates of its token share the remainder.
    """
    logits = features.values @ weights
    if trees is not None:
        tree_rows = np.flatnonzero(logits > MIN_TREE_LOGIT)
        logits[tree_rows] += predict_trees(trees, features.values[tree_rows])
    row_probabilities = predict_probabilities(logits[:, None], np.ones(1), features.token_indices)
    change_probabilities = np.bincount(features.token_indices, row_probabilities, len(probabilities))
    unmerged_probabilities = 1 - probabilities[:, MERGE_WITH_NEXT:].sum(axis=1)
    probabilities[:, :MAX_CANDIDATE_COUNT] = 0
    probabilities[:, UNCHANGED_CANDIDATE] = (1 - change_probabilities) * unmerged_probabilities
    cells = (features.token_indices, features.candidate_indices)
    probabilities[cells] = row_probabilities * unmerged_probabilities[features.token_indices]


def select_changes(features: CandidateFeatures, probabilities: np.ndarray, is_number: np.ndarray) -> np.ndarray:
    """Return the best candidate of each token whose odds justify a change, and `UNCHANGED_CANDIDATE` for the others."""
    is_mistyped = np.zeros(len(probabilities), bool)
    is_mistyped[features.token_indices] = features.values[:, MISTYPED_DENSITY_COLUMN] > _MIN_HEAVY_TYPO_DENSITY
    scores = probabilities[:, :MAX_CANDIDATE_COUNT].copy()
    scores[:, UNCHANGED_CANDIDATE] *= np.select(
        [is_number, is_mistyped], [_MIN_NUMBER_CHANGE_ODDS, _MIN_MISTYPED_CHANGE_ODDS], _MIN_CHANGE_ODDS
    )
    return scores.argmax(axis=1)
