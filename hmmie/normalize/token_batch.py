"""Encoding of tokenized texts as arrays. A form is a distinct token, so work on forms is done once per batch."""

from collections.abc import Sequence
from itertools import chain, repeat
from typing import NamedTuple

import numpy as np

from hmmie.normalize import tokenizer
from hmmie.normalize.alphabet import EncodedWords
from hmmie.normalize.english.lexicon import STANDARD_TIER, UNLISTED_TIER
from hmmie.normalize.log_table import look_up_logs
from hmmie.normalize.observed_forms import UNOBSERVED_FORM
from hmmie.normalize.shortlist import NO_WORD
from hmmie.normalize.verbatim import classify_forms, find_abbreviations, find_verbatim_tokens
from hmmie.normalize.vocabulary import Vocabulary
from hmmie.normalize.word_boundaries import find_merged_words

# The lengths of the two parts of a compound, as in "to day".
_MIN_FIRST_PART_LENGTH = 2
_MIN_SECOND_PART_LENGTH = 3
#: A text without lowercase words counts as uppercase if it has at least this many uppercase words.
_MIN_UPPERCASE_WORD_COUNT = 3
#: Even in an uppercase text, a shorter word is probably a code, such as that of a state.
_MIN_UPPERCASE_TEXT_LENGTH = 3
#: Only this many digits of a number are parsed to select its word.
_MAX_PARSED_DIGITS = 3


class FormBatch(NamedTuple):
    """The distinct tokens of a batch. Arrays have shape (form_count,).

    Attributes:
        spellings: The folded forms. A non-word is empty.
        word_ids: Int64. The word that represents the form in the language model, or `NO_WORD`.
        observed_form_ids: Int64. The row of the form in the `ObservedFormTable`.
        is_searchable: Bool. Whether the indexes are searched for replacements.
        word_classes: Int64. The `WordClass` flags.
        is_ambiguous: Bool. Whether the form is a texting form that clean text also has.
        is_number: Bool. Whether the form consists of digits.
        lexicon_tiers: Int64. The tier in the spelling dictionary.
    """

    spellings: EncodedWords
    word_ids: np.ndarray
    observed_form_ids: np.ndarray
    is_searchable: np.ndarray
    word_classes: np.ndarray
    is_ambiguous: np.ndarray
    is_number: np.ndarray
    lexicon_tiers: np.ndarray


class TokenBatch(NamedTuple):
    """The concatenated tokens of several texts. All arrays but the last are int64.

    Attributes:
        text_offsets: Shape (text_count + 1,). The index of the first token of each text.
        form_ids: Shape (token_count,). The index of each token in the `FormBatch`.
        shapes: Shape (token_count,). The shape constant of each token in its context.
        merged_word_ids: Shape (token_count,). The word that a token spells together with the next, or `NO_WORD`.
        starts_compound: Bool, shape (token_count,). Whether a token and the next are both long standard words.
    """

    text_offsets: np.ndarray
    form_ids: np.ndarray
    shapes: np.ndarray
    merged_word_ids: np.ndarray
    starts_compound: np.ndarray


def encode_batch(vocabulary: Vocabulary, texts: Sequence[Sequence[str]]) -> tuple[FormBatch, TokenBatch]:
    """Encode `texts`, each of which is a sequence of tokens."""
    tokens = list(chain.from_iterable(texts))
    form_ids = {token: form_id for form_id, token in enumerate(dict.fromkeys(tokens))}
    token_form_ids = np.fromiter(map(form_ids.__getitem__, tokens), np.int64, len(tokens))
    form_shapes = np.fromiter(map(tokenizer.classify_shape, form_ids), np.int64, len(form_ids))
    forms = _encode_forms(vocabulary, list(map(tokenizer.fold_token, form_ids)), form_shapes)
    text_offsets = np.cumsum([0, *map(len, texts)])
    lengths = (np.diff(forms.spellings.offsets) - 1)[token_form_ids]
    shapes = _mark_contextual_capitals(form_shapes[token_form_ids], lengths, text_offsets)
    flags = forms.word_classes[token_form_ids]
    shapes[find_abbreviations(flags)] = tokenizer.ABBREVIATION
    is_verbatim = find_verbatim_tokens(flags, text_offsets)
    shapes[is_verbatim & (form_shapes[token_form_ids] < tokenizer.NON_WORD)] = tokenizer.VERBATIM
    return forms, TokenBatch(
        text_offsets=text_offsets,
        form_ids=token_form_ids,
        shapes=shapes,
        merged_word_ids=_find_merged_words(vocabulary, forms, token_form_ids, shapes),
        starts_compound=_find_compounds(forms.lexicon_tiers[token_form_ids], lengths),
    )


