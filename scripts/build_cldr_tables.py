"""Build hmmie/values/cldr.json, the names of months, weekdays and currencies, from Babel's CLDR data.

python scripts/build_cldr_tables.py
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date

import msgspec
from babel import Locale
from babel.core import get_global
from babel.languages import get_official_languages
from babel.localedata import locale_identifiers
from babel.numbers import get_decimal_symbol, get_territory_currencies, list_currencies
from wordfreq import zipf_frequency

from hmmie.core.text_folding import strip_accents
from hmmie.values.cldr import CLDR_TABLES_PATH, CldrTables
from hmmie.values.normalization import normalize_value_text

#: A name in one of these languages overrides the other languages, and each prefix of its month names is accepted.
PRIMARY_LANGUAGES = ("en", "de", "fr", "es", "pt", "it", "nl", "sw", "id", "ms")
MIN_MONTH_NAME_LENGTH = 3
MIN_WEEKDAY_NAME_LENGTH = 2
#: A shorter word of a currency's name is too often something else.
MIN_CURRENCY_WORD_LENGTH = 3
#: Currencies whose names are taken from every language, rather than only from those of their countries.
INTERNATIONAL_CODES = ("USD", "EUR")
#: A currency is in use if it was legal tender after this date.
MIN_CURRENCY_END_DATE = date(2020, 1, 1)
#: A name with a higher Zipf frequency in English, such as "few" (February in Wolof), is a common English word.
MAX_ENGLISH_FREQUENCY = 3.7


def is_english_word(name: str) -> bool:
    """Return whether `name` is a common English word."""
    return name.isascii() and name.isalpha() and zipf_frequency(name, "en") > MAX_ENGLISH_FREQUENCY


def list_currency_codes(locale: Locale) -> list[str]:
    """Return the codes of the currencies in use in the territory of `locale`."""
    return get_territory_currencies(locale.territory, MIN_CURRENCY_END_DATE, date.max)


def list_territory_locales() -> list[Locale]:
    """Return the locale of each official language of each territory."""
    locales = [Locale.parse(identifier) for identifier in sorted(locale_identifiers()) if "_" in identifier]
    return [
        locale
        for locale in locales
        if locale.territory
        and locale.language
        in {name.partition("_")[0] for name in get_official_languages(locale.territory, de_facto=True)}
    ]


def fold_name(name: str) -> str:
    """Return `name` as the parsers look it up."""
    return re.sub(r"[ .]", "", normalize_value_text(name))


def iterate_calendar_names(
    locales: Iterable[Locale], attribute: str, widths: Iterable[str]
) -> Iterator[tuple[str, int]]:
    """Yield each folded name without digits in `locale.months` or `locale.days`, with its number."""
    for locale in locales:
        for context in ("format", "stand-alone"):
            for width in widths:
                for number, name in getattr(locale, attribute)[context][width].items():
                    folded_name = strip_accents(fold_name(name.removeprefix("de ").removeprefix("d’")))
                    if not re.search(r"\d", folded_name):
                        yield re.sub(r"['-]", "", folded_name), number


def group_numbers(names: Iterable[tuple[str, int]], min_length: int) -> dict[str, tuple[int, ...]]:
    """Return the sorted numbers of each of the `names` that has at least `min_length` characters."""
    numbers_by_name = defaultdict(set)
    for name, number in names:
        if len(name) >= min_length:
            numbers_by_name[name].add(number)
    return {name: tuple(sorted(numbers)) for name, numbers in numbers_by_name.items()}


def build_months(locales: list[Locale], primary_locales: list[Locale]) -> dict[str, tuple[int, ...]]:
    """Return `CldrTables.months`."""
    widths = ("wide", "abbreviated")
    primary_names = set(iterate_calendar_names(primary_locales, "months", widths))
    prefixes = {(name[:length], month) for name, month in primary_names for length in range(len(name) + 1)}
    months = group_numbers(iterate_calendar_names(locales, "months", widths), MIN_MONTH_NAME_LENGTH)
    unique_prefixes = {
        prefix: numbers
        for prefix, numbers in group_numbers(prefixes, MIN_MONTH_NAME_LENGTH).items()
        if len(numbers) == 1
    }
    return {name: numbers for name, numbers in months.items() if not is_english_word(name)} | unique_prefixes


def build_weekdays(locales: list[Locale], primary_locales: list[Locale]) -> dict[str, int]:
    """Return `CldrTables.weekdays`."""
    names = group_numbers(iterate_calendar_names(locales, "days", ["wide"]), MIN_WEEKDAY_NAME_LENGTH)
    names = {name: weekdays for name, weekdays in names.items() if not is_english_word(name)}
    names |= group_numbers(iterate_calendar_names(primary_locales, "days", ["wide"]), MIN_WEEKDAY_NAME_LENGTH)
    names |= group_numbers(iterate_calendar_names([Locale("en")], "days", ["abbreviated"]), MIN_WEEKDAY_NAME_LENGTH)
    return {name: weekdays[0] for name, weekdays in names.items() if len(weekdays) == 1}


def build_date_fillers(locales: list[Locale]) -> frozenset[str]:
    """Return the words that the date patterns of `locales` contain literally."""
    fillers = set()
    for locale in locales:
        for pattern in locale.date_formats.values():
            literal_text = re.sub(r"%\(\w+\)s", " ", pattern.format)
            fillers.update(re.findall(r"[^\s\d,./'()،-]+", strip_accents(normalize_value_text(literal_text))))
    return frozenset(fillers)


def list_currency_names(locale: Locale, code: str) -> set[str]:
    """Return the singular and plural names of the currency `code` in `locale`."""
    plural_names = locale._data["currency_names_plural"].get(code, {}).values()
    return {*plural_names, locale.currencies.get(code, code)}


def list_currency_nouns(locale: Locale, code: str) -> set[str]:
    """Return the nouns, such as "lei" of "lei românești", in the names of the currency `code` in `locale`."""
    # The noun has the same position in the name of the US dollar, and is what it shares with the Canadian dollar.
    us_words, canadian_words = (locale.currencies.get(dollar, "").lower().split() for dollar in ("USD", "CAD"))
    if not us_words or not canadian_words:
        return set()
    noun_index = 0 if us_words[0] == canadian_words[0] else -1
    nouns = {name.split()[noun_index] for name in list_currency_names(locale, code)}
    return {noun.lower() for noun in nouns if len(noun) >= MIN_CURRENCY_WORD_LENGTH}


def build_currencies(locales: list[Locale], current_codes: set[str]) -> dict[str, str]:
    """Return `CldrTables.currencies`."""
    english = Locale("en")
    codes_by_name = defaultdict(set)
    spelling_by_name = {}
    locale_codes = [(english, code) for code in sorted(current_codes)]
    for locale in locales:
        locale_codes += [(locale, code) for code in (*list_currency_codes(locale), *INTERNATIONAL_CODES)]
    for locale, code in locale_codes:
        symbol = locale.currency_symbols.get(code, code)
        for spelling in (
            symbol,
            *sorted(list_currency_nouns(locale, code)),
            *sorted(list_currency_names(locale, code)),
        ):
            name = fold_name(spelling)
            if not re.fullmatch(r"[a-z]?|.*[\d(),].*", name):
                codes_by_name[name].add(code)
                spelling_by_name.setdefault(name, spelling.strip("\u200e\u200f"))
    currencies = {
        name: min(codes) if len(codes) == 1 else spelling_by_name[name] for name, codes in codes_by_name.items()
    }
    # The symbols of international English, such as "£" and "MX$", denote one currency.
    symbols = {fold_name(symbol): code for code, symbol in english.currency_symbols.items() if code in current_codes}
    codes = {code.lower(): code for code in list_currencies() if code[0] != "X" and not is_english_word(code)}
    return codes | currencies | symbols | {code.lower(): code for code in current_codes}


def build_tables() -> CldrTables:
    """Return the tables of the installed version of Babel."""
    locales = list_territory_locales()
    primary_locales = [Locale(language) for language in PRIMARY_LANGUAGES]
    decimal_marks_by_code = defaultdict(set)
    for locale in locales:
        for code in list_currency_codes(locale):
            decimal_marks_by_code[code].add(get_decimal_symbol(locale))
    current_codes = set(decimal_marks_by_code)
    fractions = {code: digits for code, digits in get_global("currency_fractions").items() if code in current_codes}
    three_decimal_codes = frozenset(code for code, (digits, *_) in fractions.items() if digits == 3)
    point_codes = frozenset(code for code, marks in decimal_marks_by_code.items() if marks == {"."})
    weekday_names = iterate_calendar_names(locales, "days", ("wide", "abbreviated"))
    weekdays = build_weekdays(locales, primary_locales)
    currencies = build_currencies(locales, current_codes)
    return CldrTables(
        months=build_months(locales, primary_locales),
        weekdays=weekdays,
        weekday_abbreviations=group_numbers(
            (pair for pair in weekday_names if pair[0] not in weekdays), MIN_WEEKDAY_NAME_LENGTH
        ),
        date_fillers=build_date_fillers(locales),
        currencies=currencies,
        english_words=frozenset(name for name in currencies if is_english_word(name) and name != "usd"),
        current_codes=frozenset(current_codes),
        decimal_point_codes=point_codes - three_decimal_codes,
        integer_codes=frozenset(code for code, (_, _, cash_digits, _) in fractions.items() if cash_digits == 0),
        three_decimal_codes=three_decimal_codes,
    )


if __name__ == "__main__":
    CLDR_TABLES_PATH.write_bytes(msgspec.json.encode(build_tables(), order="deterministic") + b"\n")
