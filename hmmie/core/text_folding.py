"""Accent and case folding, for comparing words regardless of their spelling variants."""

import unicodedata


def strip_accents(text: str) -> str:
    """Return `text` in NFC without its combining marks."""
    if text.isascii():
        return text
    decomposed = unicodedata.normalize("NFD", text)
    base_characters = "".join(character for character in decomposed if not unicodedata.combining(character))
    return unicodedata.normalize("NFC", base_characters)


def fold_alphanumeric(text: str) -> str:
    """Return the letters and digits of `text`, case-folded, without accents or compatibility forms."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", text).casefold()))
