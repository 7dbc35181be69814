"""Fit hmmie/normalize/english/reranker_weights.txt on the project's model-labelled messages and synthetic errors.

python -m scripts.fit_reranker_weights
"""

import random
from collections import Counter
from dataclasses import replace

import numpy as np

from benchmarks.marked_messages import read_message_file, read_messages
from benchmarks.normalization import add_typos
from hmmie.core.logistic_regression import fit_logistic_regression
from hmmie.normalize import context_features, form_features
from hmmie.normalize.decoder import BatchDecoder
from hmmie.normalize.english.seed_data import RERANKER_WEIGHTS_PATH, load_confusions, load_seed_data
from hmmie.normalize.parameters import CONTEXT_FEATURE_COUNT, FORM_FEATURE_COUNT
from hmmie.normalize.tokenizer import split_tokens
from hmmie.normalize.training.examples import AlignedExample
from hmmie.normalize.training.train import label_candidates, train_default_parameters

L2_PENALTY = 6.0
#: The weights of the noisy channel model itself, and the evidence for a word that is right although it is rare. The
#: examples have no terms and no training pairs, so those features keep their priors.
PRIOR_WEIGHTS = {
    "log_odds": 1.0,
    "left_gain": 0.6,
    "right_gain": 0.6,
    "trigram_gain": 0.5,
    "sentence_edge_gain": 0.3,
    "is_term": 2.0,
    "training_log_odds": 1.0,
    "is_confusion": -1.0,
    "is_inferred": -1.0,
    "inferred_jargon_density": -4.0,
    "inferred_follows_quantity": -2.0,
    "inferred_is_standard_word": -2.0,
    "inferred_is_name": -1.0,
    "mistyped_log_odds": 1.0,
    "mistyped_bigram_gain": 0.7,
    "mistyped_trigram_gain": 0.7,
}
#: These describe the conventions of a corpus, or repeat other features when every form is novel. Their weights are 0.
TRAINING_ONLY_FEATURES = "is_novel_form novel_log_odds starts_sentence ends_sentence follows_non_word precedes_non_word"
#: Added after the fit. The language model predicts real clean text less well than these simple examples, so a
#: confusion in clean text needs more evidence than they suggest. So do a number, and a guess among rare words.
WEIGHT_OFFSETS = {
    "is_confusion": -1.5,
    "confusion_noise": 1.5,
    "inferred_jargon_density": -3.0,
    "is_number": -1.0,
    "number_precedes_number": 1.0,
}
#: The weight of each file of messages against one pass of synthetic errors.
REPEAT_COUNTS = {"protected_tuning": 6, "texting_tuning": 3, "spelling_tuning": 2}
TYPO_RATES = (0, 0, 0.02, 0.1, 0.2, 0.25)
CONFUSION_RATE = 0.01
SPACE_OMISSION_RATE = 0.005
#: The fraction of the words with a frequent seed form that a synthetic text message abbreviates.
TEXTING_RATES = (0.15, 0.5)


def build_typo_example(text, typo_rate, generator):
    """Return `text` with adjacent-key typos at `typo_rate`."""
    tokens = split_tokens(text)
    return AlignedExample([add_typos(token, typo_rate, generator) for token in tokens], tokens, text)


def build_variant_example(text, variants_by_word, variant_rate, generator):
    """Return `text` with some spaces omitted, and with words replaced by one of their variants at `variant_rate`."""
    noisy_tokens = []
    clean_tokens = []
    for token in split_tokens(text):
        if clean_tokens and (noisy_tokens[-1] + token).isalpha() and generator.random() < SPACE_OMISSION_RATE:
            noisy_tokens[-1] += token
            clean_tokens[-1] += f" {token}"
            continue
        is_replaced = token in variants_by_word and generator.random() < variant_rate
        noisy_tokens.append(generator.choice(variants_by_word[token]) if is_replaced else token)
        clean_tokens.append(token)
    return AlignedExample(noisy_tokens, clean_tokens, text)


def group_variants(pairs):
    """Return the noisy sides of `pairs` by their clean side."""
    variants_by_word = {}
    for noisy, clean in pairs:
        variants_by_word.setdefault(clean, []).append(noisy)
    return variants_by_word


def collect_examples():
    """Return the tuning messages and the seed messages, and their clean texts with synthetic errors."""
    generator = random.Random(0)
    examples = [message.example for message in read_message_file(RERANKER_WEIGHTS_PATH.with_name("messages.txt"))]
    clean_texts = [example.clean_text for example in examples]
    for name, repeat_count in REPEAT_COUNTS.items():
        file_examples = [message.example for message in read_messages(name)]
        examples += file_examples * repeat_count
        if name != "protected_tuning":
            clean_texts += [example.clean_text for example in file_examples]

    confusions = group_variants(load_confusions())
    texting_forms = group_variants((form.noisy, form.clean) for form in load_seed_data().forms if form.rank < 3)
    for text in clean_texts:
        examples += [build_typo_example(text, typo_rate, generator) for typo_rate in TYPO_RATES]
        examples.append(build_variant_example(text, confusions, CONFUSION_RATE, generator))
        examples += [build_variant_example(text, texting_forms, rate, generator) for rate in TEXTING_RATES]
    return examples


def list_feature_names(module, feature_count):
    """Return the names of the feature columns of `module`, which are the first of its private integer constants."""
    constants = [(value, name) for name, value in vars(module).items() if name[0] == "_" and type(value) is int]
    return [name[1:].lower() for _, name in sorted(constants[:feature_count])]


def main():
    """Fit the weights and write the file."""
    # The bigrams of the seed messages would leak into their own examples.
    decoder = BatchDecoder(replace(train_default_parameters(), bigram_counts=Counter()))
    features, is_correct, token_indices = label_candidates(decoder, collect_examples())
    names = list_feature_names(form_features, FORM_FEATURE_COUNT)
    names += list_feature_names(context_features, CONTEXT_FEATURE_COUNT)
    features[:, [names.index(name) for name in TRAINING_ONLY_FEATURES.split()]] = 0
    prior_weights = np.array([PRIOR_WEIGHTS.get(name, 0.0) for name in names])
    weights = fit_logistic_regression(features, is_correct, prior_weights, L2_PENALTY, token_indices)
    weights += [WEIGHT_OFFSETS.get(name, 0.0) for name in names]
    lines = [f"{name} {weight:.2f}\n" for name, weight in zip(names, weights, strict=True)]
    RERANKER_WEIGHTS_PATH.write_text("".join(["# Written by scripts/fit_reranker_weights.py.\n", *lines]), "utf-8")


if __name__ == "__main__":
    main()
