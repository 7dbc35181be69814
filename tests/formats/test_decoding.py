"""Tests of text decoding, in every format that holds text."""

import base64
import csv
import html
import io
import json
import random
from email.message import EmailMessage

import pytest
import xlsxwriter

from tests.formats.builders import build_docx, read_content, read_valid_documents, read_valid_texts

WESTERN_WORDS = [
    *("€300", "£4.50", "2×3", "café", "Zoë", "„Gruß“", "«ici»", "–", "½", "ÄÖÜ", "¿qué?"),
    *('12"', "it's", "a,b", "x;y", "p|q", '"q"', "<b>", "&", "=", "\\n", "From"),
]
UNICODE_WORDS = [*WESTERN_WORDS, "₹500", "₦", "😀", "予約", "Привет", "e\u0301", "1\xa0000", "\u2028x"]
#: The codec and the byte order mark of each supported encoding.
ENCODINGS = [
    ("utf-8", ""),
    ("utf-8", "\ufeff"),
    ("utf-16-le", "\ufeff"),
    ("utf-16-be", "\ufeff"),
    ("utf-16-le", ""),
    ("utf-16-be", ""),
    ("utf-32-le", "\ufeff"),
    ("cp1252", ""),
]


def generate_text(generator, words):
    """Return a random text of `words`, with spaces and line breaks between them."""
    separators = [" ", " ", " ", "\n"]
    return "Note" + "".join(generator.choice(separators) + word for word in generator.choices(words, k=6))


def format_table(texts, delimiter):
    """Return `texts` as delimited text with an id column."""
    stream = io.StringIO(newline="")
    csv.writer(stream, delimiter=delimiter).writerows([("id", "text"), *enumerate(texts)])
    return stream.getvalue()


def format_lines(text):
    """Return `text` as HTML."""
    return html.escape(text).replace("\n", "<br>")


def format_sms_backup(texts):
    """Return `texts` as an SMS backup."""
    bodies = [html.escape(text).replace("\n", "&#10;") for text in texts]
    return "<smses>" + "".join(f'<sms body="{body}"/>\n' for body in bodies) + "</smses>"


#: By file name, the number of texts that the file holds and the function that formats them.
TEXT_FORMATS = {
    "a.txt": (1, "".join),
    "a.html": (1, lambda texts: f"<p>{format_lines(texts[0])}</p>"),
    "a.xml": (1, lambda texts: f"<note>{html.escape(texts[0])}</note>"),
    "sms.xml": (3, format_sms_backup),
    "a.jsonl": (3, lambda texts: "\n".join(json.dumps({"text": text}, ensure_ascii=False) for text in texts)),
    "a.json": (3, lambda texts: json.dumps([{"text": text} for text in texts], ensure_ascii=False, indent=1)),
    "a.csv": (3, lambda texts: format_table(texts, ",")),
    "semicolons.csv": (3, lambda texts: format_table(texts, ";")),
    "a.tsv": (3, lambda texts: format_table(texts, "\t")),
}


@pytest.mark.parametrize(("codec", "byte_order_mark"), ENCODINGS)
@pytest.mark.parametrize("name", TEXT_FORMATS)
def test_text_formats_round_trip_in_every_encoding(name, codec, byte_order_mark, tmp_path):
    generator = random.Random(f"{name} {codec}")
    text_count, format_texts = TEXT_FORMATS[name]
    for _ in range(30):
        words = WESTERN_WORDS if codec == "cp1252" else UNICODE_WORDS
        texts = [generate_text(generator, words) for _ in range(text_count)]
        content = (byte_order_mark + format_texts(texts)).encode(codec)
        assert read_valid_texts(tmp_path, name, content, labels=False) == texts


@pytest.mark.parametrize("transfer_encoding", ["8bit", "quoted-printable", "base64"])
@pytest.mark.parametrize("charset", ["utf-8", "windows-1252"])
def test_mail_round_trips(charset, transfer_encoding, tmp_path):
    generator = random.Random(0)
    for _ in range(20):
        text = generate_text(generator, UNICODE_WORDS if charset == "utf-8" else WESTERN_WORDS) + "\n"
        message = EmailMessage()
        message.set_content(text, charset=charset, cte=transfer_encoding)
        assert read_valid_texts(tmp_path, "a.eml", bytes(message)) == [text]
        mailbox = (b"From a@example.org Mon Mar  1 09:00:00 2027\n" + bytes(message) + b"\n") * 2
        assert read_valid_texts(tmp_path, "a.mbox", mailbox) == [text, text]


