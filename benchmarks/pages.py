"""Cells from PDF files and scans, the speed of reading PDF files, and the overhead of OCR. Times are CPU times."""

import os
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import pdfplumber

import hmmie
from benchmarks.measurement import build_argument_parser, print_header, print_row, report_target
from benchmarks.records import Split, score_rows, train_by_command
from hmmie.formats.pages import ocr_engine
from hmmie.formats.pages.pdf_document import render_pdf_page
from tests.formats.pdf_builder import build_pdf

CELL_TARGETS = {"invoices": 96, "receipt_scans": 82}
PDF_CORPORA = ("invoices", "contracts", "receipt_pages")
SCAN_CORPUS = "receipt_scans"
PDF_COUNT = 10
#: The readers alternate this many times, and the best time of each counts.
ROUND_COUNT = 3
SCAN_COUNT = 4
MIN_SPEEDUP = 5
MAX_OCR_OVERHEAD_PERCENT = 10


def list_documents(data_directory, corpus_name, count):
    """Return the paths of the first `count` training documents of a corpus."""
    return sorted((data_directory / "records" / corpus_name / "train" / "documents").iterdir())[:count]


def generate_pdf(path):
    """Write a page with a table of 30 rows to `path`, and return `path`."""
    rows = [(f"Oak shelf number {index}", str(index), f"{index * 59}.00") for index in range(1, 31)]
    page = [
        (x, 72 + 20 * row_index, text)
        for row_index, row in enumerate(rows)
        for x, text in zip((72, 330, 400), row, strict=True)
    ]
    path.write_bytes(build_pdf(page))
    return path


def measure_cpu_time(function, paths):
    """Return the CPU seconds that `function` takes for all `paths`."""
    start_time = time.process_time()
    for path in paths:
        function(path)
    return time.process_time() - start_time


def read_with_hmmie(path):
    """Read the text and the layout of the file at `path`."""
    return list(hmmie.read(path))


def read_with_pdfplumber(path):
    """Read the words and boxes of the PDF file at `path`."""
    with pdfplumber.open(path) as pdf:
        return [page.extract_words() for page in pdf.pages]


def report_pdf_speed(paths_by_corpus):
    """Print the pages a second of both readers for each corpus, and the lowest ratio."""
    print_header("Corpus", "hmmie, pages/s", "pdfplumber, pages/s", "Ratio")
    speedups = []
    for corpus_name, paths in paths_by_corpus.items():
        page_count = sum(len(document.layout.page_sizes) for document in hmmie.read(paths))
        readers = (read_with_hmmie, read_with_pdfplumber)
        rounds = [[measure_cpu_time(reader, paths) for reader in readers] for _ in range(ROUND_COUNT)]
        seconds, peer_seconds = map(min, zip(*rounds, strict=True))
        speedups.append(peer_seconds / seconds)
        print_row(corpus_name, page_count / seconds, page_count / peer_seconds, speedups[-1])
    report_target("PDF speed against pdfplumber", min(speedups), MIN_SPEEDUP)


def report_ocr_overhead(paths):
    """Print the time of reading the scans at `paths` with an empty cache, the engine's part of it, and a rerun's."""
    engine = ocr_engine.load_engine()
    engine_durations = []

    def call_engine(image):
        start_time = time.process_time()
        output = engine(image)
        engine_durations.append(time.process_time() - start_time)
        return output

    with patch.object(ocr_engine, "load_engine", lambda: call_engine):
        seconds = measure_cpu_time(read_with_hmmie, paths)
    cached_seconds = measure_cpu_time(read_with_hmmie, paths)
    engine_seconds = sum(engine_durations)
    print_header("Scans", "Total, ms a page", "Engine, ms a page", "Cached, ms a page")
    print_row(len(paths), *(1000 * total / len(paths) for total in (seconds, engine_seconds, cached_seconds)))
    report_target("OCR overhead, %", 100 * (seconds / engine_seconds - 1), MAX_OCR_OVERHEAD_PERCENT, at_most=True)


def report_cell_accuracy(data_directory, corpus_name):
    """Print the percentage of correct dev cells after `hmmie train` with default options."""
    directories = [data_directory / "records" / corpus_name / split for split in ("train", "dev")]
    train_split, dev_split = (Split(path / "documents", path / "values.csv") for path in directories)
    _, extractor = train_by_command(train_split)
    cell_percentage = score_rows(extractor, dev_split.read_documents()).cell_percentage
    report_target(f"cells, {corpus_name}", cell_percentage, CELL_TARGETS[corpus_name])


def main():
    data_directory = build_argument_parser(__doc__).parse_args().data
    if data_directory:
        for corpus_name in CELL_TARGETS:
            report_cell_accuracy(data_directory, corpus_name)
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_CACHE_HOME"] = directory
        if data_directory:
            paths_by_corpus = {name: list_documents(data_directory, name, PDF_COUNT) for name in PDF_CORPORA}
            scan_paths = list_documents(data_directory, SCAN_CORPUS, SCAN_COUNT)
        else:
            pdf_path = generate_pdf(Path(directory, "table.pdf"))
            paths_by_corpus = {"generated": [pdf_path] * PDF_COUNT}
            scan_paths = [pdf_path.with_suffix(".png")]
            render_pdf_page(pdf_path.read_bytes(), 1, 1600).save(scan_paths[0])
        report_pdf_speed(paths_by_corpus)
        if ocr_engine.is_ocr_installed():
            report_ocr_overhead(scan_paths)


if __name__ == "__main__":
    main()
