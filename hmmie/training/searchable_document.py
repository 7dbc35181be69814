"""A document indexed by its folded words, for searching regardless of case, accents, spacing and punctuation."""

import re
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import regex

from hmmie.core.documents import Document
from hmmie.core.text_folding import fold_alphanumeric

#: One Han character, a run of other letters, a run of digits, or a fraction such as "½".
_WORD_PATTERN = regex.compile(r"\p{Han}|[[\p{L}\p{M}]--\p{Han}]+|\d+|[¼-¾⅐-⅞]", regex.V1)
#: Matches on either side of a separator between two digits, as in "9.00" or "25/12".
_NUMBER_INTERIOR_PATTERN = re.compile(r"(?<=\d[.,:/])\d|(?<=\d)[.,:/]\d")


class TextRange(NamedTuple):
    """A range of code point offsets in a document. `end` is exclusive."""

    start: int
    end: int


def split_folded_words(text: str) -> list[str]:
    """Return the words of `text`, case-folded and without accents."""
    return [word.lower() if word.isascii() else fold_alphanumeric(word) for word in _WORD_PATTERN.findall(text)]


class SearchableDocument:
    """A document with its folded words and their offsets.

    The indices are built on first use, so a document without a row in a sheet costs nothing.

    Attributes:
        document: The original document.
        text: The text of `document`.
    """

    def __init__(self, document: Document) -> None:
        """Wrap `document`."""
        self.document = document
        self.text = document.text

    @cached_property
    def word_ranges(self) -> list[TextRange]:
        """The range of each word in `text`."""
        return [TextRange(*match.span()) for match in _WORD_PATTERN.finditer(self.text)]

    @cached_property
    def words(self) -> list[str]:
        """Each word, case-folded and without accents."""
        return split_folded_words(self.text)

    @cached_property
    def word_indices(self) -> dict[str, list[int]]:
        """The indices into `words` of each distinct word, which is stripped of leading zeros."""
        word_indices: dict[str, list[int]] = {}
        for word_index, word in enumerate(self.words):
            word_indices.setdefault(word.lstrip("0"), []).append(word_index)
        return word_indices

    @cached_property
    def folded_text(self) -> str:
        """The concatenation of `words`."""
        return "".join(self.words)

    @cached_property
    def folded_offsets(self) -> list[int]:
        """The offset of each word in `folded_text`, followed by the length of `folded_text`."""
        return list(accumulate(map(len, self.words), initial=0))

    def splits_number(self, start: int, end: int) -> bool:
        """Return whether the range from `start` to `end` begins or ends inside a number, as "00" does in "9.00"."""
        starts_inside = _NUMBER_INTERIOR_PATTERN.match(self.text, start) is not None and self.text[start].isdigit()
        ends_inside = _NUMBER_INTERIOR_PATTERN.match(self.text, end) is not None
        return starts_inside or ends_inside
