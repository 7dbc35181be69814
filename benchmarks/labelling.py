"""Training from a sheet, calibration on unseen layouts, and uncertainty sampling. It needs --data."""

import csv
import logging
import random
import sys
import tempfile
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.measurement import build_argument_parser, read_splits, report_target, score_extractor
from hmmie import Document, Extractor, extract_rows, parse_values
from hmmie.records.aggregation import build_records

SEEDS = range(3)


def train_from_sheet(documents, sheet_rows):
    """Train on the texts of `documents` and a CSV file of `sheet_rows`, without the span labels."""
    with tempfile.TemporaryDirectory() as directory:
        sheet_path = Path(directory, "sheet.csv")
        with sheet_path.open("w", newline="", encoding="utf-8") as stream:
            writer = csv.DictWriter(stream, ["id", *sorted({*row for row in sheet_rows})])
            writer.writeheader()
            writer.writerows({"id": document.id, **row} for document, row in zip(documents, sheet_rows, strict=True))
        return Extractor.train([Document(document.id, document.text) for document in documents], values=sheet_path)


def fold_cell(cell):
    """Return `cell` as lower-case text without whitespace."""
    return "".join(str(cell).lower().split())


def compute_cell_accuracy(extractor, documents, sheet_rows):
    """Return the percentage of the non-empty cells of `sheet_rows` that are extracted, as text or as typed values."""
    records = list(extract_rows(extractor, documents))
    outcomes = []
    for field in extractor.fields:
        expected_cells = [row.get(field.name) for row in sheet_rows]
        expected_values = parse_values(field.value_type, expected_cells)
        for expected_cell, expected_value, record in zip(expected_cells, expected_values, records, strict=True):
            if not expected_cell:
                continue
            value = record[field.name]
            if field.is_multivalued and value:
                value = value[0]
            outcomes.append(
                value is not None and (fold_cell(value) == fold_cell(expected_cell) or value == expected_value)
            )
    return 100 * mean(outcomes)


def benchmark_receipts(corpus_directory):
    """Report cell accuracy from the receipts' own values, and calibration on vendors that training has not seen."""
    train_documents, dev_documents = read_splits(corpus_directory)
    train_rows = [document.metadata["values"] for document in train_documents]
    dev_rows = [document.metadata["values"] for document in dev_documents]
    accuracy = compute_cell_accuracy(train_from_sheet(train_documents, train_rows), dev_documents, dev_rows)
    report_target("receipts from the sheet, % of cells", accuracy, 88)
    known_vendors = {row.get("company") for row in train_rows}
    unseen = [document for document in dev_documents if document.metadata["values"].get("company") not in known_vendors]
    calibration_error = Extractor.train(train_documents).evaluate(unseen).calibration_error
    report_target(f"calibration error on {len(unseen)} receipts of new vendors", calibration_error, 0.06, at_most=True)


def build_first_mention_rows(documents):
    """Return, for each of `documents`, the text of the first mention of each field."""
    return [{span.label: span.text for span in reversed(document.spans)} for document in documents]


def benchmark_seminars(corpus_directory):
    """Report how much cell accuracy a sheet of first mentions loses against span labels."""
    train_documents, dev_documents = read_splits(corpus_directory)
    dev_rows = build_first_mention_rows(dev_documents)
    sheet_extractor = train_from_sheet(train_documents, build_first_mention_rows(train_documents))
    sheet_accuracy = compute_cell_accuracy(sheet_extractor, dev_documents, dev_rows)
    span_accuracy = compute_cell_accuracy(Extractor.train(train_documents), dev_documents, dev_rows)
    name = f"seminars, points below training on spans ({sheet_accuracy:.1f} against {span_accuracy:.1f})"
    report_target(name, span_accuracy - sheet_accuracy, 2, at_most=True)


def train_by_uncertainty_sampling(documents, seed, label_budget=60, batch_size=5):
    """Simulate the review page: label the `batch_size` least confident documents, retrain, and repeat."""
    pool = random.Random(seed).sample(documents, len(documents))
    labelled_documents = pool[:batch_size]
    del pool[:batch_size]
    extractor = Extractor.train(labelled_documents)
    while len(labelled_documents) < label_budget:
        records = build_records(extractor.find([document.text for document in pool]), extractor.fields)
        pool = [pool[index] for index in np.argsort(-records.error_probability)]
        labelled_documents += pool[:batch_size]
        del pool[:batch_size]
        extractor = extractor.retrain(labelled_documents)
    return extractor


def benchmark_uncertainty_sampling(data_directory):
    """Report the F1 from 60 documents chosen by uncertainty against that from 100 chosen at random."""
    gains = []
    for corpus_name in ("seminars", "citations", "addresses"):
        train_documents, dev_documents = read_splits(data_directory / "extract" / corpus_name)
        active_f1 = mean(
            score_extractor(train_by_uncertainty_sampling(train_documents, seed), dev_documents) for seed in SEEDS
        )
        random_samples = (random.Random(seed).sample(train_documents, 100) for seed in SEEDS)
        random_f1 = mean(
            score_extractor(Extractor.train(sample, structure="four-state"), dev_documents) for sample in random_samples
        )
        print(f"       {corpus_name}: F1 {active_f1:.1f} from 60 by uncertainty, {random_f1:.1f} from 100 at random")
        gains.append(active_f1 - random_f1)
    report_target("60 by uncertainty against 100 at random, F1", mean(gains), 0)


def main():
    logging.getLogger("hmmie").setLevel(logging.ERROR)
    data_directory = build_argument_parser(__doc__).parse_args().data or sys.exit("give --data")
    benchmark_receipts(data_directory / "extract/receipts")
    benchmark_seminars(data_directory / "extract/seminars")
    benchmark_uncertainty_sampling(data_directory)


if __name__ == "__main__":
    main()
