"""The conversion of request bodies to documents, within the limits of the service."""

import threading
from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Literal

import msgspec
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge, UnprocessableEntity

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.formats.options import PdfOrder, ReadOptions
from hmmie.formats.reading import read_content

MAX_DOCUMENT_COUNT = 10_000
#: The limit for the text of all uploaded files, which may be compressed.
MAX_UPLOAD_CHARACTERS = 32_000_000
_BODY_HINT = 'send {"text": "..."} or {"texts": ["...", ...]}'

#: PDFium is not thread-safe, and one file at a time bounds the memory of the readers.
_reader_lock = threading.Lock()


class TextRequest(msgspec.Struct):
    """One text, or several.

    Attributes:
        text: The text of one document.
        texts: The texts of several documents, whose ids are their 1-based positions.
        id: The id of the document of `text`.
        timestamp: The time of writing, which resolves "tomorrow" and dates without a year.
    """

    text: str | msgspec.UnsetType = msgspec.UNSET
    texts: list[str] | msgspec.UnsetType = msgspec.UNSET
    id: str | int = 1
    timestamp: datetime | None = None


class UploadOptions(msgspec.Struct, forbid_unknown_fields=True):
    """The query parameters of an upload: the `name` of a file that is the whole body, and options of `hmmie.read`."""

    name: str = ""
    text_column: str | None = None
    id_column: str | None = None
    encoding: str | None = None
    split: Literal["lines", "pages"] | None = None


_decode_text_request = msgspec.json.Decoder(TextRequest).decode


def parse_json_body(body: bytes) -> Document | list[Document]:
    """Return the document of "text", or the documents of "texts".

    Raises:
        HTTPException: If `body` is not a `TextRequest` with one of these keys, or has too many texts.
    """
    try:
        text_request = _decode_text_request(body)
    except (msgspec.DecodeError, RecursionError, UnicodeError) as error:
        raise BadRequest(f"the body is invalid ({error}); {_BODY_HINT}") from None
    if isinstance(text_request.text, str) and text_request.texts is msgspec.UNSET:
        return Document(text_request.id, text_request.text, timestamp=text_request.timestamp)
    if text_request.text is not msgspec.UNSET or not isinstance(text_request.texts, list):
        raise BadRequest(f"the body must have exactly one of the keys text and texts; {_BODY_HINT}")
    _check_document_count(len(text_request.texts))
    return [
        Document(number, text, timestamp=text_request.timestamp) for number, text in enumerate(text_request.texts, 1)
    ]


def read_uploads(files: Iterable[tuple[str, bytes]], query: Mapping[str, str], pdf_order: PdfOrder) -> list[Document]:
    """Return the documents of `files`, which are pairs of a name and a content.

    Raises:
        HTTPException: If `query` is not `UploadOptions`, a file or a record cannot be read, or a limit is exceeded.
    """
    try:
        upload_options = msgspec.structs.asdict(msgspec.convert(dict(query), UploadOptions))
    except msgspec.ValidationError as error:
        names = ", ".join(UploadOptions.__struct_fields__)
        raise BadRequest(f"the query is invalid ({error}); its parameters are {names}") from None
    default_name = upload_options.pop("name")
    options = ReadOptions(labels=False, pdf_order=pdf_order, **upload_options)
    results = (result for name, content in files for result in read_content(content, name or default_name, options))
    with _reader_lock:
        try:
            return _collect_documents(results)
        except InputError as error:
            raise UnprocessableEntity(str(error)) from None
        finally:
            results.close()


def _collect_documents(results: Iterable[Document | InputError]) -> list[Document]:
    """Return the documents of `results`. It raises the first error, or `RequestEntityTooLarge` at a limit."""
    documents = []
    character_count = 0
    for result in results:
        if isinstance(result, InputError):
            raise result
        documents.append(result)
        _check_document_count(len(documents))
        character_count += len(result.text)
        if character_count > MAX_UPLOAD_CHARACTERS:
            raise RequestEntityTooLarge(f"the upload has over {MAX_UPLOAD_CHARACTERS:,} characters; send it in parts")
    return documents


def _check_document_count(document_count: int) -> None:
    """Raise `RequestEntityTooLarge` if `document_count` exceeds `MAX_DOCUMENT_COUNT`."""
    if document_count > MAX_DOCUMENT_COUNT:
        raise RequestEntityTooLarge(f"the request has over {MAX_DOCUMENT_COUNT:,} documents; send it in parts")
