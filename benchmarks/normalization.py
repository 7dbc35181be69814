"""Measure the accuracy and speed of the normalizer, and compare it with symspellpy.

Without --data, only the model-labelled messages and the start-up are measured.
"""

import random
import re
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from importlib.resources import files

import numpy as np
from rapidfuzz.distance import Levenshtein
from symspellpy import SymSpell, Verbosity

from benchmarks.marked_messages import list_changed_protected_tokens, read_messages, score_edits
from benchmarks.measurement import build_argument_parser, read_splits, report_target, score_extractor
from hmmie import Extractor, LetterCorrector, Normalizer
from hmmie.formats.training_data.pairs import read_pairs
from hmmie.normalize.keyboard import ADJACENT_KEYS

#: Prints the CPU seconds from the import to the first result, and the peak memory in kB.
STARTUP_PROGRAM = r"""
import re, time
start_time = time.process_time()
import hmmie
hmmie.Normalizer.default().normalize("c u")
print(time.process_time() - start_time, re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])
"""
PROSE_TYPO_RATE = 0.2
EXTRACTION_TYPO_RATE = 0.1
TIMING_REPEAT_COUNT = 4
CONFIDENCE_BIN_EDGES = (0, 0.7, 0.9, 0.97, 1)


def add_typos(text, rate, generator):
    """Replace each letter of `text` by an adjacent key with probability `rate`."""

    def replace_letter(match):
        """Return the matched letter or an adjacent key, in the same case."""
        letter = match[0]
        if generator.random() >= rate:
            return letter
        adjacent_key = generator.choice(ADJACENT_KEYS[letter.lower()])
        return adjacent_key.upper() if letter.isupper() else adjacent_key

    return re.sub("[a-zA-Z]", replace_letter, text)


def read_typo_corpus(path):
    """Return the lines of `path` with and without synthetic typos, reduced to lowercase letters and spaces."""
    lines = path.read_text().lower().replace("'", "").splitlines()
    clean_lines = list(filter(None, (" ".join(re.findall("[a-z]+", line)) for line in lines)))
    generator = random.Random(1)
    return [add_typos(line, PROSE_TYPO_RATE, generator) for line in clean_lines], clean_lines


def normalize_texts(normalizer, texts):
    """Return the normalized text of each of `texts`, computed on one thread."""
    return [result.text for result in normalizer.normalize_many(texts, jobs=1)]


def compute_accuracy(predicted_lines, clean_lines, split_units=str.split):
    """Return the percentage of the words, or other units, of `clean_lines` that are predicted at the same index."""
    correct_count = sum(
        sum(map(str.__eq__, split_units(predicted.lower()), split_units(clean), strict=False))
        for predicted, clean in zip(predicted_lines, clean_lines, strict=True)
    )
    return 100 * correct_count / sum(len(split_units(line)) for line in clean_lines)


def compute_word_error_rate(predicted_texts, clean_texts):
    """Return the word-level edit distance as a percentage of the clean words, ignoring case and punctuation."""
    error_count = 0
    word_count = 0
    for predicted, clean in zip(predicted_texts, clean_texts, strict=True):
        predicted_words, clean_words = (re.findall(r"\w+(?:'\w+)*", text.lower()) for text in (predicted, clean))
        error_count += Levenshtein.distance(predicted_words, clean_words)
        word_count += len(clean_words)
    return 100 * error_count / word_count


def measure_cpu_time(function):
    """Return the CPU seconds of one call of `function`."""
    start_time = time.process_time()
    function()
    return time.process_time() - start_time


def print_calibration(name, confidences, is_correct):
    """Print the mean confidence and the precision of the edits in each confidence bin."""
    counts, correct_counts, confidence_sums = (
        np.histogram(confidences, CONFIDENCE_BIN_EDGES, weights=weights)[0]
        for weights in (None, np.array(is_correct, float), confidences)
    )
    bins = [
        f"{confidence_sum / count:.2f}: {correct_count / count:.2f} of {count}"
        for count, correct_count, confidence_sum in zip(counts, correct_counts, confidence_sums, strict=True)
        if count
    ]
    print(f"       {name}, precision by mean confidence: {', '.join(bins)}")


