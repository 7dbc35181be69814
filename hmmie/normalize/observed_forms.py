"""The replacements of noisy forms that occur in the training pairs or in the English seed data."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Set
from typing import NamedTuple

import numpy as np

from hmmie.normalize.alphabet import Alphabet
from hmmie.normalize.english.language_model import load_english_model
from hmmie.normalize.english.seed_data import SeedForm, load_seed_data
from hmmie.normalize.log_table import look_up_logs
from hmmie.normalize.parameters import NormalizerParameters
from hmmie.normalize.tokenizer import fold_token

#: The replacement id that leaves a token unchanged.
NO_REPLACEMENT = -1
#: The id of every form that is not in an `ObservedFormTable`. It has no entries.
UNOBSERVED_FORM = 0

#: The prior is worth at least this many training tokens.
_MIN_PRIOR_TOKEN_COUNT = 3000
#: The prior is worth this many tokens for each novel form that the training pairs are expected to have.
_PRIOR_TOKENS_PER_NOVEL_FORM = 30
#: The largest pseudocount that the seed data adds to a form of the training pairs.
_MAX_SEED_PSEUDOCOUNT = 0.5
#: The probability that a word is texted as its most frequent seed form.
_TOP_FORM_RATE = 0.3
_OCCASIONAL_FORM_FACTOR = 0.1
#: The minimum odds that a top-ranked seed form that is not occasional needs a replacement.
_MIN_REPLACEMENT_ODDS = 8
#: The assumed PMI of consecutive words in a seed phrase, in nats.
_PHRASE_PMI = 3
_UNLISTED_FORM_LOG_FREQUENCY = -18
#: Divides the odds of replacing a class of seed forms that the training pairs mostly leave unchanged.
_SUPPRESSION_DIVISOR = 100
_AMBIGUOUS_FORM_FACTOR = 1.5

#: For each noisy form, a count or a probability by replacement id.
type _ReplacementWeights = dict[str, dict[int, float]]


class ObservedFormTable(NamedTuple):
    """A sparse matrix of noisy forms by replacements, in compressed row format.

    Attributes:
        entry_offsets: Int64, shape (form_count + 1,). The index of the first entry of each form.
        replacement_ids: Int64, shape (entry_count,).
        probabilities: Float64, shape (entry_count,). The joint probability of form and replacement in noisy text.
        training_counts: Float64, shape (entry_count,). Their frequency in the training pairs.
        variant_counts: Int64, shape (replacement_count,). The number of forms of a replacement in the training pairs.
        is_trained: Bool, shape (form_count,). Whether the form occurs in the training pairs.
        clean_probabilities: Float64, shape (form_count,). The probability of an ambiguous seed form in clean text.
        prior_fraction: The weight of the prior against the training pairs, from 0 to 1.
    """

    entry_offsets: np.ndarray
    replacement_ids: np.ndarray
    probabilities: np.ndarray
    training_counts: np.ndarray
    variant_counts: np.ndarray
    is_trained: np.ndarray
    clean_probabilities: np.ndarray
    prior_fraction: float


def build_observed_forms(
    parameters: NormalizerParameters,
    replacement_ids: Mapping[str, int],
    log_priors: np.ndarray,
    protected_words: Set[str],
) -> tuple[dict[str, int], ObservedFormTable]:
    """Smooth the training pairs with the seed data. Return the id of each form, and the table.

    Args:
        parameters: The source of the training pairs.
        replacement_ids: The id of each folded word and phrase.
        log_priors: The log probability of each word, by id.
        protected_words: Forms to omit.
    """
    training_counts: _ReplacementWeights = defaultdict(dict)
    for (noisy, clean), count in parameters.pair_counts.items():
        training_counts[noisy][NO_REPLACEMENT if noisy == clean else replacement_ids[clean]] = count
    seed_probabilities: _ReplacementWeights = {}
    if parameters.is_english:
        seed_probabilities = _estimate_seed_probabilities(training_counts, replacement_ids, log_priors)

    token_count = parameters.pair_counts.total()
    prior_token_count = max(
        _MIN_PRIOR_TOKEN_COUNT, _PRIOR_TOKENS_PER_NOVEL_FORM * token_count * sum(parameters.novelty_rates)
    )
    # The empty string comes first, so its id is `UNOBSERVED_FORM`.
    rows: _ReplacementWeights = {"": {}}
    for form in sorted((seed_probabilities.keys() | training_counts.keys()) - protected_words):
        rows[form] = _smooth_counts(
            training_counts.get(form, {}), seed_probabilities.get(form, {}), token_count, prior_token_count
        )

    ambiguous_forms = seed_probabilities.keys() - _select_unambiguous_forms() - training_counts.keys()
    entry_counts = [
        training_counts.get(form, {}).get(replacement_id, 0) for form, row in rows.items() for replacement_id in row
    ]
    trained_ids = [
        replacement_id for row in training_counts.values() for replacement_id in row if replacement_id != NO_REPLACEMENT
    ]
    clean_probabilities = [
        _AMBIGUOUS_FORM_FACTOR * sum(row.values()) if form in ambiguous_forms else 0 for form, row in rows.items()
    ]
    table = ObservedFormTable(
        entry_offsets=np.cumsum([0, *map(len, rows.values())]),
        replacement_ids=np.array([*row for row in rows.values()], np.int64),
        probabilities=np.array([*row.values() for row in rows.values()], np.float64),
        training_counts=np.array(entry_counts, np.float64),
        variant_counts=np.bincount(trained_ids, minlength=len(replacement_ids)),
        is_trained=np.array([form in training_counts for form in rows]),
        clean_probabilities=np.array(clean_probabilities, np.float64),
        prior_fraction=prior_token_count / (token_count + prior_token_count),
    )
    return {form: form_id for form_id, form in enumerate(rows)}, table


def _smooth_counts(
    counts: dict[int, float], seed_probabilities: dict[int, float], token_count: int, prior_token_count: float
) -> dict[int, float]:
    """Return the joint probability of one form with each replacement, from its `counts` in `token_count` tokens."""
    seed_weight = prior_token_count
    if seed_probabilities and counts:
        seed_weight = min(prior_token_count, _MAX_SEED_PSEUDOCOUNT / sum(seed_probabilities.values()))
    probabilities = {}
    for replacement_id in seed_probabilities | counts:
        smoothed_count = counts.get(replacement_id, 0) + seed_weight * seed_probabilities.get(replacement_id, 0)
        probabilities[replacement_id] = smoothed_count / (token_count + prior_token_count)
    return probabilities


def _estimate_seed_probabilities(
    training_counts: _ReplacementWeights, replacement_ids: Mapping[str, int], log_priors: np.ndarray
) -> _ReplacementWeights:
    """Return the joint probability of each seed form and its replacement in noisy text."""
    forms = load_seed_data().forms
    form_hashes = Alphabet().encode_words([form.noisy for form in forms]).hashes
    frequency_table = load_english_model().native_log_frequencies
    literal_frequencies = np.exp(look_up_logs(frequency_table, form_hashes, _UNLISTED_FORM_LOG_FREQUENCY))
    replacement_margins = _compute_replacement_margins(forms, training_counts)
    probabilities: _ReplacementWeights = defaultdict(dict)
    for form, literal_frequency in zip(forms, literal_frequencies.tolist(), strict=True):
        replacement = fold_token(form.clean)
        word_ids = [replacement_ids[word] for word in replacement.split()]
        log_prior = sum(map(log_priors.item, word_ids)) + _PHRASE_PMI * (len(word_ids) - 1)
        probability = math.exp(log_prior) * _TOP_FORM_RATE / (form.rank + 1)
        if form.is_occasional:
            probability *= _OCCASIONAL_FORM_FACTOR
        else:
            probability = max(probability, _MIN_REPLACEMENT_ODDS * literal_frequency / (form.rank + 1) ** 0.5)
        if replacement_margins[_is_acronym(form)] < 0:
            probability = min(probability, literal_frequency / _SUPPRESSION_DIVISOR)
        probabilities[form.noisy][replacement_ids[replacement]] = probability
    return probabilities


def _compute_replacement_margins(forms: list[SeedForm], training_counts: _ReplacementWeights) -> Counter[bool]:
    """Return how many more `forms` the training pairs replace than keep, by the result of `_is_acronym`.

    Pairs that keep "lol" imply that other acronyms are to be kept too.
    """
    margins: Counter[bool] = Counter()
    for form in forms:
        if form.noisy in training_counts and not form.is_occasional:
            counts = training_counts[form.noisy]
            majority_id = max(counts, key=counts.__getitem__)
            margins[_is_acronym(form)] += -1 if majority_id == NO_REPLACEMENT else 1
    return margins


def _select_unambiguous_forms() -> set[str]:
    """Return the seed forms that are evidence of texting. A single letter is not, as it may be a variable."""
    return {
        form.noisy
        for form in load_seed_data().forms
        if not form.is_occasional and (len(form.noisy) > 1 or form.clean == "you")
    }


def _is_acronym(form: SeedForm) -> bool:
    """Return whether `form` abbreviates a phrase, with at most one more character than the phrase has words."""
    word_count = form.clean.count(" ") + 1
    return word_count > 1 and len(form.noisy) <= word_count + 1
