"""Aggregation of mentions into records: one value, or one list of values, per document and field.

A *cell* is a pair of a document and a field, with the index `document_index * field_count + field_index`. A *candidate*
is one distinct value in a cell. Its odds are the sum of its mentions' odds, so repeated mentions reinforce each other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import numpy as np

from hmmie.records.direct_values import parse_direct_values
from hmmie.records.fields import Field
from hmmie.records.item_sums import find_sum_mismatches
from hmmie.records.line_items import LineItems, build_line_items
from hmmie.records.mentions import NO_MENTION, Mentions
from hmmie.records.spans import Timestamps, parse_mentions
from hmmie.records.text_variants import are_text_variants
from hmmie.values import ParsedValue

#: A cell, empty or not, is uncertain below this confidence. Without `Field.review_threshold`, its record needs review.
REVIEW_THRESHOLD = 0.9
#: Scales the odds of a candidate that failed to parse, when it competes with the other candidates of its cell.
_PARSE_FAILURE_WEIGHT = 0.02
#: The limit for a parse failure or for ambiguous boundaries. Such a cell needs review under any threshold.
MAX_FLAGGED_CONFIDENCE = 0.5
#: Keeps the odds finite for a confidence of 1, which a reviewer's correction has.
_ODDS_EPSILON = 1e-9
#: Rounding to this many decimals gives a record whose cells are all corrected the confidence 1 again.
_ROW_CONFIDENCE_DECIMALS = 6

#: The name of an attribute of `ParsedValue`.
type ValueAttribute = Literal["value", "serialized", "currency", "failure_reason"]


@dataclass(slots=True)
class Records:
    """The records of a batch, one per document.

    Attributes:
        fields: The fields, in column order.
        surface_texts: The text of each mention.
        parsed_values: The parsed value of each mention.
        selected_mentions: Int64, shape (document_count, field_count). The index of the mention that gives the cell's
            value, or `NO_MENTION`.
        confidence: Float64, shape (document_count, field_count). The probability that the cell is correct.
        multivalued_mentions: By the index of a multivalued field, for each document, the index of one mention per
            distinct value, in text order.
        line_items: The rows formed by fields that repeat together.
        direct_values: By field index, the values of each document that no mention gives, such as a category.
    """

    fields: Sequence[Field]
    surface_texts: list[str]
    parsed_values: list[ParsedValue]
    selected_mentions: np.ndarray
    confidence: np.ndarray
    multivalued_mentions: dict[int, list[list[int]]]
    line_items: LineItems
    direct_values: dict[int, list[list[ParsedValue]]]

    @property
    def error_probability(self) -> np.ndarray:
        """The probability that a record has an incorrect cell: float64, shape (document_count,)."""
        return 1 - self.confidence.prod(axis=1)

    @property
    def needs_review(self) -> np.ndarray:
        """Whether a record is too uncertain to accept: bool, shape (document_count,)."""
        return flag_uncertain_records(self.confidence, self.fields)

    def get_field_values(self, field_index: int, attribute: ValueAttribute) -> list[Any]:
        """Return `attribute` of the field's value in each document: a list if multivalued, and None if absent.

        The lists of the fields of one group line up: each has an entry for every line item. In a model of format 1
        they hold the distinct values.
        """
        if self.fields[field_index].loop_state is not None:
            return self._list_item_values(field_index, attribute)
        get_attribute = attrgetter(attribute)
        is_multivalued = field_index in self.multivalued_mentions
        values: list[Any]
        if is_multivalued:
            values = [
                [get_attribute(self.parsed_values[index]) for index in mention_indices] or None
                for mention_indices in self.multivalued_mentions[field_index]
            ]
        else:
            values = self.get_mention_values(self.selected_mentions[:, field_index], attribute)
        for document_index, cell in enumerate(self.direct_values.get(field_index, ())):
            if cell:
                values[document_index] = list(map(get_attribute, cell)) if is_multivalued else get_attribute(cell[0])
        return values

    def _list_item_values(self, field_index: int, attribute: ValueAttribute) -> list[list[Any] | None]:
        """Return `get_item_values` by document, with None for a document that has no mention of the field."""
        items = self.line_items
        values = self.get_item_values(field_index, attribute)
        lists: list[list[Any] | None] = [[] if indices else None for indices in self.multivalued_mentions[field_index]]
        item_indices = np.flatnonzero(items.group_id == self.fields[field_index].group_id)
        for item_index, document_index in zip(
            item_indices.tolist(), items.document_index[item_indices].tolist(), strict=True
        ):
            if (document_values := lists[document_index]) is not None:
                document_values.append(values[item_index])
        # A reviewer may have typed a value without assigning it to an item.
        listed_mentions = {*items.mention_indices[:, field_index].tolist()}.union(*items.continuations.values())
        for document_values, mention_indices in zip(lists, self.multivalued_mentions[field_index], strict=True):
            if document_values is not None and not listed_mentions.issuperset(mention_indices):
                other_indices = [index for index in mention_indices if index not in listed_mentions]
                document_values += self.get_mention_values(np.array(other_indices), attribute)
        return lists

    def get_item_values(self, field_index: int, attribute: ValueAttribute) -> list[Any]:
        """Return `attribute` of the field's value in each line item, or None. A wrapped value is joined by spaces."""
        items = self.line_items
        mention_indices = items.mention_indices[:, field_index]
        values = self.get_mention_values(mention_indices, attribute)
        if items.continuations:
            for item_index, first_mention in enumerate(mention_indices.tolist()):
                if first_mention in items.continuations:
                    parsed = self.parse_wrapped_value(self.fields[field_index], first_mention)
                    values[item_index] = getattr(parsed, attribute)
        return values

    def parse_wrapped_value(self, field: Field, first_mention: int) -> ParsedValue:
        """Return the value of all mentions of the item cell of `field` that `first_mention` begins."""
        lines = [self.parsed_values[index].serialized for index in self.line_items.list_cell_mentions(first_mention)]
        return field.parse(" ".join(filter(None, lines)))

    def get_mention_values(self, mention_indices: np.ndarray, attribute: ValueAttribute) -> list[Any]:
        """Return `attribute` of the parsed value at each of `mention_indices`, and None for `NO_MENTION`."""
        parsed_values = self.parsed_values
        attribute_index = ParsedValue._fields.index(attribute)
        return [
            None if index == NO_MENTION else parsed_values[index][attribute_index] for index in mention_indices.tolist()
        ]


