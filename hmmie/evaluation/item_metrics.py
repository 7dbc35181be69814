"""The expected line items of labelled documents, and the scores of the stored ones.

An item is correct if all known cells of an expected item of its document equal its own. Order does not matter.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from hmmie.core.documents import Document, KnownValue
from hmmie.evaluation.expected_cells import ExpectedValue, compute_cell_key, list_labelled_spans, parse_known_value
from hmmie.records.aggregation import Records
from hmmie.records.fields import Field
from hmmie.records.item_loop import get_group_name, list_groups
from hmmie.records.line_items import build_line_items
from hmmie.records.mentions import Mentions

#: The known cells of an item by field index. None means that the cell must be NULL.
type ExpectedItem = dict[int, ExpectedValue | None]


class ItemComparison(NamedTuple):
    """The stored items of one group in one document, compared with the expected ones.

    Attributes:
        document_index: The document.
        group_name: The name of the group.
        field_indices: The fields of the group, in the order of its loop.
        correct_count: The number of stored items that are correct.
        incorrect_items: The indices into `Records.line_items` of the other stored items.
        missed_items: The expected items that no stored item equals.
    """

    document_index: int
    group_name: str
    field_indices: list[int]
    correct_count: int
    incorrect_items: list[int]
    missed_items: list[ExpectedItem]

    @property
    def is_correct(self) -> bool:
        """Whether the stored items are exactly the expected ones."""
        return not self.incorrect_items and not self.missed_items


def build_labelled_mentions(documents: Sequence[Document], fields: Sequence[Field]) -> Mentions:
    """Return the labels that `documents` have for the grouped `fields`, as mentions with the confidence 1."""
    index_by_name = {field.name: index for index, field in enumerate(fields) if field.group_id is not None}
    labels = sorted(
        (document_index, span.start, span.end, index_by_name[span.label])
        for document_index, document in enumerate(documents)
        for span in list_labelled_spans(document)
        if span.label in index_by_name
    )
    document_indices, starts, ends, field_indices = np.array(labels, np.int64).reshape(-1, 4).T
    return replace(
        Mentions.create_empty([document.text for document in documents]),
        offsets=document_indices.searchsorted(np.arange(len(documents) + 1)),
        field_index=field_indices,
        start=starts,
        end=ends,
        confidence=np.ones(len(labels)),
        miss_probability=np.zeros((len(documents), len(fields))),
    )


def list_expected_items(
    documents: Sequence[Document], fields: Sequence[Field], group: Sequence[int]
) -> list[list[ExpectedItem] | None]:
    """Return the items of the fields `group` in each document, or None if they are unknown.

    `Document.known_items` takes precedence. Otherwise the loop of the group segments the labelled spans.
    """
    index_by_name = {fields[index].name: index for index in group}
    mentions = build_labelled_mentions(documents, fields)
    surface_texts = mentions.get_surface_texts()
    labelled_items = build_line_items(mentions, fields)
    span_items: list[list[dict[str, KnownValue | None]]] = [[] for _ in documents]
    for item_index in np.flatnonzero(labelled_items.group_id == fields[group[0]].group_id).tolist():
        item: dict[str, KnownValue | None] = {}
        for name, field_index in index_by_name.items():
            cell = labelled_items.list_cell_mentions(labelled_items.mention_indices.item(item_index, field_index))
            item[name] = KnownValue(" ".join(surface_texts[index] for index in cell)) if cell else None
        span_items[labelled_items.document_index[item_index]].append(item)

    expected_items: list[list[ExpectedItem] | None] = []
    for document, document_span_items in zip(documents, span_items, strict=True):
        known_items = [item for item in document.known_items if not index_by_name.keys().isdisjoint(item)]
        if not known_items and not document.unknown.isdisjoint(index_by_name):
            expected_items.append(None)
            continue
        items = [
            {
                index_by_name[name]: value and parse_known_value(value, fields[index_by_name[name]], document)
                for name, value in item.items()
                if name in index_by_name
            }
            for item in known_items or document_span_items
        ]
        # A row of "-" states that the document has no items.
        expected_items.append([item for item in items if any(item.values())])
    return expected_items


def compare_items(documents: Sequence[Document], records: Records) -> Iterator[ItemComparison]:
    """Yield a comparison for each group and each of `documents` whose items of that group are known."""
    fields = records.fields
    items = records.line_items
    for group in list_groups(fields):
        keys_by_field = {
            index: [compute_cell_key(fields[index], value) for value in records.get_item_values(index, "value")]
            for index in group
        }
        stored_items: list[list[int]] = [[] for _ in documents]
        for item_index in np.flatnonzero(items.group_id == fields[group[0]].group_id).tolist():
            stored_items[items.document_index[item_index]].append(item_index)
        group_name = get_group_name(fields[group[0]])
        for document_index, expected_items in enumerate(list_expected_items(documents, fields, group)):
            if expected_items is not None:
                incorrect_items, missed_items = _match_items(
                    stored_items[document_index], expected_items, keys_by_field
                )
                correct_count = len(expected_items) - len(missed_items)
                yield ItemComparison(document_index, group_name, group, correct_count, incorrect_items, missed_items)


def _match_items(
    stored_items: list[int], expected_items: list[ExpectedItem], keys_by_field: dict[int, list[Hashable | None]]
) -> tuple[list[int], list[ExpectedItem]]:
    """Pair equal items, and return the unpaired stored and expected ones. Those with more known cells pair first."""
    missed_items = []
    for known_fields in sorted({tuple(sorted(item)) for item in expected_items}, key=lambda key: (-len(key), key)):
        pending_items = [item for item in expected_items if tuple(sorted(item)) == known_fields]
        expected_keys = [tuple(_get_expected_key(item[index]) for index in known_fields) for item in pending_items]
        unpaired_counts = Counter(expected_keys)
        unpaired_items = []
        for item_index in stored_items:
            key = tuple(keys_by_field[index][item_index] for index in known_fields)
            if unpaired_counts[key]:
                unpaired_counts[key] -= 1
            else:
                unpaired_items.append(item_index)
        stored_items = unpaired_items
        for item, key in zip(pending_items, expected_keys, strict=True):
            if unpaired_counts[key]:
                unpaired_counts[key] -= 1
                missed_items.append(item)
    return stored_items, missed_items


def _get_expected_key(value: ExpectedValue | None) -> Hashable | None:
    """Return the cell key that equals `value`. No stored value equals one that cannot be parsed."""
    if value is None:
        return None
    return value if value.key is None else value.key
