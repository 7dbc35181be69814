"""The model file keys of the weights and the calibrator.

The keys are part of model format 1, and a model's fingerprint depends on their order and on the dtypes.
"""

import numpy as np

from hmmie.core.model_file import ModelPayload
from hmmie.inference.calibration import SpanCalibrator
from hmmie.inference.candidates import CALIBRATION_FEATURE_COUNT
from hmmie.inference.weights import QuantizedWeights


def serialize_weights(weights: QuantizedWeights) -> ModelPayload:
    """Return the payload of `weights`."""
    arrays = {
        "trait_keys": weights.word_keys,
        "trait_numbers": weights.word_row_indices,
        "context_keys": weights.context_keys,
        "rows": weights.rows,
        "unit": np.array([weights.score_unit], np.float64),
        "reach": np.array([weights.beam_width], np.float64),
        "edges": weights.edge_log_weights,
    }
    return ModelPayload({}, arrays)


def deserialize_weights(payload: ModelPayload) -> QuantizedWeights:
    """Return the weights in `payload`. `Tagger` validates them against its state graph."""
    return QuantizedWeights(
        word_keys=payload.arrays["trait_keys"],
        word_row_indices=payload.arrays["trait_numbers"],
        context_keys=payload.arrays["context_keys"],
        rows=payload.arrays["rows"],
        score_unit=float(payload.arrays["unit"].item()),
        beam_width=float(payload.arrays["reach"].item()),
        edge_log_weights=payload.arrays["edges"],
    )


def serialize_calibrator(calibrator: SpanCalibrator) -> ModelPayload:
    """Return the payload of `calibrator`."""
    arrays = {"weights": calibrator.weights, "blind": calibrator.candidate_miss_rates}
    return ModelPayload({"threshold": calibrator.threshold}, arrays)


def deserialize_calibrator(payload: ModelPayload, field_count: int) -> SpanCalibrator:
    """Return the calibrator in `payload`, or raise ValueError if it is not one for `field_count` fields."""
    weights = np.ascontiguousarray(payload.arrays["weights"], np.float32)
    candidate_miss_rates = np.ascontiguousarray(payload.arrays["blind"], np.float32)
    expected_shape = (field_count, CALIBRATION_FEATURE_COUNT)
    if weights.shape != expected_shape:
        raise ValueError(f"weights has shape {weights.shape}; expected {expected_shape}")
    if not np.isfinite(weights).all():
        raise ValueError("weights has an infinity or NaN; expected finite values")
    if candidate_miss_rates.shape != (field_count,):
        raise ValueError(f"candidate_miss_rates has shape {candidate_miss_rates.shape}; expected ({field_count},)")
    return SpanCalibrator(weights, candidate_miss_rates, float(payload.settings["threshold"]))
