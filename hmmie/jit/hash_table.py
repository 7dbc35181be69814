"""Hash functions, an open-addressing table and a cuckoo table for compiled code.

Model files store the results of `extend_hash` and `hash_pair`, so neither function may ever change.
"""

import numpy as np

from hmmie.jit.decorators import jit_compile

#: 2**64 divided by the golden ratio, the multiplier of Fibonacci hashing.
_GOLDEN_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FINALIZER_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
_PAIR_SEED = 0x5BD1E995
_HALF_WIDTH = np.uint64(32)
_MAX_UINT32 = np.uint64(0xFFFFFFFF)
_MIN_TABLE_SIZE = 16
#: Cuckoo insertion with two hash functions fails above a load factor of one half.
_MIN_CUCKOO_SLOTS_PER_KEY = 2.3
_MAX_CUCKOO_EVICTIONS = 500


@jit_compile(inline=True, allocates=False)
def extend_hash(state: int, value: int) -> np.uint64:
    """Return the 64-bit running hash `state` updated with the integer `value`."""
    product = (np.uint64(state) ^ np.uint64(value)) * _GOLDEN_MULTIPLIER
    return product ^ (product >> _HALF_WIDTH)


@jit_compile(inline=True, allocates=False)
def hash_pair(first: int, second: int) -> np.uint32:
    """Return a 32-bit hash of the ordered pair of the low 32 bits of `first` and of `second`."""
    pair = (np.uint64(np.uint32(first)) << _HALF_WIDTH) | np.uint64(np.uint32(second))
    return np.uint32((extend_hash(pair, _PAIR_SEED) * _FINALIZER_MULTIPLIER) >> _HALF_WIDTH)


@jit_compile(inline=True, allocates=False)
def compute_table_size(entry_count: int) -> int:
    """Return the power-of-two size at which an open-addressing table of `entry_count` entries is at most half full."""
    size = _MIN_TABLE_SIZE
    while size < 2 * entry_count:
        size *= 2
    return size


@jit_compile(inline=True, allocates=False)
def find_slot(slots: np.ndarray, key: int) -> np.uint64:
    """Return the index of the slot that holds `key` or, by linear probing, of the empty slot in which to insert it.

    Args:
        slots: The keys of an open-addressing table, with 0 for an empty slot. The length is a power of two, and at
            least one slot is empty.
        key: A nonzero key.
    """
    index_mask = np.uint64(len(slots) - 1)
    slot = ((np.uint64(key) * _GOLDEN_MULTIPLIER) >> _HALF_WIDTH) & index_mask
    while slots[slot] != key and slots[slot] != 0:
        slot = (slot + np.uint64(1)) & index_mask
    return slot


def build_cuckoo_table(keys: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
    """Return a cuckoo hash table (Pagh and Rodler 2001) for `look_up_key`.

    The table is a uint64 array. An entry has its key in the high 32 bits and its value in the low 32, or is 0 if empty.

    Args:
        keys: Uint32, shape (key_count,), strictly increasing.
        values: Positive 32-bit integers, shape (key_count,). The default is the 1-based index of each key.

    Raises:
        ValueError: If `keys` has another dtype, shape or order.
    """
    if keys.dtype != np.uint32:
        raise ValueError(f"keys has dtype {keys.dtype}; expected uint32")
    if keys.ndim != 1:
        raise ValueError(f"keys has shape {keys.shape}; expected one dimension")
    if (keys[1:] <= keys[:-1]).any():
        raise ValueError("keys must be distinct and sorted")
    if values is None:
        values = np.arange(1, len(keys) + 1)
    min_size = int(_MIN_CUCKOO_SLOTS_PER_KEY * len(keys))
    table = np.zeros(max(_MIN_TABLE_SIZE, 1 << min_size.bit_length()), np.uint64)
    while not _insert_entries(keys, values.astype(np.uint64), table):
        table = np.zeros(2 * len(table), np.uint64)
    return table


@jit_compile(inline=True, allocates=False)
def _compute_cuckoo_slots(table: np.ndarray, key: int) -> tuple[np.uint64, np.uint64]:
    """Return the indices of the two slots of the cuckoo `table` that can hold `key`."""
    index_mask = np.uint64(len(table) - 1)
    first_slot = np.uint64(key) & index_mask
    second_slot = ((np.uint64(key) * _GOLDEN_MULTIPLIER) >> _HALF_WIDTH) & index_mask
    return first_slot, second_slot


@jit_compile(inline=True, allocates=False)
def look_up_key(table: np.ndarray, key: int) -> np.uint32:
    """Return the value of `key` in the cuckoo `table`, or 0 if it is absent. The lookup is branch-free."""
    first_slot, second_slot = _compute_cuckoo_slots(table, key)
    shifted_key = np.uint64(key) << _HALF_WIDTH
    # The XOR clears the high 32 bits only of an entry whose key matches, which leaves its value.
    first_entry = table[first_slot] ^ shifted_key
    second_entry = table[second_slot] ^ shifted_key
    first_value = first_entry if first_entry <= _MAX_UINT32 else np.uint64(0)
    second_value = second_entry if second_entry <= _MAX_UINT32 else np.uint64(0)
    return np.uint32(first_value | second_value)


@jit_compile(allocates=False)
def _insert_entries(keys: np.ndarray, values: np.ndarray, table: np.ndarray) -> bool:
    """Insert `keys` and `values` into the empty cuckoo `table`. Return False if an eviction chain is too long."""
    for key_index in range(len(keys)):
        entry = (np.uint64(keys[key_index]) << _HALF_WIDTH) | values[key_index]
        slot, _ = _compute_cuckoo_slots(table, keys[key_index])
        for _eviction in range(_MAX_CUCKOO_EVICTIONS):
            evicted_entry = table[slot]
            table[slot] = entry
            entry = evicted_entry
            if entry == 0:
                break
            first_slot, second_slot = _compute_cuckoo_slots(table, entry >> _HALF_WIDTH)
            slot = second_slot if slot == first_slot else first_slot
        if entry != 0:
            return False
    return True
