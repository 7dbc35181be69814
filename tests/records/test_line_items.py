"""Tests of the segmentation of repeating fields into line items."""

import math
import random
from itertools import combinations, pairwise

import pytest

from hmmie.records.aggregation import build_records
from hmmie.records.fields import Field
from hmmie.records.line_items import find_row_starts
from tests.records.helpers import build_mentions

SEPARATOR_COSTS = {" ": 0, ", ": 11, "\n": 12}
FIELDS = [
    Field(name, is_multivalued=True, group_id=0, group_rank=rank)
    for rank, name in enumerate(["count", "product", "city"])
]


@pytest.mark.parametrize(
    ("markup", "expected_items"),
    [
        ("[count 3] [product tea] to [city Ayr], [count 5] [product oats] to [city Ely]", ["3 tea Ayr", "5 oats Ely"]),
        ("3 [product tea] to [city Ayr], [count 5] [product oats] to [city Ely]", ["None tea Ayr", "5 oats Ely"]),
        (
            "[count 3] [product tea] to Ayr, [count 5] oats to [city Ely], [count 1] [product rye]",
            ["3 tea None", "5 None Ely", "1 rye None"],
        ),
        ("to [city Ayr] [count 3] [product tea]; to [city Ely] [count 5] [product oats]", ["3 tea Ayr", "5 oats Ely"]),
    ],
)
def test_line_items_stay_aligned_after_missed_mention(markup, expected_items):
    records = build_records(build_mentions(markup, FIELDS), FIELDS)
    item_values = [records.get_mention_values(indices, "value") for indices in records.line_items.mention_indices]
    assert [" ".join(map(str, values)) for values in item_values] == expected_items


def compute_naive_cost(rows):
    """Return the cost that a model of format 1 gives `rows`, each a list of (rank, preceding separator)."""
    if any(len({rank for rank, _ in row}) < len(row) for row in rows):
        return math.inf
    return 20 * len(rows) + sum(
        10 * (rank < previous_rank) + SEPARATOR_COSTS[separator]
        for row in rows
        for (previous_rank, _), (rank, separator) in pairwise(row)
    )


@pytest.mark.parametrize("seed", range(60))
def test_format_1_rows_are_the_cheapest_with_the_longest_last(seed):
    generator = random.Random(seed)
    steps = [(generator.randrange(3), generator.choice(list(SEPARATOR_COSTS))) for _ in range(8)]
    markup = "".join(f"{separator}[{FIELDS[rank].name} x]" for rank, separator in steps)
    segmentations = [(0, *starts) for count in range(8) for starts in combinations(range(1, 8), count)]
    expected_starts = min(
        segmentations,
        key=lambda starts: (compute_naive_cost([steps[a:b] for a, b in pairwise((*starts, 8))]), starts[::-1]),
    )
    assert sorted(set(find_row_starts(build_mentions(markup, FIELDS), FIELDS).tolist())) == list(expected_starts)
