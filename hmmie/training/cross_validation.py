"""Cross-validation folds and out-of-fold predictions. A fold is an int64 array of document indices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.evaluation.gold_index import GoldSpanIndex, SpanMatches
from hmmie.inference.candidates import Candidates, find_candidates
from hmmie.structures.state_graph import StateGraph, assign_group_ids
from hmmie.training.trainer import Trainer

FOLD_COUNT = 4


class HeldOutCandidates(NamedTuple):
    """Candidate spans from taggers that were not fitted on their documents.

    Attributes:
        candidates: The candidates of the held-out documents.
        document_indices: Int64, shape (held_out_count,). The corpus index of each document of `candidates`.
        is_generative: Whether the taggers are generative HMMs.
    """

    candidates: Candidates
    document_indices: np.ndarray
    is_generative: bool = False

    @classmethod
    def from_folds(cls, fold_candidates: list[Candidates], test_folds: list[np.ndarray]) -> HeldOutCandidates:
        """Concatenate the results of `predict_fold` for `test_folds`."""
        return cls(Candidates.concatenate(fold_candidates), np.concatenate(test_folds))

    def match_gold_spans(self, gold_index: GoldSpanIndex) -> SpanMatches:
        """Match every candidate against `gold_index`, which indexes the whole corpus."""
        candidates = self.candidates
        corpus_indices = self.document_indices[candidates.document_indices]
        return gold_index.match_spans(corpus_indices, candidates.field_indices, candidates.starts, candidates.ends)


def split_folds(texts: Sequence[str], seed: int, fold_count: int = FOLD_COUNT) -> list[np.ndarray]:
    """Return the indices into `texts` of at most `fold_count` shuffled folds.

    Identical texts share a fold, which prevents leakage from the training folds into the test fold.
    """
    group_ids = assign_group_ids(texts)
    group_count = group_ids.max() + 1
    document_ranks = np.random.default_rng(seed).permutation(group_count)[group_ids]
    shuffled_indices = np.argsort(document_ranks, kind="stable")
    fold_ids = document_ranks[shuffled_indices] % fold_count
    return [shuffled_indices[fold_ids == fold_id] for fold_id in range(min(fold_count, group_count))]


def truncate_folds(folds: Sequence[np.ndarray], token_counts: np.ndarray, max_fold_tokens: int) -> list[np.ndarray]:
    """Truncate each fold after the document with which it reaches `max_fold_tokens` tokens.

    `token_counts` has shape (document_count,).
    """
    return [fold[: token_counts[fold].cumsum().searchsorted(max_fold_tokens) + 1] for fold in folds]


def select_test_folds(folds: Sequence[np.ndarray], gold_index: GoldSpanIndex, min_gold_count: int) -> list[np.ndarray]:
    """Return the shortest prefix of `folds` that has `min_gold_count` gold spans, or all folds if none has."""
    test_folds = []
    gold_count = 0
    for fold in folds:
        test_folds.append(fold)
        gold_count += gold_index.count_gold_spans(fold).sum()
        if gold_count >= min_gold_count:
            break
    return test_folds


def predict_fold(
    trainer: Trainer,
    state_graph: StateGraph,
    train_indices: np.ndarray,
    test_indices: np.ndarray,
    iteration_scale: float = 1,
) -> Candidates:
    """Fit a tagger on the documents at `train_indices` and return its candidates for those at `test_indices`."""
    parameters = trainer.fit_parameters(state_graph, train_indices, iteration_scale)
    tagger = trainer.build_tagger(state_graph, parameters)
    return find_candidates(tagger, trainer.corpus.get_texts(test_indices))
