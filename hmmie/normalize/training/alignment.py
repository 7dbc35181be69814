"""Word alignment of noisy and clean messages, which gives a replacement for each noisy token."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from itertools import product
from operator import attrgetter
from typing import NamedTuple

from rapidfuzz.distance import Indel, LCSseq

from hmmie.normalize.parameters import TokenPair
from hmmie.normalize.tokenizer import NON_WORD, classify_shape, fold_token, split_tokens, split_words

_MAX_REPLACEMENT_WORDS = 4
#: A gap with more words than this on either side is left unchanged.
_MAX_GAP_LENGTH = 30

# Alignment costs. A known pair costs 0.
_DELETION_COST = 0.55
_INSERTION_COST = 0.17
_MAX_PHRASE_COST = 1
#: Replacing a token by any one word is cheaper than a deletion and an insertion.
_MAX_WORD_COST = _DELETION_COST + _INSERTION_COST - 0.01

#: Different initials, and a much longer replacement, each reduce the similarity to as little as this fraction.
_MIN_SIMILARITY_FACTOR = 0.7
_SIMILARITY_FACTOR_RANGE = 0.3
_PHRASE_SIMILARITY_FACTOR = 0.9


class _Gap(NamedTuple):
    """The words between two runs that both sides of a message share.

    Attributes:
        token_indices: The index of each of `noisy_words` among the tokens of the noisy message.
        noisy_words: The folded words of the noisy side.
        clean_words: The folded words of the clean side.
    """

    token_indices: list[int]
    noisy_words: list[str]
    clean_words: list[str]


class _PartialAlignment(NamedTuple):
    """The total cost and the replacements for a prefix of the noisy words of a gap."""

    cost: float
    replacements: list[str]


class _CostModel:
    """The cost of aligning a token with a replacement, from string similarity and co-occurrence in gaps."""

    def __init__(self, gaps: Sequence[_Gap], known_pairs: Set[TokenPair]) -> None:
        """Count the `gaps` that contain each token, and each combination of a token and a clean phrase."""
        self._known_pairs = known_pairs
        self._token_counts = Counter(token for gap in gaps for token in set(gap.noisy_words))
        self._pair_counts = Counter(
            pair for gap in gaps for pair in product(set(gap.noisy_words), set(_generate_phrases(gap.clean_words)))
        )

    def compute_cost(self, token: str, replacement: str) -> float:
        """Return the cost, from 0 to 1, of `replacement` for `token`. An empty replacement is a deletion."""
        if not replacement:
            return _DELETION_COST
        if (token, replacement) in self._known_pairs:
            return 0
        # The gap that is being aligned is not evidence for itself.
        cooccurrence_rate = (self._pair_counts[token, replacement] - 1) / (self._token_counts[token] + 1)
        max_cost = _MAX_PHRASE_COST if " " in replacement else _MAX_WORD_COST
        return min((1 - _compute_similarity(token, replacement)) * (1 - cooccurrence_rate), max_cost)


def align_messages(
    messages: Sequence[tuple[str, str]], known_pairs: Set[TokenPair]
) -> list[tuple[list[str], list[str]]]:
    """Return the noisy tokens of each pair of noisy and clean `messages`, and a replacement for each token.

    The longest common subsequence of words is left unchanged, and each gap in it is aligned by dynamic programming.
    Words that only the clean side has are ignored, and a deleted token gets the replacement "".
    """
    message_tokens = [split_tokens(noisy) for noisy, _ in messages]
    message_gaps = [_find_gaps(tokens, clean) for tokens, (_, clean) in zip(message_tokens, messages, strict=True)]
    cost_model = _CostModel([*gaps for gaps in message_gaps], known_pairs)
    alignments = []
    for tokens, gaps in zip(message_tokens, message_gaps, strict=True):
        replacements = list(tokens)
        for gap in gaps:
            gap_replacements = _align_gap(gap, cost_model.compute_cost)
            for token_index, replacement in zip(gap.token_indices, gap_replacements, strict=True):
                replacements[token_index] = replacement
        alignments.append((tokens, replacements))
    return alignments


def _find_gaps(tokens: list[str], clean_text: str) -> list[_Gap]:
    """Return the gaps between the noisy `tokens` and `clean_text` that have noisy words and are not too long."""
    token_indices = [index for index, token in enumerate(tokens) if classify_shape(token) < NON_WORD]
    noisy_words = [fold_token(tokens[index]) for index in token_indices]
    clean_words = [fold_token(word) for word in split_words(clean_text) if word]
    shared_runs = [block for block in Indel.opcodes(noisy_words, clean_words) if block.tag == "equal"]
    gap_starts = [(0, 0), *((run.src_end, run.dest_end) for run in shared_runs)]
    gap_ends = [*((run.src_start, run.dest_start) for run in shared_runs), (len(noisy_words), len(clean_words))]
    return [
        _Gap(
            token_indices[noisy_start:noisy_end], noisy_words[noisy_start:noisy_end], clean_words[clean_start:clean_end]
        )
        for (noisy_start, clean_start), (noisy_end, clean_end) in zip(gap_starts, gap_ends, strict=True)
        if 0 < noisy_end - noisy_start <= _MAX_GAP_LENGTH and clean_end - clean_start <= _MAX_GAP_LENGTH
    ]


def _align_gap(gap: _Gap, compute_cost: Callable[[str, str], float]) -> list[str]:
    """Return the replacement of each noisy word of `gap` in the monotonic alignment of minimum cost."""
    # Keyed by the number of noisy words and the number of clean words that are consumed.
    best_alignments = {(0, 0): _PartialAlignment(0, [])}
    for noisy_end, clean_end in product(range(len(gap.noisy_words) + 1), range(len(gap.clean_words) + 1)):
        extensions = []
        if clean_end > 0:
            prefix = best_alignments[noisy_end, clean_end - 1]
            extensions.append(_PartialAlignment(prefix.cost + _INSERTION_COST, prefix.replacements))
        if noisy_end > 0:
            for clean_start in range(max(0, clean_end - _MAX_REPLACEMENT_WORDS), clean_end + 1):
                prefix = best_alignments[noisy_end - 1, clean_start]
                replacement = " ".join(gap.clean_words[clean_start:clean_end])
                cost = prefix.cost + compute_cost(gap.noisy_words[noisy_end - 1], replacement)
                extensions.append(_PartialAlignment(cost, [*prefix.replacements, replacement]))
        if extensions:
            best_alignments[noisy_end, clean_end] = min(extensions, key=attrgetter("cost"))
    return best_alignments[len(gap.noisy_words), len(gap.clean_words)].replacements


def _compute_similarity(token: str, replacement: str) -> float:
    """Return a similarity from 0 to 1, based on the fraction of `token` that is a subsequence of `replacement`."""
    letters = replacement.replace(" ", "")
    words = replacement.split()
    similarity = LCSseq.similarity(token, letters) / len(token)
    if token[0] != letters[0]:
        similarity *= _MIN_SIMILARITY_FACTOR
    similarity *= _MIN_SIMILARITY_FACTOR + _SIMILARITY_FACTOR_RANGE * min(1, len(token) / len(letters))
    if len(words) > 1:
        # An abbreviation of a phrase usually contains the initial of each word.
        initial_fraction = LCSseq.similarity(token, [word[0] for word in words]) / len(words)
        similarity *= _PHRASE_SIMILARITY_FACTOR * initial_fraction**2
    return similarity


def _generate_phrases(words: list[str]) -> Iterator[str]:
    """Yield the n-grams of `words` with up to `_MAX_REPLACEMENT_WORDS` words, some of them repeatedly."""
    for start, length in product(range(len(words)), range(1, _MAX_REPLACEMENT_WORDS + 1)):
        yield " ".join(words[start : start + length])
