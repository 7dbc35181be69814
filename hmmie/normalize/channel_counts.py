"""The sufficient statistics of a channel, their priors, and the probabilities that they give."""

from typing import NamedTuple

import numpy as np

from hmmie.core.model_file import ModelPayload
from hmmie.normalize import channel_model
from hmmie.normalize.alphabet import BASE_CHARACTERS, SYMBOL_COUNT, SYMBOL_SET_SIZE, encode_base_characters
from hmmie.normalize.channel_model import Channel
from hmmie.normalize.english.phonemes import SOUND_SPELLINGS
from hmmie.normalize.keyboard import ADJACENT_KEYS

# A normalizer has two channels, in this order.
TYPO_CHANNEL = 0
TEXTING_CHANNEL = 1
CHANNEL_COUNT = 2

# Indices on the last axis of binomial counts.
SUCCESSES = 0
TRIALS = 1

_MIN_RATE = 1e-5
_MAX_RATE = 0.9
_MIN_FREQUENT_EMISSION_PROBABILITY = 0.01

# The strength of each prior, in observations.
_EMISSION_PSEUDOCOUNT = 30
_SOUND_PSEUDOCOUNT = 10
_DELETION_PSEUDOCOUNT = 10
_RATE_PSEUDOCOUNT = 30

#: The approximate number of symbols in common use.
_COMMON_SYMBOL_COUNT = 30
_RANDOM_SUBSTITUTION_RATE = 0.01
_DOUBLED_DELETION_FACTOR = 5
_INITIAL_DELETION_DIVISOR = 3
_APOSTROPHE_DELETION_RATE = 0.5


class ChannelCounts(NamedTuple):
    """Float64 expected counts for the fields of `Channel`.

    All arrays but `emissions` are binomial counts, with an additional last axis of `SUCCESSES` and `TRIALS`.
    """

    emissions: np.ndarray
    sound_rates: np.ndarray
    deletions: np.ndarray
    rates: np.ndarray

    def estimate_channel(self) -> Channel:
        """Return the channel whose probabilities are the relative frequencies of these counts."""
        emissions = self.emissions / self.emissions.sum(axis=1, keepdims=True)
        symbol_bits = np.uint64(1) << (np.arange(SYMBOL_COUNT, dtype=np.uint64) % np.uint64(SYMBOL_SET_SIZE))
        frequent_bits = np.where(emissions > _MIN_FREQUENT_EMISSION_PROBABILITY, symbol_bits, np.uint64(0))
        return Channel(
            emissions=emissions.astype(np.float32),
            sound_rates=_estimate_rates(self.sound_rates),
            deletions=_estimate_rates(self.deletions),
            rates=_estimate_rates(self.rates),
            frequent_symbols=np.bitwise_or.reduce(frequent_bits, axis=1),
        )

    def scale_counts(self, factor: float) -> ChannelCounts:
        """Return a copy with every count multiplied by `factor`."""
        return ChannelCounts(*(counts * factor for counts in self))

    def to_payload(self) -> ModelPayload:
        """Return the arrays under their model file keys."""
        arrays = {
            "typing": self.emissions,
            "sounding": self.sound_rates,
            "dropping": self.deletions,
            "rates": self.rates,
        }
        return ModelPayload({}, arrays)

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> ChannelCounts:
        """Invert `to_payload`. Raise ValueError if an array has the wrong dtype or shape."""
        arrays = payload.arrays
        for key, expected_array in build_prior_counts(TYPO_CHANNEL).to_payload().arrays.items():
            if arrays[key].dtype != np.float64:
                raise ValueError(f"channel array {key!r} has dtype {arrays[key].dtype}; expected float64")
            if arrays[key].shape != expected_array.shape:
                raise ValueError(
                    f"channel array {key!r} has shape {arrays[key].shape}; expected {expected_array.shape}"
                )
        return cls(arrays["typing"], arrays["sounding"], arrays["dropping"], arrays["rates"])


class _ChannelPrior(NamedTuple):
    """The prior probabilities of one channel. `rates` is keyed by the indices of `Channel.rates`."""

    adjacent_key_rate: float
    sound_rate: float
    deletion_rate: float
    rates: dict[int, float]


