"""Estimation of the parameters of the default normalizer and of a user's normalizer."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from hmmie.core.errors import InputError
from hmmie.core.logistic_regression import fit_logistic_regression
from hmmie.normalize.alphabet import select_extra_characters
from hmmie.normalize.boosted_trees import fit_trees
from hmmie.normalize.channel_counts import CHANNEL_COUNT, TEXTING_CHANNEL
from hmmie.normalize.decoder import BatchDecoder
from hmmie.normalize.english.language_model import load_english_model
from hmmie.normalize.english.seed_data import load_reranker_weights, load_seed_data
from hmmie.normalize.parameters import NormalizerParameters, TokenPair, count_ngrams
from hmmie.normalize.reranker import MIN_TREE_LOGIT
from hmmie.normalize.tokenizer import NUMBER, classify_shape, fold_token, split_words
from hmmie.normalize.training.channel_em import encode_pairs, fit_channels, is_channel_pair
from hmmie.normalize.training.examples import AlignedExample, TrainingPair, build_examples, list_token_pairs

#: Clean text is English if common English words are at least this fraction of it.
_MIN_ENGLISH_FRACTION = 0.55
_COMMON_WORD_LOG_PRIOR = -12
#: Added to the count of English words, since a very short text cannot support a language model of its own.
_ENGLISH_PSEUDOCOUNT = 10

#: The weight of the initial channel counts against the user's pairs.
_INITIAL_CHANNEL_WEIGHT = 0.3
#: The initial novelty rates are worth this many tokens.
_NOVELTY_PSEUDOCOUNT = 300
#: Pairs are running text, not a list of changes, if more than one token in this many is unchanged.
_MAX_TOKENS_PER_UNCHANGED_TOKEN = 5

_FOLD_COUNT = 6
_MAX_FOLD_SIZE = 1000
_MIN_RERANKER_TOKEN_COUNT = 300
_RERANKER_L2_PENALTY = 3.0
_MIN_TREE_CHANGE_COUNT = 300


@cache
def train_default_parameters() -> NormalizerParameters:
    """Return the English parameters. The seed data trains the texting channel, and the typo channel keeps its prior."""
    seed_data = load_seed_data()
    parameters = NormalizerParameters(is_english=True)
    pairs = [(form.noisy, form.clean.lower()) for form in seed_data.forms if is_channel_pair(form.noisy, form.clean)]
    mixture_weights = np.zeros((CHANNEL_COUNT, len(pairs)))
    mixture_weights[TEXTING_CHANNEL] = 1
    channel_counts, _ = fit_channels(parameters.channel_counts, encode_pairs(parameters, pairs), mixture_weights)
    return replace(parameters, channel_counts=channel_counts).with_text(seed_data.clean_messages)


def train_normalizer(pairs: Iterable[TrainingPair], clean_texts: list[str], terms: list[str]) -> NormalizerParameters:
    """Estimate the language model, the channels and the reranker. The arguments are those of `Normalizer.train`.

    Raises:
        InputError: If a pair is invalid, or the inputs contain no words.
    """
    examples = build_examples(pairs)
    clean_texts = [*clean_texts, *(example.clean_text for example in examples)]
    word_counts = Counter(
        fold_token(word)
        for text in clean_texts
        for word in split_words(text)
        if word and classify_shape(word) != NUMBER
    )
    if not word_counts and not terms:
        raise InputError("pairs, text and words contain no words to train on; give pairs of noisy and clean text")
    parameters = train_default_parameters() if _is_english(word_counts) else NormalizerParameters(is_english=False)
    parameters = replace(parameters, extra_characters=select_extra_characters(word_counts))
    parameters = parameters.with_text(clean_texts, terms)
    parameters = _fit_token_pairs(parameters, list_token_pairs(examples))
    return _fit_reranker(parameters, examples)


def _is_english(word_counts: Counter[str]) -> bool:
    """Return whether enough of the folded words in `word_counts` are common English words."""
    model = load_english_model()
    english_count = sum(
        word_counts[word]
        for word, log_prior in zip(model.words, model.log_priors.tolist(), strict=True)
        if log_prior > _COMMON_WORD_LOG_PRIOR and word in word_counts
    )
    return english_count + _ENGLISH_PSEUDOCOUNT >= _MIN_ENGLISH_FRACTION * word_counts.total()


def _fit_token_pairs(parameters: NormalizerParameters, token_pairs: Sequence[TokenPair]) -> NormalizerParameters:
    """Return `parameters` with the counts of `token_pairs`, and with channels and novelty rates fitted to them."""
    pair_counts = parameters.pair_counts + Counter(token_pairs)
    changed_pairs = [(noisy, clean) for noisy, clean in pair_counts if noisy != clean and is_channel_pair(noisy, clean)]
    prior_counts = [counts.scale_counts(_INITIAL_CHANNEL_WEIGHT) for counts in parameters.channel_counts]
    channel_counts, responsibilities = fit_channels(
        prior_counts, encode_pairs(parameters, changed_pairs), np.ones((CHANNEL_COUNT, len(changed_pairs)))
    )
    novelty_rates = parameters.novelty_rates
    unchanged_count = sum(count for (noisy, clean), count in pair_counts.items() if noisy == clean)
    if unchanged_count * _MAX_TOKENS_PER_UNCHANGED_TOKEN > pair_counts.total():
        # Good-Turing estimation: the rate of unseen pairs is the rate of pairs that occur once.
        singleton_counts = responsibilities[:, [pair_counts[pair] == 1 for pair in changed_pairs]].sum(axis=1)
        smoothed_counts = singleton_counts + _NOVELTY_PSEUDOCOUNT * np.array(novelty_rates)
        novelty_rates = tuple((smoothed_counts / (pair_counts.total() + _NOVELTY_PSEUDOCOUNT)).tolist())
    return replace(parameters, pair_counts=pair_counts, channel_counts=channel_counts, novelty_rates=novelty_rates)


def _fit_reranker(parameters: NormalizerParameters, examples: Sequence[AlignedExample]) -> NormalizerParameters:
    """Return `parameters` with a reranker that is fitted by cross-validation on the messages in `examples`."""
    messages = [example for example in examples if len(example.tokens) > 1]
    if sum(len(message.tokens) for message in messages) < _MIN_RERANKER_TOKEN_COUNT:
        return parameters
    fold_rows = []
    token_offset = 0
    for fold_index in range(_FOLD_COUNT):
        fold = messages[fold_index::_FOLD_COUNT][:_MAX_FOLD_SIZE]
        features, is_correct, token_indices = _extract_held_out_rows(parameters, fold)
        fold_rows.append((features, is_correct, token_indices + token_offset))
        token_offset += sum(len(message.tokens) for message in fold)
    features, is_correct, group_ids = map(np.concatenate, zip(*fold_rows, strict=True))
    if len(features) == 0:
        return parameters
    prior_weights = load_reranker_weights()
    weights = fit_logistic_regression(features, is_correct, prior_weights, _RERANKER_L2_PENALTY, group_ids)
    parameters = parameters.with_weight_adjustments(weights - prior_weights)
    logits = features @ weights
    rows = np.flatnonzero(logits > MIN_TREE_LOGIT)
    if is_correct[rows].sum() < _MIN_TREE_CHANGE_COUNT:
        return parameters
    return replace(parameters, trees=fit_trees(features[rows], is_correct[rows], logits[rows], group_ids[rows]))


def _extract_held_out_rows(
    parameters: NormalizerParameters, fold: Sequence[AlignedExample]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Decode `fold` with its own counts subtracted from `parameters`, and return `label_candidates` of it."""
    word_counts, bigram_counts = count_ngrams(example.clean_text for example in fold)
    held_out_parameters = replace(
        parameters,
        pair_counts=parameters.pair_counts - Counter(list_token_pairs(fold)),
        word_counts=parameters.word_counts - word_counts,
        bigram_counts=parameters.bigram_counts - bigram_counts,
    )
    return label_candidates(BatchDecoder(held_out_parameters), fold)


def label_candidates(
    decoder: BatchDecoder, examples: Sequence[AlignedExample]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the reranker features, the correctness and the token index of each candidate for `examples`.

    Tokens without a correct candidate are omitted, since they do not show which candidate to prefer.
    """
    features, replacements = decoder.extract_reranker_features([example.tokens for example in examples])
    token_indices = features.token_indices
    gold_pairs = list_token_pairs(examples, include_non_words=True)
    gold_replacements = [clean for _, clean in gold_pairs]
    is_correct = np.array(
        [
            gold_replacements[token_index] == replacement
            for token_index, replacement in zip(token_indices.tolist(), replacements, strict=True)
        ],
        bool,
    )
    has_correct_candidate = np.array([noisy == clean for noisy, clean in gold_pairs], bool)
    has_correct_candidate[token_indices[is_correct]] = True
    row_mask = has_correct_candidate[token_indices]
    return features.values[row_mask], is_correct[row_mask], token_indices[row_mask]
