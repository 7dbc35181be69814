"""The normalizer's tokenizer. Text that must stay unchanged, such as a URL or a code, is one non-word token."""

import re

# Token shapes. Shapes below `NUMBER` are words, and shapes below `NON_WORD` are words or numbers.
LOWERCASE = 0
TITLE_CASE = 1
UPPERCASE = 2
SINGLE_CAPITAL = 3
MIXED_CASE = 4
NUMBER = 5
NON_WORD = 6
SENTENCE_BOUNDARY = 7
# Only the decoder assigns the following shapes, which depend on context.
#: A capital that the start of a sentence explains, or a single one in an uppercase text.
CONTEXTUAL_CAPITAL = 8
#: A word or number that `verbatim` finds.
VERBATIM = 9
#: A word of an uppercase text.
UPPERCASE_TEXT = 10
#: A standard abbreviation, which is verbatim except in mistyped text.
ABBREVIATION = 11
SHAPE_COUNT = 12

_LETTER = r"[^\W\d_]"
_WORD_PART = r"[\w\u0300-\u036f]++"
_NAME_SUFFIXES = "com|org|net|edu|gov|info|io|co|uk|de|ly|txt|pdf|docx?|xlsx?|csv|jpe?g|png|html?|zip|py"
_TOKEN_PATTERN = re.compile(
    rf"""(
      {_LETTER}++ (?!\S)                                        # fast path for most tokens
    | (?: \w++:// | www\. | (?<![\w/])/(?=\w) ) \S*+            # URLs and paths
    | (?: \w++ (?:[.+-]\w++){{0,8}}+ \+? )? [@\#] \w++ (?:[./-]\w++)*+  # mail addresses, user names and hashtags
    | (?: {_LETTER}\. ){{2,}}+ (?:{_LETTER}\b)?                 # dotted abbreviations
    | \w++ (?:[.-]\w++){{0,8}}? \.(?i:{_NAME_SUFFIXES})\b \S*+  # domains and file names
    | \w++ (?:\.\w++){{2,}}+                                    # dotted names
    | (?=[\w/:.=-]{{0,40}}?\d) \w++ (?:[-/:.=]\w++)++           # codes and dates
    | [$£€] \d[\w.,]*+ | \d++ (?: (?:,\d++)++ | % )             # amounts
    | \w++ -\r?\n [ \t]*+ \w++                                  # a word hyphenated at a line break
    | {_WORD_PART} (?:['’]{_WORD_PART})*+
    | \S
    )""",
    re.VERBOSE,
)
_WORD_PATTERN = re.compile(r"[^\W_]+(?:'[^\W_]+)*|[@&]")
_SENTENCE_PUNCTUATION = '.!?:"'


def split_segments(text: str) -> list[str]:
    """Split `text` into segments: the tokens at odd indices, and the whitespace around them at even indices."""
    return _TOKEN_PATTERN.split(text)


def split_tokens(text: str) -> list[str]:
    """Return the tokens of `text`."""
    return split_segments(text)[1::2]


def split_words(text: str) -> list[str]:
    """Return the tokens of `text`, with "" for each one that is neither a word nor a number."""
    return [token if classify_shape(token) < NON_WORD else "" for token in split_tokens(text)]


def fold_token(token: str) -> str:
    """Return `token` in lowercase with ASCII apostrophes, which is the spelling that all tables use."""
    return token.lower().replace("’", "'")


def classify_shape(token: str) -> int:
    """Return the shape constant of `token`, regardless of its context."""
    if not token.isalpha():
        if token.isdecimal():
            return NUMBER
        if not _WORD_PATTERN.fullmatch(fold_token(token)):
            return SENTENCE_BOUNDARY if token in _SENTENCE_PUNCTUATION else NON_WORD
    if token == token.lower():
        return LOWERCASE
    if token.isupper():
        return SINGLE_CAPITAL if len(token) == 1 else UPPERCASE
    return TITLE_CASE if token[1:] == token[1:].lower() else MIXED_CASE


def match_case(replacement: str, token: str) -> str:
    """Return `replacement` in uppercase or with an initial capital if `token` is written that way."""
    if len(token) > 1 and token.isupper():
        return replacement.upper()
    if token[0].isupper():
        return replacement[:1].upper() + replacement[1:]
    return replacement
