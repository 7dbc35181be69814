"""Parsing of numbers and money: a numeral with a sign, a scale word, and a unit or a currency."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from itertools import takewhile
from typing import NamedTuple

from hmmie.values.currencies import (
    DOLLAR_SIGN_CURRENCIES,
    find_currency,
    has_decimal_point,
    has_integer_amounts,
    has_three_decimals,
)
from hmmie.values.numerals import (
    DIGITS_REGEX,
    NUMBER_BY_WORD,
    SCALE_BY_WORD,
    detect_decimal_mark,
    interpret_digits,
    parse_number_words,
)
from hmmie.values.types import DECIMAL_MARKS, DecimalMark, ParseContext, ParsedValue, ValueFormat, make_parse_failure
from hmmie.values.voting import count_votes

UNKNOWN_DECIMAL_MARK_REASON = "decimal mark unknown"
UNKNOWN_SCALE_REASON = "scale unknown"
_TOO_MANY_DIGITS_REASON = "too many digits"
_INVALID_NUMBER_REASON = "not a single number"
INVALID_MONEY_REASON = "not a single amount"
_UNIT_MISMATCH_REASON = "not in the field's unit"

#: An exclusive upper bound on the absolute value.
_MAGNITUDE_LIMIT = Decimal(10) ** 16
_MAX_SIGNIFICANT_DIGITS = 24

#: The extra abbreviations are scales only for money. After a number, they could be units.
_MONEY_SCALE_BY_WORD = SCALE_BY_WORD | {"m": 10**6, "mm": 10**6, "b": 10**9}
#: The currency, if known, of each name of a hundredth.
_CURRENCY_BY_MINOR_UNIT = {"¢": None, "cent": None, "cents": None, "p": "GBP", "pence": "GBP"}
#: With these currencies "mil" is the Spanish or Portuguese for a thousand, and with those an English million.
_THOUSAND_MIL_CURRENCIES = ("BRL", "peso", "pesos", "MXN", "ARS", "CLP", "COP", "PEN")
_MILLION_MIL_CURRENCIES = ("GBP", "AUD", "CAD", "NZD", "MYR", "SGD", "ZAR")
#: "Cr" after a smaller amount of rupees may be a crore, rather than a credit.
_MIN_RUPEE_CREDIT = 1000
NUMERAL_WORDS = frozenset({*NUMBER_BY_WORD, *SCALE_BY_WORD, "a", "and", "half", "quarter", "quarters", "minus"})
#: The further words that an amount of money may contain.
AMOUNT_WORDS = frozenset({*_MONEY_SCALE_BY_WORD, *_CURRENCY_BY_MINOR_UNIT})
#: The text that may precede or follow a number of any field, as in "3x".
_NEUTRAL_AFFIXES = ("", "x", "×")
#: Suffixes of house numbers such as "12a" and of ordinals, which are never inferred as a unit.
_NON_UNIT_SUFFIXES = ("a", "b", "st", "nd", "rd", "th")

_APPROXIMATION_PATTERN = re.compile(r"(?:about|approx(?:imately|\.)?|around|roughly|some|~|≈) ?")
#: Accounting notation for a negative amount, such as "$(7.25)".
_PARENTHESIZED_PATTERN = re.compile(r"([^\d(]*)\((.+)\)(\D*)")
#: A number in words that digits restate, or the reverse, as in "two (2) years".
_RESTATED_PATTERN = re.compile(r"(?P<first>[a-z -]+?|[\d.,]+) ?\( ?(?P<second>[^()]+?) ?\)(?P<suffix>\D*)")
#: The ending of "500/=" or "12,-".
_NO_CENTS_PATTERN = re.compile(r"(?<=\d) ?(?:/[=-]|[.,]--?)(?= |$)")
#: A footnote mark, a tax note or a basis after a price, as in "9,90 € *", "€6.56 + VAT" and "$30/month".
_PRICE_NOTE_PATTERN = re.compile(
    r"(?: ?\*+| ?(?<![a-z])(?:ht|ttc|net|each)| (?:\+ ?|(?:in|ex)cl?\.? )(?:vat|gst|tax|iva|tva|mwst)| ?/ ?[a-z]{2,})$"
)
#: In lower case these are units of measurement. The currency symbols are "Ft", "KM" and so on.
_MEASUREMENT_PATTERN = re.compile(r"\d ?(?:ft|km|mt|db|dB|kN)\.?$")
_CREDIT_PATTERN = re.compile(r"(?<=\d) ?cr$")
_MINOR_UNIT_PATTERN = re.compile(r"(?P<digits>-?\d{1,3})(?: (?=cent|pence))?(?P<unit>¢|cents?|p|pence)")
_AMBIGUOUS_SCALE_PATTERN = re.compile(r"(?<![^\W\d])mil(?![^\W\d])")
_AMOUNT_PATTERN = re.compile(
    r"(?P<leading_sign>[-+]?) ?"
    r"(?P<prefix>[^\d()+.,-][^\d()+,-]*?)??(?:(?<=[^\W\d])\.)? ?"
    r"(?P<inner_sign>-?) ?"
    rf"(?P<digits>(?:\d+[ -])?\d\d?/\d\d?|(?<![^\W\d]){DIGITS_REGEX}|(?=\d){DIGITS_REGEX})"
    r"(?P<suffix>[^\d()+,-]*)"
    r"(?P<trailing_sign>-?)"
)
_SCALE_PATTERN = re.compile(
    rf"(?P<scale>{'|'.join(sorted(_MONEY_SCALE_BY_WORD, key=len, reverse=True))})(?![a-zß-ž])\.? ?(?P<remainder>.*)"
)
_UNIT_PATTERN = re.compile(r"%|[^\W\d]+")
_PLURAL_SUFFIX_PATTERN = re.compile(r"(?<=ch|sh|.x)es$|(?<=\w\w)s$")
#: A numeral with two decimals that is not part of a date, a time, a version number or a list.
_PRICE_PATTERN = re.compile(r"(?<![\d.,:/-])\d[\d.,']*[.,]\d\d(?![.,]?\d| ?(?:[ap]\.?m|h|uhr)\b)", re.IGNORECASE)


class _Amount(NamedTuple):
    """A numeral and the text around it, which may name a currency or a unit.

    Attributes:
        value_by_mark: The signed, scaled value under each decimal mark with which the numeral is well formed.
        prefix: The text before the numeral.
        suffix: The text after the numeral and its scale word.
        is_scaled: Whether the numeral has a scale word.
    """

    value_by_mark: dict[DecimalMark, Decimal]
    prefix: str
    suffix: str
    is_scaled: bool = False


def parse_number(text: str, value_format: ValueFormat, context: ParseContext) -> ParsedValue:
    """Parse the normalized `text` as a number, which `value_format.unit` may follow."""
    amount = _split_amount(text, SCALE_BY_WORD)
    if amount is None or not (amount.prefix in _NEUTRAL_AFFIXES or _is_signed_price(text, amount)):
        return make_parse_failure(text, _INVALID_NUMBER_REASON)
    if amount.suffix not in _NEUTRAL_AFFIXES and singularize_unit(amount.suffix) != value_format.unit:
        return make_parse_failure(text, _UNIT_MISMATCH_REASON if value_format.unit else _INVALID_NUMBER_REASON)
    if _AMBIGUOUS_SCALE_PATTERN.search(text):
        return make_parse_failure(text, UNKNOWN_SCALE_REASON)
    return _resolve_amount(text, amount, None, value_format, context)


def _is_signed_price(text: str, amount: _Amount) -> bool:
    """Return whether a currency stands between the minus sign and the digits of `text`, as in "-USD 412.60"."""
    return text.startswith("-") and find_currency(amount.prefix) is not None


def parse_money(text: str, value_format: ValueFormat, context: ParseContext) -> ParsedValue:
    """Parse the normalized `text` as an amount of money, in the currency that it names or the field's default."""
    if match := _MINOR_UNIT_PATTERN.fullmatch(text):
        currency = _CURRENCY_BY_MINOR_UNIT[match["unit"]] or value_format.default_currency
        return _make_amount_result(text, Decimal(int(match["digits"])).scaleb(-2), currency)
    amount = _split_money(text)
    if amount is None:
        return make_parse_failure(text, INVALID_MONEY_REASON)
    currency = _detect_currency(amount)
    if currency is None and (amount.prefix or amount.suffix):
        return make_parse_failure(text, INVALID_MONEY_REASON)
    if currency is None or (currency == "$" and value_format.default_currency in DOLLAR_SIGN_CURRENCIES):
        currency = value_format.default_currency
    if _AMBIGUOUS_SCALE_PATTERN.search(text) and currency not in _MILLION_MIL_CURRENCIES:
        if currency not in _THOUSAND_MIL_CURRENCIES:
            return make_parse_failure(text, UNKNOWN_SCALE_REASON)
        return parse_money(_AMBIGUOUS_SCALE_PATTERN.sub("thousand", text), value_format, context)
    is_small_rupee_amount = currency in ("Rs", "INR") and max(amount.value_by_mark.values()) < _MIN_RUPEE_CREDIT
    if is_small_rupee_amount and _CREDIT_PATTERN.search(text):
        return make_parse_failure(text, UNKNOWN_SCALE_REASON)
    return _resolve_amount(text, amount, currency, value_format, context)


