"""E-mail. The text of a message is its subject, an empty line and its body. Attachments follow it."""

import codecs
import email
import logging
import re
from collections.abc import Sequence
from contextlib import suppress
from email.errors import HeaderParseError
from email.header import decode_header
from email.message import Message
from email.utils import parsedate_to_datetime
from functools import partial

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.formats.decoding import detect_wide_encoding
from hmmie.formats.input_file import InputFile, ReadResults, find_declared_charset
from hmmie.formats.limits import MAX_NESTING_DEPTH
from hmmie.formats.readers.attachments import Attachment, FileReader, list_attachments, read_attachments
lazy from hmmie.formats.readers.html import extract_visible_text

logger = logging.getLogger(__name__)

#: Matches consecutive encoded words (RFC 2047). A character may be split between two of them.
_ENCODED_WORDS_PATTERN = re.compile(r"(?:=\?[!->@-~]+\?[bBqQ]\?[ ->@-~]*\?=(?:\s+(?==\?))?)+")
#: Matches a line that delimits MIME parts and the header that follows it.
_BOUNDARY_LINE_PATTERN = re.compile(rb"(?im)^--(?P<boundary>[!#-~]{1,200})[ \t]*\r?\n(?=content-)")
_METADATA_HEADERS = ("from", "to", "cc", "date", "subject")
#: Matches a soft line break of format=flowed (RFC 3676), except after a signature separator or before a quotation.
_SOFT_BREAK_PATTERN = re.compile(r"(?m)(?<!^--) \r?\n(?![>\r\n]) ?")


def read_mail(file: InputFile, read_attachment: FileReader) -> ReadResults:
    """Yield the documents of a file that holds one message."""
    is_utf16 = detect_wide_encoding(file.stream.peek(1))
    yield from parse_message(file.read_text().encode() if is_utf16 else file.read_bytes(), file, read_attachment)


def parse_message(
    content: bytes, file: InputFile, read_attachment: FileReader, line: int | None = None
) -> list[Document]:
    """Return the documents of the message `content` and of its attachments. In a mailbox, it starts at `line`."""
    try:
        message = email.message_from_bytes(content.removeprefix(codecs.BOM_UTF8))
        parser = _MessageParser(file, line)
        text = parser.extract_text(message).replace("\r\n", "\n")
        attachments = parser.list_attachments(message)
        headers = parser.decode_headers(message, _METADATA_HEADERS)
    except RecursionError:
        raise file.make_error(
            f"is nested beyond the limit of about {MAX_NESTING_DEPTH} levels; save it as text", line
        ) from None
    except InputError:
        raise
    except ValueError:
        # The email package raises this for a header parameter such as `charset*999...`, with thousands of digits.
        raise file.make_error("has a malformed MIME header; remove the message or save it as text", line) from None
    document = file.make_numbered_document(line, text, line=line) if line else file.make_document(text)
    document.metadata = headers
    if message_id := str(message["message-id"] or "").strip():
        document.id = message_id
        document.has_id = True
    with suppress(ValueError, OverflowError):
        document.timestamp = parsedate_to_datetime(headers.get("date", ""))
    return [document, *read_attachments(attachments, document, file, read_attachment)]


def list_message_attachments(content: bytes, file: InputFile) -> list[Attachment]:
    """Return the attachments of the message `content` in `file`, with the names that their documents have."""
    return _MessageParser(file, None).list_attachments(email.message_from_bytes(content.removeprefix(codecs.BOM_UTF8)))


