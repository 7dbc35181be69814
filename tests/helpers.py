"""Builders of test inputs, and functions that run hmmie and query its databases."""

import csv
import json
import random
import re
import subprocess
import sys
from pathlib import Path

from sqlalchemy import NullPool, create_engine

from hmmie.core.database_url import parse_database_url
from hmmie.core.documents import Document, Span

PROJECT_DIRECTORY = Path(__file__).parents[1]
EXAMPLES_DIRECTORY = PROJECT_DIRECTORY / "examples"
BOOKING_TEXT = "Table for 4 on 14 March 2027 at 7:30 pm please, budget £120. Thanks, Ada Lovelace"


def parse_markup(markup, document_id="doc", **attributes):
    """Return the labelled `Document` that `markup` describes, as in "in [room B12] at noon"."""
    text = ""
    spans = []
    markup_offset = 0
    for match in re.finditer(r"\[(\w+) ([^\]]*)\]", markup):
        label, span_text = match.groups()
        text += markup[markup_offset : match.start()]
        spans.append(Span(label, len(text), len(text) + len(span_text), span_text))
        text += span_text
        markup_offset = match.end()
    return Document(document_id, text + markup[markup_offset:], spans, **attributes)


def get_label_texts(spans):
    """Return the label and text of each of `spans`."""
    return [(span.label, span.text) for span in spans]


def write_json_lines(path, records):
    """Write `records` to `path` as JSON Lines, and return `path`."""
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def write_sheet(directory, rows, name="values.csv"):
    """Write `rows` to the CSV file `name` in `directory`, and return its path."""
    path = directory / name
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(rows)
    return path


def generate_bookings(count, seed=0):
    """Return `count` records with an id and a distinct booking text."""
    generator = random.Random(seed)
    lines = (EXAMPLES_DIRECTORY / "bookings/dev.jsonl").read_text().splitlines()
    texts = [json.loads(line)["text"] for line in lines]
    return [{"id": index, "text": f"{generator.choice(texts)}\n(ref {index})"} for index in range(count)]


def run_sql(database_url, statement):
    """Execute and commit `statement`. Return its rows as tuples, or None if it returns no rows."""
    engine = create_engine(parse_database_url(str(database_url)), poolclass=NullPool)
    with engine.begin() as connection:
        result = connection.exec_driver_sql(statement)
        return [tuple(row) for row in result] if result.returns_rows else None


def dump_results(database_url):
    """Return the sorted spans and records of a bookings database, without surrogate keys."""
    spans = run_sql(
        database_url,
        "SELECT d.name, label, start_offset, s.text, confidence FROM spans s JOIN documents d ON d.id = document_id",
    )
    records = run_sql(
        database_url,
        "SELECT d.name, d.text, guests, budget, doubt FROM documents d LEFT JOIN records ON d.id = document_id",
    )
    return sorted(spans), sorted(records, key=str)


def build_command(*arguments):
    """Return the command line that runs hmmie with `arguments` in this interpreter."""
    return [sys.executable, "-m", "hmmie", *map(str, arguments)]


def run_hmmie(*arguments, **options):
    """Run hmmie in a subprocess and capture its output. `options` go to `subprocess.run`."""
    return subprocess.run(build_command(*arguments), capture_output=True, text=True, **options)
