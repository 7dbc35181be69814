"""Candidate generation: the possible replacements of each distinct token, regardless of its context."""

import math
from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.normalize.alphabet import BASE_CHARACTERS, UNKNOWN_SYMBOL, get_word_slice
from hmmie.normalize.channel_model import (
    MAX_TOKEN_LENGTH,
    MEDIAL_POSITION,
    Channel,
    ChannelWorkspace,
    build_word_graph,
    compute_token_likelihood,
)
from hmmie.normalize.character_model import score_characters
from hmmie.normalize.consonant_index import search_consonant_index
from hmmie.normalize.english.lexicon import RARE_TIER, STANDARD_TIER
from hmmie.normalize.english.sound_channel import build_sound_channel
from hmmie.normalize.log_table import LOG_ZERO, look_up_log
from hmmie.normalize.observed_forms import NO_REPLACEMENT, ObservedFormTable
from hmmie.normalize.shortlist import NO_WORD, Shortlist, allocate_shortlist, clear_shortlist
from hmmie.normalize.token_batch import FormBatch
from hmmie.normalize.typo_index import SearchStack, allocate_search_stack, compute_edit_scores, search_trie
from hmmie.normalize.vocabulary import WordTables
from hmmie.normalize.word_boundaries import MAX_SPLIT_WORD_COUNT, find_best_split

MAX_CANDIDATE_COUNT = 14
#: The index of the candidate that leaves the token unchanged. Every token has it.
UNCHANGED_CANDIDATE = 0
#: The replacement id that stands for the words in `TokenCandidates.split_word_ids`.
SPLIT_REPLACEMENT = -2

# The processes that can turn a replacement into a noisy form.
OBSERVED_SOURCE = 0
TYPO_SOURCE = 1
TEXTING_SOURCE = 2
#: Spelling by sound, which includes the confusion of two standard words.
SOUND_SOURCE = 3
SOURCE_COUNT = 4

# Log weights of the estimates of the probability of a form as a word. Frequency lists contain typos too.
_NATIVE_LIST_LOG_WEIGHT = -1.0
_NATIVE_CHARACTER_LOG_WEIGHT = -4.0
_FOREIGN_LIST_LOG_WEIGHT = -1.5
_FOREIGN_CHARACTER_LOG_WEIGHT = -3.0
_LOANWORD_LOG_WEIGHT = -3.0

_TYPO_SHORTLIST_CAPACITY = 6
_TEXTING_SHORTLIST_CAPACITY = 4
#: Shortlisted words that score this many nats below the best are not scored by the channel.
_BEAM_WIDTH = 5.0
#: The trie is searched for high-scoring words first, since a tight bound prunes most of it.
_FIRST_PASS_MIN_LOG_SCORE = -17.0
#: The bound of the second pass, which is 1 nat lower for each character.
_SECOND_PASS_MIN_LOG_SCORE = -22.0
#: A texting candidate may score this many nats below the form as a word.
_TEXTING_LOG_MARGIN = 2
#: Shorter tokens with a digit, and all tokens with several digits, are not searched.
_MIN_LENGTH_WITH_DIGIT = 4
_FIRST_DIGIT_SYMBOL = BASE_CHARACTERS.index("0")
_LAST_DIGIT_SYMBOL = BASE_CHARACTERS.index("9")

_MIN_SOUND_SPELLING_LENGTH = 3
#: The probability of a confusion, relative to that of spelling by sound.
_CONFUSION_RATE = 0.5
#: A rare word is seldom written for a frequent one, so the prior of the latter is limited to this multiple.
_MAX_CONFUSION_PRIOR_RATIO = 5
_MIN_SPLIT_LENGTH = 4
#: The probability that a space is omitted, in the typo channel and in the texting channel.
_TYPO_OMISSION_RATE = 0.003
_TEXTING_OMISSION_RATE = 0.1

# A form in the frequency list, but not in the spelling dictionary, that is one likely typo from a far more frequent
# word is a common misspelling of it.
_MISSPELLING_MIN_LIKELIHOOD = 1e-3
_MISSPELLING_MIN_FREQUENCY = 1e-8
_MISSPELLING_MIN_FREQUENCY_RATIO = 100
_MISSPELLING_ODDS = 3


