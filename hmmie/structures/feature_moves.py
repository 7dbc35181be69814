"""The moves of the topology search that change the tagger's context width, feature sources or emission weight."""

from collections.abc import Iterable
from dataclasses import replace

from hmmie.structures.tagger_features import BAUM_WELCH, MAX_CONTEXT_WIDTH, MIN_EMISSION_WEIGHT, TaggerFeatures

LOWER_WEIGHT_MOVE = "lower the emission weight"
_WEIGHT_FACTOR_BY_MOVE = frozendict(
    {LOWER_WEIGHT_MOVE: 0.7, "halve the emission weight": 0.5, "raise the emission weight": 1.25}
)
_WEIGHT_DECIMALS = 2


def list_feature_neighbours(
    method: str, features: TaggerFeatures, source_names: Iterable[str]
) -> dict[str, TaggerFeatures]:
    """Return the result of each move on `features` by move name.

    Args:
        method: The training method.
        features: The current features.
        source_names: The sources that may be added or removed.
    """
    neighbours = {}
    if method == BAUM_WELCH:
        for move, factor in _WEIGHT_FACTOR_BY_MOVE.items():
            weight = round(features.emission_weight * factor, _WEIGHT_DECIMALS)
            if MIN_EMISSION_WEIGHT <= weight <= 1:
                neighbours[move] = replace(features, emission_weight=weight)
    for width in range(MAX_CONTEXT_WIDTH + 1):
        if width != features.context_width:
            neighbours[f"set the context width to {width}"] = replace(features, context_width=width)
    for name in source_names:
        move = f"leave out {name}" if name in features.sources else f"add {name}"
        neighbours[move] = replace(features, sources=features.sources ^ {name})
    return neighbours
