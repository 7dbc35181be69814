"""The attachments of e-mail. Each readable one is a document with the metadata and the timestamp of its message."""

import logging
import mimetypes
from collections import Counter
from collections.abc import Callable, Iterator
from email.message import Message
from typing import Any, NamedTuple

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.registry import FileFormat, find_format_by_signature, get_format_by_suffix

logger = logging.getLogger(__name__)

#: Reads a file in the format that its name or content shows.
type FileReader = Callable[[InputFile], ReadResults]

#: The formats in which a file is one text that a person wrote, unlike tables, archives and label files.
_READABLE_FORMATS = (
    FileFormat.PDF,
    FileFormat.IMAGE,
    FileFormat.DOCX,
    FileFormat.HTML,
    FileFormat.TEXT,
    FileFormat.MAIL,
)
_BODY_TYPES = ("text/plain", "text/html")
#: Each level of attached messages multiplies the work, so deeper ones are skipped.
_MAX_MESSAGE_DEPTH = 5


class Attachment(NamedTuple):
    """An attached file. Its name is unique within its message, and has no directory."""

    name: str
    content: bytes


def list_attachments(message: Message, decode_name: Callable[[str], str]) -> list[Attachment]:
    """Return the attachments of `message`. `decode_name` decodes the encoded words of a file name."""
    attachments = []
    name_counts: Counter[str] = Counter()
    for part in _iter_attachment_parts(message):
        name = decode_name(part.get_filename() or "").replace("\\", "/").rpartition("/")[2] or "attachment"
        if "." not in name:
            name += mimetypes.guess_extension(part.get_content_type()) or ""
        name_counts[name] += 1
        if name_counts[name] > 1:
            name = f"{name_counts[name]}-{name}"
        attachments.append(Attachment(name, _get_content(part)))
    return attachments


def _iter_attachment_parts(part: Message) -> Iterator[Message]:
    """Yield the parts of `part` that are neither its body nor an image that the body displays, such as a logo."""
    is_attachment = part.get_content_disposition() == "attachment"
    if part.get_content_maintype() == "multipart" or (part.is_multipart() and not is_attachment):
        children = part.get_payload() if part.is_multipart() else []
        for child in children:
            if isinstance(child, Message):
                yield from _iter_attachment_parts(child)
    elif is_attachment:
        yield part
    elif part.get_content_type() not in _BODY_TYPES:
        is_embedded_image = part.get_content_maintype() == "image" and "content-id" in part
        if not is_embedded_image:
            yield part


def _get_content(part: Message) -> bytes:
    """Return the decoded content of an attached file or message."""
    payload: Any = part.get_payload() if part.is_multipart() else part.get_payload(decode=True)
    if not part.is_multipart():
        return payload or b""
    try:
        return b"".join(message.as_bytes() for message in payload)
    except ValueError, LookupError:
        return b""


def read_attachments(
    attachments: list[Attachment], message_document: Document, file: InputFile, read_file: FileReader
) -> list[Document]:
    """Return the documents of the `attachments` of a message in `file`, and count the others in `message_document`."""
    documents = []
    for attachment in attachments:
        attached_documents = _read_attachment(attachment, file, read_file)
        if not attached_documents:
            message_document.skipped_attachment_count += 1
        for document in attached_documents:
            path_in_message = document.source.removeprefix(f"{file.name}#")
            document.id = f"{message_document.id}#{path_in_message}"
            document.has_id = message_document.has_id
            document.line = message_document.line
            document.metadata = {**message_document.metadata, **document.metadata, "attachment": path_in_message}
            document.timestamp = document.timestamp or message_document.timestamp
        documents += attached_documents
    return documents


def _read_attachment(attachment: Attachment, file: InputFile, read_file: FileReader) -> list[Document]:
    """Return the documents of `attachment`, or none if it is in another format or cannot be read."""
    options = file.options._replace(labels=False)
    attached_file = InputFile.from_bytes(f"{file.name}#{attachment.name}", attachment.content, options)
    attached_file.message_depth = file.message_depth + 1
    file_format = get_format_by_suffix(attached_file.suffix) or find_format_by_signature(attached_file.peek_text())
    if file_format not in _READABLE_FORMATS or file.message_depth >= _MAX_MESSAGE_DEPTH:
        return []
    try:
        return [result for result in read_file(attached_file) if isinstance(result, Document) and result.text.strip()]
    except InputError as error:
        logger.warning("Skipped the attachment %s", error)
        return []
