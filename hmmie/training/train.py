"""The stages of training: encode the corpus, choose each field's structure, fit the models, and summarize them."""

import logging
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hmmie.core.documents import Document
from hmmie.evaluation.drift import DriftStatistics
from hmmie.evaluation.metrics import evaluate_extraction
from hmmie.evaluation.training_summary import TrainingSummary, TrialSummary
from hmmie.features.extraction import FeatureExtractor
from hmmie.features.terms import extract_terms
from hmmie.inference.categories import CategoryClassifier, add_categories
from hmmie.inference.cut_detection import CutDetector
from hmmie.inference.offset_mapping import normalize_documents
from hmmie.inference.span_model import SpanModel
from hmmie.records.aggregation import build_records
from hmmie.records.field_inference import infer_fields
from hmmie.records.fields import Field
from hmmie.records.item_loop import describe_groups
from hmmie.records.mentions import Mentions
from hmmie.records.positions import apply_ocr_confidence
from hmmie.records.whole_mentions import widen_cut_mentions
from hmmie.structures import PRESETS, Topology, resolve_topology
from hmmie.training.category_fields import partition_fields
from hmmie.training.category_training import HeldOutSpans, train_category
from hmmie.training.config import TrainingConfig
from hmmie.training.cross_validation import split_folds
from hmmie.training.held_out_cells import compare_cells
from hmmie.training.inputs import TrainingInputs
from hmmie.training.item_groups import assign_groups
from hmmie.training.loop_fitting import calibrate_empty_cells, fit_loops
from hmmie.training.review_threshold import calibrate_review
from hmmie.training.single.search import choose_initial_topologies, search_occurrences
from hmmie.training.single.trainer import FieldTopologies, SingleValueTrainer
from hmmie.training.tagger_training import TaggerResult, train_tagger
from hmmie.training.trainer import get_training_method
from hmmie.training.training_data import TrainingData, prepare_training_data

logger = logging.getLogger(__name__)

#: The topology of the tagger against which the fields of a sheet are compared, and of fields that a retraining adds.
_COMPARISON_TOPOLOGY = PRESETS["boundaries"]
#: A corpus of more tokens is not tagged merely for that comparison. It is slow, and a tagger does badly on long texts.
_MAX_COMPARISON_TOKENS = 40_000


@dataclass(frozen=True)
class TrainingResult:
    """The learned components of an extractor, which `Extractor` describes.

    Attributes:
        has_normalizer: Whether the models were trained on normalized text.
        held_out_error_counts: The number of wrong cells of each held-out document, by its index in the inputs.
    """

    fields: tuple[Field, ...]
    topology: Topology
    span_model: SpanModel
    categories: dict[str, CategoryClassifier]
    summary: TrainingSummary
    has_normalizer: bool
    held_out_error_counts: dict[int, int]


@dataclass(frozen=True)
class _SpanResult:
    """The models of the extracted fields, and their out-of-fold predictions.

    Attributes:
        fields: The extracted fields.
        topology: Their topology.
        model: Their models.
        structure: The outcome of the searches.
        test_folds: The documents that were held out in turn.
        held_out_mentions: Their mentions, from models that have not seen them.
    """

    fields: tuple[Field, ...]
    topology: Topology
    model: SpanModel
    structure: _Structure
    test_folds: list[np.ndarray]
    held_out_mentions: Mentions


@dataclass(frozen=True)
class _Structure:
    """The choice between "at most once" and "repeats" for all fields.

    Attributes:
        single_topologies: The fields that occur at most once.
        tagger: The trained tagger, or None if no field repeats.
        trials: The trials of the search that made the choice, or an empty list if there was none.
    """

    single_topologies: FieldTopologies
    tagger: TaggerResult | None
    trials: list[TrialSummary]


def train_model(inputs: TrainingInputs, config: TrainingConfig) -> TrainingResult:
    """Train all components of an extractor.

    Raises:
        InputError: If a setting of `config` is invalid, or the topology cannot represent a label.
    """
    get_training_method(config.method)
    documents, category_names, span_type_specs = partition_fields(inputs.documents, config.field_overrides)
    span_fields = _describe_span_fields(documents, span_type_specs, config)
    if inputs.normalizer is not None:
        documents = normalize_documents(inputs.normalizer, documents, config.jobs)
    texts = [document.text for document in documents]
    folds = split_folds(texts, config.seed)
    if span_fields:
        spans = _train_span_models(
            prepare_training_data(documents, span_fields, inputs.feature_extractor, config.seed),
            inputs.feature_extractor,
            config,
        )
    else:
        spans = _build_empty_span_result(texts, folds, inputs.feature_extractor)

    held_out_indices = np.concatenate([np.empty(0, np.int64), *spans.test_folds])
    cut_indices = CutDetector(spans.fields).find_candidates(spans.held_out_mentions)
    mentions = apply_ocr_confidence(widen_cut_mentions(spans.held_out_mentions, spans.fields, cut_indices))
    categories = {}
    if category_names:
        terms = extract_terms(inputs.feature_extractor, texts)
        held_out_spans = HeldOutSpans(spans.fields, held_out_indices, mentions)
        trained = [train_category(name, documents, terms, held_out_spans, folds) for name in category_names]
        categories = {name: category.classifier for name, category in zip(category_names, trained, strict=True)}
        held_out_logits = [category.held_out_logits[held_out_indices] for category in trained]
        mentions = add_categories(mentions, list(categories.values()), held_out_logits)

    held_out_documents = [documents[index] for index in held_out_indices]
    all_fields = [
        *calibrate_empty_cells(held_out_documents, spans.held_out_mentions, spans.fields),
        *(Field(name, "category") for name in category_names),
    ]
    fields, review_estimate = calibrate_review(held_out_documents, mentions, all_fields)
    tagger = spans.structure.tagger
    # If the tagger's topology was searched, only the first fold is unbiased.
    evaluated_count = len(spans.test_folds[0]) if tagger and tagger.trials else len(held_out_documents)
    evaluated_mentions = mentions.select_documents(np.arange(len(held_out_documents)) < evaluated_count)
    evaluation = evaluate_extraction(held_out_documents[:evaluated_count], evaluated_mentions, fields)
    summary = TrainingSummary(
        document_count=len(documents),
        held_out_evaluation=evaluation.remove_errors(),
        drift_statistics=DriftStatistics.from_mentions(mentions),
        search_trials=tagger.trials if tagger else [],
        states=tagger.states if tagger else [],
        transitions=tagger.transitions if tagger else [],
        occurrence_trials=spans.structure.trials,
        review_estimate=review_estimate,
    )
    records = build_records(mentions, fields, [document.timestamp for document in held_out_documents])
    cells = compare_cells(held_out_documents, records)
    error_counts = (cells.is_known & ~cells.is_correct).sum(axis=1)
    return TrainingResult(
        fields,
        spans.topology,
        spans.model,
        categories,
        summary,
        has_normalizer=inputs.normalizer is not None,
        held_out_error_counts=dict(zip(held_out_indices.tolist(), error_counts.tolist(), strict=True)),
    )


