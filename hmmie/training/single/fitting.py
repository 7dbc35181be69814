"""Fitting of one field's weights on some documents of a corpus, and its predictions for others."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hmmie.features.characters import CHARACTER_TABLE
from hmmie.features.templates import WINDOW_SIZE
from hmmie.features.word_features import WORD_FORM_TEMPLATE_COUNT, compute_word_features
from hmmie.inference.single.decoding import ProbableSpans, decode_documents
from hmmie.inference.single.emissions import INSIDE_ROLE, ROLE_COUNT
from hmmie.inference.single.model import FieldModel
from hmmie.inference.single.span_features import (
    LENGTH_PROPERTY,
    SHAPE_PROPERTY_COUNT,
    SHAPE_RADIX,
    compute_span_key,
    compute_span_shape,
)
from hmmie.inference.single.trellis import STATE_COUNT, allocate_trellis
from hmmie.inference.single.words import WordTable, build_word_table
from hmmie.structures.single_value import SingleValueTopology
from hmmie.training.corpus import Corpus
from hmmie.training.single.epoch import FieldProblem, FieldWorkspace, run_epoch
from hmmie.training.single.examples import FieldExamples
from hmmie.training.single.gradient import LossSettings, ScoreGradient
from hmmie.training.single.parameters import allocate_optimizer, allocate_parameters
from hmmie.training.single.token_scoring import TokenScorer, fill_token_scores

_LOSS = LossSettings(margin=4.0, auxiliary_weight=0.3)
_DENSE_LEARNING_RATE = 0.1
_SPARSE_LEARNING_RATE = 0.1
_KEEP_PROBABILITY = 0.6
_INSIDE_SCALE = 0.3
#: The number of epochs is interpolated linearly between these document counts. The second half is averaged.
_SCHEDULE_DOCUMENT_COUNTS = (10, 40, 200, 2000)
_SCHEDULE_EPOCH_COUNTS = (30, 16, 10, 4)
#: The number of distinct dropout masks.
_DROPOUT_OFFSET_COUNT = 1 << 16
#: A stem has the next frequency level if it is in more than each of these fractions of the documents.
_FREQUENCY_LEVEL_BOUNDS = (0, 0.06, 0.2, 0.5)
#: The pseudo-count of each value of a shape property.
_SHAPE_PSEUDO_COUNT = 0.5
#: A training value also counts, with this weight, for the two neighbouring length buckets.
_LENGTH_SMOOTHING = 0.3


@dataclass(frozen=True)
class WordCorpus:
    """A corpus with the tables that the fields that occur at most once need in addition."""

    corpus: Corpus

    @cached_property
    def words(self) -> WordTable:
        """The words of all documents."""
        tokens = self.corpus.tokens
        return build_word_table(tokens, compute_word_features(tokens, CHARACTER_TABLE, WORD_FORM_TEMPLATE_COUNT))

    @cached_property
    def stem_keys(self) -> np.ndarray:
        """The sorted, distinct feature keys of the stems, uint32."""
        return np.unique(self.words.stem_keys)

    @cached_property
    def stem_rows(self) -> np.ndarray:
        """The 1-based index in `stem_keys` of each word's stem, int32."""
        return (self.stem_keys.searchsorted(self.words.stem_keys) + 1).astype(np.int32)

    @cached_property
    def stem_frequency_levels(self) -> np.ndarray:
        """The frequency level of each of `stem_keys` in a new document, uint8."""
        return self._compute_frequency_levels(self._document_frequencies).astype(np.uint8)

    @cached_property
    def word_frequency_levels(self) -> np.ndarray:
        """The frequency level of each word in a training document, which does not count itself, int32."""
        return self._compute_frequency_levels(self._document_frequencies[self.stem_rows - 1] - 1).astype(np.int32)

    @cached_property
    def _document_frequencies(self) -> np.ndarray:
        """The number of documents that have each of `stem_keys`, and at least 1."""
        stem_count = len(self.stem_keys)
        token_documents = np.repeat(np.arange(len(self.corpus.texts)), self.corpus.token_counts)
        occurrences = np.unique(token_documents * stem_count + self.stem_rows[self.corpus.tokens.word_ids] - 1)
        return np.bincount(occurrences % stem_count, minlength=stem_count).clip(min=1)

    def _compute_frequency_levels(self, document_counts: np.ndarray) -> np.ndarray:
        """Return the frequency level of stems that occur in `document_counts` other documents."""
        return np.searchsorted(_FREQUENCY_LEVEL_BOUNDS, document_counts / len(self.corpus.texts))


class FittedField(NamedTuple):
    """The result of `fit_field`.

    Attributes:
        model: The parameters, with a zone row for every stem of the corpus.
        token_weights: Float32, shape (feature_count, ROLE_COUNT). The weights of the token features.
    """

    model: FieldModel
    token_weights: np.ndarray


