"""The container of the formats that are zip archives: `.zip`, `.docx` and workbooks."""

import lzma
import struct
import zipfile
import zlib
from typing import IO

from hmmie.formats.input_file import InputFile
from hmmie.formats.limits import MAX_COMPRESSION_RATIO, MAX_DOCUMENT_BYTES, MEGABYTE

#: What `zipfile` raises for a corrupt or encrypted archive.
ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    struct.error,
    EOFError,
    NotImplementedError,
    RuntimeError,
    UnicodeDecodeError,
)


def open_zip(stream: IO[bytes], file: InputFile, max_bytes: int) -> zipfile.ZipFile:
    """Open the archive in `stream`, which is the content of `file`.

    Raises:
        InputError: If it expands beyond `max_bytes` or, unless it is small, `MAX_COMPRESSION_RATIO`.
        BadZipFile: Or another of `ZIP_ERRORS`, if it is corrupt.
    """
    archive = zipfile.ZipFile(stream)
    if not all(0 <= member.header_offset < archive.start_dir for member in archive.infolist()):
        raise zipfile.BadZipFile("a member starts outside the archive")
    compressed_size = sum(member.compress_size for member in archive.infolist())
    uncompressed_size = sum(member.file_size for member in archive.infolist())
    if uncompressed_size > min(max_bytes, max(MAX_COMPRESSION_RATIO * compressed_size, MAX_DOCUMENT_BYTES)):
        raise file.make_error(
            f"expands beyond the limit of {max_bytes // MEGABYTE} MB or {MAX_COMPRESSION_RATIO} times its size; "
            "extract or split it"
        )
    return archive
