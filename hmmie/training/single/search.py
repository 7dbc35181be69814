"""The hill-climbing search for each field's occurrence, context width and feature sources, on held-out cells.

A move changes all fields that it applies to, and a later trial combines the best variant of each field. With 50
documents most differences are noise, so a variant is credited only with a lower confidence bound of its gain.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from hmmie.core.progress import ProgressCallback
from hmmie.evaluation.metrics import evaluate_mentions
from hmmie.evaluation.training_summary import TrialSummary
from hmmie.features.word_features import WordForms
from hmmie.inference.single.trellis import STATE_COUNT
from hmmie.records.aggregation import build_records
from hmmie.records.mentions import Mentions
from hmmie.structures import Trial, climb, get_best_trial
from hmmie.structures.single_value import CONTEXT_WIDTHS, SingleValueTopology
from hmmie.training.held_out_cells import ComparedCells, compare_cells
from hmmie.training.single.trainer import FieldTopologies, SingleValueTrainer
from hmmie.training.training_data import TrainingData

#: With fewer held-out documents, no gain is statistically significant, and the search is skipped.
_MIN_DOCUMENT_COUNT = 12
#: The gain of a variant is reduced by this many standard errors of the paired difference.
_STANDARD_ERROR_COUNT = 1.5
#: The same for a field with span labels that stops repeating, which adds a model and hides its further mentions.
_SPAN_FIELD_STANDARD_ERROR_COUNT = 2.5
#: A variant is tried only for a field that has this many incorrect cells, and this fraction of them.
_MIN_ERROR_COUNT = 3
_MIN_ERROR_RATE = 0.05
#: The budget of the moves that change the context or the features, in tokens times fields.
_TOKEN_BUDGET = 1.2e6
_MAX_TRIAL_COUNT = 20


class _FieldScores(NamedTuple):
    """The held-out results of one structure.

    Attributes:
        cells: The correctness of each cell.
        span_f1_scores: Float64, shape (field_count,). The exact-span F1 of each field.
    """

    cells: ComparedCells
    span_f1_scores: np.ndarray


class _TrialDetails(NamedTuple):
    """The scores of a trial, from which the next moves and the summary are derived.

    Attributes:
        accuracy: The percentage of known cells that are correct.
        credited_gains: Float64, shape (field_count,). The lower bound of each field's gain over the start, in cells.
    """

    accuracy: float
    credited_gains: np.ndarray


type _OccurrenceTrial = Trial[FieldTopologies, _TrialDetails]
#: Maps the topology of a field, which is None if it repeats, to the topology after a move.
type _FieldEdit = Callable[[SingleValueTopology | None], SingleValueTopology | None]


def choose_initial_topologies(data: TrainingData) -> FieldTopologies:
    """Return the start of the search: a field occurs at most once if it has one value, and a sheet gives it."""
    sheet_field_names = {*document.known_values for document in data.documents}
    sheet_field_names |= {group[0].label for document in data.documents for group in document.choices if group}
    return {
        field.name: SingleValueTopology()
        for field in data.fields
        if field.name in sheet_field_names and not field.is_multivalued
    }


def search_occurrences(
    data: TrainingData,
    trainer: SingleValueTrainer,
    initial_topologies: FieldTopologies,
    tagged_mentions: Mentions | None,
    timeout_seconds: float | None,
    progress: ProgressCallback,
) -> tuple[FieldTopologies, list[TrialSummary]]:
    """Return the fields that should occur at most once, and the trials, or none if nothing could be compared.

    `tagged_mentions` holds the held-out mentions of a tagger of all fields. Without it, no field can repeat.
    """
    if len(data.held_out_indices) < _MIN_DOCUMENT_COUNT:
        return initial_topologies, []
    search = _OccurrenceSearch(data, trainer, initial_topologies, tagged_mentions)
    trials = climb(
        initial_topologies,
        search.generate_moves,
        search.score_topologies,
        limit=_MAX_TRIAL_COUNT,
        timeout_seconds=timeout_seconds,
        jobs=1,
        progress=progress,
    )
    summaries = [
        TrialSummary(
            trial.move, round(trial.details.accuracy, 3), STATE_COUNT * len(trial.structure), trial.is_accepted
        )
        for trial in trials
        if len(trials) > 1
    ]
    return get_best_trial(trials).structure, summaries


@dataclass(frozen=True)
class _OccurrenceSearch:
    """The objective and the moves of `search_occurrences`, whose arguments are the attributes."""

    data: TrainingData
    trainer: SingleValueTrainer
    initial_topologies: FieldTopologies
    tagged_mentions: Mentions | None

    @cached_property
    def _initial_scores(self) -> _FieldScores:
        """The held-out results of `initial_topologies`."""
        return self._evaluate_topologies(self.initial_topologies)

    @cached_property
    def _improvable_names(self) -> list[str]:
        """The single-valued fields that have enough incorrect cells at the start for a variant to gain."""
        cells = self._initial_scores.cells
        error_counts = (cells.is_known & ~cells.is_correct).sum(axis=0)
        is_improvable = error_counts >= np.maximum(_MIN_ERROR_COUNT, _MIN_ERROR_RATE * cells.is_known.sum(axis=0))
        fields = [self.data.fields[index] for index in np.flatnonzero(is_improvable)]
        return [field.name for field in fields if not field.is_multivalued]

    def score_topologies(self, topologies: FieldTopologies) -> tuple[float, _TrialDetails]:
        """Return the sum of the credited gains of the fields that differ from the start, and the details."""
        initial_scores = self._initial_scores
        scores = initial_scores if topologies == self.initial_topologies else self._evaluate_topologies(topologies)
        differences = scores.cells.is_correct.astype(int) - initial_scores.cells.is_correct
        standard_errors = np.sqrt(abs(differences).sum(axis=0) + 1)
        credited_gains = np.zeros(len(self.data.fields))
        for index, field in enumerate(self.data.fields):
            if topologies.get(field.name) == self.initial_topologies.get(field.name):
                continue
            has_span_labels = field.name not in self.initial_topologies
            standard_error_count = _SPAN_FIELD_STANDARD_ERROR_COUNT if has_span_labels else _STANDARD_ERROR_COUNT
            gain = differences[:, index].sum()
            if has_span_labels and scores.span_f1_scores[index] < initial_scores.span_f1_scores[index]:
                gain = min(gain, 0)
            credited_gains[index] = gain - standard_error_count * standard_errors[index]
        accuracy = 100 * scores.cells.is_correct.sum() / max(scores.cells.is_known.sum(), 1)
        return float(credited_gains.sum()), _TrialDetails(float(accuracy), credited_gains)

    def generate_moves(
        self, trials: Sequence[_OccurrenceTrial], best_index: int
    ) -> Iterator[tuple[str, FieldTopologies]]:
        """Yield the combination of each field's best variant, and then the moves that have not been tried."""
        yield self._combine_best_fields(trials)
        topologies = trials[best_index].structure
        tried_moves = {trial.move for trial in trials}
        for move, edit in self._list_edits(topologies):
            if move not in tried_moves:
                edited_topologies = {name: edit(topologies.get(name)) for name in self._improvable_names}
                yield move, self._sort_topologies({**topologies, **edited_topologies})

    def _evaluate_topologies(self, topologies: FieldTopologies) -> _FieldScores:
        """Return the held-out results of the structure in which the fields of `topologies` occur at most once."""
        documents = self.data.held_out_documents
        mentions = self.trainer.predict_held_out(topologies, self.tagged_mentions)
        records = build_records(mentions, self.data.fields, [document.timestamp for document in documents])
        span_scores = evaluate_mentions(documents, mentions, self.data.corpus.field_names).field_scores
        return _FieldScores(compare_cells(documents, records), np.array([score.f1 for score in span_scores.values()]))

    def _list_edits(self, topologies: FieldTopologies) -> list[tuple[str, _FieldEdit]]:
        """Return the moves from `topologies` that the budget allows, in order of priority."""
        edits: list[tuple[str, _FieldEdit]] = [
            ("occur at most once", lambda topology: topology or SingleValueTopology())
        ]
        if self.tagged_mentions is not None:
            edits.append(("repeat", lambda _: None))
        source_names = dict.fromkeys(source.source_name for source in self.data.corpus.feature_extractor.sources)
        variants: list[tuple[str, _FieldEdit]] = [
            *(
                (f"use a context of {width} words", partial(_set_context_width, width))
                for width in CONTEXT_WIDTHS[::-2]
            ),
            *(
                (f"leave out {name}", partial(_exclude_source, name))
                for name in reversed(source_names)
                if name != WordForms.source_name
            ),
        ]
        trial_cost = self.data.corpus.token_counts.sum() * len(topologies.keys() & self._improvable_names)
        return edits + variants[: int(_TOKEN_BUDGET / max(trial_cost, 1))]

    def _combine_best_fields(self, trials: Sequence[_OccurrenceTrial]) -> tuple[str, FieldTopologies]:
        """Return the move that gives each field the variant with the highest credited gain."""
        best_indices = np.argmax([trial.details.credited_gains for trial in trials], axis=0).tolist()
        best_index_by_name = dict(zip(self.data.corpus.field_names, best_indices, strict=True))
        topologies = {name: trials[index].structure.get(name) for name, index in best_index_by_name.items()}
        descriptions = [f"{name} as in trial {index}" for name, index in best_index_by_name.items() if index > 0]
        return f"take {', '.join(descriptions)}", self._sort_topologies(topologies)

    def _sort_topologies(self, topologies: dict[str, SingleValueTopology | None]) -> FieldTopologies:
        """Return `topologies` in field order, without the fields that repeat."""
        return {name: topology for name in self.data.corpus.field_names if (topology := topologies.get(name))}


def _set_context_width(context_width: int, topology: SingleValueTopology | None) -> SingleValueTopology | None:
    """Return `topology` with `context_width`, or None for a field that repeats."""
    return topology and replace(topology, context_width=context_width)


def _exclude_source(source_name: str, topology: SingleValueTopology | None) -> SingleValueTopology | None:
    """Return `topology` without the feature source `source_name`, or None for a field that repeats."""
    return topology and replace(topology, excluded_sources=tuple(sorted({*topology.excluded_sources, source_name})))