class TokenCandidates(NamedTuple):
    """The candidates of each form of a `FormBatch`.

    Attributes:
        counts: Int64, shape (form_count,). The number of candidates, at least 1.
        replacement_ids: Int64, shape (form_count, MAX_CANDIDATE_COUNT). The first is `NO_REPLACEMENT`.
        probabilities: Float64, shape (form_count, MAX_CANDIDATE_COUNT, SOURCE_COUNT). The joint probability of the
            replacement and the form, by source.
        native_probabilities: Float64, shape (form_count,). The probability of the form as a word of the language.
        foreign_probabilities: Float64, shape (form_count,). Its probability as a word of another language.
        is_confusion: Bool, shape (form_count, MAX_CANDIDATE_COUNT). Whether the form is a word confused with it.
        split_word_ids: Int64, shape (form_count, MAX_SPLIT_WORD_COUNT). The words of the best split, or `NO_WORD`.
        split_pmi: Float64, shape (form_count,). The mean PMI of consecutive words of that split.
    """

    counts: np.ndarray
    replacement_ids: np.ndarray
    probabilities: np.ndarray
    native_probabilities: np.ndarray
    foreign_probabilities: np.ndarray
    is_confusion: np.ndarray
    split_word_ids: np.ndarray
    split_pmi: np.ndarray


class CandidateSearch(NamedTuple):
    """The channels and the scratch memory of the index searches. Each thread needs its own."""

    typo_channel: Channel
    texting_channel: Channel
    sound_channel: Channel
    edit_scores: np.ndarray
    stack: SearchStack
    typo_shortlist: Shortlist
    texting_shortlist: Shortlist


def allocate_candidates(form_count: int) -> TokenCandidates:
    """Return the output arrays of `generate_candidates`, with only the unchanged candidate for each form."""
    return TokenCandidates(
        counts=np.ones(form_count, np.int64),
        replacement_ids=np.full((form_count, MAX_CANDIDATE_COUNT), NO_REPLACEMENT),
        probabilities=np.zeros((form_count, MAX_CANDIDATE_COUNT, SOURCE_COUNT)),
        native_probabilities=np.empty(form_count),
        foreign_probabilities=np.empty(form_count),
        is_confusion=np.zeros((form_count, MAX_CANDIDATE_COUNT), bool),
        split_word_ids=np.full((form_count, MAX_SPLIT_WORD_COUNT), NO_WORD),
        split_pmi=np.zeros(form_count),
    )


def build_candidate_search(typo_channel: Channel, texting_channel: Channel) -> CandidateSearch:
    """Return a `CandidateSearch` with empty shortlists."""
    return CandidateSearch(
        typo_channel=typo_channel,
        texting_channel=texting_channel,
        sound_channel=build_sound_channel(),
        edit_scores=compute_edit_scores(typo_channel),
        stack=allocate_search_stack(),
        typo_shortlist=allocate_shortlist(_TYPO_SHORTLIST_CAPACITY),
        texting_shortlist=allocate_shortlist(_TEXTING_SHORTLIST_CAPACITY),
    )


@jit_compile(allocates=False)
def generate_candidates(
    tables: WordTables,
    observed_forms: ObservedFormTable,
    search: CandidateSearch,
    workspace: ChannelWorkspace,
    forms: FormBatch,
    candidates: TokenCandidates,
) -> None:
    """Fill `candidates` with the observed replacements of `forms` and with the results of both index searches."""
    for form_id in range(len(forms.word_ids)):
        token = forms.spellings.symbols[get_word_slice(forms.spellings, form_id)]
        native_log_probability, foreign_log_probability = _score_literal_form(tables, forms, form_id, token)
        native_probability = math.exp(native_log_probability)
        candidates.native_probabilities[form_id] = native_probability
        candidates.foreign_probabilities[form_id] = math.exp(foreign_log_probability)
        _add_observed_candidates(observed_forms, forms.observed_form_ids[form_id], candidates, form_id)
        if not forms.is_searchable[form_id]:
            candidates.probabilities[form_id, UNCHANGED_CANDIDATE, TYPO_SOURCE] = native_probability
            continue
        copy_probability = _compute_copy_probability(search.typo_channel, token)
        candidates.probabilities[form_id, UNCHANGED_CANDIDATE, TYPO_SOURCE] = native_probability * copy_probability
        if not _is_word_like(token):
            continue

        _add_confusions(tables, forms.word_ids[form_id], candidates, form_id)
        has_digits = _count_digits(token) > 0
        if not has_digits:
            _search_typos(tables, search, token, native_log_probability + math.log(copy_probability))
        min_texting_score = max(search.typo_shortlist.log_scores[0], native_log_probability - _TEXTING_LOG_MARGIN)
        search_consonant_index(
            tables.consonant_index, tables.words, tables.log_priors, token, min_texting_score, search.texting_shortlist
        )
        if not has_digits and forms.lexicon_tiers[form_id] < STANDARD_TIER:
            _add_split_candidate(tables, token, candidates, form_id)
            _add_sound_candidates(tables, search, token, forms.word_ids[form_id], workspace, candidates, form_id)
        for source in (TYPO_SOURCE, TEXTING_SOURCE):
            channel = search.typo_channel if source == TYPO_SOURCE else search.texting_channel
            shortlist = search.typo_shortlist if source == TYPO_SOURCE else search.texting_shortlist
            _add_shortlisted_candidates(
                tables, channel, shortlist, source, token, forms, workspace, candidates, form_id
            )
            clear_shortlist(shortlist)


