"""Expansion of files, directories, glob patterns and URLs into input shards."""

import glob
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from hmmie.core.errors import InputError
from hmmie.core.paths import FilePath
from hmmie.formats.limits import MEGABYTE
from hmmie.formats.registry import FileFormat, get_format_by_suffix

#: One or more files, directories, glob patterns or database URLs. "-" is standard input.
type InputPaths = FilePath | Iterable[FilePath]

#: Lower-case names of the files that Windows, macOS and brat write next to documents.
_IGNORED_NAMES = frozenset(
    {"thumbs.db", "desktop.ini", "__macosx", "annotation.conf", "visual.conf", "tools.conf", "kb_shortcuts.conf"}
)
#: Prefixes of hidden files and of the lock files of Microsoft Office.
_IGNORED_PREFIXES = (".", "~$")
#: A model is often written next to its training documents.
_MODEL_SUFFIX = ".hmmie"
#: Matches the name of a temporary file of `open_atomic`.
_TEMPORARY_NAME_PATTERN = re.compile(r"\..+\.[0-9a-f]{8}\.part")
_SQLITE_SUFFIXES = (".db", ".db3", ".sqlite", ".sqlite3")
_SQLITE_SIDE_FILE_SUFFIXES = ("-wal", "-shm", "-journal")
_SQLITE_MIN_PAGE_BYTES = 512


class InputShard(NamedTuple):
    """A unit of reading: a file, standard input, a database URL, or a range of lines of a JSON Lines file.

    Attributes:
        path: The path or URL as the user wrote it, or "-".
        start_offset: The byte offset of the first line.
        end_offset: The byte offset after the last line, or None for the whole file.
        first_line: The 1-based number of the line at `start_offset`.
        working_directory: The base of a relative `path`, for a process that has another working directory.
    """

    path: str
    start_offset: int = 0
    end_offset: int | None = None
    first_line: int = 1
    working_directory: str = ""


def is_ignored_name(name: str) -> bool:
    """Return whether a directory or archive entry called `name` is skipped. A brat `.ann` is read with its text."""
    return (
        name.startswith(_IGNORED_PREFIXES) or name.lower() in _IGNORED_NAMES or name.endswith((".ann", _MODEL_SUFFIX))
    )


def list_shards(inputs: InputPaths, excluded_paths: Iterable[FilePath] = ()) -> Iterator[InputShard | InputError]:
    """Return a shard for each file or URL of `inputs`, and an error for each directory that cannot be listed.

    SQLite side files and hmmie's temporary files are always skipped. Closing a file releases every POSIX lock that
    the process holds on it, so merely opening one can corrupt a database that is being written.

    Args:
        inputs: The files, directories, glob patterns and URLs.
        excluded_paths: Files to skip, such as the outputs of the run. They need not exist yet.

    Raises:
        InputError: If an input matches nothing. It is raised by this call, before any file is read.
    """
    patterns = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    paths = dict.fromkeys(path for pattern in patterns for path in _expand_pattern(os.fspath(pattern)))
    excluded_real_paths = {
        os.path.realpath(path) + suffix for path in excluded_paths for suffix in ("", *_SQLITE_SIDE_FILE_SUFFIXES)
    }
    return (
        shard
        for path in paths
        if not _is_annotation_of(path, paths)
        for shard in (_walk_directory(path, frozenset()) if os.path.isdir(path) else [InputShard(path)])  # noqa: PTH112
        if isinstance(shard, InputError) or not _is_excluded(shard.path, excluded_real_paths)
    )


def _is_excluded(path: str, excluded_real_paths: set[str]) -> bool:
    """Return whether `path` resolves to one of `excluded_real_paths`, a temporary file or a SQLite side file."""
    if path == "-" or "://" in path:
        return False
    if os.path.islink(path):  # noqa: PTH114
        path = os.path.realpath(path)
    name = os.path.basename(path)  # noqa: PTH119
    if _TEMPORARY_NAME_PATTERN.fullmatch(name) or _is_sqlite_side_file(path):
        return True
    # The names are compared first because resolving every path is slow.
    has_excluded_name = any(excluded_path.endswith(name) for excluded_path in excluded_real_paths)
    return has_excluded_name and os.path.realpath(path) in excluded_real_paths


