"""Cross-validation and final fitting of the fields that occur at most once."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from hmmie.core.parallel import map_in_order
from hmmie.core.progress import ProgressCallback
from hmmie.features.extraction import FeatureExtractor
from hmmie.inference.cut_detection import CutDetector
from hmmie.inference.single.decoding import ProbableSpans
from hmmie.inference.single.model import TOKEN_WEIGHT_SCALE, FieldModel, SingleValueModel
from hmmie.inference.single.steps import Steps, build_steps
from hmmie.inference.single.typed_values import needs_parsing, parse_spans
from hmmie.inference.single.words import count_unseen_tokens
from hmmie.inference.span_model import merge_mentions
from hmmie.records.mentions import Mentions
from hmmie.records.whole_mentions import widen_cut_mentions
from hmmie.structures.single_value import SingleValueTopology
from hmmie.training.parameters import ModelParameters
from hmmie.training.quantization import quantize_parameters
from hmmie.training.single.examples import FieldExamples, build_field_examples
from hmmie.training.single.fitting import FittedField, WordCorpus, fit_field, predict_field
from hmmie.training.single.selector_fitting import find_overlapping_fields, fit_selector
from hmmie.training.training_data import TrainingData

logger = logging.getLogger(__name__)

#: The structure of each field that occurs at most once, by field name in field order.
type FieldTopologies = Mapping[str, SingleValueTopology]

#: The number of folds of the nested cross-validation that keeps the selector out of the held-out predictions.
_SELECTOR_FOLD_COUNT = 5
#: A stem is pruned unless one of its zone weights exceeds this many nats.
_MIN_ZONE_WEIGHT = 0.01


class SingleValueTrainer:
    """Fits and cross-validates fields on one corpus. The out-of-fold spans of each field and topology are cached."""

    def __init__(self, data: TrainingData, seed: int, jobs: int | None) -> None:
        """Prepare the folds of `data`. Words, steps and examples are built lazily, as most taggers need none."""
        self._data = data
        self._seed = seed
        self._jobs = jobs
        self._word_corpus = WordCorpus(data.corpus)
        self._all_indices = np.arange(len(data.documents))
        self._splits = [
            (np.setdiff1d(self._all_indices, fold), test_fold)
            for fold, test_fold in zip(data.folds, data.test_folds, strict=False)
        ]
        self._get_steps = cache(self._build_steps)
        self._get_examples = cache(self._build_examples)
        self._cut_detector = CutDetector(data.fields)
        self._held_out_spans: dict[tuple[str, SingleValueTopology], ProbableSpans] = {}

    def predict_held_out(self, topologies: FieldTopologies, tagged_mentions: Mentions | None) -> Mentions:
        """Return the mentions of all fields in the held-out documents, each from models that have not seen it.

        The fields that are not in `topologies` have their mentions from `tagged_mentions`.
        """
        field_names = self._data.corpus.field_names
        mentions = merge_mentions(
            tagged_mentions if len(topologies) < len(field_names) else None,
            self._select_held_out_mentions(topologies) if topologies else None,
            np.array([field_names.index(name) for name in topologies], np.int32),
        )
        return widen_cut_mentions(mentions, self._data.fields, self._cut_detector.find_candidates(mentions))

    def fit_model(self, topologies: FieldTopologies, progress: ProgressCallback) -> SingleValueModel:
        """Return the model of `topologies`, with weights from all documents and a selector from the held-out ones."""
        corpus = self._data.corpus
        _warn_of_unknown_sources(topologies, corpus.feature_extractor)
        spans = self._cross_validate(topologies)
        field_examples = list(map(self._get_examples, topologies))
        can_overlap = find_overlapping_fields(field_examples)
        selector = fit_selector(spans, field_examples, can_overlap, self._data.held_out_indices)
        fitted_fields = []
        for fitted_field in map_in_order(
            lambda item: self._fit_field(*item, self._all_indices), topologies.items(), self._jobs
        ):
            fitted_fields.append(fitted_field)
            progress("Training", len(fitted_fields), len(topologies))

        feature_count = corpus.vocabulary.feature_count
        background_weights = np.zeros((feature_count, 1), np.float32)
        token_weights = np.hstack([*(fitted_field.token_weights for fitted_field in fitted_fields), background_weights])
        parameters = ModelParameters(
            np.arange(feature_count), token_weights * TOKEN_WEIGHT_SCALE, np.empty(0, np.float32)
        )
        return SingleValueModel(
            fields=tuple(examples.field for examples in field_examples),
            feature_extractor=corpus.feature_extractor,
            token_weights=quantize_parameters(corpus, parameters),
            field_models=tuple(_prune_stems(fitted_field.model) for fitted_field in fitted_fields),
            selector=selector,
            stem_keys=self._word_corpus.stem_keys,
            frequency_levels=self._word_corpus.stem_frequency_levels,
        )

    def _build_steps(self, step_type: str) -> Steps:
        """Return the tokens or the scanned values of the corpus as trellis steps. `step_type` is in `STEP_TYPES`."""
        return build_steps(self._word_corpus.words, self._word_corpus.word_frequency_levels, step_type)

    def _build_examples(self, field_name: str) -> FieldExamples:
        """Return the gold spans and value keys of the field `field_name` in each document of the corpus."""
        field = self._data.fields[self._data.corpus.field_names.index(field_name)]
        return build_field_examples(field, self._data.documents, self._word_corpus.words, self._get_steps)

    def _fit_field(self, field_name: str, topology: SingleValueTopology, document_indices: np.ndarray) -> FittedField:
        """Return the weights of the field `field_name` with `topology`, fitted on `document_indices`."""
        return fit_field(self._word_corpus, self._get_examples(field_name), topology, document_indices, self._seed)

    def _cross_validate(self, topologies: FieldTopologies) -> ProbableSpans:
        """Return the stacked out-of-fold spans of the fields of `topologies`. Other documents have no spans."""
        new_spans = {
            key: ProbableSpans.allocate(len(self._all_indices))
            for key in topologies.items()
            if key not in self._held_out_spans
        }
        examples_by_name = {name: self._get_examples(name) for name in topologies}

        def predict_fold(task: tuple[tuple[str, SingleValueTopology], tuple[np.ndarray, np.ndarray]]) -> None:
            """Fill the rows of one test fold in the spans of one field."""
            (name, topology), (train_indices, test_indices) = task
            fitted_field = self._fit_field(name, topology, train_indices)
            predict_field(
                self._word_corpus, examples_by_name[name], fitted_field, test_indices, new_spans[name, topology]
            )

        list(map_in_order(predict_fold, product(new_spans, self._splits), self._jobs))
        for (name, _), spans in new_spans.items():
            examples = examples_by_name[name]
            if needs_parsing(examples.field, examples.step_type):
                parse_spans(examples.field, self._data.corpus.texts, spans)
        self._held_out_spans |= new_spans
        return ProbableSpans.stack([self._held_out_spans[key] for key in topologies.items()])

    def _select_held_out_mentions(self, topologies: FieldTopologies) -> Mentions:
        """Return the held-out mentions of the fields of `topologies`, each by a selector that has not seen it."""
        corpus = self._data.corpus
        held_out_indices = self._data.held_out_indices
        spans = self._cross_validate(topologies)
        field_examples = list(map(self._get_examples, topologies))
        can_overlap = find_overlapping_fields(field_examples)
        unseen_token_counts = count_unseen_tokens(corpus.tokens, self._word_corpus.word_frequency_levels)
        batches = []
        # The selector folds are consecutive, so that concatenating their mentions restores the order.
        for test_indices in np.array_split(held_out_indices, _SELECTOR_FOLD_COUNT):
            selector = fit_selector(spans, field_examples, can_overlap, np.setdiff1d(held_out_indices, test_indices))
            test_spans = ProbableSpans(*(array.take(test_indices, axis=1) for array in spans))
            token_counts = corpus.token_counts[test_indices]
            unseen_counts = unseen_token_counts[test_indices]
            batches.append(
                selector.select_mentions(corpus.get_texts(test_indices), test_spans, token_counts, unseen_counts)
            )
        return Mentions.concatenate(batches)


def _warn_of_unknown_sources(topologies: FieldTopologies, feature_extractor: FeatureExtractor) -> None:
    """Log each name in the `excluded_sources` of `topologies` that is not a source of `feature_extractor`."""
    source_names = dict.fromkeys(source.source_name for source in feature_extractor.sources)
    for name in sorted({*topology.excluded_sources for topology in topologies.values()} - source_names.keys()):
        logger.warning("The structure excludes %r, which is not one of the sources %s", name, ", ".join(source_names))


def _prune_stems(model: FieldModel) -> FieldModel:
    """Return a copy of `model` that owns its arrays, without the stems whose zone weights are negligible."""
    weights = model.weights
    is_kept = abs(weights.zones[1:]).max(axis=1) > _MIN_ZONE_WEIGHT
    zones = weights.zones[np.r_[True, is_kept]]
    pruned_weights = weights._replace(features=weights.features.copy(), zones=zones, states=weights.states.copy())
    return replace(model, stem_keys=model.stem_keys[is_kept], weights=pruned_weights)
