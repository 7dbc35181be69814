"""The objective and the trial limit of the hill-climbing search for an extractor's topology."""

from dataclasses import dataclass, replace

import numpy as np

from hmmie.core.progress import ProgressCallback
from hmmie.evaluation.gold_index import NO_MATCH, GoldSpanIndex
from hmmie.inference.candidates import POSTERIOR_FEATURE
from hmmie.structures import PRESETS, Topology, Trial, climb
from hmmie.structures.moves import TopologyMoves
from hmmie.structures.state_graph import build_state_graph
from hmmie.structures.tagger_features import BAUM_WELCH, GRADIENT
from hmmie.training.cross_validation import HeldOutCandidates, predict_fold, select_test_folds, truncate_folds
from hmmie.training.template_selection import list_available_sources
from hmmie.training.trainer import Trainer

#: The details of a trial are the contribution of each field to its score, shape (field_count,).
type TopologyTrial = Trial[Topology, np.ndarray]

_INITIAL_TOPOLOGY = PRESETS["boundaries"]
#: With fewer gold spans than this, held-out scores cannot distinguish topologies, and the search is skipped.
_MIN_GOLD_COUNT = 60
#: Folds are added to the test set until it has this many gold spans.
_TEST_GOLD_COUNT = 1200
#: The folds are truncated to about this many tokens in total.
_MAX_SEARCH_TOKENS = 150_000
#: The fraction of the default training iterations that a trial runs.
_ITERATION_SCALE = 0.5
#: The penalty per state in percentage points of average precision, since every state slows extraction.
_STATE_PENALTY = 0.01
#: The penalty per source that is added to the default, since its weights enlarge the tables that extraction reads.
_SOURCE_PENALTY = 0.1
#: A move must improve the score by the equivalent of this many gold spans.
_MIN_GAIN_GOLD_COUNT = 2.0
#: The minimum gain of one field in gold spans is this times the square root of its gold count, the sampling error.
_FIELD_NOISE_SCALE = 0.1

#: The budget of all trials in tokens. It sets the trial limit within the bounds below.
_TOKEN_BUDGET = 24e6
#: The bounds of the trial limit by training method. A Baum-Welch trial is cheaper, and more of its moves gain.
_BUDGETED_TRIAL_BOUNDS = frozendict({GRADIENT: (9, 29), BAUM_WELCH: (25, 41)})
#: Every this many fields add the base cost of a token once more.
_FIELDS_PER_TOKEN_COST = 4
#: Many trials on few gold spans would overfit the test folds, so each trial requires this many.
_GOLD_COUNT_PER_TRIAL = 25
_MIN_TRIALS = 5
#: A move is judged field by field, so the gold spans of more fields than this justify no further trials.
_MAX_EFFECTIVE_FIELD_COUNT = 8


@dataclass(frozen=True)
class _TopologyObjective:
    """Cross-validated average precision in percent, minus a penalty for each state and each added source.

    Attributes:
        trainer: Fits the taggers. It has the features of the initial topology.
        gold_index: The gold spans of the whole corpus.
        document_indices: The documents that the search may use.
        test_folds: The subsets of `document_indices` that are held out in turn.
        test_gold_count: The number of gold spans in `test_folds`.
    """

    trainer: Trainer
    gold_index: GoldSpanIndex
    document_indices: np.ndarray
    test_folds: list[np.ndarray]
    test_gold_count: int

    def score_topology(self, topology: Topology) -> tuple[float, np.ndarray]:
        """Return the score of `topology` and the contribution of each field to it."""
        field_names = self.trainer.corpus.field_names
        state_graph = build_state_graph(topology, field_names)
        features = topology.get_features(self.trainer.method)
        trainer = replace(self.trainer, features=features)
        fold_candidates = [
            predict_fold(trainer, state_graph, np.setdiff1d(self.document_indices, fold), fold, _ITERATION_SCALE)
            for fold in self.test_folds
        ]
        held_out = HeldOutCandidates.from_folds(fold_candidates, self.test_folds)
        precision_sums = compute_precision_sums(held_out, self.gold_index, len(field_names))
        state_counts = np.array([topology.get_field_topology(name).state_count for name in field_names])
        field_scores = 100 * precision_sums / self.test_gold_count - _STATE_PENALTY * state_counts
        added_sources = features.sources - self.trainer.features.sources
        shared_penalty = _STATE_PENALTY * topology.background_state_count + _SOURCE_PENALTY * len(added_sources)
        return float(field_scores.sum() - shared_penalty), field_scores


