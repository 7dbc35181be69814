"""Detection of the tokens that are kept verbatim: quantities, units and labelled codes.

Only a replacement that the user's training pairs contain can change such a token.
"""

import re
from collections.abc import Mapping, Sequence
from enum import IntFlag, auto
from functools import cache
from itertools import repeat

import numpy as np

from hmmie.normalize.english.seed_data import load_word_classes


class WordClass(IntFlag):
    """The classes of a form. english/verbatim.txt lists the words of those up to `ABBREVIATION`."""

    UNIT = auto()
    AMBIGUOUS_UNIT = auto()
    TIME_PREPOSITION = auto()
    LABEL = auto()
    CURRENCY = auto()
    ABBREVIATION = auto()
    #: A number, with or without separators.
    NUMERAL = auto()
    #: A digit that also stands for a word.
    REBUS_DIGIT = auto()
    #: A single letter, or a letter and a number.
    CODE = auto()
    #: A letter and a number, such as the thread size "m8".
    SIZE = auto()
    #: A number and a unit without a space.
    QUANTITY = auto()


_REBUS_DIGITS = ("2", "4")
#: Forms that look like codes but usually follow a number or a label as words.
_REBUS_WORDS = ("b4", "n", "r", "u")
_DIGIT_FORM_PATTERN = re.compile(r"(?P<size>[a-z]\d+)|(?P<number>[$£€]?\d[\d.,/]*)(?P<suffix>[a-z]*)")


@cache
def load_english_classes() -> dict[str, int]:
    """Return the `WordClass` flags of each listed English form."""
    flags_by_form = dict.fromkeys("abcdefghijklmnopqrstuvwxyz", WordClass.CODE.value)
    flags_by_form |= dict.fromkeys(_REBUS_WORDS, 0)
    flags_by_form |= dict.fromkeys(_REBUS_DIGITS, (WordClass.NUMERAL | WordClass.REBUS_DIGIT).value)
    for class_name, words in load_word_classes().items():
        for word in words:
            flags_by_form[word] = flags_by_form.get(word, 0) | WordClass[class_name.upper()].value
    return flags_by_form


def classify_forms(forms: Sequence[str], flags_by_form: Mapping[str, int]) -> np.ndarray:
    """Return the `WordClass` flags of each of the lowercase `forms`, int64 of shape (form_count,)."""
    form_flags = np.fromiter(map(flags_by_form.get, forms, repeat(0)), np.int64, len(forms))
    for form_id in np.flatnonzero(~np.fromiter(map(str.isalpha, forms), bool, len(forms))).tolist():
        match = _DIGIT_FORM_PATTERN.fullmatch(forms[form_id])
        if not match or forms[form_id] in flags_by_form:
            continue
        if match["size"]:
            form_flags[form_id] = WordClass.CODE | WordClass.SIZE
        elif not match["suffix"]:
            form_flags[form_id] = WordClass.NUMERAL
        elif flags_by_form.get(match["suffix"], 0) & (WordClass.UNIT | WordClass.CURRENCY):
            form_flags[form_id] = WordClass.QUANTITY
    return form_flags


def find_abbreviations(flags: np.ndarray) -> np.ndarray:
    """Return the mask of the standard abbreviations and currency codes, from the `WordClass` `flags` of each token."""
    return flags & (WordClass.ABBREVIATION | WordClass.CURRENCY).value != 0


def find_units_of_kept_digits(flags: np.ndarray, text_offsets: np.ndarray, is_kept: np.ndarray) -> np.ndarray:
    """Return the mask of the tokens that become verbatim if the digits that `is_kept` marks are counts."""
    count_flags = np.where(is_kept, flags & ~WordClass.REBUS_DIGIT.value, flags)
    return find_verbatim_tokens(count_flags, text_offsets) & ~find_verbatim_tokens(flags, text_offsets)


def find_verbatim_tokens(flags: np.ndarray, text_offsets: np.ndarray) -> np.ndarray:
    """Return the mask of the verbatim tokens, from the `WordClass` `flags` of each. See `TokenBatch.text_offsets`."""

    def has_class(word_class: WordClass) -> np.ndarray:
        """Return the mask of the tokens that have any flag of `word_class`."""
        return flags & word_class.value != 0

    def shift_right(mask: np.ndarray) -> np.ndarray:
        """Return the mask of the tokens that follow a token of `mask` in the same text."""
        shifted_mask = np.r_[False, mask]
        shifted_mask[text_offsets] = False
        return shifted_mask[:-1]

    is_numeral = has_class(WordClass.NUMERAL)
    is_time = is_numeral & shift_right(has_class(WordClass.TIME_PREPOSITION))
    is_plain_count = is_numeral & ~is_time & ~has_class(WordClass.REBUS_DIGIT)
    is_unit = shift_right(is_numeral) & has_class(WordClass.UNIT | WordClass.CURRENCY | WordClass.SIZE)
    is_unit |= shift_right(is_plain_count) & has_class(WordClass.AMBIGUOUS_UNIT)
    has_unit = np.r_[is_unit, False][1:]
    is_unit |= shift_right(is_unit) & has_class(WordClass.UNIT)
    is_labelled = shift_right(has_class(WordClass.LABEL)) & has_class(WordClass.NUMERAL | WordClass.CODE)
    is_amount = shift_right(has_class(WordClass.CURRENCY)) & is_numeral
    return is_unit | has_unit | is_labelled | is_amount | has_class(WordClass.QUANTITY)