def _describe_span_fields(
    documents: Sequence[Document], type_specs: Mapping[str, str], config: TrainingConfig
) -> tuple[Field, ...]:
    """Return the extracted fields, with their value types and the loops of their groups."""
    topology_groups = {} if config.structure == "learn" else resolve_topology(config.structure).groups
    fields, group_names = assign_groups(infer_fields(documents, type_specs), documents, config.groups, topology_groups)
    return fit_loops(fields, group_names, documents, config.seed)


def _train_span_models(data: TrainingData, feature_extractor: FeatureExtractor, config: TrainingConfig) -> _SpanResult:
    """Choose the structure of each extracted field, fit its model, and predict the held-out documents."""
    given_topology = None if config.structure == "learn" else resolve_topology(config.structure)
    single_trainer = SingleValueTrainer(data, config.seed, config.jobs)
    if given_topology is None:
        structure = _learn_structure(data, single_trainer, config)
    else:
        structure = _apply_structure(data, given_topology, config)

    tagger = structure.tagger
    single_topologies = structure.single_topologies
    single_model = single_trainer.fit_model(single_topologies, config.progress) if single_topologies else None
    span_model = SpanModel(data.corpus.field_names, feature_extractor, tagger and tagger.model, single_model)
    topology = tagger.topology if tagger else given_topology or _COMPARISON_TOPOLOGY
    topology = topology.assign_single_values({field.name: single_topologies.get(field.name) for field in data.fields})
    topology = replace(topology, groups=describe_groups(data.fields))
    mentions = single_trainer.predict_held_out(single_topologies, tagger and tagger.held_out_mentions)
    return _SpanResult(data.fields, topology, span_model, structure, data.test_folds, mentions)


def _build_empty_span_result(
    texts: list[str], folds: list[np.ndarray], feature_extractor: FeatureExtractor
) -> _SpanResult:
    """Return the result for a model of categories alone. A single fold cannot be held out."""
    test_folds = folds if len(folds) > 1 else []
    mentions = Mentions.create_empty([texts[index] for fold in test_folds for index in fold])
    span_model = SpanModel((), feature_extractor, None, None)
    return _SpanResult((), _COMPARISON_TOPOLOGY, span_model, _Structure({}, None, []), test_folds, mentions)


def _learn_structure(data: TrainingData, single_trainer: SingleValueTrainer, config: TrainingConfig) -> _Structure:
    """Search for the topology of the tagger if a field needs one, and then for the occurrence of each field."""
    if config.method != "gradient":
        return _Structure({}, train_tagger(data, None, config), [])
    start_time = time.monotonic()
    initial_topologies = choose_initial_topologies(data)
    tagger = None
    if len(initial_topologies) < len(data.fields):
        tagger = train_tagger(data, None, config)
    elif data.test_folds and data.corpus.token_counts.sum() <= _MAX_COMPARISON_TOKENS:
        tagger = train_tagger(data, _COMPARISON_TOPOLOGY, config)
    timeout_seconds = config.search_timeout_seconds
    if timeout_seconds is not None:
        timeout_seconds = max(timeout_seconds - (time.monotonic() - start_time), 0)
    tagged_mentions = tagger and tagger.held_out_mentions
    topologies, trials = search_occurrences(
        data, single_trainer, initial_topologies, tagged_mentions, timeout_seconds, config.progress
    )
    return _Structure(topologies, tagger if len(topologies) < len(data.fields) else None, trials)


def _apply_structure(data: TrainingData, topology: Topology, config: TrainingConfig) -> _Structure:
    """Train the tagger if a field repeats under `topology`, and warn of the parts of `topology` that cannot apply."""
    field_names = data.corpus.field_names
    for name in sorted(set(topology.fields) - set(field_names)):
        logger.warning(
            "The structure describes %r, which is not a field; the fields are %s", name, ", ".join(field_names)
        )
    single_topologies = {}
    for field in data.fields:
        single_topology = topology.get_field_topology(field.name).single_value
        if single_topology is not None and field.is_multivalued:
            logger.warning(
                "%s has several values in a document, so it repeats; to keep one, give it the kind one", field.name
            )
        elif single_topology is not None:
            single_topologies[field.name] = single_topology
    needs_tagger = len(single_topologies) < len(field_names)
    return _Structure(single_topologies, train_tagger(data, topology, config) if needs_tagger else None, [])
