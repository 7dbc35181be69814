"""The hash functions and both hash tables."""

import numpy as np
import pytest

from hmmie.jit.hash_table import build_cuckoo_table, compute_table_size, extend_hash, find_slot, hash_pair, look_up_key


def test_hash_values_match_model_format_1():
    assert extend_hash(1, 2) == 15755400384957978899
    assert hash_pair(1, 2) == 1749257409


@pytest.mark.parametrize("key_count", [0, 1, 7, 5000])
def test_cuckoo_table_matches_dict(key_count):
    rng = np.random.default_rng(key_count)
    keys = np.unique(rng.integers(2**32, size=key_count, dtype=np.uint32))
    values = rng.integers(1, 2**32, size=len(keys))
    expected_values = dict(zip(keys.tolist(), values.tolist(), strict=True))
    queries = np.concatenate([keys, keys ^ 1, rng.integers(2**32, size=100, dtype=np.uint32)])

    table = build_cuckoo_table(keys, values)

    assert [look_up_key(table, key) for key in queries] == [expected_values.get(key, 0) for key in queries.tolist()]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (np.array([2, 1], np.uint32), "distinct and sorted"),
        (np.array([1, 1], np.uint32), "distinct and sorted"),
        (np.array([1, 2], np.int64), "dtype int64"),
        (np.array([[1, 2]], np.uint32), "shape"),
    ],
)
def test_build_cuckoo_table_rejects_invalid_keys(keys, message):
    with pytest.raises(ValueError, match=message):
        build_cuckoo_table(keys)


def test_find_slot_retrieves_every_inserted_key():
    keys = np.unique(np.random.default_rng(0).integers(1, 2**32, size=500, dtype=np.uint32))
    slots = np.zeros(compute_table_size(len(keys)), np.uint32)
    for key in keys:
        slots[find_slot(slots, key)] = key
    assert [slots[find_slot(slots, key)] for key in keys] == keys.tolist()