class _Candidates(NamedTuple):
    """The distinct values of all cells, sorted by cell. Each array has the shape (candidate_count,).

    Attributes:
        cell_index: Int64. The candidate's cell.
        mention_index: Int64. The mention that represents the candidate: its most confident one that parsed, if any.
        odds: Float64. The sum of the odds of its mentions.
        is_parsed: Bool. Whether the representative mention has a value.
    """

    cell_index: np.ndarray
    mention_index: np.ndarray
    odds: np.ndarray
    is_parsed: np.ndarray

    @property
    def weight(self) -> np.ndarray:
        """The odds with which each candidate competes within its cell."""
        return np.where(self.is_parsed, self.odds, self.odds * _PARSE_FAILURE_WEIGHT)


def flag_uncertain_records(confidence: np.ndarray, fields: Sequence[Field]) -> np.ndarray:
    """Return whether each record needs review, given `Records.confidence` of `fields`."""
    thresholds = [field.review_threshold for field in fields if field.review_threshold is not None]
    if not thresholds:
        return (confidence < REVIEW_THRESHOLD).any(axis=1)
    has_flagged_cell = (confidence <= MAX_FLAGGED_CONFIDENCE).any(axis=1)
    return has_flagged_cell | (confidence.prod(axis=1).round(_ROW_CONFIDENCE_DECIMALS) < max(thresholds))


def build_records(mentions: Mentions, fields: Sequence[Field], timestamps: Timestamps = None) -> Records:
    """Return the result of `aggregate_mentions`, after `flag_uncertain_items`."""
    records = aggregate_mentions(mentions, fields, timestamps)
    flag_uncertain_items(records)
    return records


