"""The bundled extract of the Unicode CLDR, which `scripts/build_cldr_tables.py` builds from Babel's data.

Loading every locale from Babel takes a second, and would make values depend on its version.
"""

from functools import cache
from pathlib import Path

import msgspec

CLDR_TABLES_PATH = Path(__file__).with_name("cldr.json")


class CldrTables(msgspec.Struct, frozen=True):
    """Names in lower case, without spaces or periods. Calendar names have no accents.

    Attributes:
        months: The months, from 1 to 12, that each name denotes. Languages may disagree, as on "listopad".
        weekdays: The weekday of each unambiguous full name, where Monday is 0.
        weekday_abbreviations: The weekdays that each other name denotes.
        date_fillers: The literal words of date patterns, such as "de" and "г".
        currencies: The ISO 4217 code for each code, name and symbol, or the symbol itself if currencies share it.
        english_words: The keys of `currencies` that are also common English words, such as "all".
        current_codes: The codes of the currencies in use.
        decimal_point_codes: The codes whose countries all write a decimal point.
        integer_codes: The codes whose cash amounts have no decimals.
        three_decimal_codes: The codes whose amounts have three decimals.
    """

    months: dict[str, tuple[int, ...]]
    weekdays: dict[str, int]
    weekday_abbreviations: dict[str, tuple[int, ...]]
    date_fillers: frozenset[str]
    currencies: dict[str, str]
    english_words: frozenset[str]
    current_codes: frozenset[str]
    decimal_point_codes: frozenset[str]
    integer_codes: frozenset[str]
    three_decimal_codes: frozenset[str]


@cache
def load_cldr_tables() -> CldrTables:
    """Return the tables, which are read on first use."""
    return msgspec.json.decode(CLDR_TABLES_PATH.read_bytes(), type=CldrTables)