def search_topology(
    trainer: Trainer,
    gold_index: GoldSpanIndex,
    folds: list[np.ndarray],
    timeout_seconds: float | None,
    jobs: int | None,
    progress: ProgressCallback,
) -> list[TopologyTrial]:
    """Search on the documents of `folds` only, and return the trials, or none if `folds` has too few gold spans."""
    if len(folds) < 2:
        return []
    corpus = trainer.corpus
    folds = truncate_folds(folds, corpus.token_counts, _MAX_SEARCH_TOKENS // len(folds))
    document_indices = np.concatenate(folds)
    if gold_index.count_gold_spans(document_indices).sum() < _MIN_GOLD_COUNT:
        return []

    test_folds = select_test_folds(folds, gold_index, _TEST_GOLD_COUNT)
    field_gold_counts = gold_index.count_gold_spans(np.concatenate(test_folds))
    test_gold_count = int(field_gold_counts.sum())
    objective = _TopologyObjective(trainer, gold_index, document_indices, test_folds, test_gold_count)
    min_field_gains = _FIELD_NOISE_SCALE * np.sqrt(field_gold_counts + 1) * 100 / test_gold_count
    trial_token_count = len(test_folds) * corpus.token_counts[document_indices].sum()
    return climb(
        _INITIAL_TOPOLOGY,
        TopologyMoves(corpus.collect_label_lengths(), min_field_gains, trainer.method, list_available_sources(corpus)),
        objective.score_topology,
        limit=_compute_trial_limit(trainer.method, trial_token_count, len(corpus.field_names), test_gold_count),
        min_gain=_MIN_GAIN_GOLD_COUNT * 100 / test_gold_count,
        timeout_seconds=timeout_seconds,
        jobs=jobs,
        progress=progress,
    )


def _compute_trial_limit(method: str, trial_token_count: int, field_count: int, test_gold_count: int) -> int:
    """Return the number of trials that both the token budget and the size of the test set allow."""
    trial_cost = trial_token_count * (1 + field_count / _FIELDS_PER_TOKEN_COST)
    budget_limit = np.clip(_TOKEN_BUDGET / trial_cost, *_BUDGETED_TRIAL_BOUNDS[method])
    effective_gold_count = test_gold_count * min(1, _MAX_EFFECTIVE_FIELD_COUNT / field_count)
    overfitting_limit = max(_MIN_TRIALS, effective_gold_count / _GOLD_COUNT_PER_TRIAL)
    return int(min(budget_limit, overfitting_limit))


def compute_precision_sums(held_out: HeldOutCandidates, gold_index: GoldSpanIndex, field_count: int) -> np.ndarray:
    """Return the average precision of each field times its gold count, shape (field_count,).

    Candidates are ranked by posterior probability. Unlike F1, this needs no threshold, and it has less variance.
    """
    candidates = held_out.candidates
    matches = held_out.match_gold_spans(gold_index)
    ranking = np.argsort(-candidates.calibration_features[:, POSTERIOR_FEATURE], kind="stable")
    ranking = ranking[matches.is_scorable[ranking]]
    precision_sums = np.zeros(field_count)
    for field_index in range(field_count):
        field_ranking = ranking[candidates.field_indices[ranking] == field_index]
        ranked_gold_ids = matches.gold_ids[field_ranking]
        precisions = (ranked_gold_ids != NO_MATCH).cumsum() / np.arange(1, len(ranked_gold_ids) + 1)
        # Several candidates may match one group of choices, which is recalled at the first of them.
        gold_ids, first_ranks = np.unique(ranked_gold_ids, return_index=True)
        precision_sums[field_index] = precisions[first_ranks[gold_ids != NO_MATCH]].sum()
    return precision_sums
