"""The lookup tables of a normalizer, built from its parameters and the language model.

A replacement is a word, a phrase or the empty string. Words have the lowest replacement ids, so a word id is also a
replacement id. The words of the language model come first and keep their ids.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hmmie.normalize.alphabet import UNKNOWN_SYMBOL, Alphabet, EncodedWords
from hmmie.normalize.bigram_model import BigramModel, build_bigram_model
from hmmie.normalize.channel_model import MAX_WORD_LENGTH
from hmmie.normalize.character_model import fit_character_model
from hmmie.normalize.consonant_index import ConsonantIndex, build_consonant_index
from hmmie.normalize.english.language_model import LanguageModel
from hmmie.normalize.english.seed_data import SeedForm, load_confusions, load_seed_data
from hmmie.normalize.log_table import LogTable
from hmmie.normalize.observed_forms import build_observed_forms
from hmmie.normalize.parameters import NormalizerParameters
from hmmie.normalize.rewrite_rules import count_rules
from hmmie.normalize.shortlist import NO_WORD
from hmmie.normalize.tokenizer import fold_token
from hmmie.normalize.typo_index import Trie, build_trie
from hmmie.normalize.verbatim import load_english_classes

# Columns of `Vocabulary.boundary_word_ids`.
FIRST_WORD = 0
LAST_WORD = 1

#: The general unigram model is worth this many words of the user's text.
_GENERAL_PSEUDOCOUNT = 30_000
_MAX_USER_WEIGHT = 0.7
_USER_WEIGHT_WITHOUT_GENERAL_MODEL = 0.9
#: Absolute discounting: a word that occurs once is rarer than its relative frequency.
_UNIGRAM_DISCOUNT = 0.7
_BASE_WORD_PROBABILITY = 1e-9
_MIN_TERM_PROBABILITY = 1e-4
#: A capitalized spelling is used in replacements if it has more than this fraction of the occurrences of its word.
_MIN_SPELLING_FRACTION = 0.6
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"


class WordTables(NamedTuple):
    """The word-level tables that compiled code reads. Logarithms are in nats.

    Attributes:
        words: The folded words, by id.
        log_priors: Float32, shape (word_count,). The unigram log probabilities.
        sounds: As in `LanguageModel`.
        sound_offsets: Int64, shape (word_count + 1,). Words that are not in the language model have no sounds.
        slots: As in `LanguageModel`.
        slot_offsets: Int64, shape (word_count + 1,).
        confusions: Int64. The words that each word may be written for, concatenated.
        confusion_offsets: Int64, shape (word_count + 1,). The index in `confusions` of the first for each word.
        bigram_model: The model of consecutive words.
        trie: The index for typos.
        consonant_index: The index for texting abbreviations.
        native_log_frequencies: As in `LanguageModel`.
        foreign_log_frequencies: As in `LanguageModel`.
        character_model: The result of `fit_character_model`.
    """

    words: EncodedWords
    log_priors: np.ndarray
    sounds: np.ndarray
    sound_offsets: np.ndarray
    slots: np.ndarray
    slot_offsets: np.ndarray
    confusions: np.ndarray
    confusion_offsets: np.ndarray
    bigram_model: BigramModel
    trie: Trie
    consonant_index: ConsonantIndex
    native_log_frequencies: LogTable
    foreign_log_frequencies: LogTable
    character_model: np.ndarray


class ContextTables(NamedTuple):
    """The tables that `context_features` reads. A word that the language model lacks is `NO_WORD`.

    Attributes:
        sentence_start_id: The word before a sentence.
        sentence_end_id: The word after a sentence.
        number_word_ids: Int64, shape (13,). The words for the numbers 0 to 12.
        is_term: Bool, shape (replacement_count,). Whether a replacement is one of the user's terms.
        is_contraction: Bool, shape (replacement_count,). Whether it is a seed replacement with an apostrophe.
        words: As in `WordTables`.
        rule_counts: The result of `count_rules` for the seed forms and the training pairs.
    """

    sentence_start_id: int
    sentence_end_id: int
    number_word_ids: np.ndarray
    is_term: np.ndarray
    is_contraction: np.ndarray
    words: EncodedWords
    rule_counts: LogTable


class Vocabulary:
    """All replacements of a normalizer, with their probabilities and indexes.

    Attributes:
        alphabet: The encoding of characters.
        replacement_ids: The id of each folded replacement.
        replacements: The folded replacements, by id.
        cased_replacements: The replacements with their usual capitals. The id `NO_REPLACEMENT` gives "".
        boundary_word_ids: Int64, shape (replacement_count, 2). The first and the last word of each replacement.
        log_priors: Float32, shape (word_count,). The unigram log probabilities in nats.
        protected_words: The folded terms, which are never replaced.
        context_tables: The tables for the context features.
        word_classes: The `WordClass` flags of the listed forms.
        lexicon_tiers: As in `LanguageModel`.
        trigram_table: As in `LanguageModel`.
        observed_form_ids: The row of each noisy form in `observed_forms`.
        observed_forms: The replacements of the forms in the training pairs and the seed data.
        word_tables: The tables for candidate generation.
    """

    def __init__(self, parameters: NormalizerParameters) -> None:
        """Build all tables from `parameters`."""
        language_model = parameters.load_language_model()
        seed_forms = load_seed_data().forms if parameters.is_english else []
        self.alphabet = Alphabet(parameters.extra_characters)
        self.protected_words = set(map(fold_token, parameters.terms))

        self.replacement_ids = language_model.build_word_ids()
        word_counts: Counter[int] = Counter()
        for word, count in parameters.word_counts.items():
            word_counts[self._intern_replacement(fold_token(word))] += count
        clean_phrases = [fold_token(form.clean) for form in seed_forms]
        clean_phrases += [fold_token(clean) for _, clean in parameters.pair_counts]
        for phrase in clean_phrases:
            for word in phrase.split():
                self._intern_replacement(word)
        term_ids = [self._intern_replacement(fold_token(term)) for term in parameters.terms]
        word_count = len(self.replacement_ids)
        for phrase in clean_phrases:
            self._intern_replacement(phrase)
        self.replacements = list(self.replacement_ids)

        self.cased_replacements = self._select_spellings(parameters, word_counts, seed_forms)
        self.boundary_word_ids = self._find_boundary_words(word_count)
        self.log_priors = _compute_log_priors(language_model.log_priors, word_counts, term_ids, word_count)
        self.word_classes = load_english_classes() if parameters.is_english else {}
        self.lexicon_tiers = language_model.lexicon_tiers
        self.trigram_table = language_model.trigram_table
        self.observed_form_ids, self.observed_forms = build_observed_forms(
            parameters, self.replacement_ids, self.log_priors, self.protected_words
        )
        excluded_word_ids = self._select_excluded_words(parameters, word_counts, seed_forms)
        self.word_tables = self._build_word_tables(parameters, language_model, excluded_word_ids)
        known_pairs = {(form.noisy, fold_token(form.clean)) for form in seed_forms} | parameters.pair_counts.keys()
        self.context_tables = ContextTables(
            sentence_start_id=self.replacement_ids.get("<s>", NO_WORD),
            sentence_end_id=self.replacement_ids.get("</s>", NO_WORD),
            number_word_ids=np.array([self.replacement_ids.get(word, NO_WORD) for word in _NUMBER_WORDS.split()]),
            is_term=self._build_mask(parameters.terms),
            is_contraction=self._build_mask(form.clean for form in seed_forms if "'" in form.clean),
            words=self.word_tables.words,
            rule_counts=count_rules(self.alphabet, known_pairs),
        )

    def get_sounds(self, word: str) -> np.ndarray:
        """Return the rows of `WordTables.sounds` for the folded `word`. An unknown word has none."""
        tables = self.word_tables
        word_id = self.replacement_ids.get(word)
        if word_id is None:
            return tables.sounds[:0]
        return tables.sounds[tables.sound_offsets[word_id] : tables.sound_offsets[word_id + 1]]

    def _intern_replacement(self, replacement: str) -> int:
        """Return the id of `replacement`, assigning the next id if it is new."""
        return self.replacement_ids.setdefault(replacement, len(self.replacement_ids))

    def _build_mask(self, replacements: Iterable[str]) -> np.ndarray:
        """Return a bool array of shape (replacement_count,) that is true for `replacements`."""
        mask = np.zeros(len(self.replacements), bool)
        mask[[self.replacement_ids[fold_token(replacement)] for replacement in replacements]] = True
        return mask

    def _select_spellings(
        self, parameters: NormalizerParameters, word_counts: Counter[int], seed_forms: Sequence[SeedForm]
    ) -> list[str]:
        """Return `cased_replacements`. Terms take precedence over the seed data, and that over the user's text."""
        dominant_spellings = [
            word
            for word, count in parameters.word_counts.items()
            if count > max(1, _MIN_SPELLING_FRACTION * word_counts[self.replacement_ids[fold_token(word)]])
        ]
        spellings = [*self.replacements, ""]
        for spelling in (*dominant_spellings, *(form.clean for form in seed_forms), *parameters.terms):
            spellings[self.replacement_ids[fold_token(spelling)]] = spelling
        return spellings

    def _find_boundary_words(self, word_count: int) -> np.ndarray:
        """Return `boundary_word_ids`. The empty replacement has `NO_WORD` in both columns."""
        boundary_word_ids = np.arange(len(self.replacements)).repeat(2).reshape(-1, 2)
        for replacement_id, phrase in enumerate(self.replacements[word_count:], word_count):
            word_ids = [self.replacement_ids[word] for word in phrase.split()] or [NO_WORD]
            boundary_word_ids[replacement_id, FIRST_WORD] = word_ids[0]
            boundary_word_ids[replacement_id, LAST_WORD] = word_ids[-1]
        return boundary_word_ids

    def _select_excluded_words(
        self, parameters: NormalizerParameters, word_counts: Counter[int], seed_forms: Sequence[SeedForm]
    ) -> list[int]:
        """Return the words that no index may propose: numbers, and texting forms that the user's clean text lacks."""
        texting_forms = {form.noisy for form in seed_forms if not form.is_occasional}
        texting_forms -= self.protected_words
        texting_forms -= set(map(fold_token, parameters.word_counts))
        texting_ids = [self.replacement_ids[form] for form in texting_forms if form in self.replacement_ids]
        number_ids = [word_id for word_id in word_counts if self.replacements[word_id].isdecimal()]
        return [word_id for word_id in texting_ids + number_ids if word_id < len(self.log_priors)]

    def _build_word_tables(
        self, parameters: NormalizerParameters, language_model: LanguageModel, excluded_word_ids: list[int]
    ) -> WordTables:
        """Encode the words, and index those that are not excluded, too long or outside the alphabet."""
        word_count = len(self.log_priors)
        words = self.alphabet.encode_words(self.replacements[:word_count])
        phonetic_spellings = self.alphabet.encode_words(language_model.phonetic_spellings)
        is_indexed = np.diff(words.offsets) - 1 <= MAX_WORD_LENGTH
        unknown_symbol_indices = np.flatnonzero(words.symbols == UNKNOWN_SYMBOL)
        is_indexed[words.offsets.searchsorted(unknown_symbol_indices, "right") - 1] = False
        is_indexed[excluded_word_ids] = False
        indexed_word_ids = np.flatnonzero(is_indexed)
        user_word_padding = (0, word_count - len(language_model.words))
        confusions = load_confusions() if parameters.is_english else []
        confusion_ids = sorted([self.replacement_ids[word] for word in pair] for pair in confusions)
        return WordTables(
            words=words,
            log_priors=self.log_priors,
            sounds=language_model.sounds,
            sound_offsets=np.pad(language_model.sound_offsets, user_word_padding, "edge"),
            slots=language_model.slots,
            slot_offsets=np.pad(language_model.slot_offsets, user_word_padding, "edge"),
            confusions=np.array([intended_id for _, intended_id in confusion_ids], np.int64),
            confusion_offsets=np.searchsorted(
                [written_id for written_id, _ in confusion_ids], np.arange(word_count + 1)
            ),
            bigram_model=build_bigram_model(
                language_model, parameters.bigram_counts, self.replacement_ids, self.log_priors
            ),
            trie=build_trie(words, self.log_priors, indexed_word_ids),
            consonant_index=build_consonant_index(words, phonetic_spellings, self.log_priors, indexed_word_ids),
            native_log_frequencies=language_model.native_log_frequencies,
            foreign_log_frequencies=language_model.foreign_log_frequencies,
            character_model=fit_character_model(words.symbols),
        )


def _compute_log_priors(
    general_log_priors: np.ndarray, word_counts: Counter[int], term_ids: list[int], word_count: int
) -> np.ndarray:
    """Interpolate the general unigram model with the user's `word_counts`. Return float32, shape (word_count,)."""
    token_count = word_counts.total()
    if len(general_log_priors):
        user_weight = min(token_count / (token_count + _GENERAL_PSEUDOCOUNT), _MAX_USER_WEIGHT)
    else:
        user_weight = _USER_WEIGHT_WITHOUT_GENERAL_MODEL
    probabilities = np.full(word_count, _BASE_WORD_PROBABILITY)
    probabilities[: len(general_log_priors)] = (1 - user_weight) * np.exp(general_log_priors)
    discounted_counts = np.array(list(word_counts.values())) - _UNIGRAM_DISCOUNT
    probabilities[list(word_counts)] += user_weight * discounted_counts / max(token_count, 1)
    probabilities[term_ids] = np.maximum(probabilities[term_ids], _MIN_TERM_PROBABILITY)
    return np.log(probabilities).astype(np.float32)
