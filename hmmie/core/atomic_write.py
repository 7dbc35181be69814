"""Atomic file replacement."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from hmmie.core.errors import OutputError
from hmmie.core.paths import FilePath


@contextmanager
def open_atomic(path: FilePath) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` if the block exits without an exception.

    A pipe or a device cannot be replaced, so it is opened directly.

    Raises:
        OutputError: If opening, writing or renaming fails.
    """
    target_path = Path(path).resolve()
    temporary_path = target_path.with_name(f".{target_path.name}.{os.urandom(4).hex()}.part")
    try:
        if Path(path).exists() and not Path(path).is_file():
            with Path(path).open("wb") as stream:
                yield stream
            return
        with temporary_path.open("xb") as stream:
            if target_path.exists():
                shutil.copymode(target_path, temporary_path)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        temporary_path.replace(target_path)
    except OSError as error:
        raise OutputError(
            f"{path}: cannot be written ({error.strerror or error}); choose a writable directory with free space"
        ) from error
    finally:
        with suppress(OSError):
            temporary_path.unlink()
