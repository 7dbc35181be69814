"""The model file container: a zip of one JSON header and `.npy` arrays. Loading runs no code."""

import io
import json
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Mapping
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from hmmie.core.atomic_write import open_atomic
from hmmie.core.errors import ModelFileError
from hmmie.core.paths import FilePath

#: The newest format. A model is written in the oldest format that holds it, so that older versions open what they can.
FORMAT_VERSION = 2
MAX_UNPACKED_BYTES = 4 << 30
_HEADER_NAME = "hmmie.json"
#: What the zip, JSON and NumPy readers and the model constructors raise for corrupt content.
_CORRUPTION_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    SyntaxError,
    EOFError,
    LookupError,
    ValueError,
    TypeError,
    AttributeError,
    RuntimeError,
    MemoryError,
    OverflowError,
)


class ModelPayload(NamedTuple):
    """The serializable content of a model. The insertion order of both dictionaries is part of a fingerprint.

    Attributes:
        settings: JSON values by key.
        arrays: Arrays by archive path, without the `.npy` suffix.
    """

    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def add_child(self, name: str, child: ModelPayload) -> None:
        """Nest the payload of a component under the key `name`."""
        self.settings[name] = child.settings
        self.arrays.update({f"{name}/{key}": array for key, array in child.arrays.items()})

    def get_child(self, name: str) -> ModelPayload:
        """Return the payload that `add_child` nested under the key `name`."""
        prefix = f"{name}/"
        arrays = {key.removeprefix(prefix): array for key, array in self.arrays.items() if key.startswith(prefix)}
        return ModelPayload(self.settings[name], arrays)


#: Constructs a model. It must raise ValueError for an inconsistent payload, since compiled code checks no bounds,
#: or ModelFileError, without a location, for a payload that needs a newer version.
type ModelBuilder[Model] = Callable[[ModelPayload], Model]


def save_model(
    path: FilePath, kind: str, payload: ModelPayload, *, compress: bool = True, format_version: int = 1
) -> None:
    """Write `payload` to `path` atomically, as a model of `kind`."""
    with open_atomic(path) as stream:
        _write_archive(stream, kind, payload, compress, format_version)


def serialize_model(kind: str, payload: ModelPayload, *, format_version: int = 1) -> bytes:
    """Return the bytes that `save_model` writes for `kind` and `payload`."""
    stream = io.BytesIO()
    _write_archive(stream, kind, payload, compress=True, format_version=format_version)
    return stream.getvalue()


def load_model[Model](path: FilePath, **builders: ModelBuilder[Model]) -> Model:
    """Read `path` and pass its payload to the builder that is named after its kind: `load_model(path, hmm=build)`.

    Raises:
        ModelFileError: If the file is unreadable, corrupt, too new or of a kind that has no builder.
    """
    return _read_archive(path, str(path), builders)


def deserialize_model[Model](content: bytes, location: str, **builders: ModelBuilder[Model]) -> Model:
    """Load a model from `content`, as `load_model` does from a file. Errors name `location`."""
    return _read_archive(io.BytesIO(content), location, builders)


def _write_archive(stream: BinaryIO, kind: str, payload: ModelPayload, compress: bool, format_version: int) -> None:
    """Write the zip archive. Entries have no timestamp, so equal models give equal bytes."""
    header = {"version": format_version, "kind": kind, "settings": payload.settings}
    compression = zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED
    with zipfile.ZipFile(stream, "w", compression, compresslevel=1) as archive:
        with archive.open(_HEADER_NAME, "w") as entry:
            entry.write(json.dumps(header, indent=1).encode())
        for name, array in payload.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)


def _read_archive[Model](
    source: FilePath | BinaryIO, location: str, builders: Mapping[str, ModelBuilder[Model]]
) -> Model:
    """Validate the size, version and kind of the archive in `source`, and build its model."""
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ModelFileError(f"{location}: unpacks to over 4 GB, the limit; give a file that hmmie wrote")
            header = json.loads(archive.read(_HEADER_NAME))
            if header["version"] > FORMAT_VERSION:
                raise ModelFileError(f"{location}: written in a newer format, {header['version']}; upgrade hmmie")
            if header["kind"] not in builders:
                expected_kinds = " or ".join(builders)
                raise ModelFileError(
                    f"{location}: is a model of kind {header['kind']!r}; give one of kind {expected_kinds}"
                )
            arrays = {
                name.removesuffix(".npy"): np.lib.format.read_array(archive.open(name), allow_pickle=False)
                for name in archive.namelist()
                if name.endswith(".npy")
            }
        try:
            return builders[header["kind"]](ModelPayload(header["settings"], arrays))
        except ModelFileError as error:
            raise ModelFileError(f"{location}: {error}") from error
    except OSError as error:
        raise ModelFileError(f"{location}: cannot be read ({error.strerror or error}); check the path") from error
    except _CORRUPTION_ERRORS as error:
        raise ModelFileError(
            f"{location}: not a hmmie model, or a damaged one; restore it or train it again"
        ) from error
