"""Validation and encoding of a caller's sequences into one array of indices with the offset of each sequence."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hmmie.core.errors import InputError
from hmmie.jit.decorators import jit_compile

#: One sequence, a list of sequences, a matrix with a sequence in each row, or one column as hmmlearn takes it.
type RawSequences = Iterable[Any]
#: Int64 indices or, for an alphabet with names, a list of names.
type DecodedItems = np.ndarray | list[Hashable]

#: Floats are clipped to this magnitude, so that their conversion to int64 is defined.
_MAX_FLOAT_INDEX = 2.0**62


class SequenceBatch(NamedTuple):
    """Concatenated sequences of state or symbol indices.

    Attributes:
        items: Int64, shape (step_count,), C-contiguous and writable.
        offsets: Int64, shape (sequence_count + 1,). Sequence s is `items[offsets[s] : offsets[s + 1]]`.
        max_length: The length of the longest sequence.
    """

    items: np.ndarray
    offsets: np.ndarray
    max_length: int


class Alphabet:
    """The states or the symbols of a model: the indices from 0 to `size - 1`, optionally with names.

    Attributes:
        item_kind: "state" or "symbol", for error messages.
        size: The number of distinct items.
        names: The name of each index, or None.
    """

    def __init__(self, item_kind: str, size: int, names: Sequence[Hashable] | np.ndarray | None = None) -> None:
        """Raise InputError unless `names` is None or has `size` distinct elements."""
        self.item_kind = item_kind
        self.size = size
        self.names: tuple[Hashable, ...] | None = None
        self._index_by_name: dict[Hashable, int] = {}
        if names is None:
            return
        self.names = tuple(names.tolist() if isinstance(names, np.ndarray) else names)
        self._index_by_name = {name: index for index, name in enumerate(self.names)}
        if len(self.names) != size:
            raise InputError(f"{item_kind}s has {len(self.names)} names for {size} {item_kind}s; give one for each")
        if len(self._index_by_name) != size:
            duplicate = next(name for index, name in enumerate(self.names) if self._index_by_name[name] != index)
            raise InputError(f"{item_kind}s contains {duplicate!r} more than once; give distinct names")

    def encode_sequences(self, sequences: RawSequences, lengths: ArrayLike | None) -> SequenceBatch:
        """Return `sequences` as a batch of indices. `lengths` splits one concatenated sequence into several.

        Raises:
            InputError: If an item is not in the alphabet, or `lengths` does not match `sequences`.
        """
        items, lengths = _flatten_sequences(sequences, lengths)
        if self.names is not None:
            items = self._look_up_names(items)
        indices = _convert_to_indices(items, self.item_kind)
        if _has_index_out_of_range(indices, self.size):
            step = int(np.argmax((indices < 0) | (indices >= self.size)))
            raise InputError(
                f"{self.item_kind} {indices[step]} at step {step} is not in this model; use 0 to {self.size - 1}"
            )
        return build_sequence_batch(indices, lengths)

    def decode_indices(self, indices: np.ndarray) -> DecodedItems:
        """Return the names of `indices`, with None for -1, or `indices` itself if the alphabet has no names."""
        if self.names is None:
            return indices
        names_and_none = (*self.names, None)
        return list(map(names_and_none.__getitem__, indices.tolist()))

    def _look_up_names(self, names: Iterable[Hashable]) -> list[int]:
        """Return the index of each of `names`."""
        index_by_name = self._index_by_name
        try:
            return [index_by_name[name] for name in names]
        except (KeyError, TypeError) as error:
            raise InputError(
                f"{error} is not a {self.item_kind} of this model; use the names in its {self.item_kind}s attribute"
            ) from None


def encode_with_inferred_alphabet(
    sequences: RawSequences, lengths: ArrayLike | None, item_kind: str
) -> tuple[SequenceBatch, Alphabet]:
    """Return `sequences` as a batch, and the smallest alphabet that contains their items.

    If all items are integers they are indices. Otherwise they are names, which are sorted by their string form.
    """
    items, lengths = _flatten_sequences(sequences, lengths)
    distinct_items = np.unique(items).tolist() if isinstance(items, np.ndarray) else list(dict.fromkeys(items))
    if all(isinstance(item, int | np.integer) for item in distinct_items):
        alphabet = Alphabet(item_kind, int(max([0, *distinct_items])) + 1)
    else:
        alphabet = Alphabet(item_kind, len(distinct_items), sorted(distinct_items, key=str))
    return alphabet.encode_sequences(items, lengths), alphabet


def build_sequence_batch(indices: np.ndarray, lengths: ArrayLike | None) -> SequenceBatch:
    """Return `indices` split into sequences of the given `lengths`, or as one sequence if `lengths` is None.

    Raises:
        InputError: If `lengths` is not a list of non-negative integers whose sum is the number of `indices`.
    """
    step_count = len(indices)
    if lengths is None:
        return SequenceBatch(indices, np.array((0, step_count)), step_count)
    lengths = np.asarray(lengths)
    if lengths.ndim != 1:
        raise InputError(f"lengths has shape {lengths.shape}; give a list with one length for each sequence")
    if lengths.size and lengths.dtype.kind not in "iu":
        raise InputError(f"lengths has dtype {lengths.dtype}; give integers")
    if lengths.min(initial=0) < 0:
        raise InputError(f"lengths contains {lengths.min()}; give non-negative integers")
    max_length = int(lengths.max(initial=0))
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, dtype=np.int64, out=offsets[1:])
    # The check of `max_length` catches a sum that matches only after integer overflow.
    if offsets[-1] != step_count or max_length > step_count:
        raise InputError(
            f"lengths add up to {sum(lengths.tolist())}, but there are {step_count} steps; correct lengths"
        )
    return SequenceBatch(indices, offsets, max_length)


def _flatten_sequences(
    sequences: RawSequences, lengths: ArrayLike | None
) -> tuple[np.ndarray | list[Any], ArrayLike | None]:
    """Return the concatenated items of `sequences`, and `lengths` or else the lengths that the nesting implies."""
    if isinstance(sequences, np.ndarray):
        if sequences.ndim == 2 and sequences.shape[1] != 1 and lengths is None:
            lengths = np.full(len(sequences), sequences.shape[1])
        elif sequences.ndim != 1 and sequences.shape[1:] != (1,):
            raise InputError(f"the sequences have shape {sequences.shape}; give one list, or a list of lists")
        return sequences.reshape(-1), lengths
    elements = list(sequences)
    if not elements or not isinstance(elements[0], list | np.ndarray):
        return elements, lengths
    row_lengths = list(map(len, elements))
    # Rows of one item each are a column, as in a matrix of shape (step_count, 1).
    if lengths is None and set(row_lengths) != {1}:
        lengths = row_lengths
    return [*(row.ravel().tolist() if isinstance(row, np.ndarray) else row) for row in elements], lengths


def _convert_to_indices(items: ArrayLike, item_kind: str) -> np.ndarray:
    """Return the integer-valued `items` as the one array type that the compiled entry points accept."""
    indices = np.asarray(items)
    if indices.dtype != np.int64:
        hint = f"give integers, or pass {item_kind}s= to name the {item_kind}s of the model"
        if indices.dtype.kind not in "iubf":
            raise InputError(f"the {item_kind}s have dtype {indices.dtype}; {hint}")
        if indices.dtype.kind == "f":
            is_integer = indices == np.floor(indices)
            if not is_integer.all():
                raise InputError(f"{item_kind} {indices[~is_integer][0]} is not an integer; {hint}")
            indices = indices.clip(-_MAX_FLOAT_INDEX, _MAX_FLOAT_INDEX)
        indices = indices.astype(np.int64)
    if indices.flags.c_contiguous and indices.flags.writeable:
        return indices
    return indices.copy()


@jit_compile(allocates=False)
def _has_index_out_of_range(indices: np.ndarray, size: int) -> np.bool_:
    """Return whether any of `indices` is negative or at least `size`. The loop has no early exit, so it vectorizes."""
    is_out_of_range: np.bool_ = np.bool_(False)
    for step in range(len(indices)):
        is_out_of_range |= np.uint64(indices[step]) >= np.uint64(size)
    return is_out_of_range
