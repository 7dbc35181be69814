"""Correction of the skew of a scanned page, whose rows would otherwise be merged."""

from collections import Counter

import numpy as np

from hmmie.formats.pages.words import BOTTOM, LEFT, RIGHT, TOP, Run

#: The slopes that are tried: up to 5 degrees either way.
_SLOPES = np.arange(-30, 31, dtype=np.float32) * 0.003
#: The scale, in line heights, of the vertical distance at which two runs count as aligned.
_ALIGNMENT_TOLERANCE = 0.3
#: The relative penalty on the score of the largest slope, because a table also aligns when shifted by one row.
_MAX_SLOPE_PENALTY = 0.4
_MIN_RUN_COUNT = 8
#: Only this many runs are compared in pairs, which bounds the time.
_MAX_RUN_COUNT = 150
#: A page is typeset, and so is not skewed, if one height or exact alignment accounts for this fraction of its runs.
_MIN_TYPESET_FRACTION = 0.3
#: The resolution, in points, at which heights and baselines are compared.
_EQUALITY_TOLERANCE = 0.01


def remove_skew(runs: list[Run], is_scanned: bool) -> list[Run]:
    """Return `runs`, sheared vertically by the slope at which the most runs are aligned with another run.

    If `is_scanned` is False, the runs are a text layer, which is skewed only if another program's OCR has made it.
    """
    if len(runs) < _MIN_RUN_COUNT or (not is_scanned and _is_typeset(runs)):
        return runs
    boxes = np.array([(run.left, run.top, run.right, run.bottom) for run in runs])
    sorted_boxes = boxes[np.lexsort((boxes[:, LEFT], boxes[:, BOTTOM]))]
    slope = _estimate_slope(sorted_boxes[:_MAX_RUN_COUNT])
    if slope == 0:
        return runs
    shifts = slope * (boxes[:, LEFT] + boxes[:, RIGHT]) / 2
    return [
        run._replace(top=run.top - shift, bottom=run.bottom - shift)
        for run, shift in zip(runs, shifts.tolist(), strict=True)
    ]


def _is_typeset(runs: list[Run]) -> bool:
    """Return whether `runs` are too regular to come from a scan."""
    same_height_count = max(Counter(round((run.bottom - run.top) / _EQUALITY_TOLERANCE) for run in runs).values())
    aligned_count = len(runs) - len({round(run.bottom / _EQUALITY_TOLERANCE) for run in runs})
    return max(same_height_count, aligned_count) >= _MIN_TYPESET_FRACTION * len(runs)


def _estimate_slope(boxes: np.ndarray) -> float:
    """Return the slope of the rows of `boxes`, which has shape (run_count, 4)."""
    centers = (boxes[:, :RIGHT] + boxes[:, RIGHT:]) / 2
    line_height = np.sort(boxes[:, BOTTOM] - boxes[:, TOP])[len(boxes) // 2]
    left_indices, right_indices = np.nonzero(boxes[:, None, RIGHT] <= boxes[:, LEFT])
    if not len(left_indices) or line_height <= 0:
        return 0.0
    x_distances, y_distances = ((centers[right_indices] - centers[left_indices]) / line_height).T.astype(np.float32)
    is_near = np.abs(y_distances) < 1 + _SLOPES[-1] * x_distances
    residuals = y_distances[is_near] - _SLOPES[:, None] * x_distances[is_near]
    scores = np.exp(-np.square(residuals / _ALIGNMENT_TOLERANCE)).sum(axis=1)
    # One aligned pair is a coincidence, so every slope starts from that score.
    scores = (scores + 1) * (1 - _MAX_SLOPE_PENALTY * np.abs(_SLOPES) / _SLOPES[-1])
    return float(_SLOPES[scores.argmax()])