def aggregate_mentions(mentions: Mentions, fields: Sequence[Field], timestamps: Timestamps = None) -> Records:
    """Parse `mentions` and aggregate them into one record per document.

    Args:
        mentions: The mentions of a batch.
        fields: The fields that `mentions.field_index` refers to.
        timestamps: The time of writing of each document, which resolves relative dates.
    """
    surface_texts = mentions.get_surface_texts()
    parsed_values = parse_mentions(mentions, surface_texts, fields, timestamps)
    is_multivalued = np.array([field.is_multivalued for field in fields])
    candidates = _collect_candidates(mentions, fields, parsed_values, is_multivalued)
    best_indices = _select_best_candidates(candidates)
    selected_mentions = np.full(mentions.miss_probability.shape, NO_MENTION)
    selected_mentions.put(candidates.cell_index[best_indices], candidates.mention_index[best_indices])
    return Records(
        fields=fields,
        surface_texts=surface_texts,
        parsed_values=parsed_values,
        selected_mentions=selected_mentions,
        confidence=_compute_cell_confidences(mentions, candidates, best_indices, is_multivalued),
        multivalued_mentions=_list_multivalued_mentions(mentions, candidates, is_multivalued),
        line_items=build_line_items(mentions, fields),
        direct_values=parse_direct_values(mentions.direct_values, fields),
    )


def flag_uncertain_items(records: Records) -> None:
    """Lower, in place, the confidence of item cells that fail to parse or to add up, unless they are confirmed."""
    items = records.line_items
    if not any(field.loop_state for field in records.fields):
        return
    is_unparsed = np.array([*(parsed.failure_reason is not None for parsed in records.parsed_values), False])
    needs_review = is_unparsed[items.mention_indices] & [field.loop_state is not None for field in records.fields]
    for mismatch in find_sum_mismatches(records.fields, items, records.parsed_values, records.selected_mentions):
        document_index = mismatch.document_index
        field_indices = [mismatch.amount_index, mismatch.total_index]
        items.sum_mismatches.update({(document_index, index): mismatch.reason for index in field_indices})
        unconfirmed_indices = [index for index in field_indices if records.confidence[document_index, index] < 1]
        cells = (document_index, unconfirmed_indices)
        records.confidence[cells] = records.confidence[cells].clip(max=MAX_FLAGGED_CONFIDENCE)
        item_slice = slice(*items.document_index.searchsorted([document_index, document_index + 1]))
        needs_review[item_slice, mismatch.amount_index] = True
    needs_review &= items.cell_confidence < 1
    items.cell_confidence[needs_review] = items.cell_confidence[needs_review].clip(max=MAX_FLAGGED_CONFIDENCE)


def _collect_candidates(
    mentions: Mentions, fields: Sequence[Field], parsed_values: list[ParsedValue], is_multivalued: np.ndarray
) -> _Candidates:
    """Pool the mentions of each cell by value. `is_multivalued` is bool, shape (field_count,)."""
    cell_indices = mentions.document_index * len(fields) + mentions.field_index
    confidences = mentions.confidence.astype(float)
    is_parsed = np.array([parsed.failure_reason is None for parsed in parsed_values], bool)
    # Within a cell, the mentions that parsed come first, in descending order of confidence.
    ranking = np.lexsort((-confidences, ~is_parsed, cell_indices))

    is_text_field = np.array([field.value_type == "text" for field in fields])
    value_ids = _assign_value_ids(
        parsed_values=parsed_values,
        cell_indices=cell_indices,
        single_valued_ranking=ranking[~is_multivalued[mentions.field_index[ranking]]],
        is_textual=is_text_field[mentions.field_index] | ~is_parsed,
    )
    candidate_keys = cell_indices * len(value_ids) + value_ids
    _, first_ranks, candidate_indices = np.unique(candidate_keys[ranking], return_index=True, return_inverse=True)
    representatives = ranking[first_ranks]
    mention_odds = confidences / (1 - confidences + _ODDS_EPSILON)
    candidate_odds = np.bincount(candidate_indices, mention_odds[ranking], len(representatives))
    return _Candidates(cell_indices[representatives], representatives, candidate_odds, is_parsed[representatives])