def report_calibration(name, normalizer, token_pairs):
    """Print the calibration of the edits that replace whole tokens of `token_pairs`, which are two token lists each."""
    confidences = []
    is_correct = []
    for noisy_tokens, clean_tokens in token_pairs:
        text = " ".join(noisy_tokens)
        for edit in normalizer.normalize(text).edits:
            token_index = text.count(" ", 0, edit.start)
            if noisy_tokens[token_index] == edit.original:
                confidences.append(edit.confidence)
                is_correct.append(clean_tokens[token_index].lower() == edit.replacement.lower())
    print_calibration(name, confidences, is_correct)


def measure_marked_messages():
    """Report the precision and recall of the default normalizer on the model-labelled messages."""
    normalizer = Normalizer.default()
    for split in ("tuning", "held_out"):
        messages = read_messages(f"protected_{split}")
        changed_tokens = list_changed_protected_tokens(normalizer, messages)
        token_count = sum(len(message.protected_ranges) for message in messages)
        changed_percentage = 100 * len(changed_tokens) / token_count
        report_target(f"{split}, % of {token_count} protected tokens changed", changed_percentage, 0.5, at_most=True)
        report_target(f"{split}, numbers changed", sum(token[0].isdigit() for token in changed_tokens), 0, at_most=True)
        for name in (f"protected_{split}", f"spelling_{split}"):
            messages = read_messages(name)
            edits, is_correct = zip(*score_edits(normalizer, messages), strict=True)
            recall = sum(is_correct) / sum(len(message.replacements) for message in messages)
            print(f"       {name}: precision {np.mean(is_correct):.1%}, recall {recall:.1%}")
            print_calibration(name, [edit.confidence for edit in edits], is_correct)


def measure_tweets(corpus_directory):
    """Report the error reduction rate of a trained normalizer on token-aligned tweets."""
    normalizer = Normalizer.train(corpus_directory / "train.norm")
    dev_pairs = list(read_pairs(corpus_directory / "dev.norm"))
    predictions = normalizer.normalize_tokens([tokens for tokens, _ in dev_pairs])
    rows = [
        [token.lower() for token in row]
        for (noisy_tokens, clean_tokens), predicted_tokens in zip(dev_pairs, predictions, strict=True)
        for row in zip(noisy_tokens, clean_tokens, predicted_tokens, strict=True)
    ]
    baseline_error_count = sum(noisy != clean for noisy, clean, _ in rows)
    error_count = sum(predicted != clean for _, clean, predicted in rows)
    report_target("tweets, error reduction", 100 * (baseline_error_count - error_count) / baseline_error_count, 76)
    trained_forms = {noisy for noisy, _ in normalizer.parameters.pair_counts}
    is_corrected = [
        predicted == clean for noisy, clean, predicted in rows if noisy != clean and noisy not in trained_forms
    ]
    is_corrupted = [predicted != clean for noisy, clean, predicted in rows if noisy == clean]
    print(f"       accuracy on noisy words that are not in training: {sum(is_corrected) / len(is_corrected):.1%}")
    report_target("tweets, % of clean tokens spoilt", 100 * sum(is_corrupted) / len(is_corrupted), 0.4, at_most=True)
    report_calibration("tweets, trained", normalizer, dev_pairs)


def measure_sms(corpus_directory):
    """Report the word error rate of the default and of a trained normalizer on whole messages."""
    noisy_texts, clean_texts = zip(*read_pairs(corpus_directory / "dev.jsonl"), strict=True)
    for name, normalizer, target in (
        ("default", Normalizer.default(), 21),
        ("trained", Normalizer.train(corpus_directory / "train.jsonl"), 15.5),
    ):
        error_rate = compute_word_error_rate(normalize_texts(normalizer, noisy_texts), clean_texts)
        report_target(f"sms word error rate, {name}", error_rate, target, at_most=True)


def measure_typos(corpus_directory):
    """Report the accuracy of the normalizers and of `LetterCorrector` on prose with synthetic typos."""
    noisy_lines, clean_lines = read_typo_corpus(corpus_directory / "dev.txt")
    noisy_train_lines, clean_train_lines = read_typo_corpus(corpus_directory / "train.txt")
    for name, normalizer, target in (
        ("default", Normalizer.default(), 95.3),
        ("trained", Normalizer.train(zip(noisy_train_lines, clean_train_lines, strict=True)), 93),
    ):
        accuracy = compute_accuracy(normalize_texts(normalizer, noisy_lines), clean_lines)
        report_target(f"holmes word accuracy, {name}", accuracy, target)
    for order, target in ((1, 88.5), (2, 92)):
        predicted_lines = LetterCorrector.train(clean_train_lines, order).correct("\n".join(noisy_lines)).splitlines()
        report_target(f"letter accuracy, order {order}", compute_accuracy(predicted_lines, clean_lines, list), target)
    compare_with_symspell(noisy_lines, clean_lines)