@jit_inline
def _score_literal_form(tables: WordTables, forms: FormBatch, form_id: int, token: np.ndarray) -> tuple[float, float]:
    """Return the log probabilities of a form as a native word and as a foreign word. `token` has its symbols."""
    form_hash = forms.spellings.hashes[form_id]
    word_id = forms.word_ids[form_id]
    character_log_probability = score_characters(tables.character_model, token)
    native_log_probability = max(
        look_up_log(tables.native_log_frequencies, form_hash, LOG_ZERO) + _NATIVE_LIST_LOG_WEIGHT,
        character_log_probability + _NATIVE_CHARACTER_LOG_WEIGHT,
        tables.log_priors[word_id] if word_id != NO_WORD else LOG_ZERO,
    )
    foreign_log_probability = max(
        look_up_log(tables.foreign_log_frequencies, form_hash, LOG_ZERO) + _FOREIGN_LIST_LOG_WEIGHT,
        character_log_probability + _FOREIGN_CHARACTER_LOG_WEIGHT,
        native_log_probability + _LOANWORD_LOG_WEIGHT,
    )
    return native_log_probability, foreign_log_probability


@jit_compile(inline=True, allocates=False, python_callable=False)
def _compute_copy_probability(channel: Channel, token: np.ndarray) -> float:
    """Return the probability that `channel` neither substitutes nor deletes any symbol of `token`."""
    probability = 1.0
    for symbol in token:
        probability *= channel.emissions[symbol, symbol] * (1 - channel.deletions[symbol, MEDIAL_POSITION])
    return probability


@jit_inline
def _count_digits(token: np.ndarray) -> int:
    """Return the number of ASCII digits in `token`."""
    digit_count = 0
    for symbol in token:
        if _FIRST_DIGIT_SYMBOL <= symbol <= _LAST_DIGIT_SYMBOL:
            digit_count += 1
    return digit_count


@jit_inline
def _is_word_like(token: np.ndarray) -> bool:
    """Return whether `token` fits the channel workspace, is within the alphabet and has few enough digits."""
    for symbol in token:
        if symbol == UNKNOWN_SYMBOL:
            return False
    max_digit_count = 1 if len(token) >= _MIN_LENGTH_WITH_DIGIT else 0
    return len(token) <= MAX_TOKEN_LENGTH and _count_digits(token) <= max_digit_count


@jit_inline
def _search_typos(tables: WordTables, search: CandidateSearch, token: np.ndarray, unchanged_log_score: float) -> None:
    """Fill `search.typo_shortlist` with words that can compete with the unchanged `token`, in up to two passes."""
    shortlist = search.typo_shortlist
    for pass_min_log_score in (_FIRST_PASS_MIN_LOG_SCORE, _SECOND_PASS_MIN_LOG_SCORE - len(token)):
        if shortlist.word_ids[0] == NO_WORD:
            min_log_score = max(unchanged_log_score - _BEAM_WIDTH, pass_min_log_score)
            search_trie(tables.trie, search.edit_scores, token, min_log_score, _BEAM_WIDTH, search.stack, shortlist)


@jit_inline
def _add_observed_candidates(
    observed_forms: ObservedFormTable, observed_form_id: int, candidates: TokenCandidates, form_id: int
) -> None:
    """Add the entries of one row of `observed_forms` to the candidates of `form_id`."""
    offsets = observed_forms.entry_offsets
    for entry in range(offsets[observed_form_id], offsets[observed_form_id + 1]):
        replacement_id = observed_forms.replacement_ids[entry]
        _add_candidate(candidates, form_id, replacement_id, OBSERVED_SOURCE, observed_forms.probabilities[entry])


