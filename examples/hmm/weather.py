"""Infer the hidden weather, Rainy or Sunny, from the activity observed on each day."""

import math

import hmmie

model = hmmie.HMM(
    start=[0.6, 0.4],
    transition=[[0.7, 0.3], [0.4, 0.6]],
    emission=[[0.1, 0.4, 0.5], [0.6, 0.3, 0.1]],
    states=["Rainy", "Sunny"],
    symbols=["walk", "shop", "clean"],
)
activities = ["walk", "shop", "clean"]
decoding = model.viterbi(activities)
print(f"total probability {math.exp(model.log_likelihood(activities)):.6f}")
print(f"best path {' '.join(decoding.path)}, with probability {math.exp(decoding.log_probability):.5f}")