def compare_with_symspell(noisy_lines, clean_lines):
    """Report the speed of the default normalizer relative to symspellpy, and the accuracy of symspellpy."""
    symspell = SymSpell()
    symspell.load_dictionary(str(files("symspellpy") / "frequency_dictionary_en_82_765.txt"), 0, 1)

    def run_symspell():
        """Return `noisy_lines` with each word replaced by its top suggestion."""
        return [
            " ".join(symspell.lookup(word, Verbosity.TOP, include_unknown=True)[0].term for word in line.split())
            for line in noisy_lines
        ]

    # The runs alternate, so that a change in the load of the machine affects both.
    run_normalizer = partial(normalize_texts, Normalizer.default(), noisy_lines)
    timings = [(measure_cpu_time(run_normalizer), measure_cpu_time(run_symspell)) for _ in range(TIMING_REPEAT_COUNT)]
    seconds, symspell_seconds = np.min(timings, axis=0)
    word_count = sum(len(line.split()) for line in noisy_lines)
    symspell_accuracy = compute_accuracy(run_symspell(), clean_lines)
    report_target(
        f"{word_count / seconds:,.0f} words per second, speedup over symspellpy (accuracy {symspell_accuracy:.1f})",
        symspell_seconds / seconds,
        10,
    )


def measure_false_edits(corpus_name, clean_texts):
    """Report the percentage of the words of `clean_texts` that the default normalizer changes."""
    edit_count = sum(len(result.edits) for result in Normalizer.default().normalize_many(clean_texts))
    word_count = sum(len(text.split()) for text in clean_texts)
    report_target(f"clean {corpus_name}, % of words changed", 100 * edit_count / word_count, 0.2, at_most=True)


def measure_startup():
    """Report the time and the peak memory of a new process that normalizes one message."""
    seconds, kilobytes = map(float, subprocess.check_output([sys.executable, "-c", STARTUP_PROGRAM]).split())
    report_target("start-up and one message, s", seconds, 0.6, at_most=True)
    report_target("start-up and one message, MB", kilobytes / 1024, 250, at_most=True)


def measure_extraction(corpus_directory):
    """Report the effect of normalization on the F1 of an extractor, with and without synthetic typos."""
    train_documents, dev_documents = read_splits(corpus_directory)
    generator = random.Random(0)
    noisy_documents = [
        replace(document, text=add_typos(document.text, EXTRACTION_TYPO_RATE, generator)) for document in dev_documents
    ]
    baseline_extractor = Extractor.train(train_documents, normalize=False)
    normalizing_extractor = Extractor.train(train_documents, normalize=True)
    baseline_clean_f1 = score_extractor(baseline_extractor, dev_documents)
    baseline_noisy_f1 = score_extractor(baseline_extractor, noisy_documents)
    recovered_f1 = score_extractor(normalizing_extractor, noisy_documents) - baseline_noisy_f1
    report_target(
        f"F1 lost to typos ({baseline_clean_f1:.1f} to {baseline_noisy_f1:.1f}), fraction recovered",
        recovered_f1 / (baseline_clean_f1 - baseline_noisy_f1),
        0.5,
    )
    clean_f1_loss = baseline_clean_f1 - score_extractor(normalizing_extractor, dev_documents)
    report_target("F1 lost on clean text", clean_f1_loss, 0.3, at_most=True)


def main():
    """Run all measurements."""
    parser = build_argument_parser(__doc__)
    data_directory = parser.parse_args().data
    measure_marked_messages()
    measure_startup()
    if data_directory is None:
        return
    measure_tweets(data_directory / "normalize/tweets")
    measure_sms(data_directory / "normalize/sms")
    measure_typos(data_directory / "normalize/holmes")
    measure_false_edits("holmes", (data_directory / "normalize/holmes/dev.txt").read_text().splitlines())
    _, header_documents = read_splits(data_directory / "extract/headers")
    abstracts = [span.text for document in header_documents for span in document.spans if span.label == "abstract"]
    measure_false_edits("abstracts", abstracts)
    measure_extraction(data_directory / "extract/seminars")


if __name__ == "__main__":
    main()
