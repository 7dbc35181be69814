"""Documents from bytes, and the `split` option."""

import gzip
import io
from contextlib import suppress

import docx
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

import hmmie
from tests.helpers import BOOKING_TEXT, run_sql


def read_parts(content, name="", **options):
    return [(document.id, document.text) for document in hmmie.read_bytes(content, name, **options)]


def test_read_bytes_detects_the_format():
    word_document = docx.Document()
    word_document.add_paragraph("Dear Ada")
    word_document.save(stream := io.BytesIO())
    assert [document.text.strip() for document in hmmie.read(stream.getvalue())] == ["Dear Ada"]
    assert read_parts(gzip.compress(b"id,text\n7,caf\xe9\n"), "in.csv.gz") == [("7", "café")]
    assert read_parts(b"<b>bold</b> text") == [("document", "<b>bold</b> text")]
    with pytest.raises(hmmie.HmmieError, match="of type str"):
        hmmie.read_bytes("in.csv")


def test_read_bytes_opens_no_file_of_its_name(tmp_path):
    (tmp_path / "note.txt").write_text("private")
    parts = []
    with suppress(hmmie.HmmieError):
        parts = read_parts(b"T1\tname 0 7\tprivate\n", str(tmp_path / "note.ann"))
    assert all(text != "private" for _, text in parts)


@pytest.mark.parametrize("labels", [False, True])
def test_split_lines_skips_blank_lines(tmp_path, labels):
    path = tmp_path / "app.log"
    path.write_bytes(b"one\r\n\r\n two\rthree")
    documents = list(hmmie.read(path, split="lines", labels=labels))
    assert [(document.id, document.text, document.line) for document in documents] == [
        (f"{path}#line={number}", text, number) for number, text in [(1, "one"), (3, " two"), (4, "three")]
    ]


def test_split_moves_labels_and_rejects_one_that_crosses_lines():
    documents = hmmie.read(b"first\nto <name>Ada</name>", split="lines")
    assert [[span[:3] for span in document.spans] for document in documents] == [[], [("name", 3, 6)]]
    with pytest.raises(hmmie.HmmieError, match="covers several lines"):
        list(hmmie.read(b"<name>Ada\nLovelace</name>", split="lines"))
    with pytest.raises(hmmie.HmmieError, match="split is 'words'"):
        read_parts(b"text", split="words")


def test_split_pages_keeps_page_numbers():
    stream = io.BytesIO()
    with PdfPages(stream) as pdf:
        for text in ("First invoice of the year", "Second invoice of the year"):
            figure = Figure()
            figure.text(0.1, 0.5, text)
            pdf.savefig(figure)
    documents = hmmie.read_bytes(stream.getvalue(), "all.pdf", split="pages")
    assert [(document.id, document.text.split()[0], set(document.layout.pages)) for document in documents] == [
        ("all.pdf#page=1", "First", {1}),
        ("all.pdf#page=2", "Second", {2}),
    ]
    assert read_parts(b"a\fb\f", "x.txt", split="pages") == [("x.txt#page=1", "a"), ("x.txt#page=2", "b")]


def test_rerun_extracts_only_inserted_lines(model_path, tmp_path):
    log_path = tmp_path / "app.log"
    database_path = str(tmp_path / "out.db")
    log_path.write_text(f"{BOOKING_TEXT}\nsecond\nthird\n")
    hmmie.extract_into(model_path, log_path, database_path)
    assert hmmie.extract_into(model_path, log_path, database_path, split="lines", prune=True).counts["extracted"] == 3
    log_path.write_text(f"inserted\n{log_path.read_text()}")
    assert hmmie.extract_into(model_path, log_path, database_path, split="lines").counts["extracted"] == 1
    assert len(run_sql(database_path, "SELECT id FROM documents")) == 4
