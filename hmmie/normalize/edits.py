"""The results of normalization, and their construction from the selected candidates."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from hmmie.normalize.candidates import UNCHANGED_CANDIDATE
from hmmie.normalize.decoder import PROBABILITY_DECIMALS, DecodedBatch
from hmmie.normalize.noise_states import MERGE_WITH_NEXT, MERGE_WITH_PREVIOUS
from hmmie.normalize.tokenizer import match_case

_MIN_ALTERNATIVE_PROBABILITY = 0.002

#: The index of a token in its batch, its selected candidate, and the text and confidence of that candidate.
type _Change = tuple[int, int, str, float]


class Edit(NamedTuple):
    """One replacement in a text.

    Attributes:
        start: The offset of the first replaced code point in the original text.
        end: The offset after the last replaced code point.
        original: The replaced text.
        replacement: The new text, which is "" for a deletion.
        alternatives: If requested, the candidates with their probabilities in context, in descending order.
        confidence: The probability that the replacement is correct.
    """

    start: int
    end: int
    original: str
    replacement: str
    alternatives: tuple[tuple[str, float], ...] = ()
    confidence: float = 1.0


class Normalized(NamedTuple):
    """A normalized text.

    Attributes:
        text: The original text with all edits applied.
        edits: The edits in text order. They do not overlap.
    """

    text: str
    edits: list[Edit]


def build_results(
    texts: Sequence[str], text_segments: Sequence[list[str]], batch: DecodedBatch, include_alternatives: bool
) -> list[Normalized]:
    """Apply the selections of `batch` to `texts`. `text_segments` has `split_segments` of each, and is modified."""
    changed_indices = np.flatnonzero(batch.selections)
    selections = batch.selections[changed_indices]
    replacements = batch.get_replacements(changed_indices, selections)
    confidences = batch.confidences[changed_indices].tolist()
    changes = list(zip(changed_indices.tolist(), selections.tolist(), replacements, confidences, strict=True))
    token_offsets = list(accumulate((len(segments) // 2 for segments in text_segments), initial=0))
    change_ranges = pairwise(changed_indices.searchsorted(token_offsets).tolist())
    results = []
    for text, segments, token_offset, (start, end) in zip(
        texts, text_segments, token_offsets[:-1], change_ranges, strict=True
    ):
        if start == end:
            results.append(Normalized(text, []))
        else:
            results.append(
                _apply_changes(text, segments, token_offset, changes[start:end], batch, include_alternatives)
            )
    return results


def _apply_changes(
    text: str,
    segments: list[str],
    token_offset: int,
    changes: list[_Change],
    batch: DecodedBatch,
    include_alternatives: bool,
) -> Normalized:
    """Apply `changes` to the `segments` of `text`, whose first token has the index `token_offset` in `batch`."""
    segment_offsets = list(accumulate(map(len, segments), initial=0))
    edits = []
    for token_index, candidate, replacement, confidence in changes:
        segment_index = 2 * (token_index - token_offset) + 1
        segment_range = _find_replaced_segments(segments, segment_index, candidate, replacement)
        if segment_range is None:
            continue
        first_segment, end_segment = segment_range
        token = segments[segment_index]
        cased_replacement = match_case(replacement, token)
        segments[first_segment:end_segment] = [cased_replacement] + [""] * (end_segment - first_segment - 1)
        start = segment_offsets[first_segment]
        end = segment_offsets[end_segment]
        alternatives = _list_alternatives(batch, token_index, token) if include_alternatives else ()
        edits.append(Edit(start, end, text[start:end], cased_replacement, alternatives, confidence))
    return Normalized("".join(segments), edits)


def _find_replaced_segments(
    segments: list[str], segment_index: int, candidate: int, replacement: str
) -> tuple[int, int] | None:
    """Return the half-open range of `segments` that a change of one token replaces, or None to skip the change."""
    if candidate == MERGE_WITH_PREVIOUS:
        return None
    preceding_space = segments[segment_index - 1]
    following_space = segments[segment_index + 1]
    if candidate == MERGE_WITH_NEXT:
        return (segment_index, segment_index + 3) if following_space == " " else None
    if not replacement:
        # One adjacent space is deleted with the token.
        if preceding_space == " ":
            return segment_index - 1, segment_index + 1
        if following_space == " ":
            return segment_index, segment_index + 2
    elif segments[segment_index] in "@&" and not (preceding_space and following_space):
        # These characters are words only between spaces.
        return None
    return segment_index, segment_index + 1


def _list_alternatives(batch: DecodedBatch, token_index: int, token: str) -> tuple[tuple[str, float], ...]:
    """Return `Edit.alternatives` for `token`, which has the index `token_index` in `batch`."""
    probabilities = batch.probabilities[token_index]
    candidate_indices = np.argsort(-probabilities)[: np.count_nonzero(probabilities > _MIN_ALTERNATIVE_PROBABILITY)]
    replacements = batch.get_replacements(np.full_like(candidate_indices, token_index), candidate_indices)
    alternatives = []
    for candidate, replacement in zip(candidate_indices, replacements, strict=True):
        text = token if candidate == UNCHANGED_CANDIDATE else match_case(replacement, token)
        alternatives.append((text, round(float(probabilities[candidate]), PROBABILITY_DECIMALS)))
    return tuple(alternatives)
