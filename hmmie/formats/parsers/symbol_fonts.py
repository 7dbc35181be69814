"""Unicode equivalents of the characters in the Symbol and Wingdings fonts."""

#: Word stores the character at code N of a symbol font as either N or this offset plus N.
_PRIVATE_USE_OFFSET = 0xF000

#: By font, runs of consecutive characters by the code of the first. Other codes keep their character.
_CHARACTER_RUNS = frozendict(
    symbol={
        0x2D: "−",
        0x40: "≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ",
        0x61: "αβχδεφγηιϕκλμνοπθρστυϖωξψζ",
        0xA0: "€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…",
        0xD2: "®©™∏√⋅",
        0xE5: "∑",
    },
    wingdings={0x6F: "☐", 0x78: "☒", 0xA7: "▪☐", 0xDF: "←→↑↓", 0xFB: "✗✓☒☑"},
)


def _build_translation(font: str) -> dict[int, str]:
    """Return the `str.translate` table of `font`."""
    characters = {code: chr(code) for code in range(0x20, 0x40)} if font == "symbol" else {}
    for first_code, run in _CHARACTER_RUNS[font].items():
        characters.update(enumerate(run, first_code))
    return characters | {_PRIVATE_USE_OFFSET + code: character for code, character in characters.items()}


_TRANSLATIONS = frozendict({font: _build_translation(font) for font in _CHARACTER_RUNS})


def convert_symbols(text: str, font: str) -> str:
    """Return the characters that `font` displays for `text`. Text in any other font is unchanged."""
    translation = _TRANSLATIONS.get(font.lower())
    return text.translate(translation) if translation else text
