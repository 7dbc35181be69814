"""`InputScope`: which missing files the inputs of a run cover, so that pruning is restricted to them."""

import glob
import os
import re
from collections.abc import Sequence
from pathlib import Path

from hmmie.db.document_rows import list_container_paths

_WILDCARD_PATTERN = re.compile(r"[*?[]")


class InputScope:
    """The directories and glob patterns among the inputs of a run."""

    def __init__(self, input_paths: Sequence[str]) -> None:
        """Cover `input_paths` or, if there are none, every directory that still has a file."""
        self._covers_all_directories = not input_paths
        self._patterns = [re.compile(_translate_input(path)) for path in input_paths if _can_cover_files(path)]

    def covers_source(self, source: str) -> bool:
        """Return whether the run would have read the canonical `source` if its file existed."""
        paths = list(map(Path, list_container_paths(source)))
        if self._covers_all_directories:
            # A volume that is not mounted leaves an empty directory, or none.
            return any(any(path.parent.glob("*")) for path in paths)
        ancestors = [*map(str, (path, *path.parents)) for path in paths]
        return any(pattern.match(ancestor) for pattern in self._patterns for ancestor in ancestors)


def _can_cover_files(path: str) -> bool:
    """Return whether the input `path` is a directory or a glob pattern."""
    return path != "-" and "://" not in path and (Path(path).is_dir() or not os.path.lexists(path))


def _translate_input(path: str) -> str:
    """Return a regular expression for the canonical paths that the directory or glob pattern `path` matches."""
    if Path(path).is_dir():
        return re.escape(str(Path(path).resolve())) + r"\Z"
    parts = Path(path).expanduser().parts
    literal_count = next((index for index, part in enumerate(parts) if _WILDCARD_PATTERN.search(part)), len(parts))
    base_directory = glob.escape(str(Path(*parts[:literal_count]).resolve()))
    return glob.translate(str(Path(base_directory, *parts[literal_count:])), recursive=True)
