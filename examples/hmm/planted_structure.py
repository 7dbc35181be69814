"""Recover the transitions of a four-state HMM from its symbols alone."""

import numpy as np

import hmmie

transition = [[0.6, 0.4, 0, 0], [0, 0, 0.5, 0.5], [0.3, 0, 0.7, 0], [0, 0.4, 0.6, 0]]
emission = 0.72 * np.eye(4) + 0.07
true_model = hmmie.HMM([1, 0, 0, 0], transition, emission)
structure = hmmie.learn_structure(true_model.sample(10_000, seed=0).symbols, states=4)

# The order of the learned states is arbitrary, so sort them by their most probable symbol.
state_order = structure.model.emission.argmax(axis=1).argsort()
adjacency = structure.adjacency[state_order][:, state_order]
print(adjacency)
assert np.array_equal(adjacency, true_model.transition > 0)
