"""The diagnostics that training stores in a model, for reports and drift detection.

A model file stores each named tuple of this module as a JSON array, so their field order is part of the format.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from hmmie.evaluation.drift import DriftStatistics
from hmmie.evaluation.metrics import Evaluation


class TrialSummary(NamedTuple):
    """One trial of the topology search.

    Attributes:
        move: The description of the change to the parent topology.
        score: The cross-validated average precision in percent, minus the penalty for states.
        state_count: The number of states of the topology.
        is_accepted: Whether the search continued from this topology.
    """

    move: str
    score: float
    state_count: int
    is_accepted: bool


class StateSummary(NamedTuple):
    """The use of one state by the training text.

    Attributes:
        role: "background", "prefix", "target" or "suffix".
        field_name: The field that the state belongs to, or None for a background state.
        name: The name of the state in the topology.
        token_count: The expected number of tokens in the state.
        top_words: The words that are most strongly associated with the state.
    """

    role: str
    field_name: str | None
    name: str
    token_count: float
    top_words: list[str]


class TransitionSummary(NamedTuple):
    """The use of one transition by the training text.

    Attributes:
        source: An index into `TrainingSummary.states`.
        target: An index into `TrainingSummary.states`.
        expected_count: The expected number of transitions from `source` to `target`.
    """

    source: int
    target: int
    expected_count: float


class ReviewEstimate(NamedTuple):
    """The effect of the review threshold on the held-out rows that it was calibrated on.

    Attributes:
        row_count: The number of rows.
        accepted_count: The number of them that would skip review.
        correct_count: The number of those whose known cells are all correct.
    """

    row_count: int
    accepted_count: int
    correct_count: int


class _StoredSummary(msgspec.Struct):
    """The schema of a `TrainingSummary` in a model file."""

    document_count: int = msgspec.field(name="documents")
    held_out_evaluation: dict[str, object] = msgspec.field(name="held_out")
    drift_moments: list[list[float]] = msgspec.field(name="habits")
    search_trials: list[TrialSummary] = msgspec.field(name="climb")
    states: list[StateSummary] = msgspec.field(name="states")
    transitions: list[TransitionSummary] = msgspec.field(name="transitions")
    occurrence_trials: list[TrialSummary] = msgspec.field(name="occurrence_trials", default_factory=list)
    review_estimate: ReviewEstimate | None = msgspec.field(name="review", default=None)


@dataclass(frozen=True)
class TrainingSummary:
    """The diagnostics of one training run.

    Attributes:
        document_count: The number of training documents.
        held_out_evaluation: The metrics on documents that were used neither to fit the evaluated weights nor to
            select the topology.
        drift_statistics: The reference statistics for drift detection, from held-out predictions.
        search_trials: The trials of the topology search in order, or an empty list if there was no search.
        states: The use of each state.
        transitions: The transitions that the training text uses.
        occurrence_trials: The trials of the search for the fields that occur at most once. Their score is the
            percentage of held-out cells that are correct.
        review_estimate: The effect of the review threshold, or None in a model of format 1.
    """

    document_count: int
    held_out_evaluation: Evaluation
    drift_statistics: DriftStatistics
    search_trials: list[TrialSummary]
    states: list[StateSummary]
    transitions: list[TransitionSummary]
    occurrence_trials: Sequence[TrialSummary] = ()
    review_estimate: ReviewEstimate | None = None

    def to_json(self) -> dict[str, object]:
        """Return the summary as a model file stores it."""
        stored: dict[str, object] = {
            "documents": self.document_count,
            "held_out": self.held_out_evaluation.to_json(),
            "habits": self.drift_statistics.to_json(),
            "climb": [list(trial) for trial in self.search_trials],
            "states": [list(state) for state in self.states],
            "transitions": [list(transition) for transition in self.transitions],
        }
        if self.occurrence_trials:
            stored["occurrence_trials"] = [list(trial) for trial in self.occurrence_trials]
        if self.review_estimate is not None:
            stored["review"] = list(self.review_estimate)
        return stored

    @classmethod
    def from_json(cls, stored: object, field_count: int) -> TrainingSummary:
        """Invert `to_json`. It raises ValueError if `stored` is invalid for a model of `field_count` fields."""
        parsed = msgspec.convert(stored, _StoredSummary)
        state_indices = range(len(parsed.states))
        for source, target, _ in parsed.transitions:
            if source not in state_indices or target not in state_indices:
                raise ValueError(f"the transition from {source} to {target} is outside the {len(state_indices)} states")
        return cls(
            document_count=parsed.document_count,
            held_out_evaluation=Evaluation.from_json(parsed.held_out_evaluation),
            drift_statistics=DriftStatistics.from_json(parsed.drift_moments, field_count),
            search_trials=parsed.search_trials,
            states=parsed.states,
            transitions=parsed.transitions,
            occurrence_trials=parsed.occurrence_trials,
            review_estimate=parsed.review_estimate,
        )
