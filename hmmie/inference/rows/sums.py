"""The run of lines whose amounts add up to a number that follows them, such as a subtotal."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import accumulate, groupby, product
from typing import NamedTuple

import numpy as np

from hmmie.inference.rows.line_index import LineIndex

_NUMBER_PATTERN = re.compile(r"\d+(?:[.,']\d+)*")
_NON_DIGIT_PATTERN = re.compile(r"\D")
#: The lines of a run are tried with each of these minimum weights, and from each of this many first lines.
_MIN_WEIGHTS = (0.5, 0.15, 0.02, 0)
_MAX_START_COUNT = 4
#: Is added to the weight of each line of a run, so that the longer of two runs has the higher score.
_LINE_BONUS = 0.1


class LineAmount(NamedTuple):
    """The most probable amount of a line, and a `weight` from 0 to 1 of the evidence that the line is a row."""

    line: int
    value: Decimal
    weight: float


def mark_sum_runs(index: LineIndex, amounts: Sequence[LineAmount]) -> np.ndarray:
    """Return the role of each line in the best run of its document, given `amounts` in line order.

    Returns:
        Float64, shape (line_count, 3). The columns mark the lines of the run, the lines from its sum onwards, and the
        other lines of a document with a run.
    """
    marks = np.zeros((len(index.lines.starts), 3))
    for document_index, document_amounts in groupby(amounts, lambda amount: index.line_documents.item(amount.line)):
        runs = _list_runs(index, document_index, list(document_amounts))
        _, run_lines, sum_line = max(runs, key=lambda run: run[0], default=(0, [], 0))
        if run_lines:
            first_line, end_line = index.line_documents.searchsorted([document_index, document_index + 1])
            marks[first_line:sum_line] = (0, 0, 1)
            marks[sum_line:end_line] = (0, 1, 0)
            marks[run_lines] = (1, 0, 0)
    return marks


def _list_runs(
    index: LineIndex, document_index: int, amounts: list[LineAmount]
) -> Iterator[tuple[float, list[int], int]]:
    """Yield the score and the lines of the longest run from each start, and the line of its sum."""
    offsets_by_key: dict[str, list[int]] = {}
    end = index.document_starts[document_index + 1]
    for match in _NUMBER_PATTERN.finditer(index.text, index.lines.starts[amounts[0].line], end):
        offsets_by_key.setdefault(_get_digits(match[0]), []).append(match.start())
    subsets = dict.fromkeys(tuple(amount for amount in amounts if amount.weight >= weight) for weight in _MIN_WEIGHTS)
    for subset, start in product(subsets, range(_MAX_START_COUNT)):
        run = subset[start:]
        sums = list(accumulate(amount.value for amount in run))
        # A run has at least two lines, since a single repeated amount gives too many false positives.
        for count in range(len(run), 1, -1):
            offsets = offsets_by_key.get(_get_digits(str(sums[count - 1])))
            if offsets is None:
                continue
            sum_offset = next((offset for offset in offsets if offset >= index.lines.ends[run[count - 1].line]), None)
            if sum_offset is not None:
                score = sum(amount.weight + _LINE_BONUS for amount in run[:count])
                yield (
                    score,
                    [amount.line for amount in run[:count]],
                    index.lines.find_containing(np.array(sum_offset)).item(),
                )
                break


def _get_digits(number_text: str) -> str:
    """Return the digits of `number_text`, which are the same under any decimal mark and grouping."""
    return _NON_DIGIT_PATTERN.sub("", number_text)
