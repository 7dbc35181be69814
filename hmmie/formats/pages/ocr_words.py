"""The words of a page from the output of the OCR engine."""

import math
import re
from itertools import accumulate, pairwise

import numpy as np

from hmmie.formats.pages.ocr_engine import RecognizedImage, RecognizedLine
from hmmie.formats.pages.words import PageWords, Run, make_blank_page

#: The engine pads each line, so this fraction of its quadrilateral's height is the height of a line of a PDF.
_LINE_HEIGHT_FRACTION = 0.85
#: A gap between words of more than this many characters separates two cells.
_MAX_SPACE_CHARACTERS = 2.2
#: Matches a date joined to a time. The engine often drops the space between two digits, and the positions that it
#: reports are too coarse to restore it.
_DATE_BEFORE_TIME_PATTERN = re.compile(r"(?:(?:19|20)\d\d|\d[-/.]\d\d?[-/.]\d\d)(?=\d\d?:\d\d)")


def convert_recognized_image(image: RecognizedImage, page_size: tuple[float, float] | None = None) -> PageWords:
    """Return the words of `image`, with boxes in pixels or, if `page_size` is given, scaled to a page of that size."""
    size = page_size or (image.width, image.height)
    lines = [line for line in image.lines if line.centers and len(line.centers) == len("".join(line.text.split()))]
    if not lines:
        return make_blank_page(size)
    page_angle = _estimate_page_angle(lines)
    page_axes = _get_axes(page_angle)
    texts: list[str] = []
    boxes = []
    confidences = []
    runs = []
    for line in lines:
        word_texts = _DATE_BEFORE_TIME_PATTERN.sub(r"\g<0> ", line.text).split()
        word_slices = [slice(*offsets) for offsets in pairwise(accumulate(map(len, word_texts), initial=0))]
        corners, starts_run = _locate_words(line, word_slices, page_angle)
        boxes.append(np.hstack([corners.min(axis=1), corners.max(axis=1)]))
        confidences += [math.prod(line.confidences[word_slice]) for word_slice in word_slices]
        for start, end in pairwise([*np.flatnonzero(starts_run).tolist(), len(word_texts)]):
            word_indices = range(len(texts) + start, len(texts) + end)
            runs.append(_make_run(corners[start:end] @ page_axes.T, word_indices))
        texts += word_texts
    scales = np.tile(np.divide(size, (image.width, image.height)), 2)
    page_boxes = np.clip(np.concatenate(boxes) * scales, 0, np.tile(size, 2))
    return PageWords(size, texts, page_boxes, np.array(confidences), runs, is_scanned=True)


def _get_axes(angle: float) -> np.ndarray:
    """Return the unit vectors along and across a line that is rotated clockwise by `angle`, as rows."""
    return np.array([[math.cos(angle), math.sin(angle)], [-math.sin(angle), math.cos(angle)]])


def _get_line_angle(line: RecognizedLine, default_angle: float) -> float:
    """Return the clockwise angle from the first character of `line` to its last, if it has more than one."""
    first_x, first_y = line.centers[0]
    last_x, last_y = line.centers[-1]
    return math.atan2(last_y - first_y, last_x - first_x) if len(line.centers) > 1 else default_angle


def _estimate_page_angle(lines: list[RecognizedLine]) -> float:
    """Return the angle of the text of a page: the circular median of the angles of `lines`, weighted by length."""
    angles = np.repeat([_get_line_angle(line, 0.0) for line in lines], [len(line.centers) for line in lines])
    directions = np.exp(1j * angles)
    mean_angle = np.angle(directions.sum())
    return float(mean_angle + np.median(np.angle(directions * np.exp(-1j * mean_angle))))


def _locate_words(line: RecognizedLine, word_slices: list[slice], page_angle: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners of each word of `line`, of shape (word_count, 4, 2), and whether it starts a run."""
    axes = _get_axes(_get_line_angle(line, page_angle))
    line_corners = np.array(line.corners) @ axes.T
    positions = np.array(line.centers) @ axes[0]
    line_left, line_top = line_corners.min(axis=0)
    line_right, line_bottom = line_corners.max(axis=0)
    character_width = np.median(np.diff(positions)) if len(positions) > 1 else line_right - line_left
    lefts = np.array([positions[word_slice].min() for word_slice in word_slices]) - character_width / 2
    rights = np.array([positions[word_slice].max() for word_slice in word_slices]) + character_width / 2
    padding = (1 - _LINE_HEIGHT_FRACTION) * (line_bottom - line_top) / 2
    corners = np.empty((len(word_slices), 4, 2))
    corners[:, :, 0] = np.column_stack([lefts, rights, rights, lefts])
    corners[:, :2, 1] = line_top + padding
    corners[:, 2:, 1] = line_bottom - padding
    starts_run = np.concatenate([[True], lefts[1:] - rights[:-1] > _MAX_SPACE_CHARACTERS * character_width])
    return corners @ axes, starts_run


def _make_run(corners: np.ndarray, word_indices: range) -> Run:
    """Return the run of the words with `corners` on the upright page, which has shape (word_count, 4, 2)."""
    # The mean height of the words does not grow with the length of a slanted line.
    top = corners[:, :, 1].min(axis=1).mean()
    bottom = corners[:, :, 1].max(axis=1).mean()
    return Run(corners[:, :, 0].min(), top, corners[:, :, 0].max(), bottom, word_indices)
