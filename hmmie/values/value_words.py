"""The words and symbols that a value of each type may contain, which bound the search for a whole value."""

from functools import lru_cache

from hmmie.core.text_folding import strip_accents
from hmmie.values.amounts import AMOUNT_WORDS, NUMERAL_WORDS
from hmmie.values.calendar_names import find_months, find_weekday
from hmmie.values.cldr import load_cldr_tables
from hmmie.values.currencies import find_currency, is_currency_token, list_currency_tokens
from hmmie.values.date_syntax import DATE_WORDS
from hmmie.values.normalization import normalize_value_text
from hmmie.values.numerals import NUMBER_BY_ORDINAL_WORD
from hmmie.values.quantities import DURATION_WORDS
from hmmie.values.relative_dates import RELATIVE_DATE_WORDS
from hmmie.values.times import TIME_WORDS
from hmmie.values.types import ValueFormat, ValueType

_NAIRA_LETTER = "N"
_FRACTION_SYMBOLS = "¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞"
_ORDINAL_SUFFIXES = ("st", "nd", "rd", "th")
_DATE_WORDS = frozenset({*DATE_WORDS, *RELATIVE_DATE_WORDS, *_ORDINAL_SUFFIXES})
_WORDS_BY_TYPE: dict[ValueType, frozenset[str]] = {
    "number": NUMERAL_WORDS,
    "money": NUMERAL_WORDS | AMOUNT_WORDS,
    "quantity": NUMERAL_WORDS | DURATION_WORDS | {*NUMBER_BY_ORDINAL_WORD, *_ORDINAL_SUFFIXES, "an"},
    "date": _DATE_WORDS,
    "time": TIME_WORDS,
    "datetime": _DATE_WORDS | TIME_WORDS | {"at", "on", "t", "@"},
}
_SYMBOLS_BY_TYPE: dict[ValueType, str] = {
    "number": "-.,'/()",
    "money": "-.,'/():",
    "quantity": "-.,/()",
    "date": "-.,'/:",
    "datetime": "-.,'/:",
    "time": "-.:'",
}


@lru_cache(256)
def _get_value_words(value_type: ValueType, value_format: ValueFormat) -> frozenset[str]:
    """Return the lower-case words that a value may contain, apart from the names of months, weekdays and currencies."""
    units = [*value_format.units, *filter(None, [value_format.unit])]
    unit_forms = {form for unit in units for form in (unit, unit.removesuffix("s"), f"{unit}s", f"{unit}es")}
    return (_WORDS_BY_TYPE[value_type] | unit_forms) - set(value_format.excluded_affixes)


def list_trigger_words(value_type: ValueType, value_format: ValueFormat) -> list[str]:
    """Return the lower-case words and symbols that may change a value of `value_type` if they adjoin its span."""
    words = sorted(_get_value_words(value_type, value_format))
    if value_type in ("date", "datetime"):
        return [*words, *load_cldr_tables().months]
    if value_type == "time":
        return words
    if value_format.default_currency:
        words += [name for name in list_currency_tokens() if find_currency(name) != value_format.default_currency]
    return [*words, *_FRACTION_SYMBOLS]


@lru_cache(20_000)
def is_value_token(token: str, value_type: ValueType, value_format: ValueFormat) -> bool:
    """Return whether `token`, a run of digits, a word or a symbol, may be part of a value of `value_type`."""
    normalized_token = normalize_value_text(token) or token
    if normalized_token in value_format.excluded_affixes:
        return False
    if normalized_token[0].isdecimal() or normalized_token in _SYMBOLS_BY_TYPE[value_type]:
        return True
    if normalized_token in _get_value_words(value_type, value_format):
        return True
    if value_type in ("number", "money"):
        return token == _NAIRA_LETTER or is_currency_token(token)
    name = strip_accents(normalized_token)
    return value_type in ("date", "datetime") and (bool(find_months(name)) or find_weekday(name) is not None)
