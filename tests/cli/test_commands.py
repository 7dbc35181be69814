"""The commands, run as a user runs them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import hmmie
from hmmie.db.review_updates import save_corrections
from tests.helpers import BOOKING_TEXT, EXAMPLES_DIRECTORY, build_command, run_sql, write_json_lines

TRAIN_PATH = EXAMPLES_DIRECTORY / "bookings/train.jsonl"


def parse_json_lines(text):
    """Return the value of each line of `text`."""
    return [json.loads(line) for line in text.splitlines()]


def read_until_closed(terminal_descriptor):
    """Return the output of a pseudo-terminal. Linux reports its end as an error, and macOS as an empty read."""
    output = b""
    try:
        while chunk := os.read(terminal_descriptor, 4096):
            output += chunk
    except OSError:
        pass
    return output


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"]])
def test_help_imports_no_large_library(arguments):
    script = f"""
import sys
from hmmie.cli import main
main({arguments!r}, standalone_mode=False)
print({{"numba", "numpy", "sqlalchemy", "rich"}} & set(sys.modules))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.startswith("Usage:")
    assert output.endswith("set()\n")


def test_extract_prints_one_line_per_document(invoke_cli, model_path):
    records = [
        {"id": "a", "text": BOOKING_TEXT, "spans": [{"start": 0, "end": 999, "label": "ignored"}]},
        {"id": 2, "text": ""},
    ]
    result = invoke_cli("extract", model_path, "-", input="\n".join(map(json.dumps, records)))
    booking_record, empty_record = parse_json_lines(result.stdout)
    assert result.exit_code == 0
    assert booking_record["id"] == "a"
    assert empty_record == {"id": 2, "spans": []}
    date_span = booking_record["spans"][1]
    assert 0 < date_span.pop("confidence") <= 1
    assert date_span == {"label": "date", "start": 15, "end": 28, "text": "14 March 2027", "value": "2027-03-14"}


