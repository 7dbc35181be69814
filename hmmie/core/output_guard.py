"""The check that an output replaces nothing but hmmie's own earlier output of the same type.

Outputs are recognized by their content, so those of earlier versions are recognized too.
"""

import csv
import json
import os
import re
import zipfile
import zlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from hmmie.core.credentials import is_connection_string
from hmmie.core.errors import OutputError
from hmmie.core.paths import FilePath

#: A key in the file metadata of a Parquet export.
PARQUET_MARKER = "hmmie.export"
#: A Parquet file ends with its metadata, the 4-byte length of that, and a 4-byte signature.
_PARQUET_TRAILER_BYTES = 8
#: The number of bytes at the start of a file that hold its header.
_HEAD_BYTES = 1 << 20
_MAX_JSON_LINE_BYTES = 1 << 28
_REPORT_PATTERN = re.compile(
    r"""<!doctype html>\s*<html lang="en">.{,300}content="default-src 'none'; style-src 'unsafe-inline'""", re.DOTALL
)
_DIAGRAM_PATTERN = re.compile(r'<svg width=.{,300}<g id="graph0" class="graph".*fill="#1f2933"', re.DOTALL)
#: Matches a topology as `to_toml` formats it, which has no comments.
_TOPOLOGY_PATTERN = re.compile(r"background = \d+\n(?!.*^\s*#).*^\[default\]\n", re.DOTALL | re.MULTILINE)
_XLSXWRITER_VERSION_ELEMENT = b"<AppVersion>12.0000</AppVersion>"
_SHEET_PATH_PATTERN = re.compile(r"xl/worksheets/[^/]+\.xml")
_UNRECOGNIZED_ERRORS = (ValueError, LookupError, TypeError, RuntimeError, csv.Error, zipfile.BadZipFile, zlib.error)


def check_output_path(
    path: FilePath, input_paths: Iterable[FilePath | None] = (), model_kind: str | None = None
) -> None:
    """Check that writing `path` loses nothing. A pipe, a device or an empty file is accepted.

    Args:
        path: The output.
        input_paths: The inputs of the command. An earlier output may be one of several, since a shell pattern
            matches it in a rerun, and the caller must then skip it. None is ignored.
        model_kind: The kind of model that is written, or None if the suffix of `path` gives the type.

    Raises:
        OutputError: If `path` is a URL, a directory, in no directory, the only input, or an existing file other than
            an output of this type.
    """
    output_file = Path(path)
    if not os.path.lexists(path) and is_connection_string(os.fspath(path)):
        raise OutputError(
            "the output is a URL or a connection string; give a file, or store with --db postgresql://..."
        )
    if output_file.is_dir():
        raise OutputError(f"{path}: is a directory; give the path of a file")
    if not output_file.parent.is_dir():
        raise OutputError(f"{path}: its directory does not exist; create it or choose another path")
    if not output_file.is_file():
        return
    is_output = [is_same_file(path, input_path) for input_path in input_paths if input_path]
    is_replaceable = output_file.stat().st_size == 0 or _is_own_output(output_file, model_kind)
    if any(is_output) and (all(is_output) or not is_replaceable):
        raise OutputError(f"{path}: is also an input, and would be overwritten; choose another output path")
    if not is_replaceable:
        raise OutputError(
            f"{path}: exists and is not an earlier output of this type, so it is not overwritten; "
            "choose another output path, or delete it"
        )


def is_same_file(first_path: FilePath, second_path: FilePath) -> bool:
    """Return whether two paths name one file, which need not exist yet."""
    try:
        return Path(first_path).samefile(second_path)
    except OSError:
        return os.path.realpath(first_path) == os.path.realpath(second_path)


def _is_own_output(path: Path, model_kind: str | None) -> bool:
    """Return whether hmmie wrote the file `path`, as a model of `model_kind` or in the format of its suffix."""
    try:
        if model_kind is not None:
            with zipfile.ZipFile(path) as archive:
                return json.loads(archive.read("hmmie.json"))["kind"] == model_kind
        recognize_output = _RECOGNIZER_BY_SUFFIX.get(path.suffix.lower())
        return recognize_output is not None and recognize_output(path)
    except (OSError, EOFError, *_UNRECOGNIZED_ERRORS):
        return False


