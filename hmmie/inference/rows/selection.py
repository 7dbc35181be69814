"""`RowSelector`, which turns the candidates of one group into mentions, and its part of a model file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from hmmie.core.logistic_regression import predict_probabilities
from hmmie.core.model_file import ModelPayload
from hmmie.inference.calibration import MAX_CONFIDENCE
from hmmie.inference.candidates import Candidates
from hmmie.inference.rows.candidates import CellCandidates, build_cell_candidates
from hmmie.inference.rows.features import (
    CELL_FEATURE_COUNT,
    LINE_FEATURE_COUNT,
    compute_cell_features,
    compute_line_features,
    find_best_candidates,
)
from hmmie.inference.rows.line_index import LineIndex
from hmmie.records.fields import Field
from hmmie.records.item_loop import list_groups
from hmmie.records.mentions import Mentions

_MIN_ROW_PROBABILITY = 0.5
_CONFIDENCE_DECIMALS = 4
#: The probability that a document has a mention on a line without candidates.
_MIN_MISS_PROBABILITY = 1e-3


class RowSelector(NamedTuple):
    """The models that choose the rows of one group, and their cells.

    Attributes:
        fields: The fields of the tagger.
        group: The indices into `fields` of the group, in the order of its loop.
        cell_weights: Float64, shape (member_count, CELL_FEATURE_COUNT). The conditional logit of each field.
        line_weights: Float64, shape (LINE_FEATURE_COUNT + member_count,). The logistic regression of lines.
        candidate_recalls: Float64, shape (member_count,). The probability that a cell is among the candidates.
    """

    fields: Sequence[Field]
    group: list[int]
    cell_weights: np.ndarray
    line_weights: np.ndarray
    candidate_recalls: np.ndarray

    def select_mentions(self, texts: Sequence[str], candidates: Candidates, confidences: np.ndarray) -> Mentions:
        """Return the mentions of the group, given the `candidates` of `texts`. Field indices refer to `group`."""
        member_count = len(self.group)
        mentions = replace(
            Mentions.create_empty(texts), miss_probability=np.full((len(texts), member_count), _MIN_MISS_PROBABILITY)
        )
        index = LineIndex(texts)
        if len(index.lines.starts) == 0:
            return mentions
        cells = build_cell_candidates(index, candidates, confidences, self.fields, self.group)
        if len(cells.slots) == 0:
            return mentions
        probabilities = predict_cells(cells, compute_cell_features(index, cells, member_count), self.cell_weights)
        members = [self.fields[field_index] for field_index in self.group]
        line_features = compute_line_features(index, cells, probabilities, members)
        row_probabilities = predict_probabilities(line_features, self.line_weights)[cells.lines]
        selected = _choose_cells(cells, np.where(row_probabilities >= _MIN_ROW_PROBABILITY, probabilities, 0))
        probabilities *= row_probabilities

        is_missed = ~np.isin(cells.slots, cells.slots[selected])
        document_indices = index.line_documents[cells.lines]
        no_miss_probabilities = 1 - mentions.miss_probability
        np.multiply.at(no_miss_probabilities, (document_indices, cells.members), 1 - probabilities * is_missed)
        document_starts = index.document_starts[document_indices[selected]]
        selected_confidences = probabilities[selected] * self.candidate_recalls[cells.members[selected]]
        return replace(
            mentions,
            offsets=document_indices[selected].searchsorted(np.arange(len(texts) + 1)),
            field_index=cells.members[selected].astype(np.int32),
            start=(cells.starts[selected] - document_starts).astype(np.int32),
            end=(cells.ends[selected] - document_starts).astype(np.int32),
            confidence=selected_confidences.clip(1 - MAX_CONFIDENCE, MAX_CONFIDENCE).round(_CONFIDENCE_DECIMALS),
            miss_probability=1 - no_miss_probabilities,
        )

    def to_payload(self) -> ModelPayload:
        """Return the serializable content."""
        arrays = {"cells": self.cell_weights, "lines": self.line_weights, "recalls": self.candidate_recalls}
        return ModelPayload({"fields": self.group}, arrays)

    @classmethod
    def from_payload(cls, payload: ModelPayload, fields: Sequence[Field]) -> Self:
        """Invert `to_payload`, or raise ValueError if `payload` is inconsistent with the `fields` of the tagger."""
        group = payload.settings["fields"]
        if group not in list_groups(fields):
            raise ValueError(f"the row selector has the fields {group!r}, which are not a group")
        shapes = {
            "cells": (len(group), CELL_FEATURE_COUNT),
            "lines": (LINE_FEATURE_COUNT + len(group),),
            "recalls": (len(group),),
        }
        for name, shape in shapes.items():
            if payload.arrays[name].shape != shape or not np.isfinite(payload.arrays[name]).all():
                raise ValueError(f"the array {name!r} of the row selector is not finite, or not of shape {shape}")
        return cls(fields, group, *(payload.arrays[name] for name in shapes))


def predict_cells(cells: CellCandidates, features: np.ndarray, cell_weights: np.ndarray) -> np.ndarray:
    """Return the probability of each of `cells`, given that its line is a row: float64, shape (candidate_count,)."""
    probabilities = np.empty(len(cells.slots))
    for member, weights in enumerate(cell_weights):
        is_member = cells.members == member
        probabilities[is_member] = predict_probabilities(features[is_member], weights, cells.lines[is_member])
    return probabilities


def _choose_cells(cells: CellCandidates, probabilities: np.ndarray) -> np.ndarray:
    """Return the indices, in text order, of at most one candidate for each slot. No two of them overlap.

    Each slot takes its most probable outcome, which may be no value. Of two overlapping choices the less probable is
    excluded, and its slot chooses again.
    """
    while True:
        best_indices = find_best_candidates(cells, probabilities)
        empty_probabilities = 1 - np.bincount(cells.slots, probabilities)[cells.slots[best_indices]]
        selected = best_indices[probabilities[best_indices] > empty_probabilities.clip(min=0)]
        selected = selected[cells.starts[selected].argsort(kind="stable")]
        overlaps = np.flatnonzero(cells.ends[selected[:-1]] > cells.starts[selected[1:]])
        if len(overlaps) == 0:
            return selected
        left_indices = selected[overlaps]
        right_indices = selected[overlaps + 1]
        excluded_indices = np.where(
            probabilities[left_indices] < probabilities[right_indices], left_indices, right_indices
        )
        probabilities = probabilities.copy()
        remaining_masses = np.ones(cells.slots[-1] + 1)
        remaining_masses[cells.slots[excluded_indices]] = (1 - probabilities[excluded_indices]).clip(min=1e-9)
        probabilities[excluded_indices] = 0
        probabilities /= remaining_masses[cells.slots]
