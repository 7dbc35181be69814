"""The reranker features that depend on the neighbours of a token or on the spelling dictionary.

The neighbours are the words on the Viterbi path of the lattice.
"""

from typing import NamedTuple

import numpy as np

from hmmie.jit.decorators import jit_compile, jit_inline
from hmmie.normalize import tokenizer
from hmmie.normalize.alphabet import get_word_slice
from hmmie.normalize.bigram_model import compute_bigram_pmi, compute_general_pmi
from hmmie.normalize.candidates import (
    OBSERVED_SOURCE,
    SOUND_SOURCE,
    SPLIT_REPLACEMENT,
    TEXTING_SOURCE,
    TYPO_SOURCE,
    UNCHANGED_CANDIDATE,
)
from hmmie.normalize.english import lexicon
from hmmie.normalize.form_features import IS_NOVEL_FORM_COLUMN, IS_TRAINED_PAIR_COLUMN, LOG_ODDS_COLUMN
from hmmie.normalize.lattice import LatticeInput, get_candidate_words
from hmmie.normalize.log_table import look_up_log
from hmmie.normalize.noise_states import MERGE_WITH_NEXT
from hmmie.normalize.observed_forms import UNOBSERVED_FORM
from hmmie.normalize.parameters import FORM_FEATURE_COUNT
from hmmie.normalize.rewrite_rules import hash_rule
from hmmie.normalize.shortlist import NO_WORD
from hmmie.normalize.token_batch import FormBatch
from hmmie.normalize.trigram_model import compute_trigram_score
from hmmie.normalize.verbatim import WordClass
from hmmie.normalize.vocabulary import FIRST_WORD, LAST_WORD, ContextTables

# Feature columns after those of `form_features`, on whose values model files depend.
# A gain is the language model score of the candidate less that of the unchanged token.
_LEFT_GAIN = 0
_RIGHT_GAIN = 1
_TRIGRAM_GAIN = 2
_SENTENCE_EDGE_GAIN = 3
_UNKNOWN_FORM_GAIN = 4
_IS_CONFUSION = 5
_CONFUSION_GAIN = 6
_CONFUSION_NOISE = 7
_OBSERVED_TEXTING_DENSITY = 8
_OBSERVED_JARGON_DENSITY = 9
_OBSERVED_IS_LETTER = 10
_OBSERVED_IS_CAPITALIZED = 11
_OBSERVED_IS_WORD = 12
# These are 0 unless the token is a number.
_IS_NUMBER = 13
_NUMBER_LEFT_GAIN = 14
_NUMBER_RIGHT_GAIN = 15
_NUMBER_PRECEDES_RARE_WORD = 16
_NUMBER_PRECEDES_NUMBER = 17
_NUMBER_ENDS_PHRASE = 18
_NUMBER_FOLLOWS_RARE_WORD = 19
# These are 0 unless the candidate is inferred: a channel or a split proposes it, and no list of forms has it.
_IS_INFERRED = 20
_INFERRED_LOG_ODDS = 21
_INFERRED_TYPO_DENSITY = 22
_INFERRED_TEXTING_DENSITY = 23
_INFERRED_JARGON_DENSITY = 24
_INFERRED_FOLLOWS_QUANTITY = 25
_INFERRED_PRECEDES_NUMBER = 26
_INFERRED_IS_SHORT = 27
_INFERRED_IS_CAPITALIZED = 28
_INFERRED_HAS_CONTEXTUAL_CAPITAL = 29
_INFERRED_IS_STANDARD_WORD = 30
_INFERRED_IS_RARE_WORD = 31
_INFERRED_IS_OBSCURE_WORD = 32
_INFERRED_IS_NAME = 33
_INFERRED_IS_BY_SOUND = 34
_INFERRED_IS_SPLIT = 35
_INFERRED_SPLIT_PMI = 36
_INFERRED_INVERSE_LENGTH = 37
_IS_TERM = 38
_OBSERVED_IS_AMBIGUOUS = 39
_OBSERVED_IS_CONTRACTION = 40
_OBSERVED_IS_PHRASE = 41
# The surroundings of any token.
_STARTS_SENTENCE = 42
_ENDS_SENTENCE = 43
_FOLLOWS_NON_WORD = 44
_PRECEDES_NON_WORD = 45
_NOISE_PROBABILITY = 46
#: The logarithm of 1 plus the number of known pairs with the same rewrite rule as an inferred candidate.
_INFERRED_LOG_RULE_COUNT = 47
# In mistyped text, all columns above fade out and these fade in.
_MISTYPED_BIAS = 48
_MISTYPED_LOG_ODDS = 49
_MISTYPED_BIGRAM_GAIN = 50
_MISTYPED_TRIGRAM_GAIN = 51
_MISTYPED_IS_CAPITALIZED = 52
_MISTYPED_IS_ON_PATH = 53
_MISTYPED_TYPO_DENSITY = 54
_MISTYPED_JARGON_DENSITY = 55
#: The index of `_MISTYPED_TYPO_DENSITY` in a whole feature row.
MISTYPED_DENSITY_COLUMN = FORM_FEATURE_COUNT + _MISTYPED_TYPO_DENSITY

