"""`SpanModel`, which combines the tagger of the fields that repeat with the model of those that occur at most once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from hmmie.core.model_file import ModelPayload
from hmmie.features.extraction import FeatureExtractor
from hmmie.inference.calibration import SpanCalibrator, compute_confidences
from hmmie.inference.candidates import Candidates, find_candidates
from hmmie.inference.serialization import (
    deserialize_calibrator,
    deserialize_weights,
    serialize_calibrator,
    serialize_weights,
)
from hmmie.inference.tagger import Tagger
from hmmie.inference.windows import find_in_windows
from hmmie.records.fields import Field
from hmmie.records.mentions import Mentions
from hmmie.structures import Topology
from hmmie.structures.state_graph import build_state_graph
from hmmie.structures.tagger_features import BAUM_WELCH

# Most models of span labels have no table of line items, and no field that occurs at most once.
lazy from hmmie.inference.rows.selection import RowSelector
lazy from hmmie.inference.single.model import SingleValueModel
lazy from hmmie.inference.single.serialization import deserialize_single_value_model, serialize_single_value_model

#: `dataclass` evaluates annotations, which would trigger the lazy import. An alias defers the evaluation.
type _OptionalSingleValueModel = SingleValueModel | None
type _RowSelectors = Sequence[RowSelector]


class CalibratedTagger(NamedTuple):
    """The model of the fields that repeat.

    Attributes:
        tagger: Finds candidate spans and their posterior probabilities.
        calibrator: Assigns confidences to the candidates and selects the mentions.
        row_selectors: Each selects the mentions of one group of line items, in place of `calibrator`.
    """

    tagger: Tagger
    calibrator: SpanCalibrator
    row_selectors: _RowSelectors = ()

    def find_mentions(self, texts: Sequence[str]) -> Mentions:
        """Return the mentions of `texts`, which may have any length."""
        if self.row_selectors:
            return find_in_windows(self._find_with_rows, texts)
        return find_in_windows(partial(self.calibrator.find_mentions, tagger=self.tagger), texts)

    def _find_with_rows(self, texts: Sequence[str]) -> Mentions:
        """Return the mentions of `texts`, with those of some groups chosen by `row_selectors`."""
        return select_with_rows(texts, find_candidates(self.tagger, texts), self.calibrator, self.row_selectors)


@dataclass(frozen=True, eq=False)
class SpanModel:
    """The models of all fields whose values are spans of the text. A model of categories alone has neither.

    Attributes:
        field_names: The names that the field indices of mentions refer to.
        feature_extractor: The feature sources of both models.
        repeating: The tagger, or None if no field repeats. It covers all fields, since each helps to rule out the
            others, but its mentions of the fields of `single_valued` are discarded.
        single_valued: The model of the fields that occur at most once, or None if there are none.
    """

    field_names: tuple[str, ...]
    feature_extractor: FeatureExtractor
    repeating: CalibratedTagger | None
    single_valued: _OptionalSingleValueModel

    @cached_property
    def _single_field_indices(self) -> np.ndarray:
        """The index in `field_names` of each field of `single_valued`, int32."""
        fields = self.single_valued.fields if self.single_valued else ()
        return np.array([self.field_names.index(field.name) for field in fields], np.int32)

    def find_mentions(self, texts: Sequence[str]) -> Mentions:
        """Return the mentions of all fields in `texts`."""
        if not self.field_names:
            return Mentions.create_empty(texts)
        tagged_mentions = self.repeating.find_mentions(texts) if self.repeating else None
        single_mentions = self.single_valued.find_mentions(texts) if self.single_valued else None
        return merge_mentions(tagged_mentions, single_mentions, self._single_field_indices)

    def add_to_payload(self, payload: ModelPayload) -> None:
        """Add the components to the payload of an extractor. The order of the keys is part of its fingerprint."""
        if self.repeating:
            payload.add_child("weights", serialize_weights(self.repeating.tagger.weights))
        payload.add_child("lexicon", self.feature_extractor.to_payload())
        if self.repeating:
            payload.add_child("chooser", serialize_calibrator(self.repeating.calibrator))
            for selector_index, selector in enumerate(self.repeating.row_selectors):
                payload.add_child(f"rows_{selector_index}", selector.to_payload())
        if self.single_valued:
            payload.add_child("single_values", serialize_single_value_model(self.single_valued))

    @classmethod
    def from_payload(cls, payload: ModelPayload, fields: Sequence[Field], topology: Topology) -> Self:
        """Return the models of `fields` in the payload of an extractor, or raise ValueError if it is inconsistent."""
        field_names = tuple(field.name for field in fields)
        feature_extractor = FeatureExtractor.from_payload(payload.get_child("lexicon"))
        single_valued = None
        if "single_values" in payload.settings:
            single_valued = deserialize_single_value_model(
                payload.get_child("single_values"), fields, feature_extractor
            )
        repeating = None
        if len(single_valued.fields if single_valued else ()) < len(fields):
            weights = deserialize_weights(payload.get_child("weights"))
            tagger = Tagger(build_state_graph(topology, field_names), feature_extractor, weights)
            calibrator = deserialize_calibrator(payload.get_child("chooser"), len(fields))
            selector_keys = [key for key in payload.settings if key.startswith("rows_")]
            repeating = CalibratedTagger(
                tagger,
                calibrator._replace(is_generative=payload.settings["method"] == BAUM_WELCH),
                [RowSelector.from_payload(payload.get_child(key), fields) for key in selector_keys],
            )
        return cls(field_names, feature_extractor, repeating, single_valued)


def select_with_rows(
    texts: Sequence[str], candidates: Candidates, calibrator: SpanCalibrator, row_selectors: _RowSelectors
) -> Mentions:
    """Return the mentions among the `candidates` of `texts`. `row_selectors` choose those of their groups."""
    mentions = calibrator.select_mentions(texts, candidates)
    for selector in row_selectors:
        confidences = compute_confidences(calibrator.weights, candidates.field_indices, candidates.calibration_features)
        row_mentions = selector.select_mentions(texts, candidates, confidences)
        mentions = merge_mentions(mentions, row_mentions, np.array(selector.group))
    return mentions


def merge_mentions(tagged: Mentions | None, single: Mentions | None, single_field_indices: np.ndarray) -> Mentions:
    """Return the mentions `tagged`, with those of the fields `single_field_indices` replaced by `single`.

    Of two overlapping mentions from different models, the less confident one is dropped and counts as a probable miss.

    Args:
        tagged: The mentions of a tagger of all fields, or None if `single` covers all fields.
        single: The mentions of some fields by another model, in the same documents, or None if there is none.
        single_field_indices: Integers, shape (single_field_count,). The index in `tagged` of each field of `single`.
    """
    if tagged is None or single is None:
        mentions = tagged or single
        assert mentions is not None
        return mentions
    is_retained = ~np.isin(tagged.field_index, single_field_indices)
    document_indices = np.r_[tagged.document_index[is_retained], single.document_index]
    field_indices = np.r_[tagged.field_index[is_retained], single_field_indices[single.field_index]]
    starts = np.r_[tagged.start[is_retained], single.start]
    ends = np.r_[tagged.end[is_retained], single.end]
    confidences = np.r_[tagged.confidence[is_retained], single.confidence]
    miss_probabilities = tagged.miss_probability.copy()
    miss_probabilities[:, single_field_indices] = single.miss_probability

    text_offsets = np.cumsum([0, *map(len, tagged.texts)])[document_indices]
    is_dropped = _mark_dropped_overlaps(text_offsets + starts, text_offsets + ends, confidences, int(is_retained.sum()))
    dropped_cells = (document_indices[is_dropped], field_indices[is_dropped])
    np.maximum.at(miss_probabilities, dropped_cells, confidences[is_dropped])
    order = np.lexsort((starts, document_indices))
    order = order[~is_dropped[order]]
    return Mentions(
        texts=tagged.texts,
        offsets=document_indices[order].searchsorted(np.arange(len(tagged.texts) + 1)),
        field_index=field_indices[order].astype(np.int32),
        start=starts[order],
        end=ends[order],
        confidence=confidences[order],
        miss_probability=miss_probabilities,
        token_count=tagged.token_count,
        unseen_token_count=tagged.unseen_token_count,
    )


def _mark_dropped_overlaps(
    starts: np.ndarray, ends: np.ndarray, confidences: np.ndarray, tagged_count: int
) -> np.ndarray:
    """Return a mask of the mentions that are dropped for overlapping a more confident mention of the other model.

    `starts` and `ends` are offsets into the concatenated texts. The first `tagged_count` mentions are the tagger's,
    sorted and disjoint, and are the ones dropped in a tie.
    """
    is_dropped = np.zeros(len(starts), bool)
    first_overlap_indices = ends[:tagged_count].searchsorted(starts[tagged_count:], "right")
    end_overlap_indices = starts[:tagged_count].searchsorted(ends[tagged_count:])
    for single_index in np.flatnonzero(first_overlap_indices < end_overlap_indices).tolist():
        overlap_slice = slice(first_overlap_indices[single_index], end_overlap_indices[single_index])
        if confidences[overlap_slice].max() > confidences[tagged_count + single_index]:
            is_dropped[tagged_count + single_index] = True
        else:
            is_dropped[overlap_slice] = True
    return is_dropped
