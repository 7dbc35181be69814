"""Splitting, truncation and selection of folds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hmmie.evaluation.gold_index import GoldSpanIndex
from hmmie.training.cross_validation import FOLD_COUNT, select_test_folds, split_folds, truncate_folds
from tests.helpers import parse_markup


@given(st.lists(st.sampled_from("abcdefgh"), min_size=1), st.integers(0, 100))
def test_split_folds_partitions_documents_and_keeps_duplicates_together(texts, seed):
    folds = split_folds(texts, seed)
    assert sorted(np.concatenate(folds)) == list(range(len(texts)))
    assert len(folds) == min(FOLD_COUNT, len(set(texts)))
    distinct_counts = [len({texts[index] for index in fold}) for fold in folds]
    assert sum(distinct_counts) == len(set(texts))
    assert max(distinct_counts) - min(distinct_counts) <= 1


def test_truncate_folds_keeps_document_that_reaches_limit():
    token_counts = np.array([4, 4, 4, 50, 1, 1])
    folds = truncate_folds([np.array([2, 1, 0]), np.array([3, 4]), np.array([5])], token_counts, max_fold_tokens=8)
    assert [fold.tolist() for fold in folds] == [[2, 1], [3], [5]]


@pytest.mark.parametrize(("min_gold_count", "expected_fold_count"), [(2, 1), (3, 2), (100, 3)])
def test_select_test_folds_stops_at_min_gold_count(min_gold_count, expected_fold_count):
    gold_index = GoldSpanIndex([parse_markup("[a x] [a y]")] * 3, ["a"])
    folds = [np.array([index]) for index in range(3)]
    assert len(select_test_folds(folds, gold_index, min_gold_count)) == expected_fold_count
