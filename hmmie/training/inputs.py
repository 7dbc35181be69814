"""Loading and validation of the arguments of `Extractor.train`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeIs, Unpack

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.core.paths import FilePath
from hmmie.core.span_validation import repair_spans
from hmmie.features.clustering import learn_word_classes
from hmmie.features.extraction import BASE_SOURCES, FeatureExtractor
from hmmie.features.gazetteers import Gazetteer
from hmmie.features.geometry import Geometry
from hmmie.features.word_classes import load_general_classes
from hmmie.formats import read
from hmmie.formats.frames import DataFrame, is_frame
from hmmie.formats.options import ReadKeywords
from hmmie.formats.training_data.documents import read_training_documents
from hmmie.formats.training_data.word_list import read_word_list
from hmmie.training.label_merging import SheetSources, collect_all_field_names, merge_labels
lazy from hmmie.normalize import Normalizer

#: `NamedTuple` evaluates annotations, which would trigger the lazy import. An alias defers the evaluation.
type _OptionalNormalizer = Normalizer | None

#: Documents, a path that `hmmie.read` accepts, or a data frame.
type DocumentSource = Iterable[Document] | FilePath | DataFrame

MAX_FIELD_COUNT = 150
#: Unlabelled text is read only until it exceeds this many characters.
_MAX_UNLABELLED_CHARACTERS = 20_000_000


class TrainingInputs(NamedTuple):
    """The data that a model is trained on.

    Attributes:
        documents: The labelled documents, with validated spans.
        feature_extractor: The feature sources, including word classes and word lists.
        normalizer: The normalizer to apply before feature extraction, or None.
    """

    documents: Sequence[Document]
    feature_extractor: FeatureExtractor
    normalizer: _OptionalNormalizer


def load_training_inputs(
    documents: DocumentSource,
    *,
    sheets: SheetSources,
    type_specs: Mapping[str, str],
    word_lists: Mapping[str, Iterable[str] | FilePath],
    unlabelled: Iterable[str | Document] | FilePath | DataFrame,
    normalize: bool,
    normalizer: Normalizer | FilePath | None,
    seed: int,
    **options: Unpack[ReadKeywords],
) -> TrainingInputs:
    """Read every argument that is a path, and build the feature extractor and normalizer. See `Extractor.train`."""
    labelled_documents = load_labelled_documents(documents, sheets, type_specs, **options)
    labelled_texts = [document.text for document in labelled_documents]
    terms_by_class = {
        class_name: read_word_list(terms) if _is_path(terms) else list(terms)
        for class_name, terms in word_lists.items()
    }
    unlabelled_texts = _load_unlabelled_texts(unlabelled, options)
    adapted_normalizer = None
    if normalize or normalizer is not None:
        all_terms = [*terms for terms in terms_by_class.values()]
        adapted_normalizer = _load_normalizer(normalizer).adapt(labelled_texts, all_terms)
    feature_extractor = _build_feature_extractor(terms_by_class, unlabelled_texts, labelled_texts, seed)
    # Normalization changes the offsets that a layout refers to.
    if adapted_normalizer is None and any(document.layout for document in labelled_documents):
        feature_extractor = FeatureExtractor((*feature_extractor.sources, Geometry()))
    return TrainingInputs(labelled_documents, feature_extractor, adapted_normalizer)


def load_labelled_documents(
    source: DocumentSource,
    sheets: SheetSources = None,
    type_specs: Mapping[str, str] = frozendict(),
    **options: Unpack[ReadKeywords],
) -> list[Document]:
    """Return the documents of `source` with their labels, merged with those of `sheets` by `merge_labels`.

    Raises:
        InputError: If an item is not a `Document`, or the number of fields is 0 or exceeds `MAX_FIELD_COUNT`.
    """
    documents = merge_labels(load_documents(source, sheets, **options), sheets, type_specs)
    _check_field_count(documents)
    return documents


def load_documents(source: DocumentSource, sheets: SheetSources, **options: Unpack[ReadKeywords]) -> list[Document]:
    """Return the documents of `source`, which `sheets` may describe, with repaired spans.

    Raises:
        InputError: If an item is not a `Document`.
    """
    if _is_path(source):
        documents = read_training_documents([source], has_sheets=is_frame(sheets) or bool(sheets), **options)
    else:
        documents = list(read(source, **options) if is_frame(source) else source)
    for document in documents:
        if not isinstance(document, Document):
            raise InputError(
                f"documents has an item of type {type(document).__name__}, and training takes Document objects; "
                "create them with hmmie.read or hmmie.Document"
            )
    return [repair_spans(document) for document in documents]


def _is_path(value: object) -> TypeIs[FilePath]:
    """Return whether `value` is a file system path."""
    return isinstance(value, str | os.PathLike)


def _check_field_count(documents: Sequence[Document]) -> None:
    """Raise InputError unless `documents` has between 1 and `MAX_FIELD_COUNT` fields."""
    field_count = len(collect_all_field_names(documents))
    location = next((document.source for document in documents if document.source), "the input")
    if field_count == 0:
        raise InputError(
            f"{location}: has no labelled spans; label some, or give a sheet of known values with --values"
        )
    if field_count > MAX_FIELD_COUNT:
        raise InputError(
            f"{location}: has {field_count} fields, and the limit is {MAX_FIELD_COUNT}; "
            "merge fields or train several models"
        )


def _load_unlabelled_texts(source: Iterable[str | Document] | FilePath | DataFrame, options: ReadKeywords) -> list[str]:
    """Return the texts of `source`, up to the one that exceeds `_MAX_UNLABELLED_CHARACTERS` in total."""
    texts = []
    character_count = 0
    if _is_path(source):
        source = read(source, labels=False, encoding=options.get("encoding"), split=options.get("split"))
    elif is_frame(source):
        source = read(source, labels=False, text_column=options.get("text_column"), split=options.get("split"))
    for item in source:
        text = item if isinstance(item, str) else item.text
        texts.append(text)
        character_count += len(text)
        if character_count > _MAX_UNLABELLED_CHARACTERS:
            break
    return texts


def _load_normalizer(source: Normalizer | FilePath | None) -> Normalizer:
    """Return the normalizer that `source` is or names, or the built-in one for None."""
    if source is None:
        return Normalizer.default()
    return Normalizer.load(source) if _is_path(source) else source


def _build_feature_extractor(
    terms_by_class: Mapping[str, list[str]], unlabelled_texts: list[str], labelled_texts: list[str], seed: int
) -> FeatureExtractor:
    """Combine the base sources, the general word classes, classes learned from the texts, and the word lists."""
    learned_classes = learn_word_classes([*unlabelled_texts, *labelled_texts], seed) if unlabelled_texts else None
    gazetteer = Gazetteer.from_word_lists(terms_by_class) if terms_by_class else None
    optional_sources = [source for source in (learned_classes, gazetteer) if source is not None]
    return FeatureExtractor((*BASE_SOURCES, load_general_classes(), *optional_sources))
