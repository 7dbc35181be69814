"""Sample symbols from a known model, then recover its probabilities by gradient ascent from an inaccurate one."""

import hmmie

true_model = hmmie.HMM([0.6, 0.4], [[0.9, 0.1], [0.2, 0.8]], [[0.1, 0.2, 0.7], [0.7, 0.2, 0.1]])
symbols = true_model.sample(50_000, seed=0).symbols
initial_model = hmmie.HMM([0.5, 0.5], [[0.6, 0.4], [0.4, 0.6]], [[0.3, 0.3, 0.4], [0.4, 0.3, 0.3]])
fit = initial_model.fit(symbols, method="gradient", iterations=300)
print(f"log likelihood {fit.log_likelihoods[0]:.0f} -> {fit.log_likelihoods[-1]:.0f}")
print("transition", fit.model.transition.round(1).tolist())
print("emission", fit.model.emission.round(1).tolist())
