"""The fast path for texts without a layout, whose geometry features all have the value 0."""

import numpy as np

from hmmie.features.extraction import FeatureExtractor
from hmmie.features.geometry import Geometry
from hmmie.features.templates import compute_feature_keys


def build_plain_extractor(feature_extractor: FeatureExtractor, context_keys: np.ndarray) -> FeatureExtractor:
    """Return `feature_extractor` without its geometry source, unless a value 0 of that is among `context_keys`.

    A model that has weights for `context_keys` scores a text without a layout equally with either extractor.
    """
    *other_sources, last_source = feature_extractor.sources
    if not isinstance(last_source, Geometry):
        return feature_extractor
    template_count = sum(len(source.context_templates) for source in feature_extractor.sources)
    zero_keys = compute_feature_keys(np.zeros((template_count, 1), np.uint32))
    has_weights = np.isin(zero_keys[-len(last_source.context_templates) :], context_keys).any()
    return feature_extractor if has_weights else FeatureExtractor(other_sources)