def test_extract_to_database_and_file_extracts_once(invoke_cli, model_path, monkeypatch):
    extracted_texts = []
    find_mentions = hmmie.Extractor.find

    def record_texts(extractor, texts):
        extracted_texts.extend(texts)
        return find_mentions(extractor, texts)

    monkeypatch.setattr(hmmie.Extractor, "find", record_texts)
    invoke_cli("extract", model_path, "-", "--db", "out.db", "-o", "out.csv", input=BOOKING_TEXT)
    assert extracted_texts == [BOOKING_TEXT]
    assert run_sql("out.db", "SELECT name FROM records") == [("Ada Lovelace",)]
    assert "Ada Lovelace" in Path("out.csv").read_text()


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_extract_shows_progress_on_terminal(model_path, tmp_path):
    terminal_descriptor, child_descriptor = os.openpty()
    command = build_command("extract", model_path, TRAIN_PATH, "-o", tmp_path / "out.csv")
    with subprocess.Popen(command, stderr=child_descriptor, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(child_descriptor)
        terminal_output = read_until_closed(terminal_descriptor)
    os.close(terminal_descriptor)
    assert process.returncode == 0
    assert b"Extracting" in terminal_output


def test_show_lists_fields(invoke_cli, model_path):
    assert "guests" in invoke_cli("show", model_path).stdout


def test_train_accepts_edited_topology_from_show(invoke_cli, model_path):
    topology_path = Path("topology.toml")
    invoke_cli("show", model_path, "-o", topology_path)
    topology_path.write_text(topology_path.read_text().replace("background = 1", "background = 2"))
    result = invoke_cli("train", TRAIN_PATH, "-o", "new.hmmie", "--structure", topology_path, "--kind", "guests=text")
    assert "held-out" in result.stdout
    extractor = hmmie.Extractor.load("new.hmmie")
    assert extractor.topology.background_state_count == 2
    assert extractor.fields[extractor.field_names.index("guests")].value_type == "text"


@pytest.mark.parametrize(
    ("assignments", "expected_message"),
    [(["total"], "'total' lacks a name or a value"), (["total=money", "total=text"], "'total' is repeated")],
)
def test_train_rejects_invalid_assignment(invoke_cli, assignments, expected_message):
    result = invoke_cli("train", TRAIN_PATH, "-o", "new.hmmie", *(f"--kind={assignment}" for assignment in assignments))
    assert result.exit_code == 2
    assert expected_message in result.stderr


def test_convert_preserves_json_lines(invoke_cli):
    assert parse_json_lines(invoke_cli("convert", TRAIN_PATH).stdout) == parse_json_lines(TRAIN_PATH.read_text())


def test_evaluate_shows_errors_in_context(invoke_cli, model_path):
    record = {"text": BOOKING_TEXT, "spans": [{"start": 0, "end": 5, "label": "name"}]}
    labels_path = write_json_lines(Path("labels.jsonl"), [record])
    output = invoke_cli("evaluate", model_path, labels_path).stdout
    assert "name: missed" in output
    assert "[Table] for 4" in output


def test_train_uses_database_corrections(invoke_cli, model_path):
    invoke_cli("extract", model_path, "-", "--db", "out.db", input=BOOKING_TEXT)
    assert "no corrections" in invoke_cli("train", "out.db", "-o", "new.hmmie").stderr
    with hmmie.Database("out.db") as database:
        save_corrections(database, 1, {"name": [(0, 5)]})
    invoke_cli("train", "out.db", "-o", "new.hmmie")
    assert hmmie.Extractor.load("new.hmmie").extract(BOOKING_TEXT)[0].text == "Table"
    assert run_sql("out.db", "SELECT guests FROM records") == [(4,)]


def test_normalize_preserves_lines(invoke_cli):
    assert invoke_cli("normalize", input="c u l8r\n\nfine").stdout == "see you later\n\nfine\n"


def test_normalize_preserves_tokens_of_norm_file(invoke_cli):
    content = "u\tyou\nthr\tthere\n!\t!\n\nzup\twhat is up\n"
    Path("pairs.norm").write_text(content)
    assert invoke_cli("train-normalizer", "pairs.norm", "-o", "normalizer.hmmie").exit_code == 0
    assert invoke_cli("normalize", "pairs.norm", "--model", "normalizer.hmmie").stdout == content + "\n"


def test_normalize_prints_edit_offsets(invoke_cli):
    record = json.loads(invoke_cli("normalize", "--edits", input="ok thx").stdout)
    assert record["edits"][0]["start"] == 3


def test_normalize_flushes_each_line_to_pipe():
    command = build_command("normalize")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        process.stdin.write("thx m8\n")
        assert process.stdout.readline() == "thanks mate\n"


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("train absent.jsonl -o out", "absent.jsonl: no such file"),
        ("train bad.jsonl -o out", "bad.jsonl, line 2: is not valid JSON"),
        ("train bad.jsonl -o bad.jsonl", "is also an input"),
        ("train bad.jsonl -o absent/out", "its directory does not exist"),
        ("train bad.jsonl -o .", "is a directory"),
        ("extract bad.jsonl bad.jsonl", "not a hmmie model"),
        ("extract MODEL bad.jsonl", "bad.jsonl, line 2"),
        ("extract MODEL bad.jsonl --db bad.jsonl", "give a SQLite file"),
        ("extract MODEL bad.jsonl -o out.doc", ".xlsx"),
        ("show MODEL -o out.png", "the suffix '.png' is not supported"),
        ("show MODEL -o out.svg --word today", "has no normalizer"),
        ("review absent.db", "no such database"),
        ("normalize --model MODEL", "of kind 'extractor'"),
        ("train-normalizer bad.jsonl -o out", "noisy and clean"),
    ],
)
def test_invalid_input_prints_one_error_line(invoke_cli, model_path, command_line, expected_message):
    content = '{"text": "a"}\n{oops\n'
    Path("bad.jsonl").write_text(content)
    arguments = [model_path if argument == "MODEL" else argument for argument in command_line.split()]
    result = invoke_cli(*arguments)
    assert result.exit_code == 1
    assert expected_message in result.stderr
    assert result.stderr.count("\n") == 1
    assert Path("bad.jsonl").read_text() == content
