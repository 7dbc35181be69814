"""The lines, table cells and words of a batch of texts, as offsets into their concatenation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_LINE_BREAK = ord("\n")
_TAB = ord("\t")


class Ranges(NamedTuple):
    """Sorted disjoint ranges. Both arrays are int64 of the same shape, and `ends` is exclusive."""

    starts: np.ndarray
    ends: np.ndarray

    def find_containing(self, offsets: np.ndarray) -> np.ndarray:
        """Return the index of the last range that starts at or before each of `offsets`."""
        return self.starts.searchsorted(offsets, "right") - 1


class LineIndex:
    """The concatenation of some texts, with a line break before the first and after each.

    Attributes:
        text: The concatenation.
        document_starts: Int64, shape (document_count + 1,). The offset of each text, and the length of `text`.
        is_space: Bool, shape (len(text),). Whether each character is whitespace.
        is_digit: Bool, shape (len(text),). Whether each character is numeric.
        is_letter: Bool, shape (len(text),). Whether each character is alphabetic.
        words: The runs of characters other than whitespace.
        cells: The runs of words that one space separates.
        lines: The lines that are not blank, without their outer whitespace.
        line_documents: Int64, shape (line_count,). The document of each line.
        line_numbers: Int64, shape (line_count,). The number of line breaks before each line.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        """Concatenate `texts`, and find the offsets of their words, cells and lines."""
        self.text = "\n".join(["", *texts, ""])
        self.document_starts = np.cumsum([1, *(len(text) + 1 for text in texts)])
        self.code_points = np.frombuffer(self.text.encode("utf-32-le", "surrogatepass"), np.uint32)
        characters = self.code_points.view("U1")
        self.is_space = np.strings.isspace(characters)
        self.is_digit = np.strings.isnumeric(characters)
        self.is_letter = np.strings.isalpha(characters)

        edges = np.flatnonzero(self.is_space[1:] != self.is_space[:-1]) + 1
        self.words = Ranges(edges[::2], edges[1::2])
        word_line_numbers = np.flatnonzero(self.code_points == _LINE_BREAK).searchsorted(self.words.starts)
        starts_line = np.diff(word_line_numbers, prepend=0) > 0
        follows_gap = self.is_space[self.words.starts - 2] | (self.code_points[self.words.starts - 1] == _TAB)
        self.lines = self._merge_words(starts_line)
        self.cells = self._merge_words(starts_line | follows_gap)
        self.line_numbers = word_line_numbers[starts_line]
        self.line_documents = self.document_starts.searchsorted(self.lines.starts, "right") - 1

    def _merge_words(self, is_first: np.ndarray) -> Ranges:
        """Return the runs of words that begin where the boolean `is_first`, shape (word_count,), is true."""
        return Ranges(self.words.starts[is_first], self.words.ends[np.roll(is_first, -1)])

    def shift_lines(self, values: np.ndarray, distance: int) -> np.ndarray:
        """Return for each line the entry of `values` of the line `distance` later in its document, or 0."""
        other_lines = (np.arange(len(values)) + distance).clip(0, len(values) - 1)
        has_other_line = (other_lines - np.arange(len(values)) == distance) & (
            self.line_documents[other_lines] == self.line_documents
        )
        return np.where(has_other_line, values[other_lines], 0)
