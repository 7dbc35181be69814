"""The test for two mentions of a text field that name the same entity at different lengths."""

import re

#: A number with its decimals, an ideograph, or a run of other letters.
_WORD_PATTERN = re.compile(r"\d+(?:[.,]\d+)*|[\u3040-\u30ff\u3400-\u9fff]|[^\W\d_\u3040-\u30ff\u3400-\u9fff]+")


def are_text_variants(first_text: str, second_text: str) -> bool:
    """Return whether the words of one text occur consecutively in the other.

    "Osei" is a variant of "Dr. Kofi Osei". "male" is not a variant of "female", nor "Room 12" of "Room 120".
    """
    shorter_words, longer_words = sorted((_join_words(first_text), _join_words(second_text)), key=len)
    return not shorter_words.strip() or shorter_words in longer_words


def _join_words(text: str) -> str:
    """Return the case-folded words of `text`, with a space before and after each."""
    return f" {' '.join(_WORD_PATTERN.findall(text.casefold()))} "
