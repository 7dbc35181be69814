"""Normalization of a value's text before it is parsed."""

import unicodedata

_DASHES = "‐‑‒–—−"
_APOSTROPHES = "’ʼ"
_INVISIBLE_CHARACTERS = "\u200b\u200e\u200f\ufeff\xad"
_ASCII_TRANSLATION = str.maketrans(
    {
        **dict.fromkeys(_DASHES, "-"),
        **dict.fromkeys(_APOSTROPHES, "'"),
        **dict.fromkeys(_INVISIBLE_CHARACTERS, ""),
        "\N{FRACTION SLASH}": "/",
        "\N{ARABIC DECIMAL SEPARATOR}": ".",
        "\N{ARABIC THOUSANDS SEPARATOR}": ",",
    }
)


def normalize_value_text(text: str) -> str:
    """Return `text` in lower case and NFKC, with ASCII dashes, single spaces and no trailing punctuation."""
    if not text.isascii():
        # NFKC alone would turn "1½" into "11/2" and "10²" into "102".
        text = "".join(f" {character}" if unicodedata.category(character) == "No" else character for character in text)
        text = text.replace("²", "^2").replace("³", "^3")
        text = unicodedata.normalize("NFKC", text).translate(_ASCII_TRANSLATION)
    return " ".join(text.lower().split()).rstrip(".,;:!?。、 ")
