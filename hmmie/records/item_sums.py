"""The check that the amounts of a document's line items add up to one of its fields."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import NamedTuple

import numpy as np

from hmmie.records.fields import Field
from hmmie.records.line_items import LineItems
from hmmie.records.mentions import NO_MENTION
from hmmie.values import ParsedValue

#: A document is flagged only if at least this fraction of the training documents added up.
MIN_CHECKED_SUM_RATE = 0.85


class SumMismatch(NamedTuple):
    """A document whose amounts of the field `amount_index` differ from its field `total_index`."""

    document_index: int
    amount_index: int
    total_index: int
    reason: str


def find_sum_mismatches(
    fields: Sequence[Field], items: LineItems, parsed_values: Sequence[ParsedValue], selected_mentions: np.ndarray
) -> Iterator[SumMismatch]:
    """Yield the documents that have a total, and amounts that should add up to it but do not.

    Args:
        fields: The fields of the batch.
        items: Its line items.
        parsed_values: The value of each mention.
        selected_mentions: `Records.selected_mentions`.
    """
    index_by_name = {field.name: index for index, field in enumerate(fields)}
    for amount_index, field in enumerate(fields):
        relation = field.loop_state and field.loop_state.sum_relation
        if not relation or relation.rate < MIN_CHECKED_SUM_RATE or relation.total_name not in index_by_name:
            continue
        total_index = index_by_name[relation.total_name]
        sums = [Decimal(0)] * len(selected_mentions)
        for document_index, mention_index in np.c_[
            items.document_index, items.mention_indices[:, amount_index]
        ].tolist():
            sums[document_index] += get_amount(parsed_values, mention_index) or 0
        for document_index, mention_index in enumerate(selected_mentions[:, total_index].tolist()):
            total = get_amount(parsed_values, mention_index)
            if total is not None and total != sums[document_index]:
                reason = f"the items add up to {sums[document_index]}, and {relation.total_name} is {total}"
                yield SumMismatch(document_index, amount_index, total_index, reason)


def get_amount(parsed_values: Sequence[ParsedValue], mention_index: int) -> Decimal | None:
    """Return the number at `mention_index`, or None for `NO_MENTION` and for any other value."""
    value = None if mention_index == NO_MENTION else parsed_values[mention_index].value
    return value if isinstance(value, Decimal) else None