# Columns of `TokenContext.kind_counts`.
_WORD_KIND = 0
#: A word that the Viterbi path changes as texting.
_TEXTING_KIND = 1
#: A word that it changes as a typo.
_TYPO_KIND = 2
#: A number, or a rare word that it keeps.
_JARGON_KIND = 3
_KIND_COUNT = 4

#: The densities of the kinds are measured over this many tokens on each side.
_WINDOW_RADIUS = 12
_DENSITY_PSEUDOCOUNT = 3
_RARE_WORD_LOG_PRIOR = -11.5
_MAX_SHORT_LENGTH = 3
_MAX_GAIN = 8.0
#: Text around a token counts as fully mistyped only from this density of other typos.
_MIN_MISTYPED_DENSITY = 0.2
#: A name or an abbreviation may be a typo only in text that counts as mistyped by more than this fraction.
_MIN_NAME_MISTYPED_WEIGHT = 0.9
#: An uppercase texting form is a code if it has at most this many letters.
_MAX_CODE_LENGTH = 2
#: A number before a word is a count unless its replacement predicts that word better by this many nats.
_MIN_NUMBER_RIGHT_GAIN = 0.0
#: Before a rare word, the replacement needs this PMI, which only a bigram that was observed has.
_MIN_RARE_BIGRAM_PMI = 1.0
#: Stands for the word beyond a sentence boundary or beyond the end of a text.
_SENTENCE_EDGE = -2
_JARGON_SHAPES = (tokenizer.NUMBER, tokenizer.VERBATIM, tokenizer.ABBREVIATION)
_NUMERAL_FLAGS = WordClass.NUMERAL.value
_QUANTITY_FLAGS = (WordClass.NUMERAL | WordClass.UNIT | WordClass.QUANTITY).value


class TokenContext(NamedTuple):
    """What the Viterbi path gives for the tokens of a batch.

    Attributes:
        selections: Int64, shape (token_count,). The selected candidate.
        word_ids: Int64, shape (token_count, 2). The first and the last word of the selected candidate.
        kind_counts: Int64, shape (token_count + 1, _KIND_COUNT). The number of earlier tokens of each kind.
        text_indices: Int64, shape (token_count,). The text of each token.
    """

    selections: np.ndarray
    word_ids: np.ndarray
    kind_counts: np.ndarray
    text_indices: np.ndarray


class _Neighbours(NamedTuple):
    """The two words on each side of a token. Each is a word id, `NO_WORD` or `_SENTENCE_EDGE`."""

    second_left: int
    left: int
    right: int
    second_right: int


def build_token_context(batch: LatticeInput, forms: FormBatch, selections: np.ndarray) -> TokenContext:
    """Return the context that the candidates in `selections`, int64 of shape (token_count,), give to each other."""
    text_lengths = np.diff(batch.tokens.text_offsets)
    context = TokenContext(
        selections=selections,
        word_ids=np.empty((len(selections), 2), np.int64),
        kind_counts=np.zeros((len(selections) + 1, _KIND_COUNT), np.int64),
        text_indices=np.arange(len(text_lengths)).repeat(text_lengths),
    )
    _fill_token_context(batch, (forms.observed_form_ids != UNOBSERVED_FORM) & ~forms.is_ambiguous, context)
    return context


