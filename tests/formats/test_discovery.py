"""Tests of which files the inputs expand to."""

import os
from pathlib import Path

import pytest

from hmmie.formats.discovery import list_shards


def list_names(inputs, excluded_paths=()):
    """Return the file names of the shards of `inputs`."""
    return [Path(shard.path).name for shard in list_shards(inputs, excluded_paths)]


@pytest.mark.parametrize("selection", ["directory", "pattern", "files"])
def test_side_files_and_outputs_are_skipped(selection, tmp_path):
    for name in ("a.txt", "trip", "trip-journal", "b.db-wal", "b.db-shm", "crm-journal", ".c.csv.0123abcd.part"):
        (tmp_path / name).write_text("x")
    (tmp_path / "crm").write_bytes(bytes(4096))
    (tmp_path / "link").symlink_to(tmp_path / "crm")
    inputs = {"directory": tmp_path, "pattern": f"{tmp_path}/*", "files": sorted(tmp_path.iterdir())}[selection]
    assert list_names(inputs, [tmp_path / "crm"]) == ["a.txt", "trip", "trip-journal"]


def test_output_created_after_listing_is_skipped(tmp_path):
    shards = list_shards(tmp_path, [tmp_path / "out.csv"])
    (tmp_path / "out.csv").write_text("x")
    assert list(shards) == []


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_named_pipe_is_read_only_if_named(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    (tmp_path / "kb_shortcuts.conf").write_text("x")
    assert list_names(tmp_path) == list_names(f"{tmp_path}/*") == []
    assert list_names(tmp_path / "pipe") == ["pipe"]
