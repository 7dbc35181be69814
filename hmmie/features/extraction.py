"""Feature extraction for a batch of texts, over a list of feature sources.

To add a type of source, implement `FeatureSource`, register it in `serialization`, add its arrays to
`FeatureExtractorArrays`, and fill its features in `compute_features`. Models that do not list it are unaffected.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hmmie.core.model_file import ModelPayload
from hmmie.features.context_features import TokenContext, fill_context_features
from hmmie.features.gazetteers import EMPTY_GAZETTEER, Gazetteer, GazetteerArrays, fill_gazetteer_features
from hmmie.features.geometry import Geometry
from hmmie.features.serialization import deserialize_sources, serialize_sources
from hmmie.features.templates import FeatureSource
from hmmie.features.tokenizer import Tokens, encode_texts, tokenize_code_points
from hmmie.features.word_classes import WordClassArrays, WordClasses, fill_class_features
from hmmie.features.word_features import WordForms, compute_word_features
from hmmie.jit.decorators import jit_compile

#: The first sources of every model. Other sources and the tagger address their templates by constant indices.
BASE_SOURCES: tuple[FeatureSource, ...] = (WordForms(), TokenContext())


class FeatureBatch(NamedTuple):
    """The feature values of a batch of texts (see `templates`).

    Attributes:
        tokens: The tokens of the batch.
        word_features: Uint32, shape (word_count, word_template_count).
        context_features: Uint32, shape (context_template_count, token_count).
    """

    tokens: Tokens
    word_features: np.ndarray
    context_features: np.ndarray


class FeatureExtractorArrays(NamedTuple):
    """A `FeatureExtractor` for compiled code. Its Numba type is the same for every list of sources.

    Attributes:
        word_template_count: The number of word templates of all sources.
        context_template_count: The number of context templates of all sources.
        word_classes: The tables of the `WordClasses` sources.
        gazetteer: The table of the `Gazetteer` source, which is empty if there is none.
        geometry_features: Uint32, shape (geometry_template_count, token_count). The values of the last context
            templates for one batch, which `FeatureExtractor.build_batch_arrays` computes. Empty without `Geometry`.
    """

    word_template_count: int
    context_template_count: int
    word_classes: WordClassArrays
    gazetteer: GazetteerArrays
    geometry_features: np.ndarray


class FeatureExtractor:
    """Tokenizes texts and evaluates the templates of a list of sources. It is immutable, and threads may share it.

    Attributes:
        sources: The sources, whose order determines the template indices.
        window_radii: The window radius of each word template in tokens, int64, shape (word_template_count,).
    """

    def __init__(self, sources: Sequence[FeatureSource] = BASE_SOURCES) -> None:
        """Build the lookup tables of `sources`.

        Args:
            sources: `BASE_SOURCES`, followed by any number of `WordClasses`, at most one `Gazetteer`, and last an
                optional `Geometry`.

        Raises:
            ValueError: If `sources` is any other list.
        """
        self.sources = tuple(sources)
        self._arrays = _build_arrays(self.sources)
        radii = [template.window_radius for source in self.sources for template in source.word_templates]
        self.window_radii = np.array(radii, np.int64)

    def extract_features(self, texts: Sequence[str]) -> FeatureBatch:
        """Return the tokens and feature values of `texts`."""
        return compute_features(*encode_texts(texts), self.build_batch_arrays(texts))

    def build_batch_arrays(self, texts: Sequence[str]) -> FeatureExtractorArrays:
        """Return the argument of `compute_features` for `texts`."""
        last_source = self.sources[-1]
        if isinstance(last_source, Geometry):
            return self._arrays._replace(geometry_features=last_source.compute_token_features(texts))
        return self._arrays

    def to_payload(self) -> ModelPayload:
        """Return the payload that lists the sources."""
        return serialize_sources(self.sources)

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> Self:
        """Rebuild a feature extractor from `payload`.

        Raises:
            ModelFileError: If `payload` lists a source or a template that is unknown to this version.
            ValueError: If `payload` is inconsistent.
        """
        return cls(deserialize_sources(payload))


def _build_arrays(sources: tuple[FeatureSource, ...]) -> FeatureExtractorArrays:
    """Assign template indices to `sources` in order, and collect their lookup tables."""
    if sources[: len(BASE_SOURCES)] != BASE_SOURCES:
        raise ValueError(f"sources is {[source.source_name for source in sources]}; it must start with BASE_SOURCES")
    word_template_count = 0
    context_template_count = 0
    class_sources = []
    first_class_templates = []
    gazetteer_arrays = None
    for source_index, source in enumerate(sources):
        if isinstance(source, WordClasses):
            class_sources.append(source)
            first_class_templates.append(word_template_count)
        elif isinstance(source, Gazetteer) and gazetteer_arrays is None:
            gazetteer_arrays = GazetteerArrays.from_source(source, context_template_count)
        elif source_index >= len(BASE_SOURCES) and sources[source_index:] != (Geometry(),):
            raise ValueError(f"sources[{source_index}] is {source.source_name!r}, which is a duplicate or unsupported")
        word_template_count += len(source.word_templates)
        context_template_count += len(source.context_templates)
    if gazetteer_arrays is None:
        gazetteer_arrays = GazetteerArrays.from_source(EMPTY_GAZETTEER, context_template_count)
    class_arrays = WordClassArrays.from_sources(class_sources, first_class_templates)
    geometry_features = np.empty((0, 0), np.uint32)
    return FeatureExtractorArrays(
        word_template_count, context_template_count, class_arrays, gazetteer_arrays, geometry_features
    )


@jit_compile
def compute_features(
    code_points: np.ndarray, text_lengths: np.ndarray, character_table: np.ndarray, arrays: FeatureExtractorArrays
) -> FeatureBatch:
    """Return the tokens and feature values of the texts that `encode_texts` encoded."""
    tokens = tokenize_code_points(code_points, text_lengths, character_table)
    word_features = compute_word_features(tokens, character_table, arrays.word_template_count)
    fill_class_features(arrays.word_classes, word_features)
    context_features = np.empty((arrays.context_template_count, len(tokens.word_ids)), np.uint32)
    fill_context_features(tokens, word_features, context_features)
    fill_gazetteer_features(arrays.gazetteer, tokens, word_features, context_features)
    _copy_to_last_rows(arrays.geometry_features, context_features)
    return FeatureBatch(tokens, word_features, context_features)


@jit_compile(allocates=False, python_callable=False)
def _copy_to_last_rows(values: np.ndarray, context_features: np.ndarray) -> None:
    """Copy `values`, shape (template_count, token_count), to the last rows of `context_features`."""
    first_row = len(context_features) - len(values)
    for row in range(len(values)):
        for token_index in range(values.shape[1]):
            context_features[first_row + row, token_index] = values[row, token_index]
