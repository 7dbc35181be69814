"""The character table: the category of each code point, and its form without case or accents."""

import unicodedata
from functools import cache

import numpy as np
lazy import regex

from hmmie.jit.decorators import jit_inline

# Character categories. Compiled code compares them by order and uses them as bit positions.
CATEGORY_SPACE = 0
CATEGORY_LINE_BREAK = 1
CATEGORY_MARK = 2
CATEGORY_SYMBOL = 3
CATEGORY_IDEOGRAPH = 4
CATEGORY_DIGIT = 5
CATEGORY_UPPERCASE = 6
CATEGORY_LOWERCASE = 7
CATEGORY_UNCASED_LETTER = 8
CATEGORY_INVISIBLE = 9

#: A character has the category of the first pattern that matches it.
_PATTERN_BY_CATEGORY = {
    CATEGORY_LINE_BREAK: r"[\n\r\v\f\x85\u2028\u2029]",
    CATEGORY_SPACE: r"[\s\p{Cc}\u200b\ufeff]",
    CATEGORY_INVISIBLE: r"\p{Cf}",
    CATEGORY_MARK: r"[\p{M}\p{Emoji_Modifier}]",
    # Letters of scripts that are written without spaces. Each becomes a separate token.
    CATEGORY_IDEOGRAPH: r"[\p{L}&&[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\u30fc]]",
    CATEGORY_DIGIT: r"\d",
    CATEGORY_UPPERCASE: r"[\p{Lu}\p{Lt}]",
    CATEGORY_LOWERCASE: r"\p{Ll}",
    CATEGORY_UNCASED_LETTER: r"\p{L}",
    CATEGORY_SYMBOL: r".",
}
_CATEGORIES = tuple(_PATTERN_BY_CATEGORY)
#: Typographic quotes, dashes and the final sigma, which word processors substitute for the plain characters.
_TYPOGRAPHIC_VARIANTS = str.maketrans("‘’‚“”„‐‑‒–—−ς", "'''\"\"\"------σ")
#: Arabic madda and hamza, Japanese voicing marks, and the text and emoji variation selectors.
_NON_LATIN_ACCENTS = "\u0653\u0654\u0655\u3099\u309a\ufe0e\ufe0f"

_CATEGORY_SHIFT = 24
_FOLDED_CODE_POINT_MASK = (1 << _CATEGORY_SHIFT) - 1
_CODE_POINT_COUNT = 0x110000
#: Filling the whole table would take seconds, so it is filled on demand in blocks. The first block is ASCII.
_BLOCK_SIZE = 128

#: An entry for each code point, uint32. Read it with `get_category` and `get_folded_code_point`.
CHARACTER_TABLE = np.zeros(_CODE_POINT_COUNT, np.uint32)
_is_block_filled = np.zeros(_CODE_POINT_COUNT // _BLOCK_SIZE, bool)


@jit_inline
def get_category(entry: int) -> int:
    """Return the `CATEGORY_*` constant in `entry`, an element of `CHARACTER_TABLE`."""
    return entry >> _CATEGORY_SHIFT


@jit_inline
def get_folded_code_point(entry: int) -> int:
    """Return the folded code point in `entry`, or 0 if folding deletes the character."""
    return entry & _FOLDED_CODE_POINT_MASK


def encode_code_points(text: str) -> np.ndarray:
    """Return the code points of `text`, uint32, shape (len(text),), and fill their entries of `CHARACTER_TABLE`."""
    code_points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    if not _is_block_filled[0]:
        _fill_block(0)
    if not text.isascii():
        block_indices = code_points[code_points >= _BLOCK_SIZE] // _BLOCK_SIZE
        for block_index in set(block_indices[~_is_block_filled.take(block_indices)].tolist()):
            _fill_block(block_index)
    return code_points


def _fill_block(block_index: int) -> None:
    """Compute the entries of one block of `CHARACTER_TABLE`."""
    start = block_index * _BLOCK_SIZE
    end = start + _BLOCK_SIZE
    CHARACTER_TABLE[start:end] = [_compute_entry(chr(code_point)) for code_point in range(start, end)]
    _is_block_filled[block_index] = True


@cache
def _compile_category_pattern() -> regex.Pattern[str]:
    """Return a pattern that matches any character, with one capturing group for each of `_CATEGORIES`."""
    return regex.compile("|".join(f"({pattern})" for pattern in _PATTERN_BY_CATEGORY.values()), regex.V1 | regex.S)


def _compute_entry(character: str) -> int:
    """Return the `CHARACTER_TABLE` entry of `character`."""
    match = _compile_category_pattern().match(character)
    assert match and match.lastindex
    category = _CATEGORIES[match.lastindex - 1]
    return category << _CATEGORY_SHIFT | _fold_character(character, category)


def _fold_character(character: str, category: int) -> int:
    """Return the code point of `character` in lower case and without accents, or 0 for an accent or format character.

    Unlike `hmmie.core.text_folding`, it maps one character to at most one. Feature hashes depend on the result.
    """
    if category == CATEGORY_DIGIT:
        return ord("0") + unicodedata.digit(character, 0)
    if category == CATEGORY_INVISIBLE or _is_accent(character):
        return 0
    decomposition = unicodedata.normalize("NFKD", character)
    base_character = decomposition[0] if all(map(_is_accent, decomposition[1:])) else character
    return ord(base_character.translate(_TYPOGRAPHIC_VARIANTS).lower()[0])


def _is_accent(character: str) -> bool:
    """Return whether `character` is a combining mark that folding deletes. Indic vowel signs, for example, are kept."""
    return "\u0300" <= character <= "\u036f" or character in _NON_LATIN_ACCENTS