@jit_compile(allocates=False)
def _fill_token_context(batch: LatticeInput, is_texting_form: np.ndarray, context: TokenContext) -> None:
    """Fill `context.word_ids` and the zeroed `context.kind_counts`. `is_texting_form` is indexed by form."""
    for token_index in range(len(context.selections)):
        shape = batch.tokens.shapes[token_index]
        form_id = batch.tokens.form_ids[token_index]
        candidate = context.selections[token_index]
        first_word_id = NO_WORD
        last_word_id = NO_WORD
        if shape == tokenizer.SENTENCE_BOUNDARY:
            first_word_id = _SENTENCE_EDGE
            last_word_id = _SENTENCE_EDGE
        elif candidate < MERGE_WITH_NEXT:
            first_word_id, last_word_id = get_candidate_words(batch, form_id, candidate)
        else:
            first_word_id = batch.tokens.merged_word_ids[token_index - (candidate - MERGE_WITH_NEXT)]
            last_word_id = first_word_id
        context.word_ids[token_index, FIRST_WORD] = first_word_id
        context.word_ids[token_index, LAST_WORD] = last_word_id

        counts = context.kind_counts[token_index + 1]
        for kind in range(_KIND_COUNT):
            counts[kind] = context.kind_counts[token_index, kind]
        if shape in (tokenizer.NON_WORD, tokenizer.SENTENCE_BOUNDARY):
            continue
        counts[_WORD_KIND] += 1
        if candidate == UNCHANGED_CANDIDATE:
            if shape in _JARGON_SHAPES or _is_rare(batch.log_priors, first_word_id):
                counts[_JARGON_KIND] += 1
        elif candidate < MERGE_WITH_NEXT:
            sources = batch.candidates.probabilities[form_id, candidate]
            is_typo = sources[TYPO_SOURCE] > sources[OBSERVED_SOURCE] + sources[TEXTING_SOURCE] + sources[SOUND_SOURCE]
            if is_typo and not is_texting_form[form_id]:
                counts[_TYPO_KIND] += 1
            else:
                counts[_TEXTING_KIND] += 1


