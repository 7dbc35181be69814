"""Open-addressing hash tables from 64-bit hashes to logarithms that are quantized to one byte."""

from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.jit.hash_table import extend_hash, find_slot

#: The logarithm that stands for a probability of zero, in nats.
LOG_ZERO = -99

_STEPS_PER_NAT = 5
_MAX_QUANTIZED_VALUE = 127
_MIN_SLOTS_PER_ENTRY = 1.6
_MIN_FREE_SLOTS = 16


class LogTable(NamedTuple):
    """A hash table with a power of two of slots.

    Attributes:
        fingerprints: Uint32, shape (slot_count,). The upper half of each hash, or 0 in an empty slot.
        values: Int8, shape (slot_count,), in steps of 0.2 nats.
    """

    fingerprints: np.ndarray
    values: np.ndarray


def quantize_logs(log_values: np.ndarray) -> np.ndarray:
    """Round `log_values` to int8 steps of 0.2 nats. The range is limited to plus or minus 25.4 nats."""
    return np.rint(log_values * _STEPS_PER_NAT).clip(-_MAX_QUANTIZED_VALUE, _MAX_QUANTIZED_VALUE).astype(np.int8)


def build_log_table(hashes: np.ndarray, quantized_values: np.ndarray) -> LogTable:
    """Map `hashes` to the output of `quantize_logs`. A repeated hash keeps its largest value."""
    slot_count = 1 << int(_MIN_SLOTS_PER_ENTRY * len(hashes) + _MIN_FREE_SLOTS).bit_length()
    table = LogTable(np.zeros(slot_count, np.uint32), np.full(slot_count, -_MAX_QUANTIZED_VALUE - 1, np.int8))
    _insert_entries(table, hashes.astype(np.uint64), quantized_values)
    return table


@jit_inline
def look_up_log(table: LogTable, key_hash: int, default: float) -> float:
    """Return the value of `key_hash` in nats, or `default` if `table` does not contain it."""
    slot = find_slot(table.fingerprints, _compute_fingerprint(key_hash))
    return table.values[slot] / _STEPS_PER_NAT if table.fingerprints[slot] else default


@jit_compile
def look_up_logs(table: LogTable, hashes: np.ndarray, default: float) -> np.ndarray:
    """Return `look_up_log` of each of `hashes`, as float64."""
    log_values = np.empty(len(hashes))
    for index in range(len(hashes)):
        log_values[index] = look_up_log(table, hashes[index], default)
    return log_values


@jit_inline
def hash_bigram(first_word_id: int, second_word_id: int) -> np.uint64:
    """Return the hash of two consecutive words."""
    return extend_hash(extend_hash(first_word_id, 1), second_word_id)


def hash_bigrams(first_word_ids: np.ndarray, second_word_ids: np.ndarray) -> np.ndarray:
    """Return `hash_bigram` of each pair of ids, as uint64."""
    hashes = np.empty(len(first_word_ids), np.uint64)
    _fill_bigram_hashes(first_word_ids.astype(np.int64), second_word_ids.astype(np.int64), hashes)
    return hashes


@jit_inline
def _compute_fingerprint(key_hash: int) -> np.uint32:
    """Return the upper 32 bits of `key_hash`, with the lowest bit set so that the result is not 0."""
    return np.uint32(np.uint64(key_hash) >> np.uint64(32)) | np.uint32(1)


@jit_compile(allocates=False)
def _insert_entries(table: LogTable, hashes: np.ndarray, quantized_values: np.ndarray) -> None:
    """Insert each hash with its value into `table`."""
    for index in range(len(hashes)):
        fingerprint = _compute_fingerprint(hashes[index])
        slot = find_slot(table.fingerprints, fingerprint)
        table.fingerprints[slot] = fingerprint
        table.values[slot] = max(quantized_values[index], table.values[slot])


@jit_compile(allocates=False)
def _fill_bigram_hashes(first_word_ids: np.ndarray, second_word_ids: np.ndarray, hashes: np.ndarray) -> None:
    """Write `hash_bigram` of each pair of ids into `hashes`."""
    for index in range(len(hashes)):
        hashes[index] = hash_bigram(first_word_ids[index], second_word_ids[index])
