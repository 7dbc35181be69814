"""Discovery of the fields to which the amounts of a group add up."""

from collections.abc import Sequence
from decimal import Decimal

from hmmie.core.documents import Document
from hmmie.evaluation.expected_cells import get_expected_cells
from hmmie.evaluation.item_metrics import ExpectedItem, list_expected_items
from hmmie.records.fields import Field, SumRelation

#: A relation must hold in this fraction, and this number, of the documents that have a total and several amounts.
_MIN_SUM_RATE = 0.2
_MIN_SUM_COUNT = 3
_AMOUNT_TYPES = ("number", "money")
_RATE_DECIMALS = 3


def find_sum_relations(
    documents: Sequence[Document], fields: Sequence[Field], group: Sequence[int]
) -> dict[int, SumRelation]:
    """Return, by index into `fields`, the relation of each field of `group` that adds up to a single-valued field."""
    total_fields = [field for field in fields if field.value_type in _AMOUNT_TYPES and not field.is_multivalued]
    amount_indices = [index for index in group if fields[index].value_type in _AMOUNT_TYPES]
    if not total_fields or not amount_indices:
        return {}
    items_by_document = list_expected_items(documents, fields, group)
    cells_by_document = [get_expected_cells(document, total_fields) for document in documents]
    relations = {}
    for amount_index in amount_indices:
        sums = [_add_amounts(items or [], amount_index) for items in items_by_document]
        candidates = []
        for total_field in total_fields:
            outcomes = [
                any(value.key == amount_sum for value in cells[total_field.name])
                for amount_sum, cells in zip(sums, cells_by_document, strict=True)
                if amount_sum is not None and cells.get(total_field.name)
            ]
            if sum(outcomes) >= max(_MIN_SUM_COUNT, _MIN_SUM_RATE * len(outcomes)):
                candidates.append(SumRelation(total_field.name, round(sum(outcomes) / len(outcomes), _RATE_DECIMALS)))
        if candidates:
            relations[amount_index] = max(candidates, key=lambda relation: relation.rate)
    return relations


def _add_amounts(items: Sequence[ExpectedItem], amount_index: int) -> Decimal | None:
    """Return the sum of the field `amount_index`, or None if an amount is unknown or there are fewer than two."""
    amounts = []
    for item in items:
        if amount_index not in item:
            return None
        if value := item[amount_index]:
            if not isinstance(value.key, Decimal):
                return None
            amounts.append(value.key)
    return sum(amounts, Decimal(0)) if len(amounts) > 1 else None