def _read_head(path: Path) -> str:
    """Return the start of the text file `path`."""
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        return stream.read(_HEAD_BYTES)


def _is_export_header(column_names: Sequence[str]) -> bool:
    """Return whether `column_names` are the header of an exported table."""
    has_fixed_columns = list(column_names[:2]) == ["id", "source"] and "needs_review" in column_names
    return has_fixed_columns and column_names[-1] == "other_input"


def _is_item_header(column_names: Sequence[str]) -> bool:
    """Return whether `column_names` are the header of an exported table of line items."""
    return list(column_names[:4]) == ["id", "source", "ordinal", "group"] and column_names[-1] == "confidence"


def _is_exported_text_table(path: Path) -> bool:
    """Return whether `path` is a CSV or TSV export."""
    delimiter = "\t" if path.suffix.lower() == ".tsv" else ","
    header = next(csv.reader(_read_head(path).splitlines(), delimiter=delimiter), [])
    return _is_export_header(header) or _is_item_header(header)


def _is_exported_workbook(path: Path) -> bool:
    """Return whether `path` is an xlsx export that no other program has saved since."""
    headers = []
    with zipfile.ZipFile(path) as archive:
        if _XLSXWRITER_VERSION_ELEMENT not in archive.read("docProps/app.xml"):
            return False
        for name in sorted(filter(_SHEET_PATH_PATTERN.fullmatch, archive.namelist())):
            with archive.open(name) as sheet:
                header_row = sheet.read(_HEAD_BYTES).decode(errors="replace").partition("</row>")[0]
            headers.append(re.findall(r"<is><t[^>]*>([^<]*)", header_row))
    return _is_export_header(headers[0]) and all(map(_is_item_header, headers[1:]))


def _is_exported_json_lines(path: Path) -> bool:
    """Return whether `path` has extraction results. Labelled documents differ by their "text"."""
    with path.open("rb") as stream:
        first_object = json.loads(stream.readline(_MAX_JSON_LINE_BYTES))
    has_results = "record" in first_object or set(first_object) == {"id", "spans"}
    has_predictions = all("confidence" in span for span in first_object["spans"])
    return has_results and has_predictions and "text" not in first_object


def _is_exported_parquet(path: Path) -> bool:
    """Return whether the metadata of the Parquet file `path` has `PARQUET_MARKER`."""
    with path.open("rb") as stream:
        stream.seek(-_PARQUET_TRAILER_BYTES, os.SEEK_END)
        metadata_length = int.from_bytes(stream.read(4), "little")
        if stream.read() != b"PAR1":
            return False
        stream.seek(-_PARQUET_TRAILER_BYTES - metadata_length, os.SEEK_END)
        return PARQUET_MARKER.encode() in stream.read(metadata_length)


def _is_run_summary(path: Path) -> bool:
    """Return whether `path` is the summary of a run."""
    return bool(re.match(r'\{\s*"status": "\w+",\s*"started_at":.*"new_failure_count"', _read_head(path), re.DOTALL))


_RECOGNIZER_BY_SUFFIX: frozendict[str, Callable[[Path], bool]] = frozendict(
    {
        ".csv": _is_exported_text_table,
        ".tsv": _is_exported_text_table,
        ".xlsx": _is_exported_workbook,
        ".jsonl": _is_exported_json_lines,
        ".ndjson": _is_exported_json_lines,
        ".parquet": _is_exported_parquet,
        ".json": _is_run_summary,
        ".html": lambda path: bool(_REPORT_PATTERN.match(_read_head(path))),
        ".htm": lambda path: bool(_REPORT_PATTERN.match(_read_head(path))),
        ".svg": lambda path: bool(_DIAGRAM_PATTERN.match(_read_head(path))),
        ".toml": lambda path: bool(_TOPOLOGY_PATTERN.match(_read_head(path))),
    }
)
