"""The words of one page, in any order, as the readers of PDF files and of OCR results produce them."""

from typing import NamedTuple

import numpy as np

#: The columns of an array of boxes.
LEFT = 0
TOP = 1
RIGHT = 2
BOTTOM = 3
#: No page has a coordinate of greater magnitude, so such a value is corrupt.
MAX_COORDINATE = 1e7


class Run(NamedTuple):
    """Words that are known to be consecutive on one line. They stay together even if other text overlaps them.

    The coordinates are those of the page after it has been turned so that the words read from left to right.

    Attributes:
        left: The left edge.
        top: The top edge.
        right: The right edge.
        bottom: The bottom edge.
        words: The indices of the words in `PageWords`, in reading order.
        quarter_turns: The number of clockwise quarter turns by which the words are rotated on the page.
        may_join_previous: Whether the first word may be the end of a word that another run starts.
        may_join_next: Whether the last word may be the start of a word that another run ends.
    """

    left: float
    top: float
    right: float
    bottom: float
    words: range
    quarter_turns: int = 0
    may_join_previous: bool = False
    may_join_next: bool = False


class PageWords(NamedTuple):
    """The words of one page.

    Attributes:
        size: The width and height of the page.
        texts: The text of each word, without whitespace.
        boxes: float, shape (word_count, 4). The box of each word on the displayed page.
        confidences: float, shape (word_count,). The OCR confidence of each word.
        runs: A partition of the words.
        is_scanned: Whether the words are the result of OCR.
    """

    size: tuple[float, float]
    texts: list[str]
    boxes: np.ndarray
    confidences: np.ndarray
    runs: list[Run]
    is_scanned: bool = False


def make_blank_page(size: tuple[float, float]) -> PageWords:
    """Return a page of `size` without words."""
    return PageWords(size, [], np.empty((0, 4)), np.empty(0), [])


def merge_page_words(page: PageWords, addition: PageWords) -> PageWords:
    """Return `page` with the words of `addition`."""
    word_count = len(page.texts)
    added_runs = [
        run._replace(words=range(run.words.start + word_count, run.words.stop + word_count)) for run in addition.runs
    ]
    return PageWords(
        page.size,
        page.texts + addition.texts,
        np.concatenate([page.boxes, addition.boxes]),
        np.concatenate([page.confidences, addition.confidences]),
        page.runs + added_runs,
        page.is_scanned,
    )


def rotate_boxes(boxes: np.ndarray, quarter_turns: int) -> np.ndarray:
    """Return `boxes`, of shape (box_count, 4), rotated clockwise about the origin by `quarter_turns`."""
    for _ in range(quarter_turns % 4):
        boxes = boxes[:, [BOTTOM, LEFT, TOP, RIGHT]] * [-1, 1, -1, 1]
    return boxes


def unite_boxes(boxes: np.ndarray, group_starts: np.ndarray) -> np.ndarray:
    """Return the box around each group of consecutive `boxes`. `group_starts` has the first index of each group."""
    top_left_corners = np.minimum.reduceat(boxes[:, :RIGHT], group_starts)
    return np.hstack([top_left_corners, np.maximum.reduceat(boxes[:, RIGHT:], group_starts)])
