"""A noisy-channel normalizer for SMS language and typos."""

from hmmie.normalize.edits import Edit, Normalized
from hmmie.normalize.normalizer import Normalizer

__all__ = ["Edit", "Normalized", "Normalizer"]
