"""Currency codes, names and symbols. A symbol that several currencies use, such as "$", is not resolved to a code."""

import unicodedata

from hmmie.values.cldr import load_cldr_tables

#: Comma-separated, lower-case names that CLDR lacks, or that conventionally denote one of several currencies.
_CONVENTIONAL_NAMES_BY_CURRENCY = {
    "$": "$,dollar,dlr,buck",
    "¥": "¥",
    "Fr": "fr,franc",
    "Rs": "rs,rupee",
    "Sh": "sh,shilling,bob",
    "kr": "kr,krona,kronor,krone,kroner",
    "toman": "toman,تومان",
    "р": "р",
    "AUD": "au$,australiandlr",
    "CAD": "c$,can$,canadiandlr",
    "CHF": "sfr",
    "CNY": "rmb,元",
    "EUR": "euro",
    "GBP": "pound,quid,stg,sterling,poundssterling",
    "JPY": "yen,円",
    "KES": "ksh",
    "KRW": "won,원",
    "MYR": "rm",
    "NGN": "n",
    "GHS": "₵",
    "IDR": "rp",
    "PLN": "zl,zł",
    "RUB": "руб,rouble,ruble",
    "SGD": "s$",
    "TRY": "tl",
    "TZS": "tsh",
    "UAH": "грн",
    "UGX": "ush",
    "USD": "usdlr",
    "VND": "đ",
    "ZAR": "r,rand",
}
_CURRENCY_BY_CONVENTIONAL_NAME = {
    name: currency for currency, names in _CONVENTIONAL_NAMES_BY_CURRENCY.items() for name in names.split(",")
}
_CONVENTIONAL_HOMOGRAPHS = ("n", "ns", "bob", "bobs", "won")
#: Currencies that a plain "$" may denote.
DOLLAR_SIGN_CURRENCIES = frozenset({"USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN"})
#: These have a decimal point in most of their countries, but not in all.
_USUAL_DECIMAL_POINT_CURRENCIES = frozenset({"$", "¥", "Rs", "Sh", "CAD", "USD"})
#: The letters before a dollar sign, as in "US$".
_DOLLAR_QUALIFIERS = frozenset({"us", "au", "ca", "nz", "hk", "mx", "nt"})
#: A shorter symbol in Latin letters, such as "KM" or "Ft", is as likely to be a unit.
_MIN_DISTINCTIVE_LENGTH = 4
_CURRENCY_SYMBOL_CATEGORY = "Sc"


def find_currency(name: str) -> str | None:
    """Return the code or ambiguous symbol for the lower-case `name`, which may be plural, or None if it is unknown."""
    name = name.replace(".", "").replace(" ", "")
    spellings = (name, name.removesuffix("s")) if len(name) > 2 else (name,)
    for spelling in spellings:
        if spelling in _CURRENCY_BY_CONVENTIONAL_NAME:
            return _CURRENCY_BY_CONVENTIONAL_NAME[spelling]
    currency_by_name = load_cldr_tables().currencies
    for spelling in spellings:
        if spelling in currency_by_name:
            return currency_by_name[spelling]
    if len(name) == 1 and unicodedata.category(name) == _CURRENCY_SYMBOL_CATEGORY:
        # "85 ¢" could be cents or cedis.
        return None if name == "¢" else name
    # A code may qualify a dollar sign, as in "SGD$".
    code = name.strip("$").upper()
    return code if is_currency_code(code) else None


def is_currency_code(code: str) -> bool:
    """Return whether the upper-case `code` is the ISO 4217 code of a currency in use."""
    return code in load_cldr_tables().current_codes


def has_decimal_point(currency: str | None) -> bool:
    """Return whether `currency` is written with a decimal point, so that the comma in "$1,200" groups thousands."""
    return currency in _USUAL_DECIMAL_POINT_CURRENCIES or currency in load_cldr_tables().decimal_point_codes


def has_integer_amounts(currency: str | None) -> bool:
    """Return whether amounts of `currency` have no decimals, so that the period in "Rp 45.000" groups thousands."""
    return currency == "toman" or currency in load_cldr_tables().integer_codes


def has_three_decimals(currency: str | None) -> bool:
    """Return whether amounts of `currency` have three decimals, as those of the Kuwaiti dinar do."""
    return currency in load_cldr_tables().three_decimal_codes


def list_currency_tokens() -> list[str]:
    """Return the lower-case names for which `is_currency_token` is true, apart from rare symbols."""
    names = [*_CURRENCY_BY_CONVENTIONAL_NAME, *load_cldr_tables().currencies]
    return [
        *filter(is_currency_token, names),
        *(f"{name}s" for name in _CURRENCY_BY_CONVENTIONAL_NAME if len(name) > 2),
    ]


def is_currency_token(token: str) -> bool:
    """Return whether `token` names a currency even in running text, where "ALL" is a word and "km" a unit."""
    name = token.lower()
    if name in _CONVENTIONAL_HOMOGRAPHS:
        return False
    if name in _DOLLAR_QUALIFIERS or not _CURRENCY_BY_CONVENTIONAL_NAME.keys().isdisjoint(
        {name, name.removesuffix("s")}
    ):
        return True
    if name in load_cldr_tables().english_words or find_currency(name) is None:
        return False
    return not name.isascii() or len(name) >= _MIN_DISTINCTIVE_LENGTH or is_currency_code(name.upper())


def list_currency_names() -> list[str]:
    """Return the lower-case codes, names and symbols of all currencies, except those that are common English words."""
    tables = load_cldr_tables()
    return [*_CURRENCY_BY_CONVENTIONAL_NAME, *(name for name in tables.currencies if name not in tables.english_words)]
