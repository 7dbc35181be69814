"""The scores of a step in three roles: as the start of the span, as its end, and as any step inside it.

A role's score sums the weights of the token features, of the step features and, for the start and the end, of the
stems in the context zones before and after the step. A zone is a bag of the alphabetic tokens at a range of distances.
"""

from typing import NamedTuple

import numpy as np

from hmmie.inference.single.steps import Steps
from hmmie.inference.single.words import WordTable
from hmmie.jit.decorators import jit_compile
from hmmie.jit.simd import broadcast_scalar, load_element, load_vector, store_vector

START_ROLE = 0
END_ROLE = 1
INSIDE_ROLE = 2
ROLE_COUNT = 3

#: Each zone is a half-open range of offsets in alphabetic tokens, from the start or from the end of a step.
LEFT_ZONES = ((-1, 0), (-2, -1), (-3, -2), (-6, 0), (-20, -6), (-60, -20))
RIGHT_ZONES = ((0, 1), (1, 2), (0, 4), (4, 12), (12, 36))
#: The weights of a stem in all zones fill one float32 vector: `LEFT_ZONES`, then `RIGHT_ZONES`, then padding.
ZONE_ROW_WIDTH = 16
MAX_ZONE_DISTANCE = 60


class StepWeights(NamedTuple):
    """The float32 log weights of one field, except those of the token features.

    Attributes:
        features: Shape (MAX_STEP_FEATURE_COUNT, STEP_FEATURE_RADIX, ROLE_COUNT). The weights of the step features.
        zones: Shape (stem_count + 1, ZONE_ROW_WIDTH). The weights of the stems. Row 0 is zero, for unknown stems.
        states: Shape (STATE_COUNT,). The bias of each state, which gives each span length its weight.
    """

    features: np.ndarray
    zones: np.ndarray
    states: np.ndarray


@jit_compile(allocates=False, python_callable=False)
def fill_zone_sums(
    words: WordTable, document_index: int, stem_rows: np.ndarray, zone_weights: np.ndarray, zone_sums: np.ndarray
) -> None:
    """Write the prefix sums of the zone weights of a document's alphabetic tokens, padded on both sides.

    Args:
        words: The words of the batch.
        document_index: The document.
        stem_rows: Int32, shape (word_count,). The row of `zone_weights` of each word.
        zone_weights: `StepWeights.zones`.
        zone_sums: Float32. Row `MAX_ZONE_DISTANCE + i` receives the sum over the first i alphabetic tokens.
    """
    first_rank = words.alphabetic_ranks[words.tokens.document_offsets[document_index]]
    end_rank = words.alphabetic_ranks[words.tokens.document_offsets[document_index + 1]]
    sums = broadcast_scalar(0.0, zone_sums)
    for row in range(MAX_ZONE_DISTANCE + 1):
        store_vector(zone_sums, row * ZONE_ROW_WIDTH, sums)
    offset = (MAX_ZONE_DISTANCE + 1) * ZONE_ROW_WIDTH
    for rank in range(first_rank, end_rank):
        stem_row = load_element(stem_rows, load_element(words.alphabetic_word_ids, rank))
        sums += load_vector(zone_weights, stem_row * ZONE_ROW_WIDTH)
        store_vector(zone_sums, offset, sums)
        offset += ZONE_ROW_WIDTH
    for row in range(MAX_ZONE_DISTANCE):
        store_vector(zone_sums, offset + row * ZONE_ROW_WIDTH, sums)


@jit_compile(inline=True, allocates=False, python_callable=False)
def _sum_zones(zone_sums: np.ndarray, rank: int, zones: tuple[tuple[int, int], ...], first_column: int) -> np.float32:
    """Return the total weight of `zones`, whose columns begin at `first_column`, around the alphabetic token `rank`."""
    offset = (MAX_ZONE_DISTANCE + rank) * ZONE_ROW_WIDTH + first_column
    total = np.float32(0)
    for zone_index in range(len(zones)):
        zone_start, zone_end = zones[zone_index]
        total += load_element(zone_sums, offset + zone_index + zone_end * ZONE_ROW_WIDTH)
        total -= load_element(zone_sums, offset + zone_index + zone_start * ZONE_ROW_WIDTH)
    return total


@jit_compile(allocates=False, python_callable=False)
def fill_step_scores(
    words: WordTable,
    steps: Steps,
    document_index: int,
    token_scores: np.ndarray,
    zone_sums: np.ndarray,
    feature_weights: np.ndarray,
    step_scores: np.ndarray,
) -> None:
    """Write the scores of the steps of one document to the first rows of `step_scores`.

    Args:
        words: The words of the batch.
        steps: The steps of the batch.
        document_index: The document.
        token_scores: Float32, shape (token_count, ROLE_COUNT). The summed weights of the features of each token.
        zone_sums: The result of `fill_zone_sums`.
        feature_weights: `StepWeights.features`.
        step_scores: Float32, shape (capacity, ROLE_COUNT).
    """
    first_step = steps.offsets[document_index]
    first_rank = words.alphabetic_ranks[words.tokens.document_offsets[document_index]]
    feature_count = steps.features.shape[1]
    for step in range(first_step, steps.offsets[document_index + 1]):
        start = np.int64(load_element(steps.starts, step))
        end = np.int64(load_element(steps.ends, step))
        start_score = load_element(token_scores, start * ROLE_COUNT + START_ROLE)
        start_score += _sum_zones(zone_sums, load_element(words.alphabetic_ranks, start) - first_rank, LEFT_ZONES, 0)
        end_score = load_element(token_scores, (end - 1) * ROLE_COUNT + END_ROLE)
        end_rank = load_element(words.alphabetic_ranks, end) - first_rank
        end_score += _sum_zones(zone_sums, end_rank, RIGHT_ZONES, len(LEFT_ZONES))
        inside_score = load_element(token_scores, start * ROLE_COUNT + INSIDE_ROLE)
        while start + 1 < end:
            start += 1
            inside_score += load_element(token_scores, start * ROLE_COUNT + INSIDE_ROLE)
        feature_index = 0
        while feature_index < feature_count:
            value = load_element(steps.features, step * feature_count + feature_index)
            offset = (feature_index * feature_weights.shape[1] + value) * ROLE_COUNT
            start_score += load_element(feature_weights, offset + START_ROLE)
            end_score += load_element(feature_weights, offset + END_ROLE)
            inside_score += load_element(feature_weights, offset + INSIDE_ROLE)
            feature_index += 1
        row = np.uint64(step - first_step)
        step_scores[row, START_ROLE] = start_score
        step_scores[row, END_ROLE] = end_score
        step_scores[row, INSIDE_ROLE] = inside_score
