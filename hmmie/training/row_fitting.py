"""Fitting of a `RowSelector` on the out-of-fold candidates of the tagger."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document
from hmmie.core.logistic_regression import fit_logistic_regression
from hmmie.evaluation.item_metrics import build_labelled_mentions
from hmmie.inference.calibration import SpanCalibrator, compute_confidences
from hmmie.inference.candidates import Candidates
from hmmie.inference.rows.candidates import CellCandidates, build_cell_candidates
from hmmie.inference.rows.features import (
    CELL_FEATURE_COUNT,
    LOG_ODDS_FEATURE,
    compute_cell_features,
    compute_line_features,
    find_best_candidates,
)
from hmmie.inference.rows.line_index import LineIndex
from hmmie.inference.rows.selection import RowSelector, predict_cells
from hmmie.records.fields import Field

_SHARED_L2_PENALTY = 1.0
_FIELD_L2_PENALTY = 2.0
_LINE_L2_PENALTY = 1.0
#: A selector needs this many labelled lines, and this many for each document that has any.
_MIN_LINE_COUNT = 20
_MIN_LINES_PER_DOCUMENT = 1.5
#: At most this fraction of the labelled lines may have a field twice, or a label that extends to the next line.
_MAX_IRREGULAR_FRACTION = 0.02
#: The pseudo-count of cells without a candidate.
_MISS_PSEUDO_COUNT = 0.1


class _Labels(NamedTuple):
    """The labels of one group. Each array is int64 of shape (label_count,), and `CellCandidates` describes it."""

    lines: np.ndarray
    slots: np.ndarray
    starts: np.ndarray
    ends: np.ndarray


def has_one_row_per_line(documents: Sequence[Document], fields: Sequence[Field], group: Sequence[int]) -> bool:
    """Return whether the labels of the fields `group` suit a `RowSelector`."""
    index = LineIndex([document.text for document in documents])
    labels = _locate_labels(index, documents, fields, group)
    lines = np.unique(labels.lines)
    if len(lines) < max(_MIN_LINE_COUNT, _MIN_LINES_PER_DOCUMENT * len(np.unique(index.line_documents[lines]))):
        return False
    irregular_count = (
        len(labels.slots) - len(np.unique(labels.slots)) + (labels.ends > index.lines.ends[labels.lines]).sum()
    )
    return bool(irregular_count <= _MAX_IRREGULAR_FRACTION * len(lines))


def _locate_labels(
    index: LineIndex, documents: Sequence[Document], fields: Sequence[Field], group: Sequence[int]
) -> _Labels:
    """Return the labels that `documents`, whose texts are in `index`, have for the fields `group`."""
    mentions = build_labelled_mentions(documents, fields)
    mentions = mentions.select_mentions(np.isin(mentions.field_index, group))
    members = np.array([group.index(field_index) for field_index in mentions.field_index.tolist()], np.int64)
    document_starts = index.document_starts[mentions.document_index]
    lines = index.lines.find_containing(document_starts + mentions.start).clip(min=0)
    return _Labels(
        lines, lines * len(group) + members, document_starts + mentions.start, document_starts + mentions.end
    )


def fit_row_selector(
    documents: Sequence[Document],
    candidates: Candidates,
    calibrator: SpanCalibrator,
    fields: Sequence[Field],
    group: list[int],
    document_mask: np.ndarray | None,
) -> RowSelector:
    """Fit the selector of one group.

    Args:
        documents: The held-out documents.
        candidates: Their out-of-fold candidates.
        calibrator: The model of their confidences.
        fields: The fields of the tagger.
        group: The indices into `fields` of the group.
        document_mask: Bool, shape (len(documents),). The documents to fit on, or None for all.
    """
    index = LineIndex([document.text for document in documents])
    confidences = compute_confidences(calibrator.weights, candidates.field_indices, candidates.calibration_features)
    cells = build_cell_candidates(index, candidates, confidences, fields, group)
    labels = _locate_labels(index, documents, fields, group)
    members = [fields[field_index] for field_index in group]
    is_correct = _match_labels(index, cells, labels)

    slot_count = len(index.lines.starts) * len(group)
    has_label = np.bincount(labels.slots, minlength=slot_count).reshape(-1, len(group)) > 0
    is_recalled = np.bincount(cells.slots, is_correct, slot_count).reshape(-1, len(group)) > 0
    is_known = np.array([[field.name not in document.unknown for field in members] for document in documents])
    is_known = is_known[index.line_documents]
    is_used = np.ones(len(is_known), bool) if document_mask is None else document_mask[index.line_documents]
    is_row = has_label.any(axis=1) & is_used
    # A label without a candidate is no evidence that its slot is empty.
    is_example_slot = is_row[:, None] & np.where(has_label, is_recalled, is_known)
    features = compute_cell_features(index, cells, len(group))
    cell_weights = _fit_cell_weights(cells, features, is_correct, is_example_slot.take(cells.slots), len(group))

    line_features = compute_line_features(index, cells, predict_cells(cells, features, cell_weights), members)
    has_candidate = np.bincount(cells.lines, minlength=len(is_row)) > 0
    is_example_line = has_candidate & (is_row | (is_used & is_known.all(axis=1)))
    prior_weights = np.zeros(line_features.shape[1])
    prior_weights[LOG_ODDS_FEATURE] = 1
    line_weights = fit_logistic_regression(
        line_features[is_example_line], is_row[is_example_line], prior_weights, _LINE_L2_PENALTY
    )
    recalls = (is_recalled[is_row].sum(axis=0) + 1) / (has_label[is_row].sum(axis=0) + 1 + _MISS_PSEUDO_COUNT)
    return RowSelector(fields, group, cell_weights, line_weights, recalls)


def _match_labels(index: LineIndex, cells: CellCandidates, labels: _Labels) -> np.ndarray:
    """Return whether each of `cells` is the label of its slot: bool, with at most one true entry for each slot.

    Without a candidate of the same offsets, one is accepted that differs only in punctuation or a currency sign.
    """
    if len(labels.slots) == 0:
        return np.zeros(len(cells.slots), bool)
    order = labels.slots.argsort(kind="stable")
    label_indices = order[labels.slots[order].searchsorted(cells.slots).clip(max=len(order) - 1)]
    starts = labels.starts[label_indices]
    ends = labels.ends[label_indices]
    ranks = np.cumulative_sum(index.is_letter | index.is_digit, include_initial=True)
    is_match = labels.slots[label_indices] == cells.slots
    is_match &= (ranks[starts] == ranks[cells.starts]) & (ranks[ends] == ranks[cells.ends])
    distances = abs(starts - cells.starts) + abs(ends - cells.ends)
    is_correct = np.zeros(len(cells.slots), bool)
    is_correct[find_best_candidates(cells, is_match / (1 + distances))] = True
    return is_correct & is_match


def _fit_cell_weights(
    cells: CellCandidates, features: np.ndarray, is_correct: np.ndarray, is_example: np.ndarray, member_count: int
) -> np.ndarray:
    """Return the weights of each field. Those that are fitted on all fields together are their prior mean."""

    def fit_weights(mask: np.ndarray, prior_weights: np.ndarray, l2_penalty: float) -> np.ndarray:
        """Return the conditional logit of the candidates that `mask` selects."""
        if not mask.any():
            return prior_weights
        return fit_logistic_regression(features[mask], is_correct[mask], prior_weights, l2_penalty, cells.slots[mask])

    prior_weights = np.zeros(CELL_FEATURE_COUNT)
    prior_weights[LOG_ODDS_FEATURE] = 1
    shared_weights = fit_weights(is_example, prior_weights, _SHARED_L2_PENALTY)
    masks = [is_example & (cells.members == member) for member in range(member_count)]
    return np.array([fit_weights(mask, shared_weights, _FIELD_L2_PENALTY) for mask in masks])