def _encode_forms(vocabulary: Vocabulary, folded_forms: list[str], shapes: np.ndarray) -> FormBatch:
    """Look up `folded_forms`, whose shapes before folding are `shapes`, and clear those of non-words."""
    form_count = len(folded_forms)
    word_classes = classify_forms(folded_forms, vocabulary.word_classes)
    for form_id in np.flatnonzero(shapes >= tokenizer.NON_WORD).tolist():
        folded_forms[form_id] = ""
    number_word_ids = vocabulary.context_tables.number_word_ids
    word_ids = np.fromiter(map(vocabulary.replacement_ids.get, folded_forms, repeat(NO_WORD)), np.int64, form_count)
    word_ids[shapes >= tokenizer.NON_WORD] = NO_WORD
    for form_id in np.flatnonzero(shapes == tokenizer.NUMBER).tolist():
        value = int(folded_forms[form_id][:_MAX_PARSED_DIGITS])
        word_ids[form_id] = number_word_ids[min(value, len(number_word_ids) - 1)]

    observed_form_ids = np.fromiter(
        map(vocabulary.observed_form_ids.get, folded_forms, repeat(UNOBSERVED_FORM)), np.int64, form_count
    )
    is_protected = np.fromiter(map(vocabulary.protected_words.__contains__, folded_forms), bool, form_count)
    is_searchable = (shapes < tokenizer.NUMBER) & ~is_protected
    for form_id in np.flatnonzero((shapes != tokenizer.LOWERCASE) & is_searchable).tolist():
        if folded_forms[form_id].replace("'", "").isalpha():
            continue
        # Capitals with digits are a code, such as "B4", unless they are an observed form in title case: "Gr8".
        if shapes[form_id] != tokenizer.TITLE_CASE or observed_form_ids[form_id] == UNOBSERVED_FORM:
            is_searchable[form_id] = False
            observed_form_ids[form_id] = UNOBSERVED_FORM
    spellings = vocabulary.alphabet.encode_words(folded_forms)
    lexicon_tiers = look_up_logs(vocabulary.lexicon_tiers, spellings.hashes, UNLISTED_TIER).round().astype(np.int64)
    return FormBatch(
        spellings=spellings,
        word_ids=word_ids,
        observed_form_ids=observed_form_ids,
        is_searchable=is_searchable,
        word_classes=word_classes,
        is_ambiguous=vocabulary.observed_forms.clean_probabilities[observed_form_ids] > 0,
        is_number=shapes == tokenizer.NUMBER,
        lexicon_tiers=lexicon_tiers,
    )


def _find_merged_words(
    vocabulary: Vocabulary, forms: FormBatch, token_form_ids: np.ndarray, shapes: np.ndarray
) -> np.ndarray:
    """Return `TokenBatch.merged_word_ids`. Only the first of two merged tokens may have a capital."""
    is_searchable = forms.is_searchable[token_form_ids]
    can_end_word = is_searchable & (shapes == tokenizer.LOWERCASE)
    can_start_word = can_end_word | (is_searchable & (shapes == tokenizer.CONTEXTUAL_CAPITAL))
    merged_word_ids = np.full(len(token_form_ids), NO_WORD)
    is_mergeable = can_start_word[:-1] & can_end_word[1:]
    find_merged_words(vocabulary.word_tables.trie, forms.spellings, token_form_ids, is_mergeable, merged_word_ids)
    return merged_word_ids


def _find_compounds(lexicon_tiers: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return `TokenBatch.starts_compound`, from the tier and the length of each token."""
    word_lengths = np.where(lexicon_tiers == STANDARD_TIER, lengths, 0)
    return (word_lengths >= _MIN_FIRST_PART_LENGTH) & (np.r_[word_lengths, 0][1:] >= _MIN_SECOND_PART_LENGTH)


def _mark_contextual_capitals(shapes: np.ndarray, lengths: np.ndarray, text_offsets: np.ndarray) -> np.ndarray:
    """Return `shapes` with `CONTEXTUAL_CAPITAL` and `UPPERCASE_TEXT` for the capitals that context explains."""
    starts_sentence = np.r_[True, shapes == tokenizer.SENTENCE_BOUNDARY]
    starts_sentence[text_offsets] = True
    is_uppercase = shapes == tokenizer.UPPERCASE
    is_single_capital = shapes == tokenizer.SINGLE_CAPITAL
    is_sentence_capital = starts_sentence[:-1] & ((shapes == tokenizer.TITLE_CASE) | is_single_capital)

    uppercase_counts = _count_per_text(is_uppercase, text_offsets)
    lowercase_counts = _count_per_text(shapes == tokenizer.LOWERCASE, text_offsets)
    is_uppercase_text = (uppercase_counts >= _MIN_UPPERCASE_WORD_COUNT) & (lowercase_counts == 0)
    is_in_uppercase_text = is_uppercase_text.repeat(np.diff(text_offsets))
    shapes = np.where(
        is_in_uppercase_text & is_uppercase & (lengths >= _MIN_UPPERCASE_TEXT_LENGTH), tokenizer.UPPERCASE_TEXT, shapes
    )
    is_contextual = is_sentence_capital | (is_in_uppercase_text & is_single_capital)
    return np.where(is_contextual, tokenizer.CONTEXTUAL_CAPITAL, shapes)


def _count_per_text(token_mask: np.ndarray, text_offsets: np.ndarray) -> np.ndarray:
    """Return the number of true values of `token_mask` in each text."""
    return np.diff(np.r_[0, np.cumsum(token_mask)][text_offsets])