def test_office_formats_round_trip(tmp_path):
    generator = random.Random(0)
    texts = [generate_text(generator, UNICODE_WORDS) for _ in range(30)]
    stream = io.BytesIO()
    with xlsxwriter.Workbook(stream) as workbook:
        workbook.add_worksheet().write_column(0, 0, ["text", *texts])
    assert read_valid_texts(tmp_path, "a.xlsx", stream.getvalue()) == texts
    for text in texts:
        run_content = html.escape(text).replace("\n", "</w:t><w:br/><w:t>")
        assert read_valid_texts(tmp_path, "a.docx", build_docx(f"<w:r><w:t>{run_content}</w:t></w:r>")) == [text]


@pytest.mark.parametrize("character", ["£", "ł", "₹"])
def test_stray_byte_does_not_affect_other_records(character, tmp_path):
    content = f'{{"text": "{character}5"}}\n'.encode() + b'{"text": "caf\xe9"}\n'
    assert read_valid_texts(tmp_path, "a.jsonl", content) == [f"{character}5", "café"]


def test_stray_byte_does_not_affect_other_lines_of_document(tmp_path):
    assert read_valid_texts(tmp_path, "a.txt", "€300 at\nthe ".encode() + b"caf\xe9") == ["€300 at\nthe café"]


def test_undecodable_line_is_skipped_and_named(tmp_path):
    content = '{"text": "£5"}\n'.encode() + b'{"text": "\x81"}\n{"text": "last"}\n'
    documents, (error,) = read_content(tmp_path, "a.jsonl", content)
    assert [(document.line, document.text) for document in documents] == [(1, "£5"), (3, "last")]
    assert "a.jsonl, line 2: is not UTF-8" in error


def test_characters_survive_block_boundaries(tmp_path):
    texts = ["€" * 900_000, "é😀" * 400_000]
    content = "\n".join(json.dumps({"text": text}, ensure_ascii=False) for text in texts)
    assert read_valid_texts(tmp_path, "a.jsonl", content) == texts


def test_encoding_option_overrides_detection(tmp_path):
    assert read_valid_texts(tmp_path, "a.csv", "text\nПривет\n".encode("cp1251"), encoding="cp1251") == ["Привет"]
    _, (error,) = read_content(tmp_path, "a.txt", "x", encoding="base64")
    assert "unknown encoding 'base64'" in error


@pytest.mark.parametrize(
    ("label", "content", "text"),
    [
        ("iso-8859-2", "Łódź".encode("iso-8859-2"), "Łódź"),
        ("latin1", b"\x8030", "€30"),
        ("iso-8859-1", "€30".encode(), "€30"),
        ("gb2312", "發票".encode("gbk"), "發票"),
        ("shift_jis", "②番".encode("cp932"), "②番"),
        ("ks_c_5601-1987", "똠방".encode("cp949"), "똠방"),
        ("iso-2022-jp", b"\x1b$B-\x22HV\x1b(B", "②番"),
        ("utf-8", "£5 ".encode() + b"caf\xe9", "£5 caf\ufffd"),
        ("no-such-charset", "£5".encode(), "£5"),
    ],
)
def test_declared_charset_is_honoured(label, content, text, tmp_path):
    assert read_valid_texts(tmp_path, "a.html", f'<meta charset="{label}"><p>'.encode() + content) == [text]
    xml = f'<?xml version="1.0" encoding="{label}"?><note>'.encode() + content + b"</note>"
    assert read_valid_texts(tmp_path, "a.xml", xml) == [text]
    encoded = base64.b64encode(content).decode()
    message = (
        f"Subject: Re: =?{label}?b?{encoded}?=\nContent-Type: text/plain; charset={label}\n"
        f"Content-Transfer-Encoding: base64\n\n{encoded}"
    )
    assert read_valid_texts(tmp_path, "a.eml", message) == [f"Re: {text}\n\n{text}"]


def test_header_mixes_raw_and_encoded_words(tmp_path):
    (document,) = read_valid_documents(tmp_path, "a.eml", "From: Zoë =?utf-8?q?M=C3?=\n =?utf-8?q?=BCller?= <z@x>\n\n")
    assert document.metadata["from"] == "Zoë Müller <z@x>"


def test_header_parameter_with_huge_index_is_named(tmp_path):
    _, (error,) = read_content(tmp_path, "a.eml", f"Content-Type: text/plain; charset*{'9' * 5000}=x\n\nbody")
    assert "a.eml: has a malformed MIME header" in error
