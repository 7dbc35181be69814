"""Extension of a scanned number over the currency that adjoins it."""

from hmmie.features.tokenizer import GAP_NEWLINE, GAP_NONE, GAP_SPACE
from hmmie.features.word_features import CASE_LOWER, CASE_SYMBOL
from hmmie.inference.single.scanners import get_symbol, get_word_class
from hmmie.inference.single.words import CURRENCY, DIGITS, WordTable
from hmmie.jit.decorators import jit_compile, jit_inline

_PERIOD = ord(".")
#: After a space, a shorter name in capitals is as likely to be a tax code.
_MIN_SUFFIX_LENGTH = 3
#: The most letters that qualify a symbol, as in "US$".
_MAX_QUALIFIER_LENGTH = 2


@jit_inline
def _get_token_length(words: WordTable, token_index: int) -> int:
    """Return the number of code points of a token."""
    return words.tokens.ends[token_index] - words.tokens.starts[token_index]


@jit_inline
def _find_prefix(words: WordTable, start: int) -> int:
    """Return the first token of the currency before the token `start`, or `start` if there is none."""
    gaps = words.tokens.gaps
    if gaps[start] >= GAP_NEWLINE:
        return start
    index = start - 1
    if get_symbol(words, index, start) == _PERIOD and gaps[index] == GAP_NONE:
        index -= 1
    if get_word_class(words, index, start) != CURRENCY:
        return start
    if words.cases[words.tokens.word_ids[index]] != CASE_SYMBOL:
        return index if _get_token_length(words, index) > 1 or gaps[start] == GAP_NONE else start
    if gaps[index] != GAP_NONE or words.cases[words.tokens.word_ids[index - 1]] <= CASE_LOWER:
        return index
    is_qualifier = _get_token_length(words, index - 1) <= _MAX_QUALIFIER_LENGTH
    return index - 1 if is_qualifier or get_word_class(words, index - 1, start) == CURRENCY else index


@jit_inline
def _has_suffix(words: WordTable, end: int) -> bool:
    """Return whether the token `end` is the currency of the number before it."""
    gap = words.tokens.gaps[end]
    if gap > GAP_SPACE or get_word_class(words, end, end + 1) != CURRENCY:
        return False
    is_capitalized = words.cases[words.tokens.word_ids[end]] > CASE_LOWER
    return gap == GAP_NONE or not is_capitalized or _get_token_length(words, end) >= _MIN_SUFFIX_LENGTH


@jit_compile(allocates=False)
def include_currency(words: WordTable, start: int, end: int) -> tuple[int, int]:
    """Return the range of the number from the token `start` to `end`, together with its currency if it has one."""
    prefix_start = _find_prefix(words, start)
    # In "5 EUR 7 EUR", the first currency belongs to the first number.
    follows_number = (
        words.tokens.gaps[prefix_start] < GAP_NEWLINE and get_word_class(words, prefix_start - 1, end) == DIGITS
    )
    if (prefix_start == start or follows_number) and _has_suffix(words, end):
        return start, end + 1
    return prefix_start, end
