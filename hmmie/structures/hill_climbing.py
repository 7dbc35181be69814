"""Hill climbing over any type of structure, given a move generator and an objective function."""

import logging
import math
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

from hmmie.core.parallel import map_in_order
from hmmie.core.progress import ProgressCallback, ignore_progress
from hmmie.structures.structure_keys import build_structure_key

logger = logging.getLogger(__name__)

#: The number of neighbours that are scored before one is accepted. It is constant, so `jobs` never changes the result.
_ROUND_SIZE = 4
_NO_PARENT = -1
_START_MOVE = "start"
_PROGRESS_TASK = "Climbing"


class Trial[Structure, Details](NamedTuple):
    """One evaluation of the objective function.

    Attributes:
        move: The name of the move that produced `structure`.
        structure: The structure that was scored.
        score: The value of the objective function. Higher is better.
        details: The second result of the objective function, for the move generator to use.
        parent_index: The index of the trial that `move` was applied to, or -1 for the first trial.
        is_accepted: Whether `structure` became the best structure of the search.
    """

    move: str
    structure: Structure
    score: float
    details: Details
    parent_index: int = _NO_PARENT
    is_accepted: bool = False


#: Maps all previous trials and the index of the best one to (move name, structure) pairs, in order of priority.
type MoveGenerator[Structure, Details] = Callable[
    [Sequence[Trial[Structure, Details]], int], Iterable[tuple[str, Structure]]
]


def climb[Structure, Details](
    start: Structure,
    moves: MoveGenerator[Structure, Details],
    score: Callable[[Structure], tuple[float, Details]],
    *,
    limit: int,
    min_gain: float = 0,
    timeout_seconds: float | None = None,
    jobs: int | None = None,
    progress: ProgressCallback = ignore_progress,
) -> list[Trial[Structure, Details]]:
    """Maximize `score` by hill climbing.

    Each round scores the next few untried neighbours of the best structure, and accepts the highest-scoring one if it
    is an improvement. The search ends at `limit`, at the timeout, on Ctrl-C, or when no untried neighbour remains.

    Args:
        start: The initial structure. A structure whose content equals that of an earlier one is not scored again.
        moves: Called with all previous trials and the index of the best one. It returns (move name, structure)
            pairs in order of priority.
        score: Maps a structure to its score and any details to store in its trial. Threads call it concurrently.
        limit: The maximum number of trials, including that of `start`.
        min_gain: A structure is accepted only if its score exceeds the best score by more than this.
        timeout_seconds: No trial starts after this many seconds. None means no timeout.
        jobs: The number of threads, or None for one per core.
        progress: Receives the number of completed trials.

    Returns:
        All trials in order. The last accepted trial is the best. If Ctrl-C interrupts the first trial, its score is 0
        and its details are None.
    """
    deadline = math.inf if timeout_seconds is None else time.monotonic() + timeout_seconds
    trials: list[Trial[Structure, Details]] = []
    visited_keys = {build_structure_key(start)}
    best_index = 0
    round_start = 1

    def run_trial(neighbour: tuple[str, Structure]) -> Trial[Structure, Details] | None:
        """Score `neighbour`, or return None if the deadline has passed."""
        if time.monotonic() >= deadline:
            return None
        move, structure = neighbour
        return Trial(move, structure, *score(structure), parent_index=best_index)

    try:
        trials.append(Trial(_START_MOVE, start, *score(start), is_accepted=True))
        while len(trials) < limit and time.monotonic() < deadline:
            round_start = len(trials)
            round_size = min(_ROUND_SIZE, limit - round_start)
            neighbours = _take_unvisited(moves(trials, best_index), visited_keys, round_size)
            if not neighbours:
                break
            for trial in map_in_order(run_trial, neighbours, jobs):
                if trial is not None:
                    trials.append(trial)
                    progress(_PROGRESS_TASK, len(trials), limit)
            best_index = _accept_improvement(trials, round_start, best_index, min_gain)
    except KeyboardInterrupt:
        logger.warning("Stopped the climb; keeping the best structure so far. Press Ctrl-C again to quit.")
        if not trials:
            return [Trial(_START_MOVE, start, 0.0, None, is_accepted=True)]  # type: ignore[arg-type]
        _accept_improvement(trials, round_start, best_index, min_gain)
    progress(_PROGRESS_TASK, limit, limit)
    return trials


def get_best_trial[Structure, Details](trials: Sequence[Trial[Structure, Details]]) -> Trial[Structure, Details]:
    """Return the last accepted trial of `trials`, which `climb` returned."""
    return next(trial for trial in reversed(trials) if trial.is_accepted)


def _take_unvisited[Structure](
    neighbours: Iterable[tuple[str, Structure]], visited_keys: set[Hashable], max_count: int
) -> list[tuple[str, Structure]]:
    """Return the first `max_count` of `neighbours` whose key is not in `visited_keys`, and add them to that set."""
    unvisited_neighbours = []
    for move, structure in neighbours:
        key = build_structure_key(structure)
        if key in visited_keys:
            continue
        visited_keys.add(key)
        unvisited_neighbours.append((move, structure))
        if len(unvisited_neighbours) == max_count:
            break
    return unvisited_neighbours


def _accept_improvement[Structure, Details](
    trials: list[Trial[Structure, Details]], round_start: int, best_index: int, min_gain: float
) -> int:
    """Mark the highest-scoring trial from `round_start` on as accepted, if it gains more than `min_gain`.

    Returns:
        The index of that trial if it is accepted, and otherwise `best_index`.
    """
    top_index = max(range(round_start, len(trials)), key=lambda index: trials[index].score, default=best_index)
    if trials[top_index].score <= trials[best_index].score + min_gain:
        return best_index
    trials[top_index] = trials[top_index]._replace(is_accepted=True)
    return top_index
