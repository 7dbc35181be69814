"""Calibration of `needs_review` on whole rows of held-out documents.

A row's score is the product of the confidences of its cells. The probability that it is wholly correct is modelled as
that score raised to a power, times a factor that allows for errors which so few documents could not have shown. Some
errors are independent of the score, so the threshold is then raised until the rows above it reach the target precision.
"""

from collections.abc import Sequence
from copy import replace

import numpy as np

from hmmie.core.documents import Document
from hmmie.evaluation.training_summary import ReviewEstimate
from hmmie.records.aggregation import build_records
from hmmie.records.fields import Field
from hmmie.records.mentions import Mentions
from hmmie.training.held_out_cells import compare_cells

#: The fraction of the rows that skip review that must be wholly correct.
_TARGET_PRECISION = 0.95
#: No row skips review whose own probability is below this.
_MIN_ROW_PROBABILITY = 0.85
#: In the estimate of the precision, the modelled probabilities have the weight of this many observed rows.
_MODEL_ROW_COUNT = 30
#: The exponent is estimated on the rows whose score is at least this, since only those may skip review.
_MIN_INFORMATIVE_SCORE = 0.5
#: The prior of the exponent has the mean 1, and the weight of this many incorrect rows.
_PRIOR_ERROR_COUNT = 4.0
#: The pseudo-count of rows that are incorrect whatever their score.
_UNSEEN_ERROR_COUNT = 1.0
_CANDIDATE_THRESHOLDS = np.arange(500, 1000) / 1000


def calibrate_review(
    documents: Sequence[Document], mentions: Mentions, fields: Sequence[Field]
) -> tuple[tuple[Field, ...], ReviewEstimate]:
    """Return `fields` with their `review_threshold`, and its effect on the held-out `mentions` of `documents`."""
    records = build_records(mentions, fields, [document.timestamp for document in documents])
    cells = compare_cells(documents, records, skip_malformed=True)
    has_known_cell = cells.is_known.any(axis=1)
    row_scores = np.where(cells.is_known, records.confidence, 1).prod(axis=1)[has_known_cell]
    is_correct = (cells.is_correct | ~cells.is_known).all(axis=1)[has_known_cell]
    threshold = estimate_review_threshold(row_scores, is_correct)
    is_accepted = records.confidence.prod(axis=1)[has_known_cell] >= threshold
    estimate = ReviewEstimate(len(row_scores), int(is_accepted.sum()), int(is_correct[is_accepted].sum()))
    return tuple(replace(field, review_threshold=threshold) for field in fields), estimate


def estimate_review_threshold(row_scores: np.ndarray, is_correct: np.ndarray) -> float:
    """Return the score from which a row may skip review, which is 1 if the rows are too few for any to skip it."""
    is_informative = row_scores >= _MIN_INFORMATIVE_SCORE
    expected_error_count = (1 - row_scores[is_informative]).sum()
    error_count = (~is_correct[is_informative]).sum()
    exponent = (error_count + _PRIOR_ERROR_COUNT) / (expected_error_count + _PRIOR_ERROR_COUNT)
    max_probability = (len(row_scores) + _UNSEEN_ERROR_COUNT) / (len(row_scores) + 2 * _UNSEEN_ERROR_COUNT)
    probabilities = max_probability * row_scores**exponent
    for threshold in _CANDIDATE_THRESHOLDS.tolist():
        min_probability = max_probability * threshold**exponent
        is_accepted = row_scores >= threshold
        accepted_count = is_accepted.sum()
        # A further row at the threshold defines the mean where no row is accepted.
        mean_probability = (probabilities[is_accepted].sum() + min_probability) / (accepted_count + 1)
        correct_count = is_correct[is_accepted].sum() + _MODEL_ROW_COUNT * mean_probability
        precision = correct_count / (accepted_count + _MODEL_ROW_COUNT)
        if min_probability >= _MIN_ROW_PROBABILITY and precision >= _TARGET_PRECISION:
            return threshold
    return 1.0
