"""Tests of the readers of labelled documents."""

import json
import zipfile

import pytest

import hmmie
from tests.helpers import get_label_texts

TEXT = "😀 Ada spoke in B12"
LABELS = [("who", "Ada"), ("room", "B12")]


def make_region(start, end, label, text):
    """Return a labelled region of Label Studio."""
    return {"start": start, "end": end, "text": text, "labels": [label]}


REGIONS = [make_region(2, 5, "who", "Ada"), make_region(15, 18, "room", "B12")]
RESULT = [{"type": "labels", "value": value} for value in REGIONS]
SPAN_OBJECTS = [{"start": 2, "end": 5, "label": "who"}, {"start": 15, "end": 18, "label": "room"}]
TRIPLES = [[2, 5, "who"], [15, 18, "room"]]
EXPORTS = {
    "hmmie.jsonl": [{"text": TEXT, "spans": SPAN_OBJECTS}],
    "doccano.jsonl": [{"id": 1, "text": TEXT, "label": [[3, 6, "who"], [16, 19, "room"]]}],
    "doccano-entities.jsonl": [
        {
            "text": TEXT,
            "entities": [
                {"start_offset": 3, "end_offset": 6, "label": "who"},
                {"start_offset": 16, "end_offset": 19, "label": "room"},
            ],
        }
    ],
    "prodigy.jsonl": [
        {"text": TEXT, "spans": SPAN_OBJECTS, "answer": answer} for answer in ("reject", "accept", "ignore")
    ],
    "spacy.jsonl": [[TEXT, {"entities": TRIPLES}]],
    "spacy.json": [[TEXT, {"entities": TRIPLES}]],
    "studio.json": [
        {"id": 1, "data": {"text": TEXT}, "annotations": [{"result": RESULT}, {"result": [], "was_cancelled": True}]},
        {"id": 2, "data": {"text": TEXT}, "annotations": [], "predictions": [{"result": RESULT}]},
    ],
    "studio-min.json": [
        {"id": 1, "text": TEXT, "label": REGIONS, "annotation_id": 7},
        {"id": 2, "text": "not labelled"},
    ],
}


def read_single_document(path):
    """Return the only document at `path`."""
    (document,) = hmmie.read(path)
    return document


@pytest.mark.parametrize("name", EXPORTS)
def test_json_exports_yield_labelled_spans(name, tmp_path):
    content = (
        json.dumps(EXPORTS[name], indent=1) if name.endswith(".json") else "\n".join(map(json.dumps, EXPORTS[name]))
    )
    (tmp_path / name).write_text(content)
    assert get_label_texts(read_single_document(tmp_path / name).spans) == LABELS
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr(name, content)
    assert get_label_texts(read_single_document(tmp_path / "export.zip").spans) == LABELS


def test_brat_keeps_crlf_offsets_and_joins_fragments(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"Talk\r\nby Ada\r\nLovelace")
    (tmp_path / "a.ann").write_text(
        "T1\twho 9 12;14 22\tAda Lovelace\n#1\tAnnotatorNotes T1\tsure\nR1\tOf Arg1:T1 Arg2:T1\n"
    )
    assert get_label_texts(read_single_document(tmp_path).spans) == [("who", "Ada\r\nLovelace")]


@pytest.mark.parametrize("tags", ["B-x I-x B-x O", "I-x I-x B-x O", "B-x L-x U-x O", "B-x E-x S-x O"])
@pytest.mark.parametrize("separator", [" ", "\t"])
def test_conll_decodes_tagging_schemes(tags, separator, tmp_path):
    rows = [
        f"{token}{separator}NN{separator}{tag}"
        for token, tag in zip(["New", "York", "#", "!"], tags.split(), strict=True)
    ]
    (tmp_path / "a.txt").write_text("\n".join(["-DOCSTART- -X- O", "", *rows, ""]))
    assert get_label_texts(read_single_document(tmp_path / "a.txt").spans) == [("x", "New York"), ("x", "#")]


def test_inline_tags_preserve_other_angle_brackets(tmp_path):
    (tmp_path / "a.txt").write_text("From <ada@example.org>: Q&A with <who>Ada</who>")
    document = read_single_document(tmp_path / "a.txt")
    assert (document.text, get_label_texts(document.spans)) == (
        "From <ada@example.org>: Q&A with Ada",
        [("who", "Ada")],
    )


def test_xml_yields_one_document_per_record(tmp_path):
    (tmp_path / "a.xml").write_text("<all><one><no>4</no> <road>Elm & Oak</road></one>\n<one><no>7</no></one></all>")
    assert [get_label_texts(document.spans) for document in hmmie.read(tmp_path / "a.xml")] == [
        [("no", "4"), ("road", "Elm & Oak")],
        [("no", "7")],
    ]


def test_span_repairs_are_logged_with_line(tmp_path, caplog):
    (tmp_path / "a.jsonl").write_text(
        "\n" + json.dumps({"text": "in Wean Hall", "label": [[2, 12, "room"], [3, 7, "who"]]})
    )
    assert get_label_texts(read_single_document(tmp_path / "a.jsonl").spans) == [("room", "Wean Hall")]
    assert [
        ("a.jsonl, line 2" in message, "trimmed" in message, "overlaps" in message) for message in caplog.messages
    ] == [(True, True, False), (True, False, True)]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"text": "ab", "label": [[0, 9, "x"]]}', "outside its text"),
        ('{"text": "ab"', "not valid JSON"),
        ('{"text": "a", "spans": [{"start": 0}]}', "cannot be read"),
        pytest.param("[" * 5000, "nested", id="unterminated-nesting"),
        pytest.param('{"text": "a", "extra": ' + "[" * 1000 + "]" * 1000 + "}", "nested", id="depth-1001"),
    ],
)
def test_invalid_json_record_error_names_line(line, message, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"text": "fine"}\n' + line)
    with pytest.raises(hmmie.HmmieError, match=f"a.jsonl, line 2: .*{message}.*; "):
        list(hmmie.read(tmp_path / "a.jsonl"))
