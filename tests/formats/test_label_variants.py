"""Tests of the less common layouts and offset conventions of labelled files."""

import json

import pytest

from tests.formats.builders import build_zip, read_content, read_valid_documents
from tests.helpers import get_label_texts

TEXT = "Ask Bo Li now"
TOKENS = TEXT.split()
TAGS = ["O", "B-who", "I-who", "O"]
REGION = {"start": 4, "end": 9, "text": "Bo Li"}


def read_labels(directory, name, content):
    """Return the text and the labels of each document in `content`."""
    return [
        (document.text, get_label_texts(document.spans)) for document in read_valid_documents(directory, name, content)
    ]


def make_task(*regions, text=TEXT):
    """Return a Label Studio task with `regions`."""
    return {"data": {"text": text}, "annotations": [{"result": [{"value": region} for region in regions]}]}


@pytest.mark.parametrize(
    "record",
    [
        {"text": TEXT, "tokens": TOKENS, "ner_tags": TAGS},
        {"tokens": TOKENS, "labels": TAGS},
        {"tokens": TOKENS, "tags": ["O", "who", "who", "O"]},
        [TEXT, {"entities": ["O", "B-who", "L-who", "O"]}],
        [TEXT, {"spans": {"sc": [[4, 9, "who"]]}}],
        {"text": TEXT, "ents": [], "spans": {"sc": [{"start": 4, "end": 9, "label": "who"}]}},
        {"text": TEXT, "entities": [{"begin": 4, "end": 9, "type": "who"}]},
        {"classes": ["who"], "annotations": [None, [TEXT, {"entities": [[4, 9, "who"]]}]]},
        make_task(REGION | {"taxonomy": [["person", "who"]]}),
        make_task({"start": 0, "end": 3, "labels": []}, REGION | {"labels": ["who"]}, REGION | {"choices": ["a"]}),
    ],
)
def test_json_label_layouts_are_read(record, tmp_path):
    assert read_labels(tmp_path, "a.jsonl", json.dumps(record)) == [(TEXT, [("who", "Bo Li")])]


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"tokens": TOKENS, "ner_tags": [0, 1, 2, 0]}, "are numbers"),
        ({"text": TEXT, "ner_tags": TAGS[1:]}, "do not match the tokens"),
        (make_task({"start": "/p[1]", "hypertextlabels": ["who"]}), "'hypertextlabels'"),
        (make_task({"start": 0, "end": 3, "labels": ["who"]}, text="/data/upload/a.txt"), "address of its text"),
        ({"text": TEXT, "spans": [{"start": 0, "end": 3, "label": "who", "text": "Bo Li"}]}, "offsets of 'Ask'"),
    ],
)
def test_unreadable_labels_are_reported(record, message, tmp_path):
    documents, (error,) = read_content(tmp_path, "a.jsonl", json.dumps(record))
    assert not documents
    assert message in error


def test_labels_under_unknown_key_are_logged(tmp_path, caplog):
    read_valid_documents(tmp_path, "a.jsonl", json.dumps({"text": TEXT, "mentions": [[4, 9, "who"]]}))
    assert "the labels in 'mentions' are not understood" in caplog.text


def test_label_studio_csv_is_read(tmp_path):
    cell = json.dumps([REGION | {"labels": ["who"]}]).replace('"', '""')
    content = f'annotation_id,people,text\n1,"{cell}",{TEXT}\n,,never labelled\n'
    assert read_labels(tmp_path, "a.csv", content) == [(TEXT, [("who", "Bo Li")])]


@pytest.mark.parametrize(
    "record",
    [
        {"text": "Hi\r\n\r\nat 9am ok", "label": [[7, 10, "time"]]},
        {"text": "Hi\r\n\r\nat 9am ok", "label": [[9, 12, "time"]]},
        {"text": "😀\r\n\r\nat 9am ok", "label": [[7, 10, "time"]]},
        make_task({"start": 5, "end": 8, "text": "9am", "labels": ["time"]}, text="\r\n\r\nat 9am ok"),
        make_task({"start": 7, "end": 10, "text": "9am", "labels": ["time"]}, text="\n\nat 9am ok"),
    ],
)
def test_offset_conventions_are_converted(record, tmp_path):
    ((_, labels),) = read_labels(tmp_path, "a.jsonl", json.dumps(record))
    assert labels == [("time", "9am")]


@pytest.mark.parametrize(("text", "offsets"), [("\ufeffAsk Bo Li", "5 10"), ("Hi\r\nBo\r\nLi", "3 5;6 8")])
def test_brat_offset_conventions_are_converted(text, offsets, tmp_path):
    (tmp_path / "a.ann").write_text(f"T1\twho {offsets}\tBo Li\n")
    ((_, [(_, span_text)]),) = read_labels(tmp_path, "a.txt", text)
    assert span_text.split() == ["Bo", "Li"]


@pytest.mark.parametrize(
    ("name", "sentence", "label"),
    [
        ("a.conll", "1\tAsk\tO\n2\tBo\tB-who\n3\tLi\tI-who\n", "who"),
        ("a.tsv", "#\tsource\t[1]\n1\tAsk\tO\tO\n2\tBo\tB-who\tO\n3\tLi\tI-who\tB-part\n", "who"),
        ("a.conll", "# text = grade O\nAsk\tO\nBo Li\tB-who\n", "who"),
        ("a.conll", "Ask O\nBo Li B-who\n", "who"),
        ("a.tsv", "Ask\tO\nBo\tPERSON\nLi\tPERSON\n", "PERSON"),
        ("a.conll", "Ask VB B-VP O\nBo NN B-NP B-who\nLi NN I-NP I-who\n", "who"),
    ],
)
def test_conll_layouts_are_read(name, sentence, label, tmp_path):
    assert read_labels(tmp_path, name, f"{sentence}\n{sentence}") == [("Ask Bo Li", [(label, "Bo Li")])] * 2


def test_label_studio_conll_has_a_document_per_task(tmp_path):
    content = "-DOCSTART- -X- O\n" + "Ask -X- _ O\nBo -X- _ B-Guest name\n\n" * 2
    assert read_labels(tmp_path, "a.conll", content) == [("Ask Bo", [("Guest name", "Bo")])] * 2


def test_doccano_zip_has_a_document_per_text(tmp_path):
    def format_member(first_labels, second_labels):
        records = [{"id": 1, "text": TEXT, "label": first_labels}, {"id": 2, "text": "Cy", "label": second_labels}]
        return "\n".join(map(json.dumps, records))

    members = {
        "admin.jsonl": format_member([], []),
        "ana.jsonl": format_member([[4, 9, "who"]], []),
        "bo.jsonl": format_member([], [[0, 2, "who"]]),
    }
    assert read_labels(tmp_path, "a.zip", build_zip(members)) == [(TEXT, [("who", "Bo Li")]), ("Cy", [("who", "Cy")])]