def is_measurement(text: str) -> bool:
    """Return whether the original `text` ends in a unit that differs from a currency symbol only by case."""
    return _MEASUREMENT_PATTERN.search(text) is not None


def _split_money(text: str) -> _Amount | None:
    """Split the normalized `text` as `_split_amount` does, ignoring a note or a credit mark after the amount."""
    return _split_amount(_CREDIT_PATTERN.sub("", _PRICE_NOTE_PATTERN.sub("", text)), _MONEY_SCALE_BY_WORD)


def _split_amount(text: str, scale_by_word: Mapping[str, int]) -> _Amount | None:
    """Split the normalized `text` into its parts, or return None unless it has exactly one well-formed numeral."""
    if match := _APPROXIMATION_PATTERN.match(text):
        text = text[match.end() :]
    if text.startswith("minus "):
        text = "-" + text.removeprefix("minus ")
    if (match := _RESTATED_PATTERN.fullmatch(text)) and (first := _split_amount(match["first"], scale_by_word)):
        second = _split_amount(match["second"] + match["suffix"], scale_by_word)
        is_restated = second and set(first.value_by_mark.values()) & set(second.value_by_mark.values())
        return second if is_restated else None
    if match := _PARENTHESIZED_PATTERN.fullmatch(text):
        text = "-" + "".join(match.groups())
    match = _AMOUNT_PATTERN.fullmatch(_NO_CENTS_PATTERN.sub("", text))
    if not match:
        return _split_amount_in_words(text)
    minus_count = match.group("leading_sign", "inner_sign", "trailing_sign").count("-")
    unscaled_values = interpret_digits(match["digits"])
    if len(unscaled_values) == 2 and (no_cents := _NO_CENTS_PATTERN.search(text)) and no_cents[0].strip()[0] == ",":
        # The comma of "1.899,-" is the decimal mark.
        unscaled_values.pop(".")
    if minus_count > 1 or not unscaled_values:
        return None
    factor = -1 if minus_count else 1
    suffix = match["suffix"].strip()
    scale_match = _SCALE_PATTERN.match(suffix)
    if scale_match and scale_match["scale"] in scale_by_word:
        factor *= scale_by_word[scale_match["scale"]]
        suffix = scale_match["remainder"]
    value_by_mark = {mark: _scale_value(value, factor) for mark, value in unscaled_values.items()}
    return _Amount(value_by_mark, (match["prefix"] or "").strip(" :"), suffix, is_scaled=abs(factor) > 1)


