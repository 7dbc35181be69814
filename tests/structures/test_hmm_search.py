"""Tests of structure learning for a categorical HMM."""

import pytest

import hmmie
from benchmarks.planted import build_planted_hmm, is_recovered


@pytest.mark.parametrize("state_count", [4, 5])
def test_learn_structure_recovers_planted_transitions(state_count):
    model = build_planted_hmm(state_count, seed=1)
    learned_structure = hmmie.learn_structure(model.sample(10_000, seed=1).symbols, state_count)
    assert is_recovered(model, learned_structure.adjacency)
