"""The encoded documents and their folds, which the models of all fields share."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hmmie.core.documents import Document
from hmmie.evaluation.gold_index import GoldSpanIndex
from hmmie.features.extraction import FeatureExtractor
from hmmie.records.fields import Field
from hmmie.training.corpus import Corpus, encode_corpus
from hmmie.training.cross_validation import select_test_folds, split_folds, truncate_folds

#: Folds are added to the calibration set until it has this many gold spans.
_CALIBRATION_GOLD_COUNT = 1000
_MAX_TEST_FOLD_TOKENS = 300_000


@dataclass(frozen=True)
class TrainingData:
    """Labelled documents, prepared for cross-validation.

    Attributes:
        documents: The documents, after any normalization.
        fields: The fields, in the order of `corpus.field_names`.
        corpus: The features and label constraints of `documents`.
        gold_index: Their gold spans.
        folds: A partition of the document indices.
        test_folds: The documents that are predicted for calibration. `test_folds[i]` is a subset of `folds[i]`.
    """

    documents: Sequence[Document]
    fields: tuple[Field, ...]
    corpus: Corpus
    gold_index: GoldSpanIndex
    folds: list[np.ndarray]
    test_folds: list[np.ndarray]

    @property
    def held_out_indices(self) -> np.ndarray:
        """The concatenation of `test_folds`, int64."""
        return np.concatenate([np.empty(0, np.int64), *self.test_folds])

    @property
    def held_out_documents(self) -> list[Document]:
        """The documents at `held_out_indices`."""
        return [self.documents[index] for index in self.held_out_indices]


def prepare_training_data(
    documents: Sequence[Document], fields: tuple[Field, ...], feature_extractor: FeatureExtractor, seed: int
) -> TrainingData:
    """Encode `documents` and split them into folds. A single fold cannot be held out."""
    field_names = [field.name for field in fields]
    corpus = encode_corpus(documents, field_names, feature_extractor)
    gold_index = GoldSpanIndex(documents, field_names)
    folds = split_folds(corpus.texts, seed)
    test_folds = []
    if len(folds) > 1:
        truncated_folds = truncate_folds(folds, corpus.token_counts, _MAX_TEST_FOLD_TOKENS)
        test_folds = select_test_folds(truncated_folds, gold_index, _CALIBRATION_GOLD_COUNT)
    return TrainingData(documents, fields, corpus, gold_index, folds, test_folds)
