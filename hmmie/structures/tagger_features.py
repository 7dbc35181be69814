"""The context width and the feature sources of the tagger under each training method, and their TOML keys."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

GRADIENT = "gradient"
BAUM_WELCH = "baum-welch"
MAX_CONTEXT_WIDTH = 2
#: The optional sources. A tagger always reads the word, case, shape, first word class and spacing of a token.
TAGGER_SOURCES = (
    "nearest_words",
    "position",
    "bigrams",
    "word_classes",
    "line",
    "shape_context",
    "adjacent_lines",
    "repetition",
    "affixes",
    "word_lists",
    "geometry",
)
MIN_EMISSION_WEIGHT = 0.1
_COMMON_KEYS = ("context_tokens", "sources")
#: The keys of the TOML table of each method.
FEATURE_KEYS = frozendict({GRADIENT: _COMMON_KEYS, BAUM_WELCH: (*_COMMON_KEYS, "emission_weight")})


@dataclass(frozen=True)
class TaggerFeatures:
    """The features that all states of a tagger read.

    Attributes:
        context_width: The number of tokens on either side whose word features are read, up to `MAX_CONTEXT_WIDTH`.
        sources: A subset of `TAGGER_SOURCES`.
        emission_weight: The exponent of the emission probabilities under Baum-Welch. The emitted features are treated
            as independent but are correlated, and a value below 1 keeps them from outweighing the transitions.
    """

    context_width: int
    sources: frozenset[str]
    emission_weight: float = 1.0

    def list_sources(self) -> list[str]:
        """Return `sources` in the order of `TAGGER_SOURCES`."""
        return [source for source in TAGGER_SOURCES if source in self.sources]


DEFAULT_FEATURES = frozendict(
    {
        GRADIENT: TaggerFeatures(MAX_CONTEXT_WIDTH, frozenset(TAGGER_SOURCES)),
        BAUM_WELCH: TaggerFeatures(0, frozenset(), emission_weight=0.5),
    }
)


def format_tagger_features(method: str, features: TaggerFeatures) -> str:
    """Return the TOML table of the `features` of the training method `method`."""
    values = {
        "context_tokens": features.context_width,
        "sources": features.list_sources(),
        "emission_weight": features.emission_weight,
    }
    return f"[features.{method}]\n" + "".join(f"{key} = {json.dumps(values[key])}\n" for key in FEATURE_KEYS[method])


def parse_tagger_features(method: str, table: Mapping[str, object]) -> TaggerFeatures:
    """Return the features in the TOML `table` of the training method `method`, whose defaults fill omitted keys.

    Raises:
        ValueError: If a value is invalid. The message has the form "error; hint".
    """
    location = f"[features.{method}]"
    default = DEFAULT_FEATURES[method]
    context_width = table.get("context_tokens", default.context_width)
    if type(context_width) is not int or not 0 <= context_width <= MAX_CONTEXT_WIDTH:
        raise ValueError(f"{location} has context_tokens = {context_width!r}; give 0 to {MAX_CONTEXT_WIDTH}")
    sources = table.get("sources", default.list_sources())
    if not isinstance(sources, list) or not all(source in TAGGER_SOURCES for source in sources):
        raise ValueError(f"{location} has sources = {sources!r}; give a list of any of {', '.join(TAGGER_SOURCES)}")
    weight = table.get("emission_weight", default.emission_weight)
    if not isinstance(weight, int | float) or not MIN_EMISSION_WEIGHT <= weight <= 1:
        raise ValueError(f"{location} has emission_weight = {weight!r}; give {MIN_EMISSION_WEIGHT} to 1")
    return TaggerFeatures(context_width, frozenset(sources), float(weight))
