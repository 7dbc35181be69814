"""The templates of a corpus that the `TaggerFeatures` of a topology select."""

from dataclasses import replace

import numpy as np

from hmmie.features import context_features
from hmmie.features.gazetteers import Gazetteer
from hmmie.features.geometry import Geometry
from hmmie.features.word_features import SHORT_PREFIX_TEMPLATE, WORD_FORM_TEMPLATE_COUNT
from hmmie.structures.tagger_features import TAGGER_SOURCES, TaggerFeatures
from hmmie.training.corpus import Corpus

FIRST_WORD_CLASS_TEMPLATE = WORD_FORM_TEMPLATE_COUNT
#: The source name of the templates that are always selected.
_CORE_SOURCE = "core"
_SOURCE_BY_CONTEXT_TEMPLATE = frozendict(
    {
        context_features.GAPS_TEMPLATE: _CORE_SOURCE,
        context_features.LINE_INDEX_TEMPLATE: "position",
        context_features.POSITION_TEMPLATE: "position",
        context_features.LINE_FIRST_WORD_TEMPLATE: "line",
        context_features.LINE_LAST_WORD_TEMPLATE: "line",
        context_features.LINE_SHAPE_TEMPLATE: "line",
        context_features.PREVIOUS_LINE_FIRST_WORD_TEMPLATE: "adjacent_lines",
        context_features.NEXT_LINE_FIRST_WORD_TEMPLATE: "adjacent_lines",
        context_features.LEFT_BIGRAM_TEMPLATE: "bigrams",
        context_features.RIGHT_BIGRAM_TEMPLATE: "bigrams",
        context_features.SHAPE_TRIGRAM_TEMPLATE: "shape_context",
        context_features.CHUNK_SHAPE_TEMPLATE: "shape_context",
        context_features.PREVIOUS_ALPHABETIC_WORD_TEMPLATE: "nearest_words",
        context_features.NEXT_ALPHABETIC_WORD_TEMPLATE: "nearest_words",
        context_features.CHUNK_REPETITION_TEMPLATE: "repetition",
        context_features.WORD_REPETITION_TEMPLATE: "repetition",
    }
)
_SOURCE_BY_TYPE = frozendict({Gazetteer: "word_lists", Geometry: "geometry"})


def list_available_sources(corpus: Corpus) -> list[str]:
    """Return the elements of `TAGGER_SOURCES` that have a template in `corpus`."""
    source_names = {*_list_window_sources(corpus), *_list_context_sources(corpus)}
    return [name for name in TAGGER_SOURCES if name in source_names]


def select_templates(corpus: Corpus, features: TaggerFeatures) -> tuple[np.ndarray, np.ndarray]:
    """Return whether `features` selects each window template and each context template of `corpus`, as bool arrays."""
    source_names = [_CORE_SOURCE, *features.sources]
    is_in_context = abs(corpus.arrays.window_offsets) <= features.context_width
    window_mask = is_in_context & np.isin(_list_window_sources(corpus), source_names)
    return window_mask, np.isin(_list_context_sources(corpus), source_names)


def restrict_corpus(corpus: Corpus, features: TaggerFeatures) -> Corpus:
    """Return `corpus` with only the templates that `features` selects. Feature IDs do not change."""
    window_mask, context_mask = select_templates(corpus, features)
    arrays = corpus.arrays._replace(
        word_feature_ids=corpus.arrays.word_feature_ids.compress(window_mask, axis=1),
        window_offsets=corpus.arrays.window_offsets[window_mask],
    )
    # This is the largest array of the corpus, so it is copied only if necessary.
    if not context_mask.all():
        arrays = arrays._replace(context_feature_ids=arrays.context_feature_ids.compress(context_mask, axis=1))
    return replace(corpus, arrays=arrays, word_templates=corpus.word_templates[window_mask])


def _list_window_sources(corpus: Corpus) -> list[str]:
    """Return the source name of each window template of `corpus`."""
    source_names = []
    for template in corpus.word_templates:
        if template > FIRST_WORD_CLASS_TEMPLATE:
            source_names.append("word_classes")
        elif SHORT_PREFIX_TEMPLATE <= template < FIRST_WORD_CLASS_TEMPLATE:
            source_names.append("affixes")
        else:
            source_names.append(_CORE_SOURCE)
    return source_names


def _list_context_sources(corpus: Corpus) -> list[str]:
    """Return the source name of each context template of `corpus`."""
    return [
        _SOURCE_BY_TYPE.get(type(source)) or _SOURCE_BY_CONTEXT_TEMPLATE[template]
        for source in corpus.feature_extractor.sources
        for template in range(len(source.context_templates))
    ]
