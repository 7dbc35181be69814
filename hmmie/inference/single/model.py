"""`SingleValueModel`, which extracts all fields that occur at most once from a batch of texts."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hmmie.core.positioned_text import PositionedText
from hmmie.features.extraction import FeatureBatch, FeatureExtractor
from hmmie.features.tokenizer import count_max_document_tokens
from hmmie.inference.scoring import ScoringArrays, compute_word_weights, fill_scores, look_up_context_rows_in_place
from hmmie.inference.single.decoding import ProbableSpans, decode_documents
from hmmie.inference.single.emissions import ROLE_COUNT, StepWeights
from hmmie.inference.single.selection import ValueSelector
from hmmie.inference.single.span_features import ValueStatistics
from hmmie.inference.single.steps import build_steps
from hmmie.inference.single.trellis import allocate_trellis
from hmmie.inference.single.windows import BatchSpans, find_spans_in_windows
from hmmie.inference.single.words import build_word_table, count_unseen_tokens, look_up_stems
from hmmie.inference.weights import QuantizedWeights
from hmmie.jit.decorators import cache_signature, jit_compile
from hmmie.jit.hash_table import build_cuckoo_table
from hmmie.jit.simd import load_element, store_element
lazy from hmmie.inference.single.plain_features import build_plain_extractor
lazy from hmmie.inference.single.typed_values import needs_parsing, parse_spans
lazy from hmmie.records.fields import Field
lazy from hmmie.records.mentions import Mentions

#: The token weights are multiplied by this before quantization, since they are smaller than those of a tagger.
TOKEN_WEIGHT_SCALE = 4


@dataclass(frozen=True, eq=False)
class FieldModel:
    """The parameters of one field, except the weights of the token features.

    Attributes:
        step_type: One of `STEP_TYPES`.
        stem_keys: Uint32, sorted, shape (stem_count,). The feature key of each row of `weights.zones` from row 1 on.
        weights: The weights of the step features, the zones and the states.
        value_keys: Uint32, sorted. The span keys of the training values.
        shape_log_likelihoods: See `ValueStatistics`.
    """

    step_type: str
    stem_keys: np.ndarray
    weights: StepWeights
    value_keys: np.ndarray
    shape_log_likelihoods: np.ndarray

    @cached_property
    def stem_table(self) -> np.ndarray:
        """The cuckoo table from a stem's feature key to its row of `weights.zones`."""
        return build_cuckoo_table(self.stem_keys)

    @cached_property
    def statistics(self) -> ValueStatistics:
        """`value_keys` and `shape_log_likelihoods` for compiled code."""
        return ValueStatistics(build_cuckoo_table(self.value_keys), self.shape_log_likelihoods)


