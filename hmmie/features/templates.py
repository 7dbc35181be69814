"""Feature templates, the sources that provide them, and the keys under which a model stores their weights.

A template is a function with 32-bit values, and a feature is one value of one template. There are two kinds:

- A word template depends only on the word, so it is evaluated once per distinct word of a batch. Its feature also
  applies to the tokens within the template's window radius, with a separate weight for each offset.
- A context template is evaluated for each token, and its feature applies to that token alone.

Each kind is indexed in the order of a model's sources, and a feature key is a hash of that index and the value.
"""

from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np

from hmmie.core.model_file import ModelPayload
from hmmie.features.tokenizer import GAP_DOCUMENT_BOUNDARY
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import hash_pair
from hmmie.jit.simd import load_element

#: The largest window radius of a word template, in tokens.
MAX_WINDOW_RADIUS = 2
WINDOW_SIZE = 2 * MAX_WINDOW_RADIUS + 1
#: A prime close to 2**32 divided by the golden ratio (Knuth's multiplicative hashing).
_KEY_MULTIPLIER = 0x9E3779B1


class FeatureTemplate(NamedTuple):
    """The description of one template.

    Attributes:
        name: The name that model files store. It is unique within its source.
        window_radius: For a word template, the number of tokens on either side that its feature also applies to.
    """

    name: str
    window_radius: int = 0


class FeatureSource(Protocol):
    """An immutable group of templates, with any lookup tables that they need.

    Saved models depend on a source's templates and their values, so a released source never changes: new templates
    go into a new source.
    """

    #: The name under which model files list the source.
    source_name: ClassVar[str]

    @property
    def word_templates(self) -> tuple[FeatureTemplate, ...]:
        """The templates that have one value per word."""

    @property
    def context_templates(self) -> tuple[FeatureTemplate, ...]:
        """The templates that have one value per token."""

    def to_payload(self) -> ModelPayload:
        """Return the settings and arrays of the source."""

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> Self:
        """Rebuild the source from `payload`, or raise ValueError if that is inconsistent."""


@jit_compile(inline=True, allocates=False)
def compute_feature_key(template_index: int, value: int) -> np.uint32:
    """Return the key of the feature `value` of a template. Different values of one template never collide."""
    return np.uint32((np.uint32(value) ^ hash_pair(template_index, 1)) * np.uint32(_KEY_MULTIPLIER))


@jit_compile
def compute_feature_keys(values: np.ndarray) -> np.ndarray:
    """Return the key of each of `values`, uint32, shape (template_count, item_count) like `values`."""
    keys = np.empty(values.shape, np.uint32)
    for template_index in range(values.shape[0]):
        for item_index in range(values.shape[1]):
            keys[template_index, item_index] = compute_feature_key(template_index, values[template_index, item_index])
    return keys


@jit_inline
def get_window_word_ids(word_ids: np.ndarray, gaps: np.ndarray, token_index: int) -> tuple[np.int32, ...]:
    """Return the `WINDOW_SIZE` word ids centred on the token `token_index`, with 0 outside its document.

    `word_ids` and `gaps` are the columns of `Tokens`.
    """
    is_first = load_element(gaps, token_index) == GAP_DOCUMENT_BOUNDARY
    is_last = load_element(gaps, token_index + 1) == GAP_DOCUMENT_BOUNDARY
    is_near_start = is_first or load_element(gaps, token_index - 1) == GAP_DOCUMENT_BOUNDARY
    is_near_end = is_last or load_element(gaps, token_index + 2) == GAP_DOCUMENT_BOUNDARY
    padding = np.int32(0)
    return (
        padding if is_near_start else load_element(word_ids, token_index - 2),
        padding if is_first else load_element(word_ids, token_index - 1),
        load_element(word_ids, token_index),
        padding if is_last else load_element(word_ids, token_index + 1),
        padding if is_near_end else load_element(word_ids, token_index + 2),
    )
