"""Outputs never replace other files, are never read as input, and never show a password."""

import shutil
from pathlib import Path

import openpyxl
import pytest

import hmmie
from tests.helpers import BOOKING_TEXT, EXAMPLES_DIRECTORY, PROJECT_DIRECTORY, run_sql
from tests.postgres import get_server

RELEASED_DIRECTORY = PROJECT_DIRECTORY / "tests/released/format_1"


@pytest.fixture
def run_command(invoke_cli, model_path):
    """A function that runs a command line in a directory with a model, labels, inputs and a database."""
    shutil.copy(model_path, "m.hmmie")
    shutil.copy(EXAMPLES_DIRECTORY / "bookings/train.jsonl", "labels.jsonl")
    for name in ("store.db", "weather.hmmie", "orders.records.csv", "orders.records.jsonl"):
        shutil.copy(RELEASED_DIRECTORY / name, name)
    Path("in").mkdir()
    Path("in/a.csv").write_text(f'id,text\n1,"{BOOKING_TEXT}"\n')
    for name in ("notes.html", "notes.svg", "notes.toml", "notes.json", "notes.xlsx", "notes.db"):
        Path(name).write_text("x")
    return lambda command_line: invoke_cli(*command_line.split())


@pytest.mark.parametrize(
    "command_line",
    [
        "extract m.hmmie in -o in/a.csv",
        "extract m.hmmie in/*.csv -o in/a.csv",
        "extract m.hmmie in --db new.db -o labels.jsonl",
        "extract m.hmmie in -o notes.xlsx",
        "extract m.hmmie orders.records.csv -o orders.records.csv",
        "extract m.hmmie in --summary notes.json",
        "extract m.hmmie in --db labels.jsonl",
        "extract m.hmmie in --db notes.db",
        "extract m.hmmie store.db --db store.db",
        "train labels.jsonl -o store.db",
        "train in -o labels.jsonl",
        "train labels.jsonl -o weather.hmmie",
        "train-normalizer -o m.hmmie",
        "evaluate m.hmmie labels.jsonl -o notes.html",
        "show m.hmmie -o notes.svg",
        "show m.hmmie -o notes.toml",
        "models store.db --export 1 -o labels.jsonl",
    ],
)
def test_command_refuses_to_overwrite_other_file(run_command, command_line):
    path = Path(command_line.split()[-1])
    original_content = path.read_bytes()
    result = run_command(command_line)
    assert result.exit_code == 1
    assert len(result.stderr.splitlines()) == 1
    assert path.read_bytes() == original_content


@pytest.mark.parametrize(
    "command_line",
    [
        *(f"extract m.hmmie in -o in/out.{suffix}" for suffix in ("csv", "tsv", "xlsx", "jsonl")),
        "extract m.hmmie in --db in/b.db --summary in/run.json",
        "extract m.hmmie in/a.csv orders.records.csv -o orders.records.csv",
        "extract m.hmmie in -o orders.records.jsonl",
        "evaluate m.hmmie labels.jsonl -o out.html",
        *(f"show m.hmmie -o out.{suffix}" for suffix in ("svg", "html", "toml")),
        "models store.db --export 1 -o m.hmmie",
    ],
)
def test_rerun_replaces_own_output_and_does_not_read_it(run_command, command_line):
    for _ in range(2):
        result = run_command(command_line)
        assert result.exit_code == 0, result.stderr
    if command_line.startswith("extract"):
        assert "from 1 documents" in result.stderr or "0 documents; 1 were stored already." in result.stderr


def test_evaluation_report_among_inputs_is_not_read(run_command):
    Path("labelled").mkdir()
    shutil.copy("labels.jsonl", "labelled")
    first_result, second_result = (run_command("evaluate m.hmmie labelled -o labelled/out.html") for _ in range(2))
    assert (second_result.exit_code, second_result.output) == (0, first_result.output)


@pytest.mark.usefixtures("run_command")
def test_library_refuses_to_overwrite_other_file(extractor):
    writers = [
        extractor.save,
        extractor.topology.save,
        hmmie.HMM.load("weather.hmmie").save,
        lambda path: hmmie.extract_to(extractor, "in", path),
        lambda path: hmmie.show(extractor, path),
    ]
    for write_output in writers:
        with pytest.raises(hmmie.HmmieError, match="not overwritten"):
            write_output("labels.jsonl")
    with pytest.raises(hmmie.HmmieError, match="also the database"):
        hmmie.extract_into(extractor, "in", "out.csv", output="./out.csv")


@pytest.mark.parametrize(
    "target",
    [
        "postgresql:/app:secret@/crm",
        "postgres:app:secret@/crm",
        "postgresql:///app:secret@/crm",
        "app:secret@/crm",
        "dbname=crm password=secret",
        "Database=crm;Pwd={a secret}",
    ],
)
@pytest.mark.parametrize(
    "command_line", ["m.hmmie in --db {}", "m.hmmie in -o {}", "m.hmmie {}", "{} in", "m.hmmie in --jobs {}"]
)
@pytest.mark.usefixtures("run_command")
def test_password_is_not_shown_and_names_no_file(invoke_cli, target, command_line):
    result = invoke_cli("extract", *(argument.format(target) for argument in command_line.split()))
    assert result.exit_code != 0
    assert "secret" not in result.output
    assert list(Path().rglob("*secret*")) == []


def test_query_with_time_zone_is_exported_and_its_password_is_not_stored(extractor, tmp_path):
    url = get_server().create_database()
    query = "SELECT 1 AS id, 'table for 4' AS text, timestamptz '2027-03-01 09:00+00' AS sent"
    hmmie.extract_into(extractor, url, tmp_path / "out.db", output=tmp_path / "out.xlsx", query=query)
    header, row = openpyxl.load_workbook(tmp_path / "out.xlsx").active.values
    assert row[header.index("sent")].startswith("2027-03-01")
    assert "hmmie:***@" in run_sql(tmp_path / "out.db", "SELECT inputs FROM runs")[0][0]