def _split_amount_in_words(text: str) -> _Amount | None:
    """Split a `text` such as "twenty-five bags", or return None if it does not start with a number in words."""
    words = text.replace("-", " ").split()
    numeral_words = list(takewhile(lambda word: word in NUMERAL_WORDS, words))
    value = parse_number_words(numeral_words) if numeral_words else None
    if value is None or text.startswith("- "):
        return None
    if text.startswith("-"):
        value = -value
    return _Amount(dict.fromkeys(DECIMAL_MARKS, value), "", " ".join(words[len(numeral_words) :]))


def _scale_value(value: Decimal, factor: int) -> Decimal:
    """Return `value * factor`, never a negative zero. "1.5m" gives 1500000, not 1500000.0."""
    product = value * factor if value else value
    if abs(factor) > 1 and product == int(product):
        return Decimal(int(product))
    return product


def singularize_unit(word: str) -> str:
    """Return `word` without an English plural suffix."""
    return _PLURAL_SUFFIX_PATTERN.sub("", word)


def _detect_currency(amount: _Amount) -> str | None:
    """Return the one currency that the prefix and suffix of `amount` name, or None if they are empty or other text."""
    currencies = {find_currency(affix) for affix in (amount.prefix, amount.suffix) if affix}
    if len(currencies) == 2 and None not in currencies:
        # In "$5 CAD", the code overrides the ambiguous symbol.
        currencies -= {"$", "¥"}
    return currencies.pop() if len(currencies) == 1 else None


def _get_implied_decimal_mark(amount: _Amount) -> DecimalMark | None:
    """Return the decimal mark that the numeral or the currency of `amount` implies, or None."""
    if len(amount.value_by_mark) == 1:
        return next(iter(amount.value_by_mark))
    currency = _detect_currency(amount)
    if currency is None or amount.value_by_mark["."] == amount.value_by_mark[","]:
        return None
    integer_mark = _get_integer_mark(amount)
    if has_integer_amounts(currency) and not amount.is_scaled:
        return integer_mark
    return "." if integer_mark == "." and has_decimal_point(currency) else None


