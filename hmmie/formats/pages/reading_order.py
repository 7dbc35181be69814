"""The text and the layout of a document, from the words of its pages."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from statistics import median_low

import numpy as np

from hmmie.core.layout import Layout
from hmmie.core.positioned_text import PositionedText
from hmmie.formats.pages.columns import split_columns
from hmmie.formats.pages.rows import Row, build_rows
from hmmie.formats.pages.skew import remove_skew
from hmmie.formats.pages.words import PageWords, Run

#: The whitespace between two cells of a row.
CELL_SEPARATOR = "   "
#: The whitespace between pages, columns and paragraphs.
BLOCK_SEPARATOR = "\n\n"
#: Matches a letter of Hebrew, Arabic or another script that is written from right to left.
RIGHT_TO_LEFT_PATTERN = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")

#: A paragraph starts after a distance between rows above both of these: in median distances, and in line heights.
_MIN_PARAGRAPH_RELATIVE_PITCH = 1.6
_MIN_PARAGRAPH_PITCH = 1.8
#: Two runs continue one word if their edges and their baselines are at most this many line heights apart.
_MAX_JOIN_DISTANCE = 0.06


def assemble_text(pages: Sequence[PageWords], drawing_order_text: str = "") -> PositionedText:
    """Return the text of `pages` in reading order, with its layout. There must be at least one page."""
    separators: list[str] = []
    texts: list[str] = []
    page_orders = []
    for page in pages:
        order: list[int] = []
        for separator, run in _iter_runs(page):
            separators += [separator, *[" "] * (len(run.words) - 1)]
            order += run.words
        texts += map(page.texts.__getitem__, order)
        page_orders.append(order)
    if separators:
        separators[0] = ""
    segments = list(map(str.__add__, separators, texts, strict=True))
    ends = np.cumsum(list(map(len, segments)), dtype=np.int32)
    layout = Layout(
        offsets=np.column_stack([ends - np.array(list(map(len, texts)), np.int32), ends]),
        pages=np.repeat(np.arange(1, len(pages) + 1, dtype=np.int32), list(map(len, page_orders))),
        boxes=np.concatenate([page.boxes[order] for page, order in zip(pages, page_orders, strict=True)], dtype="f4"),
        confidences=np.concatenate(
            [page.confidences[order] for page, order in zip(pages, page_orders, strict=True)], dtype="f4"
        ),
        page_sizes=np.array([page.size for page in pages], np.float32),
        drawing_order_text=drawing_order_text,
    )
    return PositionedText("".join(segments), layout)


def _iter_runs(page: PageWords) -> Iterator[tuple[str, Run]]:
    """Yield the runs of `page` in reading order, each after the whitespace that precedes it.

    Text of the most common orientation comes first, so a note along the margin interrupts no row.
    """
    runs_by_orientation: dict[int, list[Run]] = defaultdict(list)
    for run in page.runs:
        runs_by_orientation[run.quarter_turns].append(run)
    is_right_to_left = _is_right_to_left(page.texts)
    for _, runs in sorted(runs_by_orientation.items(), key=lambda item: (-_count_words(item[1]), item[0])):
        if is_right_to_left:
            runs = [run._replace(left=-run.right, right=-run.left) for run in runs]
        for block in split_columns(build_rows(remove_skew(runs, page.is_scanned)), page.texts):
            yield from _iter_block_runs(block)


def _count_words(runs: list[Run]) -> int:
    """Return the number of words in `runs`."""
    return sum(len(run.words) for run in runs)


def _is_right_to_left(texts: list[str]) -> bool:
    """Return whether most letters of `texts` belong to a script that is written from right to left."""
    text = "".join(texts)
    letter_count = len(RIGHT_TO_LEFT_PATTERN.findall(text))
    return letter_count > 0 and 2 * letter_count > sum(map(str.isalpha, text))


def _iter_block_runs(rows: list[Row]) -> Iterator[tuple[str, Run]]:
    """Yield the runs of `rows`, each after the whitespace that precedes it."""
    pitches = [row.anchor - previous_row.anchor for previous_row, row in pairwise(rows)]
    max_line_pitch = _MIN_PARAGRAPH_RELATIVE_PITCH * median_low(pitches or [0.0])
    for row, pitch in zip(rows, [np.inf, *pitches], strict=True):
        separator = BLOCK_SEPARATOR if pitch > max(max_line_pitch, _MIN_PARAGRAPH_PITCH * row.height) else "\n"
        for cell in row.cells:
            yield separator, cell.runs[0]
            for previous_run, run in pairwise(cell.runs):
                yield "" if _continues_word(previous_run, run) else " ", run
            separator = CELL_SEPARATOR


def _continues_word(previous_run: Run, run: Run) -> bool:
    """Return whether `run` starts with the rest of the last word of `previous_run`."""
    if not (previous_run.may_join_next and run.may_join_previous):
        return False
    distance = max(abs(run.left - previous_run.right), abs(run.bottom - previous_run.bottom))
    return distance <= _MAX_JOIN_DISTANCE * (run.bottom - run.top)
