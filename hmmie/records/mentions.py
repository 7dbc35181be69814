"""The extractor's output for a batch of documents, as NumPy columns with no Python object per mention."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, pairwise

import numpy as np

from hmmie.records.direct_values import DirectValues

#: Stands for an absent value in an array of mention indices.
NO_MENTION = -1


@dataclass(slots=True)
class Mentions:
    """The mentions of a batch, sorted by document and then by start offset.

    Attributes:
        texts: The text of each document.
        offsets: Integer, shape (document_count + 1,). Document `d` has the mentions `offsets[d]:offsets[d + 1]`.
        field_index: Integer, shape (mention_count,). The index of each mention's field.
        start: Integer, shape (mention_count,). The offset of each mention's first code point in its text.
        end: Integer, shape (mention_count,). The offset after each mention's last code point.
        confidence: Float, shape (mention_count,). The probability that the field and both offsets are correct.
        miss_probability: Float, shape (document_count, field_count). The probability that the document has a mention
            of the field that is not listed.
        token_count: Integer, shape (document_count,). The number of tokens in each document.
        unseen_token_count: Integer, shape (document_count,). The number of tokens that the model has no weights for.
        normalized_texts: The normalizer's output for each document, or None without a normalizer.
        normalized_surface_texts: The text of each mention in `normalized_texts`, or None without a normalizer.
        direct_values: The cells that no mention gives, such as categories. The `miss_probability` of such a cell is
            the probability that it is incorrect.
    """

    texts: Sequence[str]
    offsets: np.ndarray
    field_index: np.ndarray
    start: np.ndarray
    end: np.ndarray
    confidence: np.ndarray
    miss_probability: np.ndarray
    token_count: np.ndarray
    unseen_token_count: np.ndarray
    normalized_texts: list[str] | None = None
    normalized_surface_texts: list[str] | None = None
    direct_values: DirectValues = frozendict()

    @classmethod
    def create_empty(cls, texts: Sequence[str]) -> Mentions:
        """Return the result for `texts` of a model that extracts no field."""
        no_indices = np.empty(0, np.int32)
        zero_counts = np.zeros(len(texts), np.int64)
        return cls(
            texts=texts,
            offsets=np.zeros(len(texts) + 1, np.int64),
            field_index=no_indices,
            start=no_indices,
            end=no_indices,
            confidence=np.empty(0, np.float32),
            miss_probability=np.empty((len(texts), 0), np.float32),
            token_count=zero_counts,
            unseen_token_count=zero_counts,
        )

    @classmethod
    def concatenate(cls, batches: Sequence[Mentions]) -> Mentions:
        """Return one batch with the documents of all `batches`. Normalized texts are kept only for a single batch."""
        if len(batches) == 1:
            return batches[0]
        mention_counts = np.concatenate([np.diff(batch.offsets) for batch in batches])
        return cls(
            texts=[*batch.texts for batch in batches],
            offsets=np.cumulative_sum(mention_counts, include_initial=True),
            field_index=np.concatenate([batch.field_index for batch in batches]),
            start=np.concatenate([batch.start for batch in batches]),
            end=np.concatenate([batch.end for batch in batches]),
            confidence=np.concatenate([batch.confidence for batch in batches]),
            miss_probability=np.concatenate([batch.miss_probability for batch in batches]),
            token_count=np.concatenate([batch.token_count for batch in batches]),
            unseen_token_count=np.concatenate([batch.unseen_token_count for batch in batches]),
            direct_values={
                field_index: [*batch.direct_values[field_index] for batch in batches]
                for field_index in batches[0].direct_values
            },
        )

    def select_documents(self, document_mask: np.ndarray) -> Mentions:
        """Return the documents that the boolean `document_mask` selects, without their normalized texts."""
        mention_mask = document_mask[self.document_index]
        return Mentions(
            texts=[self.texts[index] for index in np.flatnonzero(document_mask).tolist()],
            offsets=np.cumulative_sum(np.diff(self.offsets)[document_mask], include_initial=True),
            field_index=self.field_index[mention_mask],
            start=self.start[mention_mask],
            end=self.end[mention_mask],
            confidence=self.confidence[mention_mask],
            miss_probability=self.miss_probability[document_mask],
            token_count=self.token_count[document_mask],
            unseen_token_count=self.unseen_token_count[document_mask],
            direct_values={index: list(compress(cells, document_mask)) for index, cells in self.direct_values.items()},
        )

    def select_mentions(self, mention_mask: np.ndarray) -> Mentions:
        """Return all documents with only the mentions that the boolean `mention_mask` selects."""
        normalized_texts = self.normalized_surface_texts
        return replace(
            self,
            offsets=np.cumulative_sum(mention_mask, include_initial=True)[self.offsets],
            field_index=self.field_index[mention_mask],
            start=self.start[mention_mask],
            end=self.end[mention_mask],
            confidence=self.confidence[mention_mask],
            normalized_surface_texts=normalized_texts and list(compress(normalized_texts, mention_mask)),
        )

    @property
    def document_index(self) -> np.ndarray:
        """The index of each mention's document: int64, shape (mention_count,)."""
        return np.arange(len(self.texts)).repeat(self.offsets[1:] - self.offsets[:-1])

    def get_surface_texts(self) -> list[str]:
        """Return the text of each mention, as it is written in its document."""
        texts = self.texts
        # For a single document, NumPy's call overhead in `document_index` would exceed the cost of the slicing.
        document_indices = self.document_index.tolist() if len(texts) > 1 else [0] * len(self.start)
        locations = zip(document_indices, self.start.tolist(), self.end.tolist(), strict=True)
        return [texts[document_index][start:end] for document_index, start, end in locations]

    def split_by_document[Item](self, items: list[Item]) -> list[list[Item]]:
        """Split `items`, which has one entry per mention, into one list per document."""
        return [items[start:stop] for start, stop in pairwise(self.offsets.tolist())]
