"""Measure how often `learn_structure` recovers the transitions of a sparse HMM from a sample of its symbols."""

from itertools import permutations

import numpy as np

from benchmarks.measurement import report_target, time_call
from hmmie import HMM, learn_structure

SEED_COUNT = 20
TARGET_RECOVERY_COUNT = 18
SAMPLE_LENGTH = 20_000
STATE_COUNTS = (4, 5, 6)
RING_PROBABILITY_RANGE = (0.3, 0.7)
#: Each state emits the symbol with its own index with the first probability, and a uniform one with the second.
SIGNAL_PROBABILITY = 0.7
NOISE_PROBABILITY = 0.3


def build_planted_hmm(state_count, seed):
    """Return an HMM whose states form a ring, with one additional random transition from each state."""
    rng = np.random.default_rng(seed)
    transition = np.zeros((state_count, state_count))
    for state in range(state_count):
        ring_probability = rng.uniform(*RING_PROBABILITY_RANGE)
        transition[state, (state + 1) % state_count] += ring_probability
        transition[state, rng.integers(state_count)] += 1 - ring_probability
    emission = SIGNAL_PROBABILITY * np.eye(state_count) + NOISE_PROBABILITY / state_count
    return HMM(np.full(state_count, 1 / state_count), transition, emission)


def is_recovered(model, adjacency):
    """Return whether `adjacency` has exactly the transitions of `model`, under some permutation of the states."""
    expected_adjacency = model.transition > 0
    state_orders = permutations(range(len(adjacency)))
    return any(np.array_equal(adjacency[np.ix_(order, order)], expected_adjacency) for order in state_orders)


def count_recoveries():
    """Return the number of seeds for which the learned structure is the planted one."""
    recovery_count = 0
    for seed in range(SEED_COUNT):
        state_count = STATE_COUNTS[seed % len(STATE_COUNTS)]
        model = build_planted_hmm(state_count, seed)
        learned_structure = learn_structure(model.sample(SAMPLE_LENGTH, seed).symbols, state_count, seed=seed)
        if is_recovered(model, learned_structure.adjacency):
            recovery_count += 1
    return recovery_count


def main():
    """Run the benchmark and print its result."""
    seconds, recovery_count = time_call(count_recoveries)
    name = f"recovered of {SEED_COUNT}, in {seconds / SEED_COUNT:.1f} s each"
    report_target(name, recovery_count, TARGET_RECOVERY_COUNT)


if __name__ == "__main__":
    main()