def fit_field(
    word_corpus: WordCorpus,
    examples: FieldExamples,
    topology: SingleValueTopology,
    document_indices: np.ndarray,
    seed: int,
) -> FittedField:
    """Fit the weights of one field on those of `document_indices` that are trainable."""
    corpus = word_corpus.corpus
    document_indices = document_indices[examples.is_trainable[document_indices]]
    random_generator = np.random.default_rng(seed)
    is_kept = random_generator.random(corpus.vocabulary.feature_count + _DROPOUT_OFFSET_COUNT) < _KEEP_PROBABILITY
    problem = FieldProblem(
        arrays=corpus.arrays,
        words=word_corpus.words,
        steps=examples.steps,
        gold_steps=examples.gold_steps,
        stem_rows=word_corpus.stem_rows,
        context_width=topology.context_width,
        loss=_LOSS,
        dense_rate=_DENSE_LEARNING_RATE,
        sparse_rate=_SPARSE_LEARNING_RATE,
        dropout_scales=is_kept * np.float32(1 / _KEEP_PROBABILITY),
    )
    workspace = _allocate_workspace(word_corpus, topology)
    averaged_parameters = allocate_parameters(corpus.vocabulary, len(word_corpus.stem_keys))
    document_count = len(document_indices)
    epoch_count = round(np.interp(document_count, _SCHEDULE_DOCUMENT_COUNTS, _SCHEDULE_EPOCH_COUNTS))
    for epoch in range(epoch_count):
        dropout_offsets = random_generator.integers(_DROPOUT_OFFSET_COUNT, size=document_count)
        shuffled_indices = random_generator.permutation(document_indices)
        run_epoch(problem, workspace, shuffled_indices, dropout_offsets, 1 + epoch * document_count)
        if epoch >= epoch_count // 2:
            averaged_parameters.vector[:] += workspace.parameters.vector
    averaged_parameters.vector[:] /= epoch_count - epoch_count // 2
    # The kept stems were not scaled up in training, so their weights are scaled down to keep the expected score.
    averaged_parameters.step_weights.zones[:] *= _KEEP_PROBABILITY
    averaged_parameters.token_weights[:, INSIDE_ROLE] *= _INSIDE_SCALE

    value_keys, shape_log_likelihoods = _compute_value_statistics(word_corpus.words, examples, document_indices)
    model = FieldModel(
        examples.step_type, word_corpus.stem_keys, averaged_parameters.step_weights, value_keys, shape_log_likelihoods
    )
    return FittedField(model, averaged_parameters.token_weights)


def predict_field(
    word_corpus: WordCorpus,
    examples: FieldExamples,
    fitted: FittedField,
    document_indices: np.ndarray,
    spans: ProbableSpans,
) -> None:
    """Fill the rows `document_indices` of `spans`, which has a row for each document of the corpus."""
    corpus = word_corpus.corpus
    scorer = _allocate_scorer(word_corpus, excluded_sources=(), inside_scale=1)
    feature_scales = np.ones(corpus.vocabulary.feature_count, np.float32)
    for document_index in document_indices.tolist():
        fill_token_scores(
            corpus.arrays, scorer, fitted.token_weights, feature_scales, 1, examples.steps, document_index
        )
    decode_documents(
        word_corpus.words,
        examples.steps,
        scorer.token_scores,
        word_corpus.stem_rows,
        fitted.model.weights,
        fitted.model.statistics,
        examples.field.value_type == "money",
        np.ascontiguousarray(document_indices, np.int64),
        allocate_trellis(int(corpus.token_counts.max())),
        spans,
    )


def _allocate_workspace(word_corpus: WordCorpus, topology: SingleValueTopology) -> FieldWorkspace:
    """Return the initial state of the training of one field."""
    corpus = word_corpus.corpus
    parameters = allocate_parameters(corpus.vocabulary, len(word_corpus.stem_keys))
    trellis = allocate_trellis(int(corpus.token_counts.max()))
    return FieldWorkspace(
        parameters=parameters,
        optimizer=allocate_optimizer(len(parameters.vector)),
        scorer=_allocate_scorer(word_corpus, topology.excluded_sources, _INSIDE_SCALE),
        trellis=trellis,
        score_gradient=ScoreGradient(
            np.zeros(trellis.step_scores.shape, np.float32), np.zeros(STATE_COUNT, np.float32)
        ),
        kept_stem_rows=np.zeros_like(word_corpus.stem_rows),
    )


def _allocate_scorer(word_corpus: WordCorpus, excluded_sources: tuple[str, ...], inside_scale: float) -> TokenScorer:
    """Return a scorer of the templates of all feature sources except `excluded_sources`."""
    corpus = word_corpus.corpus
    sources = corpus.feature_extractor.sources
    is_used = [source.source_name not in excluded_sources for source in sources]
    is_word_template_used = np.repeat(is_used, [len(source.word_templates) for source in sources])
    is_context_template_used = np.repeat(is_used, [len(source.context_templates) for source in sources])
    word_count = len(word_corpus.stem_rows)
    return TokenScorer(
        window_templates=np.flatnonzero(is_word_template_used[corpus.word_templates]),
        context_templates=np.flatnonzero(is_context_template_used),
        inside_scale=np.float32(inside_scale),
        word_scores=np.empty((word_count, WINDOW_SIZE, ROLE_COUNT), np.float32),
        word_versions=np.zeros(word_count, np.int64),
        token_scores=np.empty((len(corpus.tokens.word_ids), ROLE_COUNT), np.float32),
    )


def _compute_value_statistics(
    words: WordTable, examples: FieldExamples, document_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return `value_keys` and `shape_log_likelihoods` of a `FieldModel`. Each document with a value counts once."""
    value_keys = set()
    counts = np.zeros((SHAPE_PROPERTY_COUNT, SHAPE_RADIX))
    for document_index in document_indices:
        token_ranges = examples.token_ranges[document_index]
        for start, end in token_ranges:
            value_keys.add(compute_span_key(words, start, end))
            counts[np.arange(SHAPE_PROPERTY_COUNT), compute_span_shape(words, start, end)] += 1 / len(token_ranges)
    counts[LENGTH_PROPERTY] = np.convolve(counts[LENGTH_PROPERTY], (_LENGTH_SMOOTHING, 1, _LENGTH_SMOOTHING), "same")
    log_counts = np.log(counts + _SHAPE_PSEUDO_COUNT)
    log_likelihoods = log_counts - log_counts.max(axis=1, keepdims=True)
    return np.array(sorted(value_keys), np.uint32), log_likelihoods.astype(np.float32)
