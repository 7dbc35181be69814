"""Drift warnings on random splits, and on batches with a tenth of their documents from another corpus or template."""

import random
import re
from collections import Counter
from statistics import mean

import hmmie
from benchmarks.measurement import (
    EXAMPLES_DIRECTORY,
    build_argument_parser,
    find_corpora,
    print_header,
    print_row,
    report_target,
)
from hmmie.evaluation.drift_groups import find_unfamiliar_groups
from hmmie.evaluation.text_profile import TextProfile

TRIAL_COUNT = 40
MAX_TRAINING_SIZE = 200
BATCH_SIZE = 100
FOREIGN_FRACTION = 0.1
#: A smaller corpus only supplies foreign texts, since a tenth of its batch would be fewer than three.
MIN_CORPUS_SIZE = 60
#: Texts have one template if they start with the same few words, and all share a larger number of words.
TEMPLATE_PREFIX_LENGTH = 3
MIN_TEMPLATE_WORD_COUNT = 10


def read_corpora(data_directory):
    """Return the training texts of each corpus by name."""
    directories = find_corpora(data_directory) | {"orders": EXAMPLES_DIRECTORY / "orders"}
    return {
        name: [document.text for document in hmmie.read(directory / "train.jsonl")]
        for name, directory in directories.items()
    }


def run_trial(texts, foreign_texts, generator):
    """Split `texts`, and return whether the batch warns, whether it does with `foreign_texts`, and both flag rates."""
    shuffled_texts = generator.sample(texts, len(texts))
    batch = shuffled_texts[: min(BATCH_SIZE, len(texts) // 2)]
    profile = TextProfile.from_texts(shuffled_texts[len(batch) :][:MAX_TRAINING_SIZE])
    foreign_batch = generator.sample(foreign_texts, round(FOREIGN_FRACTION * len(batch)))
    return (
        bool(find_unfamiliar_groups(profile, batch)),
        bool(find_unfamiliar_groups(profile, [*batch[len(foreign_batch) :], *foreign_batch])),
        profile.flag_unfamiliar_texts(batch).mean(),
        profile.flag_unfamiliar_texts(foreign_batch).mean(),
    )


def list_words(text):
    """Return the lower-case words of `text`."""
    return re.findall(r"[^\W\d]+", text.lower())


def list_template_splits(texts):
    """Return, for each frequent template of `texts`, the texts of the other templates and its own."""
    templates = [tuple(list_words(text)[:TEMPLATE_PREFIX_LENGTH]) for text in texts]
    pairs = list(zip(texts, templates, strict=True))
    splits = [
        ([text for text, other in pairs if other != template], [text for text, other in pairs if other == template])
        for template, count in Counter(templates).items()
        if FOREIGN_FRACTION * BATCH_SIZE <= count <= len(texts) - 2 * BATCH_SIZE
    ]
    return [
        (other_texts, own_texts)
        for other_texts, own_texts in splits
        if len(set.intersection(*(set(list_words(text)) for text in own_texts))) >= MIN_TEMPLATE_WORD_COUNT
    ]


def print_rates(name, trials):
    """Print the percentages of the results of `run_trial`, and return them as fractions."""
    rates = [mean(map(float, outcomes)) for outcomes in zip(*trials, strict=True)]
    print_row(name, *(100 * rate for rate in rates))
    return rates


def main():
    """Print the rates of each corpus, and their means beside the targets."""
    corpora = read_corpora(build_argument_parser(__doc__).parse_args().data)
    generator = random.Random(0)
    print_header("Corpus", "Random splits warn", "Mixed batches warn", "Own rows flagged", "Foreign rows flagged")
    corpus_rates = []
    template_rates = []
    for name, texts in corpora.items():
        if len(texts) < MIN_CORPUS_SIZE:
            continue
        other_corpora = [other_texts for other_name, other_texts in corpora.items() if other_name != name]
        trials = [run_trial(texts, generator.choice(other_corpora), generator) for _ in range(TRIAL_COUNT)]
        corpus_rates.append(print_rates(name, trials))
        if splits := list_template_splits(texts):
            trials = [run_trial(*generator.choice(splits), generator) for _ in range(TRIAL_COUNT)]
            template_rates.append(print_rates(f"{name}, a held-out template", trials))
    report_target("random splits that warn", mean(rates[0] for rates in corpus_rates), 0.05, at_most=True)
    report_target("batches with another corpus that warn", mean(rates[1] for rates in corpus_rates), 0.9)
    if template_rates:
        report_target("batches with another template that warn", mean(rates[1] for rates in template_rates), 0.9)


if __name__ == "__main__":
    main()
