"""Mailboxes (RFC 4155): a sequence of messages, each after a separator line that starts with "From "."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise

from hmmie.core.errors import InputError
from hmmie.formats.decoding import detect_wide_encoding
from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.limits import MAX_DOCUMENT_BYTES
from hmmie.formats.readers.attachments import FileReader
from hmmie.formats.readers.mail import parse_message

#: Matches a separator with a weekday, a date and a time, as mail programs write it.
_DATED_SEPARATOR_PATTERN = re.compile(
    rb"From .{0,300}?\b[A-Za-z]{3},? +(?:[A-Za-z]{3} +\d\d?|\d\d? [A-Za-z]{3} \d{4}) +\d\d?:\d\d"
)
#: Matches a separator that has at most a sender, and perhaps a date in another format.
_UNDATED_SEPARATOR_PATTERN = re.compile(rb"From (?:\s*$|(?:[^\s@]+@\S+|-|MAILER-DAEMON)(?:\s*$|.*\d:\d\d))")
_HEADER_PATTERN = re.compile(rb"[A-Za-z][\w-]*:")
_ESCAPED_FROM_PATTERN = re.compile(rb"(?m)^>(>*From )")


def read_mbox(file: InputFile, read_attachment: FileReader) -> ReadResults:
    """Yield the documents or the error of each message."""
    for line, content in iter_message_contents(file):
        try:
            yield from parse_message(content, file, read_attachment, line)
        except InputError as error:
            yield error


def iter_message_contents(file: InputFile) -> Iterator[tuple[int, bytes]]:
    """Yield the line number and the unescaped content of each message that is not empty."""
    for line, content in _split_messages(file):
        if content.strip():
            yield line, _ESCAPED_FROM_PATTERN.sub(rb"\1", content).rstrip(b"\r\n") + b"\n"


def _split_messages(file: InputFile) -> Iterator[tuple[int, bytes]]:
    """Yield the line number of each separator, and the content that follows it."""
    lines: Iterator[bytes] = iter(partial(file.stream.readline, MAX_DOCUMENT_BYTES), b"")
    head = file.stream.peek(1)
    if detect_wide_encoding(head):
        lines = (text.encode() for text in file.iter_lines())
    elif b"\r" in head.partition(b"\n")[0].rstrip():
        # Classic Mac OS terminates lines with CR.
        lines = (line_bytes + b"\n" for block in lines for line_bytes in block.splitlines())
    first_line = next(lines, b"").removeprefix(codecs.BOM_UTF8)
    content = bytearray()
    separator_line = 1
    for line, (line_bytes, next_line_bytes) in enumerate(pairwise(chain([first_line], lines, [b""])), 1):
        if line_bytes.startswith(b"From ") and (line == 1 or _is_separator(line_bytes, next_line_bytes, content)):
            yield separator_line, bytes(content)
            content.clear()
            separator_line = line
        else:
            content += line_bytes
            if len(content) > MAX_DOCUMENT_BYTES:
                raise file.make_size_error(MAX_DOCUMENT_BYTES, separator_line)
    yield separator_line, bytes(content)


def _is_separator(line_bytes: bytes, next_line_bytes: bytes, preceding_content: bytearray) -> bool:
    """Return whether a line that starts with "From " is a separator. Many programs do not escape it in a body."""
    precedes_header = bool(_HEADER_PATTERN.match(next_line_bytes))
    follows_empty_line = preceding_content.endswith((b"\n\n", b"\n\r\n"))
    if _DATED_SEPARATOR_PATTERN.match(line_bytes):
        return precedes_header
    return precedes_header and follows_empty_line and bool(_UNDATED_SEPARATOR_PATTERN.match(line_bytes))
