"""Rows from a sheet: cells, rows and items on dev, review, few documents, training time and extraction speed."""

import tempfile
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import numpy as np

import hmmie
from benchmarks.measurement import (
    EXAMPLES_DIRECTORY,
    build_argument_parser,
    measure_best_time,
    measure_command,
    print_header,
    print_row,
    report_target,
)
from hmmie.records.aggregation import build_records
from hmmie.training.held_out_cells import compare_cells
from hmmie.training.inputs import load_labelled_documents

CELL_TARGETS = {"invoices": 95, "contracts": 85, "receipt_pages": 94, "bank_sms": 82}
ITEM_TARGETS = {"receipt_items": 85, "recipes": 82}
SMALL_DOCUMENT_COUNTS = (10, 25)
MAX_TRAINING_SECONDS = 30
#: The texts of a speed measurement are repeated up to this many characters.
SPEED_CHARACTER_COUNT = 2_000_000


class Split(NamedTuple):
    """The path of some documents, and of the sheet of their values."""

    documents_path: Path
    sheet_path: Path

    def read_documents(self):
        """Return the documents with the values of the sheet."""
        return load_labelled_documents(list(hmmie.read(self.documents_path, labels=False)), self.sheet_path)


class RowScores(NamedTuple):
    """The percentage of correct cells, and for each row whether it is wholly correct and whether it skips review."""

    cell_percentage: float
    is_correct: np.ndarray
    is_accepted: np.ndarray


def load_corpora(data_directory):
    """Yield the name, the train split and the labelled dev documents of each corpus, or of the bookings example."""
    if data_directory is None:
        directory = EXAMPLES_DIRECTORY / "bookings"
        train_split = Split(directory / "train.jsonl", directory / "values.csv")
        yield "bookings", train_split, list(hmmie.read(directory / "dev.jsonl"))
        return
    for name in CELL_TARGETS:
        directories = [data_directory / "records" / name / split for split in ("train", "dev")]
        train_split, dev_split = (Split(path / "documents", path / "values.csv") for path in directories)
        yield name, train_split, dev_split.read_documents()


def train_by_command(split):
    """Run `hmmie train` with default options, and return the elapsed seconds and the extractor."""
    with tempfile.TemporaryDirectory() as directory:
        model_path = Path(directory, "model.hmmie")
        seconds, _ = measure_command("train", split.documents_path, "--values", split.sheet_path, "-o", model_path)
        return seconds, hmmie.Extractor.load(model_path)


def score_rows(extractor, documents):
    """Compare the records that `extractor` would store for `documents` with their known values."""
    mentions = extractor.find([document.text for document in documents])
    records = build_records(mentions, extractor.fields, [document.timestamp for document in documents])
    cells = compare_cells(documents, records)
    cell_percentage = float(100 * cells.is_correct.sum() / cells.is_known.sum())
    return RowScores(cell_percentage, (cells.is_correct == cells.is_known).all(axis=1), ~records.needs_review)


def score_small_samples(train_documents, dev_documents, document_count, seed_count):
    """Return the mean percentage of correct cells after training on random samples of `document_count` documents."""
    percentages = []
    for seed in range(seed_count):
        indices = np.random.default_rng(seed).permutation(len(train_documents))[:document_count]
        extractor = hmmie.Extractor.train([train_documents[index] for index in indices])
        percentages.append(score_rows(extractor, dev_documents).cell_percentage)
    return mean(percentages)


def measure_speed(extractor, documents):
    """Return the millions of characters per second at which one core turns plain texts into spans with values."""
    texts = [str(document.text) for document in documents]
    texts *= 1 + SPEED_CHARACTER_COUNT // sum(map(len, texts))
    seconds = measure_best_time(lambda: list(map(list, extractor.extract_many(texts, jobs=1))))
    return sum(map(len, texts)) / seconds / 1e6


def score_line_items(corpus_directory):
    """Train on all sheets of the train split, and return the F1 of whole line items on dev, as a percentage."""
    train_directory = corpus_directory / "train"
    extractor = hmmie.Extractor.train(train_directory / "documents", values=sorted(train_directory.glob("*.csv")))
    evaluation = extractor.evaluate(
        corpus_directory / "dev" / "documents", values=corpus_directory / "dev" / "items.csv"
    )
    return 100 * evaluation.cells.item_scores["items"].f1


def main():
    parser = build_argument_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="the number of samples of each small size")
    arguments = parser.parse_args()
    small_columns = [f"Cells from {count}" for count in SMALL_DOCUMENT_COUNTS]
    print_header(
        "Corpus", "Cells", "Rows", "Skip review", "Of those, right", *small_columns, "Train s", "MB/s", "Tagger MB/s"
    )
    scores_by_corpus = {}
    training_seconds = []
    speed_ratios = []
    for name, train_split, dev_documents in load_corpora(arguments.data):
        train_documents = train_split.read_documents()
        # This also compiles the inner loops, before any timing.
        small_scores = [
            score_small_samples(train_documents, dev_documents, count, arguments.seeds)
            for count in SMALL_DOCUMENT_COUNTS
        ]
        seconds, extractor = train_by_command(train_split)
        scores = scores_by_corpus[name] = score_rows(extractor, dev_documents)
        speed = measure_speed(extractor, dev_documents)
        tagger_speed = measure_speed(hmmie.Extractor.train(train_documents, structure="boundaries"), dev_documents)
        training_seconds.append(seconds)
        speed_ratios.append(speed / tagger_speed)
        print_row(
            name,
            scores.cell_percentage,
            100 * scores.is_correct.mean(),
            f"{scores.is_accepted.sum()} of {len(dev_documents)}",
            scores.is_correct[scores.is_accepted].sum(),
            *small_scores,
            seconds,
            speed,
            tagger_speed,
        )

    for name in sorted(scores_by_corpus.keys() & CELL_TARGETS):
        report_target(f"cells, {name}", scores_by_corpus[name].cell_percentage, CELL_TARGETS[name])
    for name, target in ITEM_TARGETS.items() if arguments.data else ():
        report_target(f"line items, {name}", score_line_items(arguments.data / "records" / name), target)
    is_correct = np.concatenate([scores.is_correct for scores in scores_by_corpus.values()])
    is_accepted = np.concatenate([scores.is_accepted for scores in scores_by_corpus.values()])
    report_target("rows that skip review", 100 * is_accepted.mean(), 40)
    report_target("of those, wholly right", 100 * is_correct[is_accepted].sum() / max(is_accepted.sum(), 1), 95)
    report_target("longest training in seconds", max(training_seconds), MAX_TRAINING_SECONDS, at_most=True)
    report_target("lowest speed relative to a tagger", min(speed_ratios), 1)


if __name__ == "__main__":
    main()
