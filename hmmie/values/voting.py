"""Supermajority voting on a date order or a decimal mark."""

from collections import Counter
from collections.abc import Iterable

_MIN_WINNING_FRACTION = 0.95


def count_votes[Choice: str](votes: Iterable[Choice | None]) -> tuple[Choice | None, bool]:
    """Return the choice with `_MIN_WINNING_FRACTION` of `votes`, if any, and whether the votes disagree.

    A vote of None is an abstention.
    """
    vote_counts = Counter(vote for vote in votes if vote is not None)
    min_winning_count = _MIN_WINNING_FRACTION * vote_counts.total()
    winner = next((choice for choice, count in vote_counts.items() if count >= min_winning_count), None)
    return winner, len(vote_counts) > 1
