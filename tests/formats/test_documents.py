"""Tests of the document readers."""

import gzip
import sqlite3
import zipfile
from email.message import EmailMessage

import docx
import openpyxl
import pytest
from matplotlib.figure import Figure

import hmmie

TEXT = "Zoë paid £12, at the café\nand left"


def read_texts(path, **options):
    """Return the text of each document at `path`, without reading labels."""
    return [document.text for document in hmmie.read(path, labels=False, **options)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_csv_detects_encoding_delimiter_and_header(encoding, delimiter, tmp_path):
    rows = [
        "Export of March",
        "",
        delimiter.join(["ID", "Sender", "Text"]),
        delimiter * 2,
        delimiter.join(["007", "Kim", f'"{TEXT}"']),
    ]
    (tmp_path / "a.csv").write_bytes("\r\n".join(rows).encode(encoding))
    (document,) = hmmie.read(tmp_path / "a.csv")
    assert (document.id, document.text, document.metadata, document.line) == ("007", TEXT, {"Sender": "Kim"}, 5)


def test_csv_reads_large_cell(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n1," + "x" * 200_000)
    assert read_texts(tmp_path / "a.csv") == ["x" * 200_000]


def test_ambiguous_text_column_error_lists_columns(tmp_path):
    (tmp_path / "a.csv").write_text("ask,reply\nhow are you today,very well thank you\n")
    with pytest.raises(hmmie.HmmieError, match="--text-column one of 'ask', 'reply'"):
        read_texts(tmp_path / "a.csv")
    assert read_texts(tmp_path / "a.csv", text_column="Reply") == ["very well thank you"]


def test_xlsx_skips_title_and_unescapes_carriage_return(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["Inbox"], [], ["id", "body"], [1, "one_x000D_\ntwo"]):
        workbook.active.append(row)
    workbook.save(tmp_path / "a.xlsx")
    assert [(document.id, document.text) for document in hmmie.read(tmp_path / "a.xlsx")] == [(1, "one\r\ntwo")]


def test_read_expands_directories_patterns_and_gzip(tmp_path):
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner/b.txt.gz").write_bytes(gzip.compress(b"second"))
    (tmp_path / "a.txt").write_text("first")
    (tmp_path / ".hidden.txt").write_text("hidden")
    assert read_texts(tmp_path) == ["first", "second"]
    assert read_texts(f"{tmp_path}/*.txt") == ["first"]


@pytest.mark.parametrize("transfer_encoding", ["quoted-printable", "base64"])
def test_mail_decodes_headers_and_html_body(transfer_encoding, tmp_path):
    message = EmailMessage()
    message["Subject"] = "Café"
    message["From"] = "zoe@example.org"
    message["Message-ID"] = "<1@example.org>"
    message["Date"] = "Mon, 01 Mar 2027 09:00:00 +0000"
    message.set_content("<style>p {}</style><p>Zoë</p><p>£12</p>", subtype="html", cte=transfer_encoding)
    (tmp_path / "a.eml").write_bytes(bytes(message))
    (tmp_path / "b.mbox").write_bytes(b"From zoe Mon Mar  1 09:00:00 2027\n" + bytes(message))
    for document in hmmie.read([tmp_path / "a.eml", tmp_path / "b.mbox"]):
        assert (document.id, document.text, document.timestamp.day) == ("<1@example.org>", "Café\n\nZoë\n£12", 1)
        assert document.metadata["from"] == "zoe@example.org"


def test_html_extracts_visible_text(tmp_path):
    (tmp_path / "a.html").write_text(
        "<h1>Bill</h1><script>x()</script><table><tr><td>To<b>tal</b><td>9 &amp; 1</table>a<br>b"
    )
    assert read_texts(tmp_path / "a.html") == ["Bill\nTotal\t9 & 1\na\nb"]


def test_docx_keeps_tables_and_tracked_insertions(tmp_path):
    document = docx.Document()
    changes = (
        "<w:ins {0}><w:r><w:t>new</w:t></w:r></w:ins>",
        "<w:del {0}><w:r><w:delText>old</w:delText></w:r></w:del>",
    )
    document.add_paragraph("a ")._p.extend(
        docx.oxml.parse_xml(change.format(docx.oxml.ns.nsdecls("w"))) for change in changes
    )
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, ("Total", "9"), strict=True):
        cell.text = text
    document.save(tmp_path / "a.docx")
    assert read_texts(tmp_path / "a.docx") == ["a new\nTotal\t9"]


def test_pdf_requires_text_layer(tmp_path):
    figure = Figure()
    figure.savefig(tmp_path / "blank.pdf")
    figure.text(0.1, 0.5, "Room 12")
    figure.savefig(tmp_path / "a.pdf")
    assert read_texts(tmp_path / "a.pdf") == ["Room 12"]
    with pytest.raises(hmmie.HmmieError, match=r"blank\.pdf: has no text"):
        read_texts(tmp_path / "blank.pdf")


def test_sms_backup_combines_surrogate_references(tmp_path):
    (tmp_path / "a.xml").write_text(
        '<?xml version="1.0"?><smses><sms address="555" date="1800000000000" body="hi &#55357;&#56832;"/></smses>'
    )
    (document,) = hmmie.read(tmp_path / "a.xml")
    assert (document.text, document.metadata["address"], document.timestamp.year) == ("hi 😀", "555", 2027)


def test_query_yields_id_text_and_metadata(tmp_path):
    sqlite3.connect(tmp_path / "a.db").executescript(
        "CREATE TABLE t (id, body, shop); INSERT INTO t VALUES (5, '50% off', 'x')"
    )
    (document,) = hmmie.read(f"sqlite:///{tmp_path}/a.db", query="SELECT * FROM t WHERE body LIKE '%off'")
    assert (document.id, document.text, document.metadata) == (5, "50% off", {"shop": "x"})


def test_read_rejects_input_beyond_limits(tmp_path):
    (tmp_path / "big.txt.gz").write_bytes(gzip.compress(b"a" * (65 << 20), 1))
    (tmp_path / "deep.xml").write_text("<a>" * 2000 + "</a>" * 2000)
    (tmp_path / "entities.xml").write_text('<?xml version="1.0"?><!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>')
    with zipfile.ZipFile(tmp_path / "packed.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.txt", b"a" * (70 << 20))
    errors = []
    assert not list(hmmie.read(tmp_path, on_error=errors.append))
    assert ["limit" in str(error) for error in errors] == [True] * 4


def test_numeric_column_is_not_selected_as_text(tmp_path):
    (tmp_path / "a.csv").write_text("id,sender\n1,+15550100\n")
    with pytest.raises(hmmie.HmmieError, match="--text-column"):
        read_texts(tmp_path / "a.csv")


def test_integral_float_id_is_normalized(tmp_path):
    (tmp_path / "a.csv").write_text("id,text\n12.0,a\n1.10,b\n")
    assert [document.id for document in hmmie.read(tmp_path / "a.csv")] == ["12", "1.10"]
