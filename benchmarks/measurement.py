"""Corpus loading, timing, scoring and table output for the benchmarks."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

import hmmie

EXAMPLES_DIRECTORY = Path(__file__).parents[1] / "examples"


def build_argument_parser(description):
    """Return a parser with the `--data` option."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, help="a directory with extract/, records/ and normalize/")
    return parser


def find_corpora(data_directory):
    """Return the directory of each span corpus by name. Without `data_directory`, use the project's examples."""
    parent_directory = data_directory / "extract" if data_directory else EXAMPLES_DIRECTORY
    return {path.parent.name: path.parent for path in sorted(parent_directory.glob("*/dev.jsonl"))}


def read_splits(corpus_directory):
    """Return the train documents and the dev documents of a span corpus."""
    return [list(hmmie.read(corpus_directory / f"{split}.jsonl")) for split in ("train", "dev")]


def time_call(function, *arguments, **keywords):
    """Call `function` once, and return the elapsed seconds and its result."""
    start_time = time.perf_counter()
    result = function(*arguments, **keywords)
    return time.perf_counter() - start_time, result


def measure_best_time(function, min_total_seconds=0.3, min_repeats=3):
    """Return the shortest time of `function()` in seconds, after a warm-up call."""
    function()
    durations = []
    while len(durations) < min_repeats or sum(durations) < min_total_seconds:
        durations.append(time_call(function)[0])
    return min(durations)


def measure_command(*arguments):
    """Run hmmie in a subprocess, and return the elapsed seconds and its peak memory in MB."""
    command = [sys.executable, "-m", "hmmie", *map(str, arguments)]
    start_time = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, exit_status, resource_usage = os.wait4(process.pid, 0)
    if exit_status:
        sys.exit(f"{' '.join(command[2:])} failed")
    return time.perf_counter() - start_time, resource_usage.ru_maxrss / 1024


def compute_span_f1(documents, predicted_spans):
    """Return the exact-span micro F1 in percent. `predicted_spans` has the spans of each of `documents`."""
    gold_keys = {(index, *span[:3]) for index, document in enumerate(documents) for span in document.spans}
    predicted_keys = {(index, *span[:3]) for index, spans in enumerate(predicted_spans) for span in spans}
    return 200 * len(gold_keys & predicted_keys) / (len(gold_keys) + len(predicted_keys))


def score_extractor(extractor, documents):
    """Return the exact-span micro F1 of `extractor` on `documents`, in percent."""
    return compute_span_f1(documents, extractor.extract_many(documents))


def print_row(*cells):
    """Print one row of a Markdown table."""
    print("|", " | ".join(f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def print_header(*column_names):
    """Print the header of a Markdown table."""
    print()
    print_row(*column_names)
    print("|---" * len(column_names) + "|")


def report_target(name, measured, target, at_most=False):
    """Print `measured` beside `target`, which is a lower bound unless `at_most` is true."""
    is_met = measured <= target if at_most else measured >= target
    bound = "at most" if at_most else "at least"
    print(f"{'met   ' if is_met else 'MISSED'} {name}: {measured:,.3f}, target {bound} {target:g}", flush=True)