@jit_compile(allocates=False)
def fill_context_features(
    batch: LatticeInput,
    forms: FormBatch,
    context_tables: ContextTables,
    context: TokenContext,
    token_indices: np.ndarray,
    candidate_indices: np.ndarray,
    feature_values: np.ndarray,
    is_allowed: np.ndarray,
) -> None:
    """Fill the zeroed context columns of `feature_values`, whose form columns must be filled already.

    `token_indices`, `candidate_indices` and `feature_values` are the `CandidateFeatures`. `is_allowed`, which is true
    for each row, is cleared for a candidate that would change a count or a name.
    """
    for row in range(len(token_indices)):
        token_index = token_indices[row]
        form_id = batch.tokens.form_ids[token_index]
        candidate = candidate_indices[row]
        values = feature_values[row, FORM_FEATURE_COUNT:]
        neighbours = _get_neighbours(batch, context, token_index)
        first_word_id, last_word_id = get_candidate_words(batch, form_id, candidate)
        form_word_id = forms.word_ids[form_id]
        _add_language_scores(batch, context_tables, neighbours, first_word_id, last_word_id, 1, values)
        _add_language_scores(batch, context_tables, neighbours, form_word_id, form_word_id, -1, values)
        total_gain = 0.0
        for column in range(_LEFT_GAIN, _SENTENCE_EDGE_GAIN + 1):
            values[column] = min(max(values[column], -_MAX_GAIN), _MAX_GAIN)
            total_gain += values[column]
        if form_word_id == NO_WORD:
            values[_UNKNOWN_FORM_GAIN] = total_gain

        sources = batch.candidates.probabilities[form_id, candidate]
        replacement_id = batch.candidates.replacement_ids[form_id, candidate]
        shape = batch.tokens.shapes[token_index]
        typo_density = _compute_density(batch, context, token_index, _TYPO_KIND)
        density_factor = min(typo_density / _MIN_MISTYPED_DENSITY, 1.0)
        mistyped_weight = density_factor * min(2 * batch.posteriors.mistyped_probabilities[token_index], 1.0)
        is_mistyped = mistyped_weight > _MIN_NAME_MISTYPED_WEIGHT
        if forms.is_number[form_id]:
            is_allowed[row] = _fill_number_features(
                batch, forms, context_tables, context, token_index, neighbours, last_word_id, values
            )
        elif batch.candidates.is_confusion[form_id, candidate]:
            values[_IS_CONFUSION] = 1
            values[_CONFUSION_GAIN] = total_gain
            values[_CONFUSION_NOISE] = batch.posteriors.noise_probabilities[token_index]
        elif sources[OBSERVED_SOURCE] > 0 and forms.observed_form_ids[form_id] != UNOBSERVED_FORM:
            values[_OBSERVED_TEXTING_DENSITY] = _compute_density(batch, context, token_index, _TEXTING_KIND)
            values[_OBSERVED_JARGON_DENSITY] = _compute_density(batch, context, token_index, _JARGON_KIND)
            values[_OBSERVED_IS_LETTER] = _get_form_length(forms, form_id) == 1
            values[_OBSERVED_IS_CAPITALIZED] = _is_capitalized(shape)
            values[_OBSERVED_IS_AMBIGUOUS] = forms.is_ambiguous[form_id]
            values[_OBSERVED_IS_CONTRACTION] = replacement_id >= 0 and context_tables.is_contraction[replacement_id]
            values[_OBSERVED_IS_PHRASE] = first_word_id != last_word_id
            is_allowed[row] = not _is_name_or_code(forms, form_id, shape, values[_OBSERVED_TEXTING_DENSITY])
        elif replacement_id >= 0 and context_tables.is_term[replacement_id]:
            values[_IS_TERM] = 1
        else:
            # A texting form that the seed data lists has its listed replacements.
            is_listed = forms.observed_form_ids[form_id] != UNOBSERVED_FORM and not forms.is_ambiguous[form_id]
            is_seed_form = is_listed and feature_values[row, IS_NOVEL_FORM_COLUMN] > 0
            is_allowed[row] = is_mistyped or not (is_seed_form or _is_capitalized(shape))
            values[_INFERRED_LOG_ODDS] = feature_values[row, LOG_ODDS_COLUMN]
            _fill_inferred_features(batch, forms, context, token_index, candidate, values)
            if 0 <= replacement_id < len(batch.log_priors):
                token = forms.spellings.symbols[get_word_slice(forms.spellings, form_id)]
                word = context_tables.words.symbols[get_word_slice(context_tables.words, replacement_id)]
                values[_INFERRED_LOG_RULE_COUNT] = look_up_log(context_tables.rule_counts, hash_rule(token, word), 0.0)
        if shape == tokenizer.ABBREVIATION:
            is_allowed[row] = is_mistyped
        if feature_values[row, IS_TRAINED_PAIR_COLUMN] and not forms.is_number[form_id]:
            is_allowed[row] = True
        _fill_position_features(batch, token_index, neighbours, values)
        if feature_values[row, IS_NOVEL_FORM_COLUMN]:
            is_on_path = context.selections[token_index] == candidate
            _fade_to_mistyped_features(mistyped_weight, shape, is_on_path, feature_values[row])
            values[_MISTYPED_TYPO_DENSITY] = mistyped_weight * typo_density
            values[_MISTYPED_JARGON_DENSITY] = mistyped_weight * _compute_density(
                batch, context, token_index, _JARGON_KIND
            )


