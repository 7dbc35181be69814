"""Training with a normalizer, which is kept unless it lowers the cell accuracy on held-out documents."""

import logging
import math
from collections.abc import Mapping
from dataclasses import replace

from hmmie.training.config import TrainingConfig
from hmmie.training.inputs import TrainingInputs
from hmmie.training.train import TrainingResult, train_model

logger = logging.getLogger(__name__)

#: The additional errors must reach this many standard errors, since any two trainings differ in a few cells.
_MIN_Z_SCORE = 1.4


def train_checked_model(inputs: TrainingInputs, config: TrainingConfig) -> TrainingResult:
    """Return the result of `train_model`, with the normalizer of `inputs` or, if that adds errors, without it.

    The comparison trains once more, with the same topology. It is skipped if the normalizer changes no text.
    """
    result = train_model(inputs, config)
    if inputs.normalizer is None:
        return result
    texts = (document.text for document in inputs.documents)
    if not any(normalized.edits for normalized in inputs.normalizer.normalize_many(texts, jobs=config.jobs)):
        return result
    plain_inputs = TrainingInputs(inputs.documents, inputs.feature_extractor, None)
    plain_result = train_model(plain_inputs, replace(config, structure=result.topology))
    if not has_more_errors(result.held_out_error_counts, plain_result.held_out_error_counts):
        return result
    logger.warning("Normalizing gives more wrong cells in held-out documents, so the model is trained without it")
    return train_model(plain_inputs, config) if config.structure == "learn" else plain_result


def has_more_errors(error_counts: Mapping[int, int], baseline_counts: Mapping[int, int]) -> bool:
    """Return whether `error_counts` exceed `baseline_counts` in a paired test on the documents that both have."""
    differences = [error_counts[index] - baseline_counts[index] for index in error_counts.keys() & baseline_counts]
    return sum(differences) > _MIN_Z_SCORE * math.hypot(*differences)
