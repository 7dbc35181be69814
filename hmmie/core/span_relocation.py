"""Mapping of spans between two texts that have the same words in another order."""

import re
from collections.abc import Iterator
from itertools import takewhile
from operator import eq

#: The number of characters on either side of an occurrence that are compared.
_CONTEXT_LENGTH = 60
_VISIBLE_CHARACTER_PATTERN = re.compile(r"\S")


class SpanRelocator:
    """Finds the spans of one text in another. Whitespace is ignored, since reordering changes it."""

    def __init__(self, old_text: str, new_text: str) -> None:
        """Prepare to map offsets of `old_text` to offsets of `new_text`."""
        self._old_text = old_text
        self._new_text = new_text
        self._old_characters = _remove_whitespace(old_text)
        self._new_characters = _remove_whitespace(new_text)
        self._new_offsets = [match.start() for match in _VISIBLE_CHARACTER_PATTERN.finditer(new_text)]

    def relocate_span(self, start: int, end: int, span_text: str | None = None) -> tuple[int, int] | None:
        """Return the offsets of `old_text[start:end]` in the new text, or None if its words are no longer adjacent.

        Of several occurrences, it prefers whole words, then the longest common context, then the nearest position.
        `span_text` is the form of the span in the new text, if its characters differ there.
        """
        query = _remove_whitespace(self._old_text[start:end] if span_text is None else span_text)
        old_index = len(_remove_whitespace(self._old_text[:start]))

        def rank_occurrence(new_index: int) -> tuple[bool, int, int]:
            """Return a key that is greatest for the best occurrence."""
            is_whole = self._is_boundary(new_index) and self._is_boundary(new_index + len(query))
            return is_whole, self._measure_context(old_index, new_index, len(query)), -abs(new_index - old_index)

        best_index = max(self._iter_occurrences(query), key=rank_occurrence, default=None) if query else None
        if best_index is None:
            return None
        return self._new_offsets[best_index], self._new_offsets[best_index + len(query) - 1] + 1

    def _iter_occurrences(self, query: str) -> Iterator[int]:
        """Yield each index of `query` in the new text without whitespace."""
        index = -1
        while (index := self._new_characters.find(query, index + 1)) >= 0:
            yield index

    def _is_boundary(self, new_index: int) -> bool:
        """Return whether the character at `new_index` does not continue a run of letters or of digits."""
        if not 0 < new_index < len(self._new_offsets):
            return True
        offset = self._new_offsets[new_index]
        pair = self._new_text[offset - 1 : offset + 1]
        return not (pair.isalpha() or pair.isdigit())

    def _measure_context(self, old_index: int, new_index: int, length: int) -> int:
        """Return the number of equal characters around two occurrences of `length` characters."""
        occurrences = ((self._old_characters, old_index), (self._new_characters, new_index))
        prefixes = [characters[max(0, index - _CONTEXT_LENGTH) : index][::-1] for characters, index in occurrences]
        suffixes = [characters[index + length : index + length + _CONTEXT_LENGTH] for characters, index in occurrences]
        return _measure_common_prefix(*prefixes) + _measure_common_prefix(*suffixes)


def _remove_whitespace(text: str) -> str:
    """Return `text` without whitespace."""
    return "".join(text.split())


def _measure_common_prefix(first_text: str, second_text: str) -> int:
    """Return the length of the longest common prefix of two texts."""
    return sum(takewhile(bool, map(eq, first_text, second_text, strict=False)))
