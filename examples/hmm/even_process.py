"""Learn the Even Process, which emits 1s only in pairs, from its own samples, and plot the log likelihood."""

import math

import hmmie

STEP_COUNT = 5000


def compute_bits_per_symbol(model, symbols):
    """Return the cross-entropy of `model` on `symbols`."""
    return -model.log_likelihood(symbols) / len(symbols) / math.log(2)


true_model = hmmie.HMM(
    start=[1 / 3, 1 / 3, 1 / 3], transition=[[0, 0, 1], [0.5, 0.5, 0], [0.5, 0.5, 0]], emission=[[0, 1], [1, 0], [0, 1]]
)
symbols = true_model.sample(STEP_COUNT, seed=0).symbols
fit = hmmie.HMM.random(states=3, symbols=2, seed=0).fit(symbols, iterations=300, restarts=8)
fit.plot("even_process.svg")

true_entropy = compute_bits_per_symbol(true_model, symbols)
learned_entropy = compute_bits_per_symbol(fit.model, symbols)
print(fit.model.transition.round(2))
print(f"bits per symbol: true {true_entropy:.2f}, learned {learned_entropy:.2f}")
print("an odd run of 1s has a log likelihood below -10:", fit.model.log_likelihood([0, 1, 1, 1, 0]) < -10)