@jit_inline
def _is_name_or_code(forms: FormBatch, form_id: int, shape: int, texting_density: float) -> bool:
    """Return whether the capitals of a texting form show that it is something else, as in "Wen" and "ND"."""
    if not _is_capitalized(shape) or shape == tokenizer.SINGLE_CAPITAL:
        return False
    if shape == tokenizer.TITLE_CASE:
        return texting_density == 0 or forms.lexicon_tiers[form_id] != lexicon.UNLISTED_TIER
    return texting_density == 0 or _get_form_length(forms, form_id) <= _MAX_CODE_LENGTH


@jit_inline
def _fill_position_features(batch: LatticeInput, token_index: int, neighbours: _Neighbours, values: np.ndarray) -> None:
    """Write the features of the surroundings of a token, which are the same for all its candidates."""
    shapes = batch.tokens.shapes
    values[_STARTS_SENTENCE] = neighbours.left == _SENTENCE_EDGE
    values[_ENDS_SENTENCE] = neighbours.right == _SENTENCE_EDGE
    values[_FOLLOWS_NON_WORD] = neighbours.left == NO_WORD and shapes[token_index - 1] == tokenizer.NON_WORD
    values[_PRECEDES_NON_WORD] = neighbours.right == NO_WORD and shapes[token_index + 1] == tokenizer.NON_WORD
    values[_NOISE_PROBABILITY] = batch.posteriors.noise_probabilities[token_index]


@jit_inline
def _fade_to_mistyped_features(weight: float, shape: int, is_on_path: bool, row_values: np.ndarray) -> None:
    """Move the fraction `weight` of `row_values`, a whole feature row, to the columns of mistyped text."""
    values = row_values[FORM_FEATURE_COUNT:]
    values[_MISTYPED_BIAS] = weight
    values[_MISTYPED_LOG_ODDS] = weight * row_values[LOG_ODDS_COLUMN]
    values[_MISTYPED_BIGRAM_GAIN] = weight * (values[_LEFT_GAIN] + values[_RIGHT_GAIN])
    values[_MISTYPED_TRIGRAM_GAIN] = weight * values[_TRIGRAM_GAIN]
    values[_MISTYPED_IS_CAPITALIZED] = weight if _is_capitalized(shape) else 0.0
    values[_MISTYPED_IS_ON_PATH] = weight if is_on_path else 0.0
    for column in range(FORM_FEATURE_COUNT + _MISTYPED_BIAS):
        row_values[column] *= 1 - weight


@jit_inline
def _get_neighbours(batch: LatticeInput, context: TokenContext, token_index: int) -> _Neighbours:
    """Return the words around a token. A neighbour that is a phrase supplies both words of its side."""
    start, end = _get_text_range(batch, context, token_index)
    word_ids = context.word_ids
    left = _SENTENCE_EDGE
    second_left = NO_WORD
    if token_index > start:
        left = word_ids[token_index - 1, LAST_WORD]
        second_left = word_ids[token_index - 1, FIRST_WORD]
        if second_left == left:
            second_left = word_ids[token_index - 2, LAST_WORD] if token_index - 1 > start else _SENTENCE_EDGE
    right = _SENTENCE_EDGE
    second_right = NO_WORD
    if token_index + 1 < end:
        right = word_ids[token_index + 1, FIRST_WORD]
        second_right = word_ids[token_index + 1, LAST_WORD]
        if second_right == right:
            second_right = word_ids[token_index + 2, FIRST_WORD] if token_index + 2 < end else _SENTENCE_EDGE
    return _Neighbours(second_left, left, right, second_right)


