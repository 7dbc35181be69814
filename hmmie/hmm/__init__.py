"""Hidden Markov models over discrete symbols."""

from hmmie.hmm.distributions import random_stochastic
from hmmie.hmm.model import HMM, Decoding, Fit, Sample

__all__ = ["HMM", "Decoding", "Fit", "Sample", "random_stochastic"]