def _assign_value_ids(
    parsed_values: list[ParsedValue],
    cell_indices: np.ndarray,
    single_valued_ranking: np.ndarray,
    is_textual: np.ndarray,
) -> np.ndarray:
    """Return an id for each mention's value: int64 below mention_count, shape (mention_count,).

    Equal keys get equal ids. In a single-valued cell, a variant of the top mention's text gets that mention's id, so
    that "Osei" supports "Dr. Kofi Osei" instead of competing with it.

    Args:
        parsed_values: The parsed value of each mention.
        cell_indices: Int64, shape (mention_count,). The cell of each mention.
        single_valued_ranking: The indices of the mentions of single-valued fields, sorted by cell, best first.
        is_textual: Bool, shape (mention_count,). Whether the key is text, rather than a typed value.
    """
    comparison_keys = [parsed.comparison_key for parsed in parsed_values]
    id_by_key = {key: value_id for value_id, key in enumerate(dict.fromkeys(comparison_keys))}
    value_ids = np.array([id_by_key[key] for key in comparison_keys], np.int64)
    ranked_cells = cell_indices[single_valued_ranking]
    top_mentions = single_valued_ranking[ranked_cells.searchsorted(ranked_cells)]
    is_competing = (value_ids[single_valued_ranking] != value_ids[top_mentions]) & is_textual[single_valued_ranking]
    competing_pairs = np.column_stack((single_valued_ranking, top_mentions))[is_competing]
    for mention_index, top_index in competing_pairs.tolist():
        texts = [parsed_values[index].serialized or comparison_keys[index] for index in (mention_index, top_index)]
        if are_text_variants(*texts):
            value_ids[mention_index] = value_ids[top_index]
    return value_ids


def _select_best_candidates(candidates: _Candidates) -> np.ndarray:
    """Return the index of the candidate of highest weight in each non-empty cell. The earlier mention wins a tie."""
    ranking = np.lexsort((candidates.mention_index, -candidates.weight, candidates.cell_index))
    is_first_in_cell = np.diff(candidates.cell_index[ranking], prepend=-1) > 0
    return ranking[is_first_in_cell]


def _compute_cell_confidences(
    mentions: Mentions, candidates: _Candidates, best_indices: np.ndarray, is_multivalued: np.ndarray
) -> np.ndarray:
    """Return the probability that each cell is correct: float64, shape (document_count, field_count).

    `best_indices` is the result of `_select_best_candidates`, and `is_multivalued` is bool, shape (field_count,).
    """
    # An empty cell is correct if no mention was missed.
    no_miss_probabilities = 1 - mentions.miss_probability.astype(float).ravel()
    cell_count = len(no_miss_probabilities)
    best_cells = candidates.cell_index[best_indices]

    # A single value excludes the other candidates and the outcome that none is correct, whose weight is 1.
    weights = candidates.weight
    total_weights = 1 + np.bincount(candidates.cell_index, weights, cell_count)
    single_value_confidences = no_miss_probabilities.copy()
    single_value_confidences[best_cells] = weights[best_indices] / total_weights[best_cells]

    # A list is correct if no mention was missed and each candidate is correct, with probability odds / (1 + odds).
    log_probabilities = -np.bincount(candidates.cell_index, np.log1p(1 / candidates.odds), cell_count)
    list_confidences = no_miss_probabilities * np.exp(log_probabilities)
    confidences = np.where(np.tile(is_multivalued, len(mentions.texts)), list_confidences, single_value_confidences)

    # A parse failure always needs review, unless a reviewer has confirmed the mention.
    is_stored = is_multivalued[mentions.field_index[candidates.mention_index]]
    is_stored[best_indices] = True
    is_unconfirmed = mentions.confidence[candidates.mention_index] < 1
    failed_cells = candidates.cell_index[is_stored & ~candidates.is_parsed & is_unconfirmed]
    confidences[failed_cells] = np.minimum(confidences[failed_cells], MAX_FLAGGED_CONFIDENCE)
    return confidences.reshape(mentions.miss_probability.shape)


def _list_multivalued_mentions(
    mentions: Mentions, candidates: _Candidates, is_multivalued: np.ndarray
) -> dict[int, list[list[int]]]:
    """Return `Records.multivalued_mentions`. `is_multivalued` is bool, shape (field_count,)."""
    multivalued_mentions: dict[int, list[list[int]]] = {
        field_index: [[] for _ in mentions.texts] for field_index in np.flatnonzero(is_multivalued).tolist()
    }
    is_listed = is_multivalued[mentions.field_index[candidates.mention_index]]
    mention_indices = np.sort(candidates.mention_index[is_listed])
    for mention_index, field_index, document_index in zip(
        mention_indices.tolist(),
        mentions.field_index[mention_indices].tolist(),
        mentions.document_index[mention_indices].tolist(),
        strict=True,
    ):
        multivalued_mentions[field_index][document_index].append(mention_index)
    return multivalued_mentions
