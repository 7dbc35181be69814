"""The description of a tagger's features, which tables and diagrams share."""

from hmmie.extractor import Extractor
from hmmie.structures.tagger_features import DEFAULT_FEATURES, TaggerFeatures


def describe_features(method: str, features: TaggerFeatures) -> list[str]:
    """Return phrases for the context width of `features`, and for its differences from the default of `method`."""
    default = DEFAULT_FEATURES[method]
    phrases = [f"a context width of {features.context_width}"]
    phrases += [f"with {name}" for name in features.list_sources() if name not in default.sources]
    phrases += [f"without {name}" for name in default.list_sources() if name not in features.sources]
    if features.emission_weight != default.emission_weight:
        phrases.append(f"an emission weight of {features.emission_weight}")
    return phrases


def describe_extractor_features(extractor: Extractor) -> list[str]:
    """Return `describe_features` for the tagger of `extractor`."""
    return describe_features(extractor.method, extractor.topology.get_features(extractor.method))
