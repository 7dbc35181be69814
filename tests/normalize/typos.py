"""Sample text and synthetic typos for the normalizer tests."""

import random

from hmmie.normalize.keyboard import ADJACENT_KEYS

PROSE = "the committee will meet on the first day of each month and the minutes will be sent to all the members"


def add_typos(text, rate, seed=0):
    """Replace each lowercase letter of `text` by an adjacent key with probability `rate`."""
    generator = random.Random(seed)
    return "".join(
        generator.choice(ADJACENT_KEYS[character])
        if character in ADJACENT_KEYS and generator.random() < rate
        else character
        for character in text
    )


def count_matches(predicted, expected):
    """Return the number of indices at which two sequences are equal."""
    return sum(first == second for first, second in zip(predicted, expected, strict=False))
