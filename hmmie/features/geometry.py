"""The feature source of page geometry: the words to the left and above, column headers, position and gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from hmmie.core.model_file import ModelPayload
from hmmie.core.positioned_text import get_layout
from hmmie.features.characters import CHARACTER_TABLE, encode_code_points
from hmmie.features.templates import FeatureTemplate
from hmmie.features.tokenizer import tokenize

# A model of plain text neither loads nor compiles the templates.
lazy from hmmie.features.geometry_templates import TEMPLATE_NAMES, compute_geometry_features


@dataclass(frozen=True)
class Geometry:
    """The `FeatureSource` of the layout of a `PositionedText`. It has no parameters."""

    source_name: ClassVar[str] = "geometry"
    word_templates = ()

    @property
    def context_templates(self) -> tuple[FeatureTemplate, ...]:
        """The templates. All tokens of one word of the layout have the same values."""
        return tuple(map(FeatureTemplate, TEMPLATE_NAMES))

    def compute_token_features(self, texts: Sequence[str]) -> np.ndarray:
        """Return the values for `texts`, uint32, shape (template_count, token_count). They are 0 without a layout."""
        tokens = tokenize(texts)
        token_features = np.zeros((len(TEMPLATE_NAMES), len(tokens.starts)), np.uint32)
        for text_index, text in enumerate(texts):
            layout = get_layout(text)
            if layout is None or not len(layout.pages):
                continue
            word_features = compute_geometry_features(
                encode_code_points(text), CHARACTER_TABLE, layout.offsets, layout.pages, layout.boxes, layout.page_sizes
            )
            text_tokens = slice(*tokens.document_offsets[text_index : text_index + 2])
            word_indices = np.searchsorted(layout.offsets[1:, 0], tokens.starts[text_tokens], side="right")
            token_features[:, text_tokens] = word_features[word_indices].T
        return token_features

    def to_payload(self) -> ModelPayload:
        """Return an empty payload."""
        return ModelPayload({}, {})

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> Self:
        """Return the source, whatever `payload` holds."""
        return cls()
