"""`Extractor`, the public facade over training, inference, evaluation and model files."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import chain
from typing import Any, Literal, Unpack, cast

from hmmie.core.documents import Document, Span
from hmmie.core.errors import InputError
from hmmie.core.model_file import (
    FORMAT_VERSION,
    ModelPayload,
    deserialize_model,
    load_model,
    save_model,
    serialize_model,
)
from hmmie.core.output_guard import check_output_path
from hmmie.core.parallel import batch_texts, map_in_order
from hmmie.core.paths import FilePath
from hmmie.core.positioned_text import PositionedText
from hmmie.core.progress import ProgressCallback, ignore_progress
from hmmie.evaluation.drift import DriftStatistics, detect_drift
from hmmie.evaluation.metrics import Evaluation, evaluate_extraction, prepare_gold_documents
from hmmie.evaluation.text_profile import TextProfile
from hmmie.evaluation.training_summary import TrainingSummary
from hmmie.inference.cut_detection import CutDetector
from hmmie.inference.drawing_order import find_in_drawing_order
from hmmie.inference.offset_mapping import find_in_normalized_texts
from hmmie.inference.span_model import SpanModel
from hmmie.records.aggregation import build_records
from hmmie.records.fields import IGNORE_TYPE_SPEC, Field
from hmmie.records.mentions import Mentions
from hmmie.records.plain_records import build_plain_record
from hmmie.records.positions import apply_ocr_confidence
from hmmie.records.spans import SpanBatch, build_spans
from hmmie.records.whole_mentions import widen_cut_mentions
from hmmie.structures import Topology

# Loading a model and extracting with it need neither training nor, for most models, categories or a normalizer.
lazy from hmmie.features.terms import extract_terms
lazy from hmmie.formats.frames import DataFrame, is_frame, read_frame
lazy from hmmie.formats.options import ReadKeywords, ReadOptions
lazy from hmmie.inference.categories import CategoryClassifier, add_categories
lazy from hmmie.normalize import Normalizer
lazy from hmmie.training.config import TrainingConfig
lazy from hmmie.training.inputs import (
    DocumentSource,
    TrainingInputs,
    load_documents,
    load_labelled_documents,
    load_training_inputs,
)
lazy from hmmie.training.item_groups import mark_multivalued, normalize_groups
lazy from hmmie.training.label_merging import SheetSources, collect_all_field_names, merge_labels
lazy from hmmie.training.normalizer_check import train_checked_model

#: `dataclass` evaluates annotations, which would trigger the lazy import. An alias defers the evaluation.
type OptionalNormalizer = Normalizer | None
type _Categories = Mapping[str, CategoryClassifier]

_FINGERPRINT_LENGTH = 32


@dataclass(frozen=True, eq=False, repr=False)
class Extractor:
    """A trained model that extracts fields from text. It is immutable and thread-safe.

    Create one with `train` or `load`.

    Attributes:
        fields: The value type and cardinality of each field: the extracted fields by name, and then the categories.
        topology: The states and transitions of the model.
        method: The training method, "gradient" or "baum-welch".
        field_overrides: The `kinds` argument of `train`, which `retrain` applies again.
        training_summary: The held-out metrics and other diagnostics of training.
        normalizer: The normalizer that is applied before extraction, or None.
        span_model: The models that find the mentions of the fields and assign their confidences.
        categories: The classifier of each category field, by name.
        text_profile: The statistics that identify unfamiliar documents. It is None in a model of version 0.1, and
            for fewer than 20 distinct training texts.
    """

    fields: tuple[Field, ...]
    topology: Topology
    method: str
    field_overrides: Mapping[str, str]
    training_summary: TrainingSummary
    normalizer: OptionalNormalizer
    span_model: SpanModel
    categories: _Categories
    text_profile: TextProfile | None = None

    @classmethod
    def train(
        cls,
        documents: DocumentSource,
        *,
        structure: FilePath | Topology = "learn",
        method: str = "gradient",
        values: SheetSources = None,
        words: Mapping[str, Iterable[str] | FilePath] | None = None,
        kinds: Mapping[str, str] | None = None,
        groups: Mapping[str, str | Sequence[str]] | None = None,
        normalize: bool = False,
        normalizer: Normalizer | FilePath | None = None,
        unlabelled: Iterable[str | Document] | FilePath | DataFrame = (),
        budget: float | None = None,
        seed: int = 0,
        jobs: int | None = None,
        progress: ProgressCallback = ignore_progress,
        **options: Unpack[ReadKeywords],
    ) -> Extractor:
        """Train an extractor on labelled documents, or on documents and sheets of their values, or on both.

        Args:
            documents: The training documents, a path that `hmmie.read` accepts, or a pandas or polars data frame.
            structure: "learn" to search for a topology, the name of a preset such as "four-state", the path of a
                topology file, or a `Topology`.
            method: "gradient" for a conditional random field, or "baum-welch" for a generative hidden Markov model.
            values: A sheet with a column for each field and a row for each document: a path, a data frame, or a list
                of those. Its values are located in the documents, and replace the spans of the same fields.
            words: Word lists by class name. Each is an iterable of terms, or the path of a file with one per line.
            kinds: Overrides of the inferred value type or cardinality by field name, such as `{"due": "date:dmy"}`.
                "category" marks a column whose values are not in the text, and "ignore" one that is not a field.
            groups: The fields of each type of line item by its name, such as `{"lines": ["quantity", "price"]}`.
                Further groups come from sheets with several rows for a document, and from labels that alternate.
            normalize: Whether to correct SMS language and typos with the built-in normalizer before extraction.
                It is dropped, with a warning, if it makes the cells of held-out documents worse.
            normalizer: A normalizer, or the path of one, to use instead of the built-in one. It implies `normalize`.
            unlabelled: Further texts or documents of the same type, or their path, to learn word classes from.
            budget: The time limit of the topology search in seconds, or None for no limit.
            seed: The random seed. Without `budget`, equal arguments give an identical model.
            jobs: The number of threads, or None for one per core.
            progress: A callback that receives the task name, the amount completed and the total.
            **options: How to read `documents`, such as `text_column`, `id_column` and `split`. See `hmmie.read`.

        Raises:
            InputError: If an input is unreadable or has no labels, or an argument is invalid.
            ModelFileError: If `normalizer` is the path of a file that cannot be loaded.
        """
        declared_groups = normalize_groups(groups or {})
        inputs = load_training_inputs(
            documents,
            sheets=values,
            type_specs=mark_multivalued(kinds or {}, declared_groups),
            word_lists=words or {},
            unlabelled=unlabelled,
            normalize=normalize,
            normalizer=normalizer,
            seed=seed,
            **options,
        )
        config = TrainingConfig(
            structure=structure,
            method=method,
            field_overrides=kinds or {},
            groups=declared_groups,
            search_timeout_seconds=budget,
            seed=seed,
            jobs=jobs,
            progress=progress,
        )
        return cls._train_on_inputs(inputs, config)

    def retrain(
        self,
        documents: Iterable[Document],
        *,
        values: SheetSources = None,
        seed: int = 0,
        jobs: int | None = None,
        progress: ProgressCallback = ignore_progress,
    ) -> Extractor:
        """Train a new extractor with the topology, method, features, normalizer and overrides of this one.

        Args:
            documents: All training documents. The weights of this extractor are not reused.
            values: Sheets that describe `documents`, as for `train`.
            seed: The random seed.
            jobs: The number of threads, or None for one per core.
            progress: A callback that receives the task name, the amount completed and the total.

        Raises:
            InputError: If `documents` has no labels, or labels that the topology cannot represent.
        """
        type_specs = {**dict.fromkeys(self.categories, "category"), **self.field_overrides}
        labelled_documents = load_labelled_documents(
            documents, values, mark_multivalued(type_specs, self.topology.groups)
        )
        field_names = collect_all_field_names(labelled_documents)
        inputs = TrainingInputs(labelled_documents, self.span_model.feature_extractor, self.normalizer)
        config = TrainingConfig(
            structure=self.topology,
            method=self.method,
            field_overrides={
                name: override
                for name, override in type_specs.items()
                if name in field_names or override == IGNORE_TYPE_SPEC
            },
            search_timeout_seconds=None,
            seed=seed,
            jobs=jobs,
            progress=progress,
        )
        return self._train_on_inputs(inputs, config)

    @classmethod
    def _train_on_inputs(cls, inputs: TrainingInputs, config: TrainingConfig) -> Extractor:
        """Run training and wrap its result."""
        result = train_checked_model(inputs, config)
        return cls(
            fields=result.fields,
            topology=result.topology,
            method=config.method,
            field_overrides=config.field_overrides,
            training_summary=result.summary,
            normalizer=inputs.normalizer if result.has_normalizer else None,
            span_model=result.span_model,
            categories=result.categories,
            text_profile=TextProfile.from_texts(document.text for document in inputs.documents),
        )

    def __repr__(self) -> str:
        """Return a description that lists the field names."""
        return f"<Extractor of {', '.join(self.field_names)}>"

    @property
    def field_names(self) -> tuple[str, ...]:
        """The names of `fields`, in the same order."""
        return (*self.span_model.field_names, *self.categories)

    @property
    def pdf_order(self) -> Literal["reading", "drawing"]:
        """The order of the PDF text that the model was trained on. It is "drawing" for a model of version 0.1."""
        return "drawing" if self._format_version == 1 else "reading"

    def extract(self, text: str, timestamp: datetime | None = None) -> list[Span]:
        """Return the spans of one text in text order, with typed values and confidences.

        Args:
            text: The text to extract from.
            timestamp: The time of writing, which resolves "tomorrow" and dates without a year.

        Raises:
            InputError: If `text` is not a string.
        """
        return build_spans(self.find([text]), self.fields, [timestamp])

    def extract_record(self, document: str | Document) -> dict[str, Any]:
        """Return the typed value of each field by name: None if there is none, and a list if the field has several.

        If the model has groups, "items" is a list with the values of each line item.

        Args:
            document: A text, or a `Document`, whose timestamp resolves "tomorrow" and dates without a year.

        Raises:
            InputError: If `document` is neither a string nor a `Document`.
        """
        if isinstance(document, bytes):
            raise InputError("document is of type bytes; convert a file to documents with hmmie.read_bytes")
        if not isinstance(document, Document):
            document = Document(1, document)
        return build_plain_record(build_records(self.find([document.text]), self.fields, [document.timestamp]))

    def extract_many(
        self, texts: Iterable[str | Document] | DataFrame, *, jobs: int | None = None
    ) -> Iterator[Sequence[Span]]:
        """Return an iterator over the spans of each text, in input order. `Span` objects are built on access.

        Args:
            texts: Strings, documents or a data frame. The read-ahead is bounded, so it may be infinite.
            jobs: The number of threads, or None for one per core.

        Raises:
            InputError: If `texts` is a string, or has an item that is neither a string nor a `Document`.
        """
        if isinstance(texts, str):
            raise InputError("texts is a string, and extract_many takes several texts; call extract for one")
        if is_frame(texts):
            texts = read_frame(texts, ReadOptions(labels=False))
        return chain.from_iterable(map_in_order(self._extract_batch, batch_texts(texts), jobs))

    def _extract_batch(self, batch: list[str | Document]) -> SpanBatch:
        """Return the spans of each item of `batch`."""
        if Document not in set(map(type, batch)):
            return SpanBatch(self.find(cast(list[str], batch)), self.fields)
        texts = [item.text if isinstance(item, Document) else item for item in batch]
        timestamps = [item.timestamp if isinstance(item, Document) else None for item in batch]
        return SpanBatch(self.find(texts), self.fields, timestamps)

    def find(self, texts: Sequence[str]) -> Mentions:
        """Return the mentions of a batch as NumPy columns. It builds no values, so it is the fastest method.

        Args:
            texts: The texts to extract from.

        Raises:
            InputError: If an item of `texts` is not a string.
        """
        text_types = set(map(type, texts))
        for text_type in text_types:
            if not issubclass(text_type, str):
                raise InputError(f"a text is of type {text_type.__name__}; give strings, with '' for an empty one")
        if PositionedText not in text_types:
            return self._find_mentions(texts)
        if self.pdf_order == "drawing":
            return apply_ocr_confidence(find_in_drawing_order(self._find_mentions, texts))
        return apply_ocr_confidence(self._find_mentions(texts))

    def _find_mentions(self, texts: Sequence[str]) -> Mentions:
        """Return the mentions and the categories of `texts`, which are strings."""
        if self.normalizer is None:
            mentions = self.span_model.find_mentions(texts)
        else:
            mentions = find_in_normalized_texts(self.normalizer, self.span_model.find_mentions, texts)
        # A model in format 1 keeps every mention that it found when it was released.
        mentions = widen_cut_mentions(
            mentions,
            self.fields,
            self._cut_detector.find_candidates(mentions),
            keeps_divided_numerals=self._format_version == 1,
        )
        return self._add_categories(mentions) if self.categories else mentions

    @cached_property
    def _cut_detector(self) -> CutDetector:
        """The filter for mentions that may cover only a part of their value."""
        return CutDetector(self.fields)

    def _add_categories(self, mentions: Mentions) -> Mentions:
        """Return `mentions` with the predicted value of each category."""
        terms = extract_terms(self.span_model.feature_extractor, mentions.normalized_texts or mentions.texts)
        classifiers = list(self.categories.values())
        return add_categories(mentions, classifiers, [classifier.compute_logits(terms) for classifier in classifiers])

    def evaluate(
        self,
        documents: DocumentSource,
        *,
        values: SheetSources = None,
        jobs: int | None = None,
        **options: Unpack[ReadKeywords],
    ) -> Evaluation:
        """Return the scores of the stored cells and of the spans, and the individual errors, on labelled documents.

        Args:
            documents: Documents that the model was not trained on, a path that `hmmie.read` accepts, or a data frame.
            values: Sheets that describe `documents`, as for `train`.
            jobs: The number of threads, or None for one per core.
            **options: How to read `documents`, as for `train`.

        Raises:
            InputError: If no document has a label.
        """
        labelled_documents = merge_labels(
            load_documents(documents, values, **options), values, model_fields=self.fields
        )
        gold_documents = prepare_gold_documents(labelled_documents, self.field_names)
        text_batches = batch_texts(document.text for document in gold_documents)
        mentions = Mentions.concatenate(list(map_in_order(self.find, text_batches, jobs)))
        return evaluate_extraction(gold_documents, mentions, self.fields)

    def detect_drift(self, run: DriftStatistics | Mentions) -> list[str]:
        """Return a message for each group of unfamiliar documents in a run, and for each statistic that has shifted.

        Args:
            run: The result of `find`, or statistics that are merged from several such results.
        """
        run_statistics = DriftStatistics.from_mentions(run) if isinstance(run, Mentions) else run
        return detect_drift(self.training_summary.drift_statistics, run_statistics, self.field_names, self.text_profile)

    @cached_property
    def fingerprint(self) -> str:
        """A hexadecimal hash of the model's content. Databases store it to identify the model of each result."""
        payload = self.to_payload()
        digest = hashlib.sha256(json.dumps(payload.settings).encode())
        for array in payload.arrays.values():
            digest.update(array.tobytes())
        return digest.hexdigest()[:_FINGERPRINT_LENGTH]

    @property
    def _format_version(self) -> int:
        """The format of the model file. Only a model that was loaded from format 1 lacks the review estimate."""
        return 1 if self.training_summary.review_estimate is None else FORMAT_VERSION

    def save(self, path: FilePath) -> None:
        """Write a model file atomically.

        Args:
            path: The file to create or replace.

        Raises:
            OutputError: If the file cannot be written, or is an existing file other than a model of this kind.
        """
        check_output_path(path, model_kind="extractor")
        save_model(path, "extractor", self.to_payload(), format_version=self._format_version)

    @classmethod
    def load(cls, path: FilePath) -> Extractor:
        """Read a model file. Loading runs no code from the file.

        Args:
            path: A file that `save` or `hmmie train` wrote.

        Raises:
            ModelFileError: If the file is unreadable, corrupt, too new or not an extractor.
        """
        return load_model(path, extractor=cls.from_payload)

    def to_bytes(self) -> bytes:
        """Return the content of the file that `save` writes."""
        return serialize_model("extractor", self.to_payload(), format_version=self._format_version)

    @classmethod
    def from_bytes(cls, content: bytes, location: str) -> Extractor:
        """Read a model from memory.

        Args:
            content: The result of `to_bytes`, or the content of a model file.
            location: The origin of `content`, for error messages.

        Raises:
            ModelFileError: If `content` is corrupt, too new or not an extractor.
        """
        return deserialize_model(content, location, extractor=cls.from_payload)

    def __reduce__(self) -> tuple[Callable[[ModelPayload], Extractor], tuple[ModelPayload]]:
        """Pickle the payload, so that a worker process rebuilds the aligned arrays that compiled code requires."""
        return type(self).from_payload, (self.to_payload(),)

    def to_payload(self) -> ModelPayload:
        """Return the serializable content. The keys are the file format, and their order is part of `fingerprint`."""
        settings = {
            "fields": [field.to_json() for field in self.fields],
            "topology": self.topology.to_toml(),
            "method": self.method,
            "kinds": dict(self.field_overrides),
            "study": self.training_summary.to_json(),
        }
        payload = ModelPayload(settings, {})
        self.span_model.add_to_payload(payload)
        for category_index, classifier in enumerate(self.categories.values()):
            payload.add_child(f"category_{category_index}", classifier.to_payload())
        if self.normalizer is not None:
            payload.add_child("normalizer", self.normalizer.to_payload())
        if self.text_profile is not None:
            payload.add_child("text_profile", self.text_profile.to_payload())
        return payload

    @classmethod
    def from_payload(cls, payload: ModelPayload) -> Extractor:
        """Build an extractor from its serializable content.

        Args:
            payload: The result of `to_payload`.

        Raises:
            ValueError: If the components are invalid or inconsistent with each other.
        """
        settings = payload.settings
        fields = tuple(map(Field.from_json, settings["fields"]))
        topology = Topology.from_toml(settings["topology"])
        span_fields = tuple(field for field in fields if field.value_type != "category")
        categories = {
            field.name: CategoryClassifier.from_payload(payload.get_child(f"category_{index}"), len(span_fields))
            for index, field in enumerate(fields[len(span_fields) :])
        }
        return cls(
            fields=fields,
            topology=topology,
            method=str(settings["method"]),
            field_overrides=dict(settings["kinds"]),
            training_summary=TrainingSummary.from_json(settings["study"], len(fields)),
            normalizer=Normalizer.from_payload(payload.get_child("normalizer")) if "normalizer" in settings else None,
            span_model=SpanModel.from_payload(payload, span_fields, topology),
            categories=categories,
            text_profile=TextProfile.from_payload(payload.get_child("text_profile"))
            if "text_profile" in settings
            else None,
        )
