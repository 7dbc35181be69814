"""The scores of the tokens of a training corpus under unquantized weights, with feature dropout."""

from typing import NamedTuple

import numpy as np

from hmmie.features.templates import MAX_WINDOW_RADIUS, WINDOW_SIZE, get_window_word_ids
from hmmie.inference.single.emissions import END_ROLE, INSIDE_ROLE, ROLE_COUNT, START_ROLE
from hmmie.inference.single.steps import Steps
from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.simd import load_element
from hmmie.training.corpus import CorpusArrays


class TokenScorer(NamedTuple):
    """The templates that one field uses, and the buffers for scoring them.

    Attributes:
        window_templates: Int64. The columns of `CorpusArrays.word_feature_ids` in use.
        context_templates: Int64. The columns of `CorpusArrays.context_feature_ids` in use.
        inside_scale: The factor of the role `INSIDE_ROLE`, whose score is summed over all tokens of a span.
        word_scores: Float32, shape (word_count, WINDOW_SIZE, ROLE_COUNT). A word's score at each window position.
        word_versions: Int64, shape (word_count,). The weight version of each row of `word_scores`.
        token_scores: Float32, shape (token_count, ROLE_COUNT). The result.
    """

    window_templates: np.ndarray
    context_templates: np.ndarray
    inside_scale: np.float32
    word_scores: np.ndarray
    word_versions: np.ndarray
    token_scores: np.ndarray


@jit_compile(allocates=False)
def fill_token_scores(
    arrays: CorpusArrays,
    scorer: TokenScorer,
    token_weights: np.ndarray,
    feature_scales: np.ndarray,
    weight_version: int,
    steps: Steps,
    document_index: int,
) -> None:
    """Fill the rows of `scorer.token_scores` of the tokens in the steps of one document.

    Args:
        arrays: The features of the corpus.
        scorer: The templates and buffers.
        token_weights: `FieldParameters.token_weights`.
        feature_scales: Float32. The factor of each feature ID, which is 0 for a feature that is dropped out.
        weight_version: A positive number that changes whenever `token_weights` or `feature_scales` does.
        steps: The steps of the corpus.
        document_index: The document.
    """
    context_template_count = arrays.context_feature_ids.shape[1]
    for step in range(steps.offsets[document_index], steps.offsets[document_index + 1]):
        for token_index in range(steps.starts[step], steps.ends[step]):
            start_score = np.float32(0)
            end_score = np.float32(0)
            inside_score = np.float32(0)
            window_word_ids = get_window_word_ids(arrays.word_ids, arrays.gaps, token_index)
            for position in range(WINDOW_SIZE):
                word_id = window_word_ids[position]
                if load_element(scorer.word_versions, word_id) != weight_version:
                    _fill_word_scores(arrays, scorer, token_weights, feature_scales, word_id)
                    scorer.word_versions[word_id] = weight_version
                offset = (word_id * WINDOW_SIZE + position) * ROLE_COUNT
                start_score += load_element(scorer.word_scores, offset + START_ROLE)
                end_score += load_element(scorer.word_scores, offset + END_ROLE)
                inside_score += load_element(scorer.word_scores, offset + INSIDE_ROLE)
            template_index = 0
            while template_index < len(scorer.context_templates):
                template = load_element(scorer.context_templates, template_index)
                feature_id = load_element(arrays.context_feature_ids, token_index * context_template_count + template)
                scale = load_element(feature_scales, feature_id)
                start_score += scale * load_element(token_weights, feature_id * ROLE_COUNT + START_ROLE)
                end_score += scale * load_element(token_weights, feature_id * ROLE_COUNT + END_ROLE)
                inside_score += scale * load_element(token_weights, feature_id * ROLE_COUNT + INSIDE_ROLE)
                template_index += 1
            scorer.token_scores[np.uint64(token_index), START_ROLE] = start_score
            scorer.token_scores[np.uint64(token_index), END_ROLE] = end_score
            scorer.token_scores[np.uint64(token_index), INSIDE_ROLE] = inside_score * scorer.inside_scale


@jit_inline
def _fill_word_scores(
    arrays: CorpusArrays, scorer: TokenScorer, token_weights: np.ndarray, feature_scales: np.ndarray, word_id: int
) -> None:
    """Fill the row `word_id` of `scorer.word_scores`."""
    row = np.uint64(word_id)
    for position in range(WINDOW_SIZE):
        for role in range(ROLE_COUNT):
            scorer.word_scores[row, position, role] = 0
    for template in scorer.window_templates:
        feature_id = np.uint64(arrays.word_feature_ids[row, np.uint64(template)])
        window_index = np.uint64(load_element(arrays.window_offsets, template) + MAX_WINDOW_RADIUS)
        scale = feature_scales[feature_id]
        for role in range(ROLE_COUNT):
            scorer.word_scores[row, window_index, role] += scale * token_weights[feature_id, role]
