"""Location of a known value in its document: by parsed value, by exact folded text, or by edit distance."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from hmmie.core.text_folding import fold_alphanumeric
from hmmie.records.fields import Field
from hmmie.training.searchable_document import SearchableDocument, TextRange
from hmmie.training.typed_value_matching import ValueQuery, find_typed_matches

#: The maximum edit distance of a fuzzy match, such as an OCR error, as a fraction of the length of the value.
_MAX_EDIT_FRACTION = 0.2
#: A value with fewer letters and digits than this must match exactly.
_MIN_FUZZY_LENGTH = 6
#: The minimum similarity, from 0 to 100, of the approximate alignment around which fuzzy matches are searched.
_MIN_ALIGNMENT_SCORE = 60
#: One line of a wrapped value has at most this many words.
_MAX_LINE_WORD_COUNT = 40
_NEXT_LINE_PATTERN = re.compile(r"\n\s*.*")


class _WordRange(NamedTuple):
    """A range of indices into `SearchableDocument.words`. `end` is exclusive."""

    start: int
    end: int


def locate_value(document: SearchableDocument, field: Field, value_text: str) -> list[TextRange]:
    """Return the sorted, disjoint ranges of `document` that may be mentions of `value_text`, a value of `field`."""
    value = None if field.value_type == "text" else field.parse(value_text).value
    if value is None:
        ranges = _find_text_matches(document, value_text, allow_fuzzy=field.value_type == "text")
    else:
        ranges = find_typed_matches(ValueQuery(document, field, value))
        if not ranges:
            # Folding drops punctuation, so "900" matches the text of "9.00" although its value differs.
            ranges = [
                match
                for match in _find_text_matches(document, value_text, allow_fuzzy=False)
                if field.parse(document.text[match.start : match.end]).value in (None, value)
            ]
    return _remove_overlaps(ranges)


def locate_wrapped_text(document: SearchableDocument, value_text: str) -> list[tuple[TextRange, ...]]:
    """Return the ranges of each occurrence of `value_text` that continues on following lines, after other cells.

    The list is empty if `value_text` also occurs in one piece.
    """
    if any(_find_exact_words(document, fold_alphanumeric(value_text))):
        return []
    words = value_text.split()
    first_matches, remaining_words = _match_longest_prefix(document, words, 0, len(document.text))
    occurrences = []
    for first_match in first_matches:
        ranges = [first_match]
        unmatched_words = remaining_words
        while unmatched_words and (next_line := _NEXT_LINE_PATTERN.search(document.text, ranges[-1].end)):
            matches, unmatched_words = _match_longest_prefix(document, unmatched_words, *next_line.span())
            if not matches:
                break
            ranges.append(matches[0])
        if not unmatched_words:
            occurrences.append(tuple(ranges))
    return occurrences


def _match_longest_prefix(
    document: SearchableDocument, words: list[str], start: int, end: int
) -> tuple[list[TextRange], list[str]]:
    """Return the matches that begin from `start` to `end` of the longest prefix of `words`, and the other words."""
    for word_count in range(min(len(words), _MAX_LINE_WORD_COUNT), 0, -1):
        matches = _find_text_matches(document, " ".join(words[:word_count]), allow_fuzzy=False)
        if matches := [match for match in matches if start <= match.start < end]:
            return matches, words[word_count:]
    return [], words


def _remove_overlaps(ranges: list[TextRange]) -> list[TextRange]:
    """Return the leftmost-longest disjoint subset of `ranges`, sorted."""
    disjoint_ranges: list[TextRange] = []
    for text_range in sorted(ranges, key=lambda text_range: (text_range.start, -text_range.end)):
        if not disjoint_ranges or disjoint_ranges[-1].end <= text_range.start:
            disjoint_ranges.append(text_range)
    return disjoint_ranges


def _find_text_matches(document: SearchableDocument, value_text: str, *, allow_fuzzy: bool) -> list[TextRange]:
    """Return the exact matches of the folded `value_text` or, without any, those of its closest variant if allowed."""
    query = fold_alphanumeric(value_text)
    exact_matches = [_include_punctuation(document, words, value_text) for words in _find_exact_words(document, query)]
    if exact_matches or not allow_fuzzy:
        return [match for match in exact_matches if not document.splits_number(match.start, match.end)]
    fuzzy_words = _find_fuzzy_words(document, query)
    if fuzzy_words is None:
        return []
    variant = "".join(document.words[fuzzy_words.start : fuzzy_words.end])
    if _is_other_identifier(query, variant):
        return []
    return [_include_punctuation(document, words, value_text) for words in _find_exact_words(document, variant)]


def _is_other_identifier(query: str, variant: str) -> bool:
    """Return whether `query` consists mostly of digits and `variant` differs by more than letters for digits."""
    if 2 * sum(map(str.isdigit, query)) <= len(query):
        return False
    return any(
        operation.tag != "replace" or query[operation.src_pos].isdigit() == variant[operation.dest_pos].isdigit()
        for operation in Levenshtein.editops(query, variant)
    )


def _find_exact_words(document: SearchableDocument, query: str) -> Iterator[_WordRange]:
    """Yield each run of whole words whose concatenation equals the folded text `query`."""
    if not query:
        return
    match_start = document.folded_text.find(query)
    while match_start >= 0:
        match_end = match_start + len(query)
        start_word = bisect_right(document.folded_offsets, match_start) - 1
        end_word = bisect_left(document.folded_offsets, match_end)
        if document.folded_offsets[start_word] == match_start and document.folded_offsets[end_word] == match_end:
            yield _WordRange(start_word, end_word)
        match_start = document.folded_text.find(query, match_start + 1)


def _find_fuzzy_words(document: SearchableDocument, query: str) -> _WordRange | None:
    """Return the run of whole words with the least Levenshtein distance to `query`, or None if it is too distant."""
    if len(query) < _MIN_FUZZY_LENGTH:
        return None
    alignment = fuzz.partial_ratio_alignment(query, document.folded_text, score_cutoff=_MIN_ALIGNMENT_SCORE)
    if alignment is None:
        return None
    max_distance = int(_MAX_EDIT_FRACTION * len(query))
    offsets = document.folded_offsets

    def list_nearby_boundaries(offset: int) -> range:
        """Return the indices of the word boundaries within twice `max_distance` of `offset` in the folded text."""
        return range(bisect_left(offsets, offset - 2 * max_distance), bisect_right(offsets, offset + 2 * max_distance))

    best_words = None
    best_distance = max_distance + 1
    for start_word in list_nearby_boundaries(alignment.dest_start):
        for end_word in list_nearby_boundaries(alignment.dest_end):
            if start_word >= end_word:
                continue
            candidate_text = document.folded_text[offsets[start_word] : offsets[end_word]]
            distance = Levenshtein.distance(query, candidate_text, score_cutoff=max_distance)
            if distance < best_distance:
                best_words = _WordRange(start_word, end_word)
                best_distance = distance
    return best_words


def _include_punctuation(document: SearchableDocument, words: _WordRange, value_text: str) -> TextRange:
    """Return the range of `words`, extended over the leading and trailing punctuation of `value_text` that adjoins it.

    A trailing character may follow one space, as in "Ltd ." from OCR.
    """
    text = document.text
    start = document.word_ranges[words.start].start
    end = document.word_ranges[words.end - 1].end
    for character in reversed(_get_leading_punctuation(value_text)):
        if text.endswith(character, 0, start):
            start -= 1
    for character in reversed(_get_leading_punctuation(value_text[::-1])):
        if text.startswith(character, end):
            end += 1
        elif text.startswith(f" {character}", end):
            end += 2
    return TextRange(start, end)


def _get_leading_punctuation(text: str) -> list[str]:
    """Return the characters before the first letter or digit of `text`, without whitespace."""
    prefix = takewhile(lambda character: not character.isalnum(), text)
    return [character for character in prefix if not character.isspace()]
