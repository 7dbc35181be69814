"""Grouping of runs of words into rows and cells. The result does not depend on the order of the runs.

Distances are in line heights: a line's box is about 1.15 times its font size, and a space about a quarter of that.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter

from hmmie.formats.pages.words import Run

#: A wider gap separates two cells.
MAX_SPACE_WIDTH = 0.7

#: The distance from the bottom of a run to its anchor, which is near the baseline in any font size.
_ANCHOR_HEIGHT = 0.35
#: The maximum vertical distance between the anchors of one row.
_MAX_ROW_SPREAD = 0.55
#: Runs that overlap horizontally are in different rows if their anchors are further apart.
_MAX_OVERPRINT_SHIFT = 0.3


@dataclass(slots=True)
class Cell:
    """Runs of one row that are separated by no more than a space, from left to right."""

    runs: list[Run]
    left: float
    right: float


@dataclass(slots=True)
class Row:
    """One line of the page.

    Attributes:
        cells: The cells from left to right.
        anchor: The vertical position.
        height: The median height of the runs.
    """

    cells: list[Cell]
    anchor: float
    height: float


@dataclass(slots=True)
class _Cluster:
    """Runs with similar anchors, which are consecutive in the order of anchors."""

    runs: list[Run]
    first_index: int
    last_index: int
    height: float


def build_rows(runs: Iterable[Run]) -> list[Row]:
    """Return the rows of `runs` from top to bottom, by agglomerative clustering of their anchors."""
    sorted_runs = sorted(runs, key=lambda run: (_get_anchor(run), run.left, run.right))
    anchors = list(map(_get_anchor, sorted_runs))
    # Only the entries at the first and the last index of a cluster are kept up to date.
    clusters = [_Cluster([run], index, index, run.bottom - run.top) for index, run in enumerate(sorted_runs)]
    distances = [lower_anchor - upper_anchor for upper_anchor, lower_anchor in pairwise(anchors)]
    for index in sorted(range(len(distances)), key=distances.__getitem__):
        upper = clusters[index]
        lower = clusters[index + 1]
        spread = anchors[lower.last_index] - anchors[upper.first_index]
        if _can_merge(upper, lower, spread):
            upper_weight = len(upper.runs) / (len(upper.runs) + len(lower.runs))
            upper.height = upper_weight * upper.height + (1 - upper_weight) * lower.height
            upper.runs += lower.runs
            upper.last_index = lower.last_index
            clusters[lower.first_index] = upper
            clusters[lower.last_index] = upper
    return [_build_row(cluster.runs) for index, cluster in enumerate(clusters) if cluster.first_index == index]


def _get_anchor(run: Run) -> float:
    """Return the vertical position by which `run` is assigned to a row."""
    return run.bottom - _ANCHOR_HEIGHT * (run.bottom - run.top)


def _can_merge(upper: _Cluster, lower: _Cluster, spread: float) -> bool:
    """Return whether two adjacent clusters, whose anchors cover the distance `spread`, are one row."""
    min_height = min(upper.height, lower.height)
    if spread <= _MAX_OVERPRINT_SHIFT * min_height:
        return True
    # A very large run, such as a watermark, does not widen the row.
    if spread > min(_MAX_ROW_SPREAD * (upper.height + lower.height) / 2, min_height):
        return False
    runs = sorted(upper.runs + lower.runs, key=attrgetter("left"))
    return not any(
        run.right - next_run.left > min_height
        and abs(_get_anchor(run) - _get_anchor(next_run)) > _MAX_OVERPRINT_SHIFT * min_height
        for run, next_run in pairwise(runs)
    )


def _build_row(runs: list[Run]) -> Row:
    """Return the row of `runs`, which are sorted by anchor."""
    anchor = _get_anchor(runs[len(runs) // 2])
    height = sorted(run.bottom - run.top for run in runs)[len(runs) // 2]
    cells: list[Cell] = []
    for run in sorted(runs, key=attrgetter("left", "right")):
        # Text that overflows into the next cell of a table makes the gap negative.
        if cells and abs(run.left - cells[-1].right) <= MAX_SPACE_WIDTH * height:
            cells[-1].runs.append(run)
            cells[-1].right = run.right
        else:
            cells.append(Cell([run], run.left, run.right))
    return Row(cells, anchor, height)
