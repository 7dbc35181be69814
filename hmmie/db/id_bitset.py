"""A compact set of database ids."""

from collections.abc import Sequence

import numpy as np

_BITS_PER_BYTE = 8


class IdBitset:
    """A growable set of non-negative integers that takes one bit per possible member."""

    def __init__(self) -> None:
        """Create an empty set."""
        self._bytes = np.zeros(0, np.uint8)

    def add_ids(self, ids: Sequence[int] | np.ndarray) -> None:
        """Add `ids` to the set."""
        byte_indices, bit_indices = np.divmod(np.asarray(ids, np.int64), _BITS_PER_BYTE)
        required_size = int(byte_indices.max(initial=0)) + 1
        if required_size > len(self._bytes):
            self._bytes = np.pad(self._bytes, (0, 2 * required_size - len(self._bytes)))
        np.bitwise_or.at(self._bytes, byte_indices, (1 << bit_indices).astype(np.uint8))

    def to_array(self) -> np.ndarray:
        """Return the members in ascending order. Int64, shape (member_count,)."""
        byte_indices = np.flatnonzero(self._bytes)
        bits = np.unpackbits(self._bytes[byte_indices, None], axis=1, bitorder="little")
        row_indices, bit_indices = np.nonzero(bits)
        return byte_indices[row_indices] * _BITS_PER_BYTE + bit_indices

    def __contains__(self, member: int) -> bool:
        """Return whether `member` has been added."""
        byte_index, bit_index = divmod(member, _BITS_PER_BYTE)
        return byte_index < len(self._bytes) and bool(self._bytes[byte_index] >> bit_index & 1)
