"""Tests of `climb`, with integers as structures."""

import time

import numpy as np
import pytest

from hmmie.structures import climb, get_best_trial


def generate_steps(trials, best_index):
    return [(f"{step:+}", trials[best_index].structure + step) for step in (1, -1, 3)]


def score_distance_to_ten(value):
    return -abs(value - 10), None


@pytest.mark.parametrize("jobs", [1, 3])
def test_climb_finds_maximum(jobs):
    trials = climb(0, generate_steps, score_distance_to_ten, limit=100, jobs=jobs)
    assert [trial.structure for trial in trials if trial.is_accepted] == [0, 3, 6, 9, 10]


def test_climb_rejects_gain_of_at_most_min_gain():
    trials = climb(0, generate_steps, score_distance_to_ten, limit=100, min_gain=1, jobs=1)
    assert get_best_trial(trials).structure == 9


def test_climb_stops_at_trial_limit():
    assert len(climb(0, generate_steps, score_distance_to_ten, limit=5)) == 5


def test_climb_stops_at_timeout():
    def score_after_delay(value):
        time.sleep(0.02)
        return value, None

    assert len(climb(0, generate_steps, score_after_delay, limit=100, timeout_seconds=0.01)) == 1


def test_interrupted_climb_keeps_best_trial():
    def score_until_interrupt(value):
        if value == 7:
            raise KeyboardInterrupt
        return value, None

    assert get_best_trial(climb(0, generate_steps, score_until_interrupt, limit=100, jobs=1)).structure == 6


def test_climb_distinguishes_large_arrays_and_skips_equal_ones():
    def generate_flips(trials, best_index):
        for index in (500, 500, 600):
            cells = trials[best_index].structure["cells"].copy()
            cells[index] = 1
            yield f"set {index}", {"cells": cells}

    trials = climb(
        {"cells": np.zeros(2000)}, generate_flips, lambda structure: (structure["cells"].sum(), None), limit=9
    )
    assert [trial.score for trial in trials] == [0, 1, 1, 2]