_CHANNEL_PRIORS = {
    TYPO_CHANNEL: _ChannelPrior(
        adjacent_key_rate=0.12,
        sound_rate=0.01,
        deletion_rate=0.012,
        rates={
            channel_model.TRANSPOSITION_RATE: 0.01,
            channel_model.REPETITION_RATE: 0.006,
            channel_model.REPETITION_EXTENSION_RATE: 0.05,
            channel_model.INSERTION_RATE: 0.006,
            channel_model.SUFFIX_RATE: 0.006,
            channel_model.TRUNCATION_RATE: 1e-4,
            channel_model.TRUNCATION_EXTENSION_RATE: 0.3,
        },
    ),
    TEXTING_CHANNEL: _ChannelPrior(
        adjacent_key_rate=0.002,
        sound_rate=0.25,
        deletion_rate=0.1,
        rates={
            channel_model.TRANSPOSITION_RATE: 0.001,
            channel_model.REPETITION_RATE: 0.02,
            channel_model.REPETITION_EXTENSION_RATE: 0.5,
            channel_model.INSERTION_RATE: 0.003,
            channel_model.SUFFIX_RATE: 0.03,
            channel_model.TRUNCATION_RATE: 0.05,
            channel_model.TRUNCATION_EXTENSION_RATE: 0.5,
        },
    ),
}


def build_prior_counts(channel_id: int) -> ChannelCounts:
    """Return the pseudocounts of `TYPO_CHANNEL` or `TEXTING_CHANNEL` before training."""
    prior = _CHANNEL_PRIORS[channel_id]
    rates = np.array([prior.rates[rate_index] for rate_index in range(channel_model.RATE_COUNT)])
    return ChannelCounts(
        emissions=_build_emission_prior(prior.adjacent_key_rate),
        sound_rates=_build_binomial_counts(np.full(len(SOUND_SPELLINGS), prior.sound_rate), _SOUND_PSEUDOCOUNT),
        deletions=_build_deletion_prior(prior.deletion_rate),
        rates=_build_binomial_counts(rates, _RATE_PSEUDOCOUNT),
    )


def _build_emission_prior(adjacent_key_rate: float) -> np.ndarray:
    """Return emission pseudocounts: a letter emits itself or an adjacent key, and a sound one of its spellings."""
    row_count = SYMBOL_COUNT + len(SOUND_SPELLINGS) + 1
    weights = np.full((row_count, SYMBOL_COUNT), _RANDOM_SUBSTITUTION_RATE / _COMMON_SYMBOL_COUNT)
    weights[:SYMBOL_COUNT] += np.eye(SYMBOL_COUNT)
    for key, adjacent_keys in ADJACENT_KEYS.items():
        row = BASE_CHARACTERS.index(key)
        weights[row, encode_base_characters(adjacent_keys)] += adjacent_key_rate / len(adjacent_keys)
    for row, spellings in enumerate(SOUND_SPELLINGS.values(), SYMBOL_COUNT):
        weights[row, encode_base_characters(spellings)] += 1 / np.arange(1, len(spellings) + 1)
    weights[-1] = 1 / _COMMON_SYMBOL_COUNT
    return weights * _EMISSION_PSEUDOCOUNT


def _build_deletion_prior(deletion_rate: float) -> np.ndarray:
    """Return deletion pseudocounts, which are higher for doubled letters and apostrophes and lower for initials."""
    rates = np.full((SYMBOL_COUNT, channel_model.POSITION_COUNT), deletion_rate)
    counts = _build_binomial_counts(rates, _DELETION_PSEUDOCOUNT)
    counts[:, channel_model.DOUBLED_POSITION, SUCCESSES] *= _DOUBLED_DELETION_FACTOR
    counts[:, channel_model.INITIAL_POSITION, SUCCESSES] /= _INITIAL_DELETION_DIVISOR
    counts[BASE_CHARACTERS.index("'"), :, SUCCESSES] = _APOSTROPHE_DELETION_RATE * _DELETION_PSEUDOCOUNT
    return counts


def _build_binomial_counts(rates: np.ndarray, trial_count: float) -> np.ndarray:
    """Return the expected successes and the trials for `rates`, shape (*rates.shape, 2)."""
    return np.stack([rates, np.ones(rates.shape)], axis=-1) * trial_count


def _estimate_rates(binomial_counts: np.ndarray) -> np.ndarray:
    """Return the float32 success rates of `binomial_counts`, clipped away from 0 and 1."""
    rates = binomial_counts[..., SUCCESSES] / binomial_counts[..., TRIALS]
    return rates.clip(_MIN_RATE, _MAX_RATE).astype(np.float32)