def _get_integer_mark(amount: _Amount) -> DecimalMark:
    """Return the decimal mark under which the one separator in a numeral such as "1,200" groups thousands."""
    return max(DECIMAL_MARKS, key=lambda mark: abs(amount.value_by_mark[mark]))


def _choose_decimal_mark(amount: _Amount, value_format: ValueFormat, context: ParseContext) -> DecimalMark | None:
    """Return the decimal mark for `amount`, or None. A mixed or unknown field format defers to other evidence."""
    currency = None if amount.is_scaled else _detect_currency(amount)
    if currency and has_integer_amounts(currency):
        return _get_integer_mark(amount)
    if value_format.decimal_mark and not value_format.is_mixed:
        # The field's mark says nothing about "€1.200" among dollar amounts, where it would give three decimals.
        is_foreign = currency is not None and currency != value_format.default_currency
        has_field_mark = has_decimal_point(currency) and value_format.decimal_mark == "." if is_foreign else True
        if has_field_mark or has_three_decimals(currency) or value_format.decimal_mark == _get_integer_mark(amount):
            return value_format.decimal_mark
        return _get_implied_decimal_mark(amount)
    prices = _PRICE_PATTERN.findall(context.document_text)
    document_mark, is_document_mixed = count_votes(map(detect_decimal_mark, prices))
    if is_document_mixed:
        document_mark = None
    return _get_implied_decimal_mark(amount) or document_mark or value_format.decimal_mark


def _resolve_amount(
    text: str, amount: _Amount, currency: str | None, value_format: ValueFormat, context: ParseContext
) -> ParsedValue:
    """Return the result for `text`, whose parts are `amount`, choosing a decimal mark if the value depends on it."""
    value_by_mark = amount.value_by_mark
    if len(value_by_mark) == 2 and value_by_mark["."] != value_by_mark[","]:
        decimal_mark = _choose_decimal_mark(amount, value_format, context)
        if decimal_mark is None:
            return make_parse_failure(text, UNKNOWN_DECIMAL_MARK_REASON)
        value = value_by_mark[decimal_mark]
    else:
        value = next(iter(value_by_mark.values()))
    return _make_amount_result(text, value, currency)


def _make_amount_result(text: str, value: Decimal, currency: str | None) -> ParsedValue:
    """Return the result for `text`, whose value is `value`, or a failure if that is too large or too precise."""
    if abs(value) >= _MAGNITUDE_LIMIT or len(value.as_tuple().digits) > _MAX_SIGNIFICANT_DIGITS:
        return make_parse_failure(text, _TOO_MANY_DIGITS_REASON)
    return ParsedValue(value, f"{value:f}", currency, None, f"{value.normalize():f}")


def infer_number_format(texts: Sequence[str], contexts: Sequence[ParseContext]) -> ValueFormat:
    """Return the decimal mark of the normalized `texts`, and the unit that follows at least half of them, if any."""
    amounts = list(filter(None, (_split_amount(text, SCALE_BY_WORD) for text in texts)))
    decimal_mark, is_mixed = count_votes(map(_get_implied_decimal_mark, amounts))
    return ValueFormat(decimal_mark=decimal_mark, is_mixed=is_mixed, unit=_infer_unit(amounts))


def _infer_unit(amounts: list[_Amount]) -> str | None:
    """Return the most frequent unit of `amounts` if at least half of them have it, else None."""
    unit_counts = Counter(
        singularize_unit(amount.suffix) for amount in amounts if _UNIT_PATTERN.fullmatch(amount.suffix)
    )
    if not unit_counts:
        return None
    [(unit, count)] = unit_counts.most_common(1)
    return unit if 2 * count >= len(amounts) and unit not in _NON_UNIT_SUFFIXES else None


def infer_money_format(texts: Sequence[str], contexts: Sequence[ParseContext]) -> ValueFormat:
    """Return the decimal mark of the normalized `texts`, and their sole currency if at least half of them name it."""
    amounts = list(filter(None, map(_split_money, texts)))
    decimal_mark, is_mixed = count_votes(map(_get_implied_decimal_mark, amounts))
    currencies = list(filter(None, map(_detect_currency, amounts)))
    has_default_currency = len(set(currencies)) == 1 and 2 * len(currencies) >= len(amounts)
    default_currency = currencies[0] if has_default_currency else None
    return ValueFormat(decimal_mark=decimal_mark, is_mixed=is_mixed, default_currency=default_currency)