class _MessageParser:
    """Decodes the headers and the parts of the message at `line` of `file`."""

    def __init__(self, file: InputFile, line: int | None) -> None:
        self._file = file
        self._line = line

    def extract_text(self, message: Message) -> str:
        """Return the subject and the body of `message`, separated by an empty line."""
        subject = self.decode_headers(message, ["subject"]).get("subject")
        return "\n\n".join(filter(None, (subject, self._extract_body(message))))

    def list_attachments(self, message: Message) -> list[Attachment]:
        """Return the attachments of `message`, with decoded names."""
        return list_attachments(message, partial(_ENCODED_WORDS_PATTERN.sub, self._decode_encoded_words))

    def decode_headers(self, message: Message, names: Sequence[str]) -> dict[str, str]:
        """Return the first value of each header of `message` that is in lower-case `names`, on one line."""
        raw_values = {name.lower(): value for name, value in reversed(list(message.raw_items()))}
        return {name: self._decode_header(raw_values[name], message) for name in names if name in raw_values}

    def _decode_header(self, raw_value: str, message: Message) -> str:
        """Decode the encoded words of `raw_value`, and any other non-ASCII bytes as the charset of `message`."""
        if not raw_value.isascii() or "\x1b" in raw_value:
            content = raw_value.encode("ascii", "surrogateescape")
            raw_value = self._decode_text(content, _get_parameter(message, "charset"))
        return " ".join(_ENCODED_WORDS_PATTERN.sub(self._decode_encoded_words, raw_value).split())

    def _decode_encoded_words(self, words: re.Match[str]) -> str:
        """Return the text of consecutive encoded `words`, or the words themselves if they are invalid."""
        try:
            parts = decode_header(words[0])
        except HeaderParseError:
            return words[0]
        # A language may follow the charset, as in "utf-8*en".
        return "".join(
            self._decode_text(part, (charset or "").partition("*")[0]) if isinstance(part, bytes) else part
            for part, charset in parts
        )

    def _decode_text(self, content: bytes, charset: str) -> str:
        """Decode `content` as `charset`."""
        return self._file.decode_bytes(content, charset, self._line)

    def _extract_body(self, part: Message) -> str:
        """Return the text of MIME `part` and its descendants. Of alternatives, plain text is preferred."""
        if part.get_content_disposition() == "attachment":
            return ""
        if not part.is_multipart():
            return self._extract_leaf_text(part)
        children = [child for child in part.get_payload() if isinstance(child, Message)]
        if part.get_content_type() == "message/rfc822":
            return "\n\n".join(map(self.extract_text, children))
        if part.get_content_subtype() == "alternative":
            children.sort(key=lambda child: child.get_content_type() != "text/plain")
            return next(filter(str.strip, map(self._extract_body, children)), "")
        return "\n\n".join(filter(str.strip, map(self._extract_body, children)))

    def _extract_leaf_text(self, part: Message) -> str:
        """Return the text of a `part` without children, or "" if it is neither plain text nor HTML."""
        is_unsplit_multipart = part.get_content_maintype() == "multipart"
        if not is_unsplit_multipart and part.get_content_type() not in ("text/plain", "text/html"):
            return ""
        payload = part.get_payload(decode=True)
        content = payload if isinstance(payload, bytes) else b""
        if is_unsplit_multipart:
            return self._recover_multipart(content, part)
        charset = _get_parameter(part, "charset")
        if part.get_content_subtype() == "html":
            source = self._decode_text(content, charset or find_declared_charset(content) or "")
            return extract_visible_text(source, self._file)
        text = self._decode_text(content, charset)
        if _get_parameter(part, "format").lower() == "flowed":
            deletes_space = _get_parameter(part, "delsp").lower() == "yes"
            return _SOFT_BREAK_PATTERN.sub("" if deletes_space else " ", text)
        return text

    def _recover_multipart(self, content: bytes, part: Message) -> str:
        """Return the text of `part`, whose `content` lacks the declared boundary, by the boundary that it does use."""
        location = self._file.format_location(self._line)
        logger.warning("%s: the declared MIME boundary is missing, so the body was read without it", location)
        boundary_line = _BOUNDARY_LINE_PATTERN.search(content)
        if not boundary_line:
            return self._decode_text(content, _get_parameter(part, "charset"))
        subtype = b"alternative" if part.get_content_subtype() == "alternative" else b"mixed"
        header = b'Content-Type: multipart/%b; boundary="%b"\n\n' % (subtype, boundary_line["boundary"])
        repaired_part = email.message_from_bytes(header + content[boundary_line.start() :])
        if not repaired_part.is_multipart():
            return self._decode_text(content, _get_parameter(part, "charset"))
        return self._extract_body(repaired_part)


def _get_parameter(part: Message, name: str) -> str:
    """Return the parameter `name` of the Content-Type header of `part`, or ""."""
    value = part.get_param(name, "")
    # An RFC 2231 parameter is a tuple of its charset, its language and its value.
    return value[-1] if isinstance(value, tuple) else value