@dataclass(frozen=True, eq=False)
class SingleValueModel:
    """A trained model of the fields that occur at most once. It is immutable, and threads may share it.

    Attributes:
        fields: The fields, in the order of the other attributes.
        feature_extractor: The feature sources that `token_weights` was trained with.
        token_weights: The weights of the token features, times `TOKEN_WEIGHT_SCALE`. Column `ROLE_COUNT * f + r` is
            the role r of field f, and the last column is the background, whose score is subtracted from the others.
        field_models: The other parameters of each field.
        selector: The confidence model.
        stem_keys: Uint32, sorted, shape (stem_count,). The feature keys of all stems of the training text.
        frequency_levels: Uint8, shape (stem_count,). The positive frequency level of each of them.
    """

    fields: tuple[Field, ...]
    feature_extractor: FeatureExtractor
    token_weights: QuantizedWeights
    field_models: tuple[FieldModel, ...]
    selector: ValueSelector
    stem_keys: np.ndarray
    frequency_levels: np.ndarray

    @cached_property
    def _frequency_table(self) -> np.ndarray:
        """The cuckoo table from `stem_keys` to `frequency_levels`."""
        return build_cuckoo_table(self.stem_keys, self.frequency_levels)

    @cached_property
    def scoring_arrays(self) -> ScoringArrays:
        """`token_weights` for compiled code. Building it raises ValueError if their keys are invalid."""
        return ScoringArrays.from_weights(self.token_weights, self.feature_extractor.window_radii)

    @cached_property
    def _plain_extractor(self) -> FeatureExtractor:
        """A faster equivalent of `feature_extractor` for texts without a layout."""
        return build_plain_extractor(self.feature_extractor, self.token_weights.context_keys)

    def find_mentions(self, texts: Sequence[str]) -> Mentions:
        """Return at most one mention of each field in each of `texts`, which may have any length."""
        return self.selector.select_mentions(texts, *find_spans_in_windows(self._find_spans, texts))

    def _find_spans(self, texts: Sequence[str]) -> BatchSpans:
        """Return the probable spans of all fields in one batch."""
        has_layout = PositionedText in map(type, texts)
        features = (self.feature_extractor if has_layout else self._plain_extractor).extract_features(texts)
        score_unit = self.token_weights.score_unit / TOKEN_WEIGHT_SCALE
        token_scores = _score_tokens(self.scoring_arrays, features, len(self.fields), score_unit)
        words = build_word_table(features.tokens, features.word_features)
        token_counts = np.diff(features.tokens.document_offsets)
        trellis = allocate_trellis(int(token_counts.max(initial=0)))
        frequency_levels = look_up_stems(self._frequency_table, words.stem_keys)
        step_types = {field_model.step_type for field_model in self.field_models}
        steps_by_type = {step_type: build_steps(words, frequency_levels, step_type) for step_type in step_types}
        document_indices = np.arange(len(texts))
        spans = ProbableSpans.allocate(len(self.fields), len(texts))
        for field_index, (field, field_model) in enumerate(zip(self.fields, self.field_models, strict=True)):
            field_spans = spans.select(field_index)
            decode_documents(
                words,
                steps_by_type[field_model.step_type],
                token_scores[field_index],
                look_up_stems(field_model.stem_table, words.stem_keys),
                field_model.weights,
                field_model.statistics,
                field.value_type == "money",
                document_indices,
                trellis,
                field_spans,
            )
            if needs_parsing(field, field_model.step_type):
                parse_spans(field, texts, field_spans)
        return BatchSpans(spans, token_counts, count_unseen_tokens(features.tokens, frequency_levels))


@cache_signature
@jit_compile
def _score_tokens(arrays: ScoringArrays, features: FeatureBatch, field_count: int, score_unit: float) -> np.ndarray:
    """Return the scores in nats, float32, shape (field_count, token_count, ROLE_COUNT). It overwrites `features`."""
    tokens = features.tokens
    word_scores = compute_word_weights(arrays, features.word_features).scores
    look_up_context_rows_in_place(arrays.context_table, tokens.gaps, features.context_features)
    row_width = arrays.rows.shape[1]
    quantized_scores = np.empty(count_max_document_tokens(tokens) * row_width, np.int16)
    token_scores = np.empty((field_count, len(tokens.word_ids), ROLE_COUNT), np.float32)
    for document_index in range(len(tokens.document_offsets) - 1):
        start = tokens.document_offsets[document_index]
        end = tokens.document_offsets[document_index + 1]
        fill_scores(arrays.rows, word_scores, features.context_features, tokens, start, end, quantized_scores)
        _dequantize_scores(quantized_scores, row_width, np.float32(score_unit), start, end, token_scores)
    return token_scores


@jit_compile(allocates=False, python_callable=False)
def _dequantize_scores(
    quantized_scores: np.ndarray, row_width: int, score_unit: np.float32, start: int, end: int, token_scores: np.ndarray
) -> None:
    """Convert the result of `fill_scores` for the tokens from `start` to `end` into their `token_scores`."""
    field_count, token_count, _ = token_scores.shape
    for token_index in range(start, end):
        row_offset = (token_index - start) * row_width
        background_score = np.float32(load_element(quantized_scores, row_offset + field_count * ROLE_COUNT))
        for field_index in range(field_count):
            output_offset = (field_index * token_count + token_index) * ROLE_COUNT
            for role in range(ROLE_COUNT):
                score = np.float32(load_element(quantized_scores, row_offset + field_index * ROLE_COUNT + role))
                store_element(token_scores, output_offset + role, (score - background_score) * score_unit)