@jit_compile(allocates=False, python_callable=False)
def _add_language_scores(
    batch: LatticeInput,
    context_tables: ContextTables,
    neighbours: _Neighbours,
    first_word_id: int,
    last_word_id: int,
    sign: float,
    values: np.ndarray,
) -> None:
    """Add `sign` times the scores of a replacement between its `neighbours` to the four gain columns."""
    start_id = context_tables.sentence_start_id
    end_id = context_tables.sentence_end_id
    second_left = start_id if neighbours.second_left == _SENTENCE_EDGE else neighbours.second_left
    second_right = end_id if neighbours.second_right == _SENTENCE_EDGE else neighbours.second_right
    left = neighbours.left
    if left == _SENTENCE_EDGE:
        left = start_id
        second_left = NO_WORD
        values[_SENTENCE_EDGE_GAIN] += sign * compute_general_pmi(batch.bigram_model, left, first_word_id)
    else:
        values[_LEFT_GAIN] += sign * compute_bigram_pmi(batch.bigram_model, left, first_word_id)
    right = neighbours.right
    if right == _SENTENCE_EDGE:
        right = end_id
        second_right = NO_WORD
        values[_SENTENCE_EDGE_GAIN] += sign * compute_general_pmi(batch.bigram_model, last_word_id, right)
    else:
        values[_RIGHT_GAIN] += sign * compute_bigram_pmi(batch.bigram_model, last_word_id, right)

    trigram_score = compute_trigram_score(batch.trigram_table, second_left, left, first_word_id)
    trigram_score += compute_trigram_score(batch.trigram_table, last_word_id, right, second_right)
    word_before_last = left if first_word_id == last_word_id else first_word_id
    trigram_score += compute_trigram_score(batch.trigram_table, word_before_last, last_word_id, right)
    values[_TRIGRAM_GAIN] += sign * trigram_score


@jit_inline
def _fill_number_features(
    batch: LatticeInput,
    forms: FormBatch,
    context_tables: ContextTables,
    context: TokenContext,
    token_index: int,
    neighbours: _Neighbours,
    word_id: int,
    values: np.ndarray,
) -> bool:
    """Write the features of replacing a number by `word_id`, and return False if the next word suggests a count."""
    values[_IS_NUMBER] = 1
    values[_NUMBER_LEFT_GAIN] = values[_LEFT_GAIN]
    values[_NUMBER_FOLLOWS_RARE_WORD] = _is_rare(batch.log_priors, neighbours.left)
    if _get_classes(batch, forms, context, token_index, 1) & _NUMERAL_FLAGS and neighbours.right != _SENTENCE_EDGE:
        values[_NUMBER_PRECEDES_NUMBER] = 1
    elif neighbours.right == _SENTENCE_EDGE or batch.tokens.shapes[token_index + 1] == tokenizer.NON_WORD:
        values[_NUMBER_ENDS_PHRASE] = 1
    elif _is_rare(batch.log_priors, neighbours.right):
        values[_NUMBER_PRECEDES_RARE_WORD] = 1
        return compute_bigram_pmi(batch.bigram_model, word_id, neighbours.right) > _MIN_RARE_BIGRAM_PMI
    elif context.selections[token_index + 1] and not forms.observed_form_ids[batch.tokens.form_ids[token_index + 1]]:
        # The next word is itself inferred, and may be a product.
        return False
    else:
        count_pmi = -_MAX_GAIN
        for number_word_id in context_tables.number_word_ids:
            count_pmi = max(count_pmi, compute_general_pmi(batch.bigram_model, number_word_id, neighbours.right))
        values[_NUMBER_RIGHT_GAIN] = compute_bigram_pmi(batch.bigram_model, word_id, neighbours.right) - count_pmi
        return values[_NUMBER_RIGHT_GAIN] > _MIN_NUMBER_RIGHT_GAIN
    return True