@jit_compile(allocates=False, python_callable=False)
def _add_shortlisted_candidates(
    tables: WordTables,
    channel: Channel,
    shortlist: Shortlist,
    source: int,
    token: np.ndarray,
    forms: FormBatch,
    workspace: ChannelWorkspace,
    candidates: TokenCandidates,
    form_id: int,
) -> None:
    """Score the words of `shortlist` with `channel`, and add them to the candidates of `form_id` under `source`."""
    token_word_id = forms.word_ids[form_id]
    min_log_score = shortlist.log_scores[0] - _BEAM_WIDTH
    for index in range(len(shortlist.word_ids)):
        word_id = shortlist.word_ids[index]
        if word_id in (NO_WORD, token_word_id) or shortlist.log_scores[index] <= min_log_score:
            continue
        word = tables.words.symbols[get_word_slice(tables.words, word_id)]
        sounds = tables.sounds[tables.sound_offsets[word_id] : tables.sound_offsets[word_id + 1]]
        graph = build_word_graph(channel, word, sounds, token, workspace)
        likelihood = compute_token_likelihood(channel, graph, len(word), token, workspace)
        prior = math.exp(tables.log_priors[word_id])
        _add_candidate(candidates, form_id, word_id, source, prior * likelihood)
        form_frequency = candidates.native_probabilities[form_id]
        if (
            source == TYPO_SOURCE
            and token_word_id == NO_WORD
            and forms.lexicon_tiers[form_id] < RARE_TIER
            and likelihood > _MISSPELLING_MIN_LIKELIHOOD
            and _MISSPELLING_MIN_FREQUENCY < form_frequency < prior / _MISSPELLING_MIN_FREQUENCY_RATIO
        ):
            _add_candidate(candidates, form_id, word_id, OBSERVED_SOURCE, _MISSPELLING_ODDS * form_frequency)


@jit_inline
def _add_confusions(tables: WordTables, word_id: int, candidates: TokenCandidates, form_id: int) -> None:
    """Add the words that writers confuse with `word_id` to the candidates of `form_id`."""
    if not 0 <= word_id < len(tables.log_priors):
        return
    for clean_word_id in tables.confusions[tables.confusion_offsets[word_id] : tables.confusion_offsets[word_id + 1]]:
        max_prior = _MAX_CONFUSION_PRIOR_RATIO * math.exp(tables.log_priors[word_id])
        probability = _CONFUSION_RATE * min(math.exp(tables.log_priors[clean_word_id]), max_prior)
        candidate = _add_candidate(candidates, form_id, clean_word_id, SOUND_SOURCE, probability)
        if candidate < MAX_CANDIDATE_COUNT:
            candidates.is_confusion[form_id, candidate] = True


@jit_inline
def _add_split_candidate(tables: WordTables, token: np.ndarray, candidates: TokenCandidates, form_id: int) -> None:
    """Add the most probable words that `token` runs together, if there are any, to the candidates of `form_id`."""
    if len(token) < _MIN_SPLIT_LENGTH:
        return
    word_ids = candidates.split_word_ids[form_id]
    split = find_best_split(tables.trie, tables.log_priors, tables.bigram_model, token, word_ids)
    if word_ids[0] != NO_WORD:
        probability = math.exp(split.log_probability)
        candidates.split_pmi[form_id] = split.pmi
        _add_candidate(candidates, form_id, SPLIT_REPLACEMENT, TYPO_SOURCE, _TYPO_OMISSION_RATE * probability)
        _add_candidate(candidates, form_id, SPLIT_REPLACEMENT, TEXTING_SOURCE, _TEXTING_OMISSION_RATE * probability)


@jit_compile(allocates=False, python_callable=False)
def _add_sound_candidates(
    tables: WordTables,
    search: CandidateSearch,
    token: np.ndarray,
    token_word_id: int,
    workspace: ChannelWorkspace,
    candidates: TokenCandidates,
    form_id: int,
) -> None:
    """Score the pronunciations of the words in the texting shortlist, and add them to the candidates of `form_id`."""
    if len(token) < _MIN_SOUND_SPELLING_LENGTH:
        return
    for word_id in search.texting_shortlist.word_ids:
        if word_id in (NO_WORD, token_word_id):
            continue
        slots = tables.slots[tables.slot_offsets[word_id] : tables.slot_offsets[word_id + 1]]
        if len(slots):
            graph = build_word_graph(search.sound_channel, slots, tables.sounds[:0], token, workspace)
            likelihood = compute_token_likelihood(search.sound_channel, graph, len(slots), token, workspace)
            _add_candidate(
                candidates, form_id, word_id, SOUND_SOURCE, math.exp(tables.log_priors[word_id]) * likelihood
            )


@jit_inline
def _add_candidate(
    candidates: TokenCandidates, form_id: int, replacement_id: int, source: int, probability: float
) -> int:
    """Add `probability` to a candidate of `form_id`, and return its index. A full row discards a new candidate."""
    index = 0
    while index < candidates.counts[form_id] and candidates.replacement_ids[form_id, index] != replacement_id:
        index += 1
    if index < MAX_CANDIDATE_COUNT:
        candidates.replacement_ids[form_id, index] = replacement_id
        candidates.counts[form_id] = max(candidates.counts[form_id], index + 1)
        candidates.probabilities[form_id, index, source] += probability
    return index