def _is_sqlite_side_file(path: str) -> bool:
    """Return whether `path` is the log, index or journal of a database, without opening either file."""
    if not path.endswith(_SQLITE_SIDE_FILE_SUFFIXES):
        return False
    database_path = Path(path.rpartition("-")[0])
    if database_path.suffix.lower() in _SQLITE_SUFFIXES:
        return True
    return database_path.is_file() and database_path.stat().st_size % _SQLITE_MIN_PAGE_BYTES == 0


def _is_special_file(entry: os.DirEntry[str] | Path) -> bool:
    """Return whether `entry` is a named pipe, a socket or a device, any of which may block a reader forever."""
    return not entry.is_file() and not entry.is_dir() and os.path.exists(entry)  # noqa: PTH110


def _is_annotation_of(path: str, other_paths: dict[str, None]) -> bool:
    """Return whether `path` is the brat annotation file of a text file in `other_paths`."""
    return path.endswith(".ann") and path.removesuffix(".ann") + ".txt" in other_paths


def _expand_pattern(pattern: str) -> list[str]:
    """Return the sorted matches of glob `pattern`, or `pattern` itself if it is "-", a URL or an existing path."""
    if pattern == "-" or "://" in pattern or os.path.lexists(pattern):
        return [pattern]
    paths = sorted(glob.glob(os.path.expanduser(pattern), recursive=True))  # noqa: PTH111, PTH207
    if "**" in pattern:
        paths = [path for path in paths if not Path(path).is_dir()]
    if not paths:
        raise InputError(f"{pattern}: no such file or directory; check the path")
    return [
        path
        for path in paths
        if Path(path).name.lower() not in _IGNORED_NAMES
        and not path.endswith(_MODEL_SUFFIX)
        and not _is_special_file(Path(path))
    ]


def _walk_directory(directory: str, ancestors: frozenset[str]) -> Iterator[InputShard | InputError]:
    """Yield the files under `directory` in sorted order. The real paths in `ancestors` stop symbolic link cycles."""
    real_path = os.path.realpath(directory)
    if real_path in ancestors:
        return
    try:
        with os.scandir(directory) as entries:
            children = sorted(
                (entry.path, entry.is_dir())
                for entry in entries
                if not is_ignored_name(entry.name) and not _is_special_file(entry)
            )
    except OSError as error:
        yield InputError(f"{directory}: cannot be listed ({error.strerror}); check its permissions")
        return
    for path, is_directory in children:
        if is_directory:
            yield from _walk_directory(path, ancestors | {real_path})
        else:
            yield InputShard(path)


def split_shard(shard: InputShard, target_size: int) -> Iterator[InputShard]:
    """Split a large JSON Lines file into shards of about `target_size` bytes. Any other shard is yielded unchanged."""
    path = Path(shard.path)
    if not _is_splittable(path, target_size):
        yield shard
        return
    start_offset = 0
    first_line = 1
    next_line = 1
    with path.open("rb") as stream:
        while block := stream.read(min(target_size, MEGABYTE)):
            next_line += block.count(b"\n")
            end_offset = stream.tell() - len(block) + block.rfind(b"\n") + 1
            if b"\n" in block and end_offset - start_offset >= target_size:
                yield shard._replace(start_offset=start_offset, end_offset=end_offset, first_line=first_line)
                start_offset = end_offset
                first_line = next_line
        yield shard._replace(start_offset=start_offset, end_offset=stream.tell(), first_line=first_line)


def _is_splittable(path: Path, target_size: int) -> bool:
    """Return whether `path` has at least twice `target_size` bytes, with one JSON value between newline bytes."""
    if get_format_by_suffix(path.suffix.lower().removeprefix(".")) is not FileFormat.JSON_LINES:
        return False
    if not path.is_file() or path.stat().st_size < 2 * target_size:
        return False
    with path.open("rb") as stream:
        head = stream.peek(1)
    is_utf16 = b"\0" in head
    first_line = head.partition(b"\n")[0]
    return not is_utf16 and first_line.rstrip().endswith((b"}", b"]"))