@jit_inline
def _fill_inferred_features(
    batch: LatticeInput, forms: FormBatch, context: TokenContext, token_index: int, candidate: int, values: np.ndarray
) -> None:
    """Write the features that tell a misspelling from a name, a product or a rare word."""
    form_id = batch.tokens.form_ids[token_index]
    shape = batch.tokens.shapes[token_index]
    values[_IS_INFERRED] = 1
    values[_INFERRED_TYPO_DENSITY] = _compute_density(batch, context, token_index, _TYPO_KIND)
    values[_INFERRED_TEXTING_DENSITY] = _compute_density(batch, context, token_index, _TEXTING_KIND)
    values[_INFERRED_JARGON_DENSITY] = _compute_density(batch, context, token_index, _JARGON_KIND)
    values[_INFERRED_FOLLOWS_QUANTITY] = _get_classes(batch, forms, context, token_index, -1) & _QUANTITY_FLAGS != 0
    values[_INFERRED_PRECEDES_NUMBER] = _get_classes(batch, forms, context, token_index, 1) & _QUANTITY_FLAGS != 0
    values[_INFERRED_IS_SHORT] = _get_form_length(forms, form_id) <= _MAX_SHORT_LENGTH
    values[_INFERRED_INVERSE_LENGTH] = _MAX_SHORT_LENGTH / max(_get_form_length(forms, form_id), _MAX_SHORT_LENGTH)
    values[_INFERRED_IS_CAPITALIZED] = _is_capitalized(shape)
    values[_INFERRED_HAS_CONTEXTUAL_CAPITAL] = shape == tokenizer.CONTEXTUAL_CAPITAL

    tier = forms.lexicon_tiers[form_id]
    values[_INFERRED_IS_STANDARD_WORD] = tier == lexicon.STANDARD_TIER
    values[_INFERRED_IS_RARE_WORD] = tier == lexicon.RARE_TIER
    values[_INFERRED_IS_OBSCURE_WORD] = tier == lexicon.OBSCURE_TIER
    values[_INFERRED_IS_NAME] = tier == lexicon.NAME_TIER

    sources = batch.candidates.probabilities[form_id, candidate]
    values[_INFERRED_IS_BY_SOUND] = sources[SOUND_SOURCE] > sources[TYPO_SOURCE] + sources[TEXTING_SOURCE]
    if batch.candidates.replacement_ids[form_id, candidate] == SPLIT_REPLACEMENT:
        values[_INFERRED_IS_SPLIT] = 1
        values[_INFERRED_SPLIT_PMI] = batch.candidates.split_pmi[form_id]


@jit_inline
def _get_text_range(batch: LatticeInput, context: TokenContext, token_index: int) -> tuple[int, int]:
    """Return the half-open range of the tokens of the text that contains `token_index`."""
    text_index = context.text_indices[token_index]
    return batch.tokens.text_offsets[text_index], batch.tokens.text_offsets[text_index + 1]


@jit_inline
def _get_classes(batch: LatticeInput, forms: FormBatch, context: TokenContext, token_index: int, offset: int) -> int:
    """Return the `WordClass` flags of the token at `offset` from `token_index`, or 0 outside its text."""
    start, end = _get_text_range(batch, context, token_index)
    neighbour_index = token_index + offset
    return forms.word_classes[batch.tokens.form_ids[neighbour_index]] if start <= neighbour_index < end else 0


@jit_inline
def _compute_density(batch: LatticeInput, context: TokenContext, token_index: int, kind: int) -> float:
    """Return the smoothed fraction of the other words within `_WINDOW_RADIUS` of a token that are of `kind`."""
    text_start, text_end = _get_text_range(batch, context, token_index)
    start = max(text_start, token_index - _WINDOW_RADIUS)
    end = min(text_end, token_index + _WINDOW_RADIUS + 1)
    counts = context.kind_counts
    kind_count = counts[end, kind] - counts[token_index + 1, kind] + counts[token_index, kind] - counts[start, kind]
    return kind_count / (counts[end, _WORD_KIND] - counts[start, _WORD_KIND] - 1 + _DENSITY_PSEUDOCOUNT)


@jit_inline
def _get_form_length(forms: FormBatch, form_id: int) -> int:
    """Return the number of characters of a form."""
    return forms.spellings.offsets[form_id + 1] - forms.spellings.offsets[form_id] - 1


@jit_inline
def _is_rare(log_priors: np.ndarray, word_id: int) -> bool:
    """Return whether `word_id` is `NO_WORD` or an infrequent word."""
    return word_id == NO_WORD or (word_id >= 0 and log_priors[word_id] < _RARE_WORD_LOG_PRIOR)


@jit_inline
def _is_capitalized(shape: int) -> bool:
    """Return whether `shape` has a capital that its position does not explain."""
    return tokenizer.TITLE_CASE <= shape <= tokenizer.MIXED_CASE or shape == tokenizer.UPPERCASE_TEXT
