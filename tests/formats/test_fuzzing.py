"""Mutation fuzzing of the parsers. A reader may reject its input, but only with an `HmmieError`."""

import random
import re

import pytest

from tests.formats.builders import WORD_NAMESPACES, build_zip, read_content

DOCX_BODY = (
    f"<w:document {WORD_NAMESPACES}><w:body><w:tbl><w:tr><w:tc><w:p><w:pPr><w:pStyle w:val='a'/></w:pPr>"
    "<w:r><w:rPr><w:vertAlign w:val='superscript'/><w:vanish w:val='0'/></w:rPr><w:t>1</w:t><w:tab/>"
    "<w:sym w:font='Symbol' w:char='F06D'/><w:ffData><w:ddList><w:result w:val='0'/><w:listEntry w:val='x'/>"
    "</w:ddList></w:ffData><w:txbxContent><w:p/></w:txbxContent></w:r><w:sdt><w:sdtPr><w:showingPlcHdr/></w:sdtPr>"
    "</w:sdt><w:del/></w:p></w:tc></w:tr></w:tbl></w:body></w:document>"
)
SEED_INPUTS = {
    "a.csv": 'sep=;\nReport\nid;sent;text;label\n1;03/02/2027 9:05 pm;"a ""b""\nc";[[0,1,"x"]]\n2;24/02/27;é, d;\n',
    "a.tsv": '1\t"Bo" needs 3\n2\t"open\n3\ta 9"\n',
    "a.conll": "-DOCSTART- -X- O\n\n# text = a\n1\tBo Li\tB-x\tO\n2\t予\tI-x\tO\n\nAsk -X- _ O\n \tL-y\n",
    "a.txt": "To <a@b.c>: <who>Bo <x>Li</x></who> & </y> <Room> 4 </room>\r\n",
    "a.mbox": (
        "From a@x Mon Mar  1 09:00:00 2027\nSubject: =?gb2312?b?x+s=?= é\nDate: Mon, 1 Mar 2027 09:00:00 +0100\n"
        'Message-ID: <1@x>\nContent-Type: multipart/alternative; boundary="b"\n\n--b\n'
        "Content-Type: text/plain; charset*=utf-8''iso-2022-jp; format=flowed\n"
        "Content-Transfer-Encoding: quoted-printable\n\n\x1b$B-!=C3 \n>From 9:00\n--b\n"
        "Content-Type: message/rfc822\n\nContent-Type: text/html\nContent-Transfer-Encoding: base64\n\nPHA+eA==\n"
        "--b--\n\nFrom -\nTo: a\n\nx\n"
    ),
    "a.docx": DOCX_BODY,
    "a.html": "<meta charset=koi8-r><style>p.a{display:none}</style><table><tr><td><pre>1<sup>2</sup></pre>"
    "<select><option>a</select><input value=b><p class=a style='display:none'>",
    "a.jsonl": '{"tokens": ["a", "b"], "ner_tags": ["O", "B-x"], "date": "1/2/27"}\n'
    '["a b", {"spans": {"s": [[0, 1, "x"]]}}]\n'
    '{"data": {"text": "😀\\r\\na"}, "annotations": '
    '[{"result": [{"value": {"start": 3, "end": 4, "labels": ["x"]}}]}]}\n',
}
FRAGMENTS = [
    *(bytes([byte]) for byte in b"\0\t\n\r \"',;|#<>/=:-*[]{}\x81\xe9\xff"),
    *(b"\xff\xfe", b"\xef\xbb\xbf", b"\xc2\x85", b"\xc2\xb2", b"9" * 30, b"9" * 5000, b"null", b"[]", b"1e999"),
    *(b"idna", b"utf-16", b"\\ud800", b"<?xml version='1.0' encoding='big5'?>", b"\nFrom "),
]


def mutate_bytes(content, generator):
    """Return `content` after a few random insertions, deletions, copies and replacements of its tokens."""
    tokens = re.findall(rb"(?s)<[^<>]*/>|\w+|.", content)
    for _ in range(generator.randint(1, 6)):
        start = generator.randint(0, len(tokens))
        source_start = generator.randint(0, len(tokens))
        replacements = [
            [],
            [generator.choice(FRAGMENTS)],
            tokens[source_start : source_start + generator.randint(1, 20)],
        ]
        tokens[start : start + generator.choice([0, 1, 1, 5])] = generator.choice(replacements)
    return b"".join(tokens)


def generate_input(name, generator):
    """Return a mutation of the seed input `name`. In a Word document, either the XML or the archive is mutated."""
    content = SEED_INPUTS[name].encode()
    if name != "a.docx":
        return mutate_bytes(content, generator)
    if generator.random() < 0.7:
        return build_zip({"word/document.xml": mutate_bytes(content, generator)})
    archive = bytearray(build_zip({"word/document.xml": content}))
    for _ in range(generator.randint(1, 4)):
        archive[generator.randrange(len(archive))] = generator.randrange(256)
    return bytes(archive)


def check_input(directory, name, content):
    """Read `content`, check its spans and error messages, and return the number of documents."""
    documents, errors = read_content(directory, name, content)
    for document in documents:
        assert all(document.text[span.start : span.end] == span.text for span in document.spans)
    assert all(name in error for error in errors)
    return len(documents)


@pytest.mark.parametrize("name", SEED_INPUTS)
def test_mutated_input_raises_only_hmmie_errors(name, tmp_path):
    generator = random.Random(0)
    document_counts = [check_input(tmp_path, name, generate_input(name, generator)) for _ in range(300)]
    assert any(document_counts)
