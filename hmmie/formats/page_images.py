"""Images of the pages of a document's source file, to display under the boxes of its layout."""

import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pypdfium2

from hmmie.core.errors import InputError
from hmmie.formats.discovery import InputShard
from hmmie.formats.input_file import InputFile, open_input_file
from hmmie.formats.limits import MAX_IN_MEMORY_BYTES
from hmmie.formats.options import ReadOptions
from hmmie.formats.pages.images import count_image_pages, load_image_page
from hmmie.formats.pages.pdf_document import render_pdf_page
from hmmie.formats.readers.mail import list_message_attachments
from hmmie.formats.readers.mbox import iter_message_contents
from hmmie.formats.reading import detect_format, read_file
from hmmie.formats.registry import FileFormat

#: The default length of the longer side of an image.
_DEFAULT_SIDE_PIXELS = 1600


def render_page(source: str, text: str, page_number: int, max_side_pixels: int = _DEFAULT_SIDE_PIXELS) -> bytes:
    """Return a page as PNG. The image covers exactly the page's entry of `Layout.page_sizes`, at some scale.

    Args:
        source: The `source` of the document: a PDF file or an image, which may be in an archive or attached to mail.
        text: The text of the document. A file that no longer has this text is not shown.
        page_number: The 1-based number of the page.
        max_side_pixels: The maximum length of the longer side of the image.

    Raises:
        InputError: If the file is missing, has changed, is in another format or has no such page.
    """
    for file_format, content in _iter_page_files(source):
        if _has_text(_wrap_content(source, content), text):
            return _render_content(file_format, content, source, page_number, max_side_pixels)
    raise InputError(f"{source}: is missing, has changed, or is not a PDF file or an image; extract it again")


def _render_content(
    file_format: FileFormat, content: bytes, source: str, page_number: int, max_side_pixels: int
) -> bytes:
    """Return the PNG image of a page of the file with `content`."""
    missing_page_error = InputError(f"{source}: has no page {page_number}; choose another")
    if page_number < 1:
        raise missing_page_error
    if file_format is FileFormat.PDF:
        try:
            image = render_pdf_page(content, page_number, max_side_pixels)
        except pypdfium2.PdfiumError:
            raise missing_page_error from None
    elif page_number > count_image_pages(content, source):
        raise missing_page_error
    else:
        image = load_image_page(content, source, page_number)
        image.thumbnail((max_side_pixels, max_side_pixels))
    stream = io.BytesIO()
    image.save(stream, "PNG", compress_level=1)
    return stream.getvalue()


def _wrap_content(name: str, content: bytes) -> InputFile:
    """Return `content` as the file `name`, to be read without labels."""
    return InputFile.from_bytes(name, content, ReadOptions(labels=False))


def _has_text(file: InputFile, text: str) -> bool:
    """Return whether `file` is read as a document with `text`."""
    return any(getattr(result, "text", None) == text for result in read_file(file))


def _iter_page_files(source: str) -> Iterator[tuple[FileFormat, bytes]]:
    """Yield the format and the content of each PDF file or image that `source` can name."""
    container_paths = [source[:index] for index, character in enumerate(source) if character == "#"]
    for path in [source, *container_paths]:
        if Path(path).is_file():
            with open_input_file(InputShard(path), ReadOptions(labels=False)) as file:
                yield from _search_file(file, source)


def _search_file(file: InputFile, source: str) -> Iterator[tuple[FileFormat, bytes]]:
    """Yield `file` if it is the PDF file or image `source`, or else such files among its members and attachments."""
    file_format = detect_format(file)
    if file.name == source and file_format in (FileFormat.PDF, FileFormat.IMAGE):
        yield file_format, file.read_bytes(MAX_IN_MEMORY_BYTES)
    elif file_format is FileFormat.ZIP:
        with zipfile.ZipFile(file.stream) as archive:
            for name in archive.namelist():
                if _is_on_path(f"{file.name}#{name}", source):
                    member_stream: Any = archive.open(name)
                    with io.BufferedReader(member_stream) as stream:
                        yield from _search_file(InputFile(f"{file.name}#{name}", stream, file.options), source)
    elif file_format in (FileFormat.MAIL, FileFormat.MBOX):
        messages = iter_message_contents(file) if file_format is FileFormat.MBOX else [(1, file.read_bytes())]
        for _, message in messages:
            for name, content in list_message_attachments(message, file):
                if _is_on_path(f"{file.name}#{name}", source):
                    yield from _search_file(_wrap_content(f"{file.name}#{name}", content), source)


def _is_on_path(name: str, source: str) -> bool:
    """Return whether the file `name` is `source` or contains it."""
    return f"{source}#".startswith(f"{name}#")
