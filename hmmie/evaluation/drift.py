"""Detection of data drift: a shift between the held-out training documents and the documents of a run."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document
from hmmie.evaluation.drift_groups import find_unfamiliar_groups
from hmmie.evaluation.text_profile import TextProfile
from hmmie.features.text_sketch import SKETCH_LENGTH
from hmmie.records.mentions import Mentions

_UNSEEN_FRACTION_COLUMN = 0
_MEAN_CONFIDENCE_COLUMN = 1
#: Each field has a column from this one on, which is 1 for a document that has a mention of the field.
_FIRST_FILL_RATE_COLUMN = 2
_MOMENT_COUNT = 3

#: A statistic is tested only if the run has this many documents that define it.
_MIN_DOCUMENT_COUNT = 20
#: A change of a mean is significant if it exceeds this many standard errors.
_MIN_Z_SCORE = 3.5
# A significant change is reported only if it also exceeds the minimum effect size of its statistic.
_MIN_UNSEEN_FRACTION_INCREASE = 0.1
_MIN_CONFIDENCE_DECREASE = 0.1
_MIN_FILL_RATE_CHANGE = 0.2

_MAX_SAMPLE_SIZE = 1000
_PRIORITY_COUNT = 1 << 32
#: `_PRIORITY_COUNT` divided by the golden ratio. Its multiples are spread evenly.
_PRIORITY_STEP = 0x9E3779B9
_EXCERPT_LENGTH = 60


class SampledText(NamedTuple):
    """The start of the `text` of the document `name`. A sample is the texts of the lowest pseudo-random `priority`."""

    priority: int
    name: str
    text: str


class DriftStatistics(NamedTuple):
    """The raw moments of per-document statistics. They are sums, so the statistics of batches can be merged.

    Attributes:
        moments: Float64, shape (3, 2 + field_count). The rows are the document count, the sum and the sum of
            squares. The columns are the fraction of unseen tokens, the mean confidence, and a fill indicator for
            each field.
        sample: A uniform sample of at most `_MAX_SAMPLE_SIZE` documents. A model file does not store it.
    """

    moments: np.ndarray
    sample: Sequence[SampledText] = ()

    @classmethod
    def from_mentions(cls, mentions: Mentions, documents: Sequence[Document] = ()) -> DriftStatistics:
        """Compute the statistics of the texts of `mentions`. Any `documents` supply their names."""
        document_indices = mentions.document_index
        mention_counts = np.diff(mentions.offsets)
        document_count, field_count = mentions.miss_probability.shape
        confidence_sums = np.bincount(document_indices, mentions.confidence, document_count)

        values = np.zeros((document_count, _FIRST_FILL_RATE_COLUMN + field_count))
        values[:, _UNSEEN_FRACTION_COLUMN] = mentions.unseen_token_count / np.maximum(mentions.token_count, 1)
        values[:, _MEAN_CONFIDENCE_COLUMN] = confidence_sums / np.maximum(mention_counts, 1)
        values[document_indices, _FIRST_FILL_RATE_COLUMN + mentions.field_index] = 1

        sample_sizes = np.full(values.shape[1], document_count)
        sample_sizes[_UNSEEN_FRACTION_COLUMN] = np.count_nonzero(mentions.token_count)
        sample_sizes[_MEAN_CONFIDENCE_COLUMN] = np.count_nonzero(mention_counts)
        moments = np.stack([sample_sizes, values.sum(axis=0), (values * values).sum(axis=0)])
        return cls(moments, _sample_texts(mentions.texts, documents))

    def merge(self, other: DriftStatistics | None) -> DriftStatistics:
        """Return the statistics of the documents of both `self` and `other`."""
        if other is None:
            return self
        return DriftStatistics(self.moments + other.moments, sorted([*self.sample, *other.sample])[:_MAX_SAMPLE_SIZE])

    def to_json(self) -> list[list[float]]:
        """Return the moments as a model file stores them."""
        return self.moments.tolist()

    @classmethod
    def from_json(cls, stored: list[list[float]], field_count: int) -> DriftStatistics:
        """Invert `to_json`. It raises ValueError if the size of `stored` does not match `field_count`."""
        return cls(np.array(stored, float).reshape(_MOMENT_COUNT, _FIRST_FILL_RATE_COLUMN + field_count))


def _sample_texts(texts: Sequence[str], documents: Sequence[Document]) -> list[SampledText]:
    """Return the sample of one batch, in ascending order of priority."""
    seed = zlib.crc32(texts[0][:SKETCH_LENGTH].encode(errors="replace")) if texts else 0
    priorities = (seed + np.arange(len(texts)) * _PRIORITY_STEP) % _PRIORITY_COUNT
    indices = priorities.argsort()[:_MAX_SAMPLE_SIZE]
    return [
        SampledText(
            priority, documents[index].location if documents else f"text {index + 1}", texts[index][:SKETCH_LENGTH]
        )
        for index, priority in zip(indices.tolist(), priorities[indices].tolist(), strict=True)
    ]


def detect_drift(
    reference: DriftStatistics, run: DriftStatistics, field_names: Sequence[str], profile: TextProfile | None
) -> list[str]:
    """Return a message for each group of unfamiliar documents in `run`, followed by the changes of its statistics.

    The statistics alone raise false alarms, so they decide only for a model without a `profile`.
    """
    if profile is None:
        return _describe_changes(reference, run, field_names)
    group_messages = _describe_groups(profile, run)
    return group_messages and [*group_messages, *_describe_changes(reference, run, field_names)]


def _describe_groups(profile: TextProfile, run: DriftStatistics) -> list[str]:
    """Return a message with the size and an example of each group of unfamiliar documents in `run`."""
    document_count = int(run.moments[0, _FIRST_FILL_RATE_COLUMN])
    sample = [sampled for sampled in run.sample if sampled.text.strip()]
    messages = []
    for group in find_unfamiliar_groups(profile, [sampled.text for sampled in sample]):
        size = f"{round(len(group.text_indices) * document_count / len(run.sample)):,} of {document_count:,} documents"
        if len(run.sample) < document_count:
            size = f"about {size}"
        description = "resemble each other" if group.is_cohesive else "are unfamiliar in various ways"
        example = sample[group.text_indices[0]]
        excerpt = " ".join(example.text.split())[:_EXCERPT_LENGTH]
        messages.append(f"{size} {description}, such as {example.name}: {excerpt!r}")
    return messages


def _describe_changes(reference: DriftStatistics, run: DriftStatistics, field_names: Sequence[str]) -> list[str]:
    """Return a message for each statistic whose mean in `run` differs from `reference`, by a two-sample z-test.

    Fewer unseen tokens or a higher confidence is not reported. A fill rate is reported in both directions.
    """
    reference_means = _compute_means(reference)
    run_means = _compute_means(run)
    changes = run_means - reference_means
    min_significant_changes = _compute_min_significant_changes(reference, run)
    messages = []

    def report_change(column: int, change: float, min_change: float, prefix: str, suffix: str) -> None:
        """Append a message with both means of `column` if `change` is significant and exceeds `min_change`."""
        if change > max(min_change, min_significant_changes[column]):
            run_text = f"{prefix}{run_means[column]:.0%}{suffix}"
            messages.append(f"{run_text}, against {reference_means[column]:.0%} in training")

    column = _UNSEEN_FRACTION_COLUMN
    report_change(column, changes[column], _MIN_UNSEEN_FRACTION_INCREASE, "", " of the words are new to the model")
    column = _MEAN_CONFIDENCE_COLUMN
    report_change(column, -changes[column], _MIN_CONFIDENCE_DECREASE, "mean confidence is ", "")
    for column, name in enumerate(field_names, _FIRST_FILL_RATE_COLUMN):
        report_change(column, abs(changes[column]), _MIN_FILL_RATE_CHANGE, f"{name} is filled in ", " of documents")
    return messages


def _compute_means(statistics: DriftStatistics) -> np.ndarray:
    """Return the mean of each column of `statistics`, or 0 for a column without documents."""
    sample_sizes, sums, _ = statistics.moments
    return sums / np.maximum(sample_sizes, 1)


def _compute_min_significant_changes(reference: DriftStatistics, run: DriftStatistics) -> np.ndarray:
    """Return the difference of means that is significant in each column, or infinity if a sample is too small."""
    reference_sizes, _, _ = reference.moments
    run_sizes, _, _ = run.moments
    pooled_sizes, pooled_sums, pooled_squares = reference.moments + run.moments
    pooled_sizes = np.maximum(pooled_sizes, 1)
    pooled_variances = np.maximum(pooled_squares / pooled_sizes - (pooled_sums / pooled_sizes) ** 2, 0)
    standard_errors = np.sqrt(pooled_variances * (1 / np.maximum(reference_sizes, 1) + 1 / np.maximum(run_sizes, 1)))
    is_testable = (reference_sizes > 0) & (run_sizes >= _MIN_DOCUMENT_COUNT)
    return np.where(is_testable, _MIN_Z_SCORE * standard_errors, np.inf)
