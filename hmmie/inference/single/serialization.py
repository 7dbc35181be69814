"""The model file keys of a `SingleValueModel`, and the validation that compiled code relies on."""

from collections.abc import Sequence

import msgspec
import numpy as np

from hmmie.core.model_file import ModelPayload
from hmmie.features.extraction import FeatureExtractor
from hmmie.inference.serialization import deserialize_weights, serialize_weights
from hmmie.inference.single.emissions import ROLE_COUNT, ZONE_ROW_WIDTH, StepWeights
from hmmie.inference.single.model import FieldModel, SingleValueModel
from hmmie.inference.single.pooling import OUTCOME_FEATURE_COUNT
from hmmie.inference.single.selection import ValueSelector
from hmmie.inference.single.span_features import SHAPE_PROPERTY_COUNT, SHAPE_RADIX
from hmmie.inference.single.steps import FREQUENCY_LEVEL_COUNT, MAX_STEP_FEATURE_COUNT, STEP_FEATURE_RADIX, STEP_TYPES
from hmmie.inference.single.trellis import STATE_COUNT
from hmmie.jit.hash_table import build_cuckoo_table
from hmmie.records.fields import Field

#: The maximum magnitude of a weight. It is far above any trained weight, and keeps sums of weights finite.
_MAX_WEIGHT = 1e4


def serialize_single_value_model(model: SingleValueModel) -> ModelPayload:
    """Return the payload of `model`, which omits the descriptions of the fields and the feature extractor."""
    arrays = {
        "selector_weights": model.selector.weights,
        "can_overlap": model.selector.can_overlap,
        "stem_keys": model.stem_keys,
        "frequency_levels": model.frequency_levels,
    }
    payload = ModelPayload({"fields": [field.name for field in model.fields]}, arrays)
    payload.add_child("token_weights", serialize_weights(model.token_weights))
    for field_index, field_model in enumerate(model.field_models):
        field_arrays = {
            "stem_keys": field_model.stem_keys,
            "step_weights": field_model.weights.features,
            "zone_weights": field_model.weights.zones,
            "state_biases": field_model.weights.states,
            "value_keys": field_model.value_keys,
            "shape_log_likelihoods": field_model.shape_log_likelihoods,
        }
        payload.add_child(f"field{field_index}", ModelPayload({"steps": field_model.step_type}, field_arrays))
    return payload


def deserialize_single_value_model(
    payload: ModelPayload, extractor_fields: Sequence[Field], feature_extractor: FeatureExtractor
) -> SingleValueModel:
    """Return the model in `payload`, whose fields are among `extractor_fields`, or raise ValueError."""
    field_names = msgspec.convert(payload.settings["fields"], list[str])
    fields = tuple(field for field in extractor_fields if field.name in field_names)
    if not fields or [field.name for field in fields] != field_names:
        raise ValueError(f"fields is {field_names}; expected a non-empty subsequence of the extractor's fields")
    field_count = len(fields)
    token_weights = deserialize_weights(payload.get_child("token_weights"))
    token_weights.validate_rows(field_count * ROLE_COUNT + 1)
    can_overlap = np.ascontiguousarray(payload.arrays["can_overlap"], bool)
    if can_overlap.shape != (field_count, field_count):
        raise ValueError(f"can_overlap has shape {can_overlap.shape}; expected {(field_count, field_count)}")
    selector_weights = _read_weights(payload, "selector_weights", (field_count, OUTCOME_FEATURE_COUNT))
    field_models = tuple(_deserialize_field_model(payload.get_child(f"field{index}")) for index in range(field_count))
    selector = ValueSelector(selector_weights, can_overlap)
    stem_keys = _read_keys(payload, "stem_keys")
    levels = payload.arrays["frequency_levels"]
    if levels.shape != stem_keys.shape or not np.isin(levels, range(1, FREQUENCY_LEVEL_COUNT)).all():
        raise ValueError(f"frequency_levels must have an integer from 1 to {FREQUENCY_LEVEL_COUNT - 1} for each stem")
    model = SingleValueModel(fields, feature_extractor, token_weights, field_models, selector, stem_keys, levels)
    # Corrupt keys must fail here, as a model file error, and not at the first extraction.
    _ = model.scoring_arrays
    return model


def _deserialize_field_model(payload: ModelPayload) -> FieldModel:
    """Return the parameters of one field, or raise ValueError."""
    step_type = payload.settings["steps"]
    if step_type not in STEP_TYPES:
        raise ValueError(f"steps is {step_type!r}; expected one of {', '.join(STEP_TYPES)}")
    stem_keys = _read_keys(payload, "stem_keys")
    weights = StepWeights(
        features=_read_weights(payload, "step_weights", (MAX_STEP_FEATURE_COUNT, STEP_FEATURE_RADIX, ROLE_COUNT)),
        zones=_read_weights(payload, "zone_weights", (len(stem_keys) + 1, ZONE_ROW_WIDTH)),
        states=_read_weights(payload, "state_biases", (STATE_COUNT,)),
    )
    shape_log_likelihoods = _read_weights(payload, "shape_log_likelihoods", (SHAPE_PROPERTY_COUNT, SHAPE_RADIX))
    return FieldModel(step_type, stem_keys, weights, _read_keys(payload, "value_keys"), shape_log_likelihoods)


def _read_keys(payload: ModelPayload, key: str) -> np.ndarray:
    """Return the array `key`, or raise ValueError unless it can be the keys of a cuckoo table."""
    build_cuckoo_table(payload.arrays[key])
    return payload.arrays[key]


def _read_weights(payload: ModelPayload, key: str, expected_shape: tuple[int, ...]) -> np.ndarray:
    """Return the array `key` as contiguous float32, or raise ValueError for another shape or an implausible value."""
    weights = np.ascontiguousarray(payload.arrays[key], np.float32)
    if weights.shape != expected_shape:
        raise ValueError(f"{key} has shape {weights.shape}; expected {expected_shape}")
    if not (abs(weights) <= _MAX_WEIGHT).all():
        raise ValueError(f"{key} has a NaN or a magnitude above {_MAX_WEIGHT}")
    return weights
