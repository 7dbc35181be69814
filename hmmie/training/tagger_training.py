"""The stages of training a tagger: select a topology, fit the weights, and calibrate.

The topology search uses every fold but the first. The final tagger is fitted on all documents, and the calibrator on
the out-of-fold candidates of taggers that are fitted on the other folds.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from hmmie.core.errors import InputError
from hmmie.core.parallel import map_in_order
from hmmie.evaluation.metrics import evaluate_mentions
from hmmie.evaluation.training_summary import StateSummary, TransitionSummary, TrialSummary
from hmmie.inference.calibration import SpanCalibrator
from hmmie.inference.candidates import Candidates, find_candidates
from hmmie.inference.rows.selection import RowSelector
from hmmie.inference.span_model import CalibratedTagger, select_with_rows
from hmmie.inference.tagger import Tagger
from hmmie.records.item_loop import list_groups
from hmmie.records.mentions import Mentions
from hmmie.structures import PRESETS, Topology, get_best_trial
from hmmie.structures.state_graph import StateGraph, build_state_graph
from hmmie.structures.tagger_features import BAUM_WELCH, DEFAULT_FEATURES
from hmmie.training.calibrator_fitting import fit_calibrator
from hmmie.training.config import TrainingConfig
from hmmie.training.corpus import Corpus
from hmmie.training.cross_validation import HeldOutCandidates, predict_fold
from hmmie.training.row_fitting import fit_row_selector, has_one_row_per_line
from hmmie.training.state_statistics import compute_state_statistics
from hmmie.training.topology_search import TopologyTrial, search_topology
from hmmie.training.trainer import Trainer
from hmmie.training.training_data import TrainingData

#: The topology of a corpus that has too few labels for a search.
_FALLBACK_TOPOLOGY = PRESETS["four-state"]
#: The number of folds of the nested cross-validation that keeps the calibrator out of the held-out mentions.
_CALIBRATOR_FOLD_COUNT = 3
#: A row selector completes rows, which span F1 undervalues, so it may lower that by this much.
_F1_TOLERANCE = 0.005


class TaggerResult(NamedTuple):
    """The result of `train_tagger`.

    Attributes:
        model: The tagger and its calibrator.
        topology: Its topology.
        held_out_mentions: The mentions of `TrainingData.held_out_indices`, from models that have not seen them.
        trials: The trials of the topology search, or an empty list if there was none.
        states: The use of each state by the training text.
        transitions: The transitions that the training text uses.
    """

    model: CalibratedTagger
    topology: Topology
    held_out_mentions: Mentions
    trials: list[TrialSummary]
    states: list[StateSummary]
    transitions: list[TransitionSummary]


class _FinalModel(NamedTuple):
    """The tagger that is fitted on all documents, and the use of its states and transitions by them."""

    tagger: Tagger
    states: list[StateSummary]
    transitions: list[TransitionSummary]


def train_tagger(data: TrainingData, topology: Topology | None, config: TrainingConfig) -> TaggerResult:
    """Train a tagger of all fields with `topology` or, if it is None, with the result of a search.

    Raises:
        InputError: If the topology cannot represent a label.
    """
    corpus = data.corpus
    trainer = Trainer(corpus, config.method, DEFAULT_FEATURES[config.method], config.seed)
    trials: list[TopologyTrial] = []
    if topology is None:
        trials = search_topology(
            trainer, data.gold_index, data.folds[1:], config.search_timeout_seconds, config.jobs, config.progress
        )
        topology = get_best_trial(trials).structure if trials else _FALLBACK_TOPOLOGY
    _check_label_lengths(topology, corpus)

    trainer = replace(trainer, features=topology.get_features(config.method))
    state_graph = build_state_graph(topology, corpus.field_names)
    final_model, held_out = _fit_taggers(trainer, state_graph, data.folds, data.test_folds, config)
    held_out = held_out._replace(is_generative=config.method == BAUM_WELCH)
    groups, held_out_mentions = _choose_row_groups(data, held_out)
    return TaggerResult(
        model=CalibratedTagger(final_model.tagger, *_fit_selection(data, held_out, groups, None)),
        topology=topology,
        held_out_mentions=held_out_mentions,
        trials=[_summarize_trial(trial, corpus) for trial in trials],
        states=final_model.states,
        transitions=final_model.transitions,
    )


def _check_label_lengths(topology: Topology, corpus: Corpus) -> None:
    """Raise InputError for a label of `corpus` that has no state path in `topology`."""
    for name, lengths in corpus.collect_label_lengths().items():
        automaton = topology.get_field_topology(name).build_automaton("target")
        for length in sorted(lengths):
            if not automaton.accepts_length(length):
                raise InputError(
                    f'the structure has no path for a {name} span of {length} tokens; add a target such as "value+"'
                )


def _fit_taggers(
    trainer: Trainer,
    state_graph: StateGraph,
    folds: list[np.ndarray],
    test_folds: list[np.ndarray],
    config: TrainingConfig,
) -> tuple[_FinalModel, HeldOutCandidates]:
    """Fit the final tagger and predict each test fold, in parallel. `test_folds[i]` is a subset of `folds[i]`."""
    all_indices = np.sort(np.concatenate(folds))
    tasks: list[Callable[[], _FinalModel | Candidates]] = [partial(_fit_final_model, trainer, state_graph, all_indices)]
    for fold, test_fold in zip(folds, test_folds, strict=False):
        tasks.append(partial(predict_fold, trainer, state_graph, np.setdiff1d(all_indices, fold), test_fold))

    results = []
    config.progress("Training", 0, len(tasks))
    for result in map_in_order(lambda task: task(), tasks, config.jobs):
        results.append(result)
        config.progress("Training", len(results), len(tasks))

    final_model = cast(_FinalModel, results[0])
    if not test_folds:
        return final_model, HeldOutCandidates(find_candidates(final_model.tagger, []), np.empty(0, np.int64))
    return final_model, HeldOutCandidates.from_folds(cast(list[Candidates], results[1:]), test_folds)


def _fit_final_model(trainer: Trainer, state_graph: StateGraph, document_indices: np.ndarray) -> _FinalModel:
    """Fit a tagger on `document_indices` and compute the statistics of its states."""
    parameters = trainer.fit_parameters(state_graph, document_indices)
    states, transitions = compute_state_statistics(trainer.corpus, state_graph, parameters, trainer.seed)
    return _FinalModel(trainer.build_tagger(state_graph, parameters), states, transitions)


def _choose_row_groups(data: TrainingData, held_out: HeldOutCandidates) -> tuple[list[list[int]], Mentions]:
    """Return the groups for which a row selector does not lower the held-out F1, and the held-out mentions."""
    documents = data.held_out_documents
    chosen_groups: list[list[int]] = []
    mentions = _select_held_out_mentions(data, held_out, chosen_groups)
    for group in list_groups(data.fields):
        if has_one_row_per_line(documents, data.fields, group):
            new_mentions = _select_held_out_mentions(data, held_out, [*chosen_groups, group])
            old_f1, new_f1 = (
                evaluate_mentions(documents, outcome, data.corpus.field_names).overall.f1
                for outcome in (mentions, new_mentions)
            )
            if new_f1 >= old_f1 - _F1_TOLERANCE:
                chosen_groups.append(group)
                mentions = new_mentions
    return chosen_groups, mentions


def _fit_selection(
    data: TrainingData, held_out: HeldOutCandidates, groups: list[list[int]], document_mask: np.ndarray | None
) -> tuple[SpanCalibrator, list[RowSelector]]:
    """Fit the calibrator and a row selector for each of `groups`. `document_mask` is as for `fit_calibrator`."""
    calibrator = fit_calibrator(held_out, data.gold_index, document_mask)
    documents = data.held_out_documents
    selectors = [
        fit_row_selector(documents, held_out.candidates, calibrator, data.fields, group, document_mask)
        for group in groups
    ]
    return calibrator, selectors


def _select_held_out_mentions(data: TrainingData, held_out: HeldOutCandidates, groups: list[list[int]]) -> Mentions:
    """Return the mentions of the held-out documents, in their order, each by models that have not seen it."""
    texts = data.corpus.get_texts(held_out.document_indices)
    fold_ids = np.arange(len(texts)) * _CALIBRATOR_FOLD_COUNT // max(len(texts), 1)
    mention_batches = []
    for fold_id in range(_CALIBRATOR_FOLD_COUNT):
        calibrator, selectors = _fit_selection(data, held_out, groups, fold_ids != fold_id)
        mentions = select_with_rows(texts, held_out.candidates, calibrator, selectors)
        mention_batches.append(mentions.select_documents(fold_ids == fold_id))
    return Mentions.concatenate(mention_batches)


def _summarize_trial(trial: TopologyTrial, corpus: Corpus) -> TrialSummary:
    """Return the part of `trial` that a model file stores."""
    state_count = trial.structure.count_states(corpus.field_names)
    return TrialSummary(trial.move, round(trial.score, 3), state_count, trial.is_accepted)
