"""Models and databases of version 0.1, which read the text of a PDF file in drawing order."""

import re
from contextlib import nullcontext
from pathlib import Path

import pytest
from distributed import Client

import hmmie
from hmmie.core.span_relocation import SpanRelocator
from hmmie.db.corrections import replace_corrections
from hmmie.db.stored_documents import load_document
from tests.formats.pdf_builder import build_pdf

MODEL_PATH = Path(__file__).with_name("format_1") / "bookings.hmmie"
#: The second line is drawn first.
BOOKING = [
    (72, 120, "Phone message: Ms Thornton would like 10 March 2027 at 6.15pm for 3."),
    (72, 100, "Call 0151 496 0788 to confirm."),
]
DRAWN_TEXT = "\n".join(text for _, _, text in BOOKING)


@pytest.fixture
def pdf_path(tmp_path):
    (tmp_path / "a.pdf").write_bytes(build_pdf(BOOKING))
    return tmp_path / "a.pdf"


def test_released_model_gets_drawing_order_of_a_document_in_reading_order(pdf_path):
    extractor = hmmie.Extractor.load(MODEL_PATH)
    (document,) = hmmie.read(pdf_path)
    spans = extractor.extract(document.text)
    assert (spans[0].label, spans[0].page, document.text[spans[0].start : spans[0].end]) == (
        "phone",
        1,
        "0151 496 0788",
    )
    assert {span[3:] for span in spans} == {span[3:] for span in extractor.extract(DRAWN_TEXT)}


@pytest.mark.parametrize(
    ("old_text", "span", "new_text", "expected_span"),
    [
        ("Net 5.00\nTotal 5.00", (15, 19), "Total   5.00\nNet   5.00", (8, 12)),
        ("04/26/202479130", (8, 15), "2479130\n04/26/20", (0, 7)),
        ("5\n25", (0, 1), "25   5", (5, 6)),
        ("Mill\nLane\nDue", (0, 9), "Mill   Due\nLane", None),
    ],
)
def test_span_is_relocated_to_the_same_occurrence(old_text, span, new_text, expected_span):
    assert SpanRelocator(old_text, new_text).relocate_span(*span) == expected_span


def run_sql(database_url, query):
    with hmmie.Database(database_url) as database, database.begin_read() as connection:
        return connection.exec_driver_sql(query).all()


@pytest.mark.parametrize("is_distributed", [False, True])
def test_released_model_stores_the_text_that_it_was_trained_on(pdf_path, tmp_path, is_distributed):
    cluster_options = {"processes": False, "n_workers": 1, "dashboard_address": "127.0.0.1:0"}
    with Client(**cluster_options) if is_distributed else nullcontext() as client:
        hmmie.extract_into(MODEL_PATH, pdf_path, tmp_path / "a.db", client=client, jobs=1)
    assert run_sql(tmp_path / "a.db", "SELECT text, layout FROM documents") == [(DRAWN_TEXT, None)]


def test_corrections_move_to_the_reading_order(pdf_path, database_url, extractor):
    pdf_path.write_bytes(build_pdf([*BOOKING, (72, 140, "Ask for Ann"), (72, 160, "Lee"), (300, 140, "Thanks")]))
    hmmie.extract_into(MODEL_PATH, pdf_path, database_url, jobs=1)
    with hmmie.Database(database_url) as database, database.begin_write() as connection:
        document = load_document(database, connection, 1)
        update = {
            label: [re.search(pattern, document.text).span()]
            for label, pattern in {"name": "Ann\nLee", "guests": r"\b10\b"}.items()
        }
        replace_corrections(database, connection, document, update)

    hmmie.extract_into(extractor, pdf_path, database_url, jobs=1)
    ((text,),) = run_sql(database_url, "SELECT text FROM documents")
    assert "Ask for Ann   Thanks\nLee" in text
    assert run_sql(database_url, "SELECT name, guests FROM records") == [("Ann Lee", 10)]
    with hmmie.Database(database_url) as database:
        (labelled_document,) = hmmie.labelled_documents(database)
    assert [span[:4] for span in labelled_document.spans] == [
        ("guests", text.index("10 M"), text.index(" March"), "10")
    ]
    assert labelled_document.layout == next(hmmie.read(pdf_path)).layout

    hmmie.extract_into(MODEL_PATH, pdf_path, database_url, replace_model=True, jobs=1)
    assert run_sql(database_url, "SELECT text FROM documents") == [(text,)]
    assert run_sql(database_url, "SELECT name, guests FROM records") == [("Ann Lee", 10)]
