"""An open input file, with size limits and text decoding."""

import codecs
import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple
lazy from zipfile import ZipFile

from hmmie.core.documents import Document, Span
from hmmie.core.errors import InputError
from hmmie.formats.charsets import decode_declared, find_codec
from hmmie.formats.decoding import decode_text, detect_wide_encoding
from hmmie.formats.discovery import InputPaths, InputShard, list_shards
from hmmie.formats.limits import MAX_DOCUMENT_BYTES, MEGABYTE
from hmmie.formats.options import ReadOptions

#: What a reader yields. It reports an invalid record in place of its document, and continues.
type ReadResults = Iterator[Document | InputError]

_GZIP_SIGNATURE = b"\x1f\x8b"
_HEAD_BYTES = 8192
_BYTE_ORDER_MARK_BYTES = b"\xef\xbb\xbf\xff\xfe"
_BYTE_ORDER_MARK = "\ufeff"
_ENCODING_HINT = "save it as UTF-8 or pass --encoding"
#: Matches the charset in an XML declaration or in a `meta` element of HTML.
_DECLARED_CHARSET_PATTERN = re.compile(
    rb"""(?i)<(?:\?xml[^<>]*?encoding|meta[^<>]*?charset)\s*=\s*["']?\s*(?P<label>[\w.:-]+)"""
)
#: The codec of the labels ASCII and Latin-1. Programs declare them whatever they write, UTF-8 included.
_DEFAULT_CODEC = "cp1252"
_NON_ASCII_BYTES = bytes(range(128, 256))


class ArchiveMember(NamedTuple):
    """The zip archive that holds a file, and the name of the file in it."""

    archive: ZipFile
    name: str


@dataclass(slots=True)
class InputFile:
    """An open file, as every reader receives it.

    Attributes:
        name: The name in messages and in `Document.source`.
        stream: The uncompressed content.
        options: The user's options.
        first_line: The 1-based number of the first line of `stream`.
        member: The origin of a file in an archive.
        undecodable_lines: The numbers of the lines that `iter_text_blocks` has replaced with empty lines.
        message_depth: The number of messages that the file is nested in as an attachment.
        is_in_memory: Whether `name` is no path, so that the file has no siblings.
    """

    name: str
    stream: io.BufferedReader
    options: ReadOptions
    first_line: int = 1
    member: ArchiveMember | None = None
    undecodable_lines: list[int] = field(default_factory=list)
    message_depth: int = 0
    is_in_memory: bool = False

    @classmethod
    def from_bytes(cls, name: str, content: bytes, options: ReadOptions) -> InputFile:
        """Return a file that is read from `content`."""
        stream: Any = io.BytesIO(content)
        return cls(name, io.BufferedReader(stream), options, is_in_memory=True)

    @property
    def suffix(self) -> str:
        """The lower-case suffix of the name, without the dot and ignoring ".gz"."""
        return self.name.lower().removesuffix(".gz").rpartition(".")[2]

    def format_location(self, line: int | None = None) -> str:
        """Return the name and `line`, as messages show them."""
        return f"{self.name}, line {line}" if line else self.name

    def make_error(self, message: str, line: int | None = None) -> InputError:
        """Return an error of `message`, which has the form "error; hint", at `line` of this file."""
        return InputError(f"{self.format_location(line)}: {message}")

    def make_size_error(self, max_bytes: int, line: int | None = None) -> InputError:
        """Return the error for a file, or the record at `line`, that is larger than `max_bytes`."""
        return self.make_error(f"exceeds the limit of {max_bytes // MEGABYTE} MB; split it into smaller parts", line)

    def make_document(self, text: str, spans: Sequence[Span] = ()) -> Document:
        """Return the only document of this file. Its id is the file name, which standard input does not have."""
        spans = spans if self.options.labels else ()
        return Document(self.name, text, spans, self.name, has_id=self.name != "-")

    def make_numbered_document(
        self, position: int, text: str, spans: Sequence[Span] = (), line: int | None = None
    ) -> Document:
        """Return a document that has no id other than its 1-based `position` in this file."""
        spans = spans if self.options.labels else ()
        return Document(position, text, spans, self.name, line, has_id=False)

    def open_sibling(self, suffix: str) -> InputFile | None:
        """Open the file whose name differs from this one only in `suffix`. Return None if it does not exist."""
        if self.is_in_memory:
            return None
        name = os.path.splitext(self.name)[0] + suffix  # noqa: PTH122
        try:
            if self.member is None:
                return InputFile(name, Path(name).open("rb"), self.options)
            stream: Any = self.member.archive.open(self.member.name.rpartition(".")[0] + suffix)
            return InputFile(name, io.BufferedReader(stream), self.options)
        except FileNotFoundError, KeyError:
            return None

    def peek_text(self) -> str:
        """Return the start of the file without consuming it. Only its ASCII characters are reliable."""
        head = self.stream.peek(1)[:_HEAD_BYTES].replace(b"\0", b"")
        return head.lstrip(_BYTE_ORDER_MARK_BYTES).decode(errors="replace")

    def read_bytes(self, max_bytes: int = MAX_DOCUMENT_BYTES) -> bytes:
        """Return the content, or raise `InputError` if it is larger than `max_bytes`."""
        blocks = []
        byte_count = 0
        while block := self.stream.read1(MEGABYTE):
            blocks.append(block)
            byte_count += len(block)
            if byte_count > max_bytes:
                raise self.make_size_error(max_bytes)
        return b"".join(blocks)

    def read_text(self, max_bytes: int = MAX_DOCUMENT_BYTES) -> str:
        """Return the decoded content, or raise `InputError` if it is larger than `max_bytes`."""
        return self.decode_bytes(self.read_bytes(max_bytes))

    def read_markup(self, max_bytes: int = MAX_DOCUMENT_BYTES) -> str:
        """Return the content like `read_text`, but in the charset that it declares as HTML or XML, if any."""
        content = self.read_bytes(max_bytes)
        return self.decode_bytes(content, None if self.options.encoding else find_declared_charset(content))

    def decode_bytes(self, content: bytes, charset: str | None = None, line: int | None = None) -> str:
        """Decode `content`, which is this file or its part at `line`. A byte order mark overrides `charset`."""
        wide_encoding = detect_wide_encoding(content)
        has_signature = wide_encoding or content.startswith(codecs.BOM_UTF8)
        codec = find_codec(charset) if charset and not has_signature else None
        if codec and codec != _DEFAULT_CODEC:
            return decode_declared(content, codec)
        encoding = self._get_requested_encoding() or wide_encoding
        try:
            if encoding:
                return content.decode(encoding).removeprefix(_BYTE_ORDER_MARK)
            return decode_text(content.removeprefix(codecs.BOM_UTF8))
        except UnicodeError:
            if codec:
                return decode_declared(content, codec)
            raise self._make_decoding_error(encoding, line) from None

    def iter_text_blocks(self) -> Iterator[str]:
        """Yield the text in blocks, each as soon as it can be read from a pipe."""
        encoding = self._get_requested_encoding() or detect_wide_encoding(self.stream.peek(1))
        blocks = self._iter_encoded_blocks(encoding) if encoding else self._iter_ascii_compatible_blocks()
        for first_block in filter(None, blocks):
            yield first_block.removeprefix(_BYTE_ORDER_MARK)
            yield from blocks

    def iter_lines(self) -> Iterator[str]:
        """Yield the lines with their terminators. Only LF, CRLF and CR terminate a line."""
        return chain.from_iterable(self.iter_line_batches())

    def iter_line_batches(self) -> Iterator[list[str]]:
        """Yield the lines of `iter_lines` in batches, each as soon as it can be read from a pipe."""
        partial_line: list[str] = []
        partial_length = 0
        line = self.first_line
        for block in self.iter_text_blocks():
            # A CR at the end of the block may be the first half of a CRLF.
            end = max(block.rfind("\n"), block.rfind("\r", 0, -1)) + 1
            if end:
                lines = io.StringIO("".join([*partial_line, block[:end]]), newline="").readlines()
                partial_line = []
                partial_length = 0
                line += len(lines)
                yield lines
            partial_line.append(block[end:])
            partial_length += len(block) - end
            if partial_length > MAX_DOCUMENT_BYTES:
                raise self.make_size_error(MAX_DOCUMENT_BYTES, line)
        if partial_length:
            yield ["".join(partial_line)]

    @contextmanager
    def report_undecodable_lines(self) -> Iterator[None]:
        """Raise `InputError` if the `with` block skipped undecodable lines, which may explain its own error."""
        try:
            yield
        except InputError:
            if not self.undecodable_lines:
                raise
        if self.undecodable_lines:
            line_count = len(self.undecodable_lines)
            message = f"is not UTF-8 or Windows-1252 text, so it was skipped ({line_count:,} such lines in all)"
            raise self.make_error(f"{message}; {_ENCODING_HINT}", self.undecodable_lines[0])

    def _get_requested_encoding(self) -> str | None:
        """Return the `encoding` option, or raise `InputError` if Python has no such text encoding."""
        encoding = self.options.encoding
        try:
            if encoding:
                "".encode(encoding)
        except LookupError, ValueError:
            raise self.make_error(f"unknown encoding {encoding!r}; pass a name such as cp1251") from None
        return encoding

    def _make_decoding_error(self, encoding: str | None, line: int | None) -> InputError:
        """Return the error for bytes at `line` that are invalid in `encoding`, or in the default encodings if None."""
        return self.make_error(f"is not valid {encoding or 'UTF-8, UTF-16 or Windows-1252'}; {_ENCODING_HINT}", line)

    def _iter_encoded_blocks(self, encoding: str) -> Iterator[str]:
        """Yield the text of a file in `encoding`."""
        decoder = codecs.getincrementaldecoder(encoding)()
        line = self.first_line
        block = b""
        try:
            while block := self.stream.read1(MEGABYTE):
                text = decoder.decode(block)
                line += text.count("\n")
                yield text
            yield decoder.decode(b"", final=True)
        except UnicodeError as error:
            line += block.count(b"\n", 0, getattr(error, "start", 0))
            raise self._make_decoding_error(encoding, line) from None

    def _iter_ascii_compatible_blocks(self) -> Iterator[str]:
        """Yield the text of a file whose lines are UTF-8 or Windows-1252."""
        remainder = b""
        line = self.first_line
        while block := self.stream.read1(MEGABYTE):
            # A block ends after its last line or, within a long line, after a complete character.
            end = block.rfind(b"\n") + 1 or len(block.rstrip(_NON_ASCII_BYTES))
            if end:
                yield self._decode_lines(remainder + block[:end], line)
                line += block.count(b"\n")
                remainder = b""
            remainder += block[end:]
            if len(remainder) > MAX_DOCUMENT_BYTES:
                raise self.make_size_error(MAX_DOCUMENT_BYTES, line)
        yield self._decode_lines(remainder, line)

    def _decode_lines(self, content: bytes, first_line: int) -> str:
        """Decode `content`, which starts at `first_line`. Undecodable lines are recorded and left empty."""
        content = content.removeprefix(codecs.BOM_UTF8)
        with suppress(UnicodeError):
            return decode_text(content)
        texts = []
        for line, line_bytes in enumerate(content.splitlines(keepends=True), first_line):
            try:
                texts.append(decode_text(line_bytes))
            except UnicodeError:
                self.undecodable_lines.append(line)
                texts.append("\n")
        return "".join(texts)


def find_declared_charset(markup: bytes) -> str | None:
    """Return the charset label near the start of HTML or XML `markup`, or None."""
    declaration = _DECLARED_CHARSET_PATTERN.search(markup, endpos=_HEAD_BYTES)
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    if not declaration or declaration["label"].lower().startswith((b"utf-16", b"utf-32", b"unicode", b"ucs")):
        return None
    return declaration["label"].decode()


@contextmanager
def open_input_file(shard: InputShard, options: ReadOptions, content: bytes | None = None) -> Iterator[InputFile]:
    """Open `shard`, decompressing gzip. I/O errors inside the `with` block are raised as `InputError`.

    With `content`, that is read instead, and the path of `shard` is only a name.
    """
    try:
        with ExitStack() as stack:
            stream: Any
            if content is not None:
                stream = io.BytesIO(content)
            elif shard.path == "-":
                stream = sys.stdin.buffer
            else:
                stream = stack.enter_context(Path(shard.working_directory, shard.path).open("rb"))
            if shard.end_offset is not None:
                stream.seek(shard.start_offset)
                stream = io.BytesIO(stream.read(shard.end_offset - shard.start_offset))
            if not hasattr(stream, "peek"):
                stream = io.BufferedReader(stream)
            if stream.peek(len(_GZIP_SIGNATURE)).startswith(_GZIP_SIGNATURE):
                stream = io.BufferedReader(gzip.GzipFile(fileobj=stream), MEGABYTE)
            file = InputFile(shard.path, stream, options, shard.first_line, is_in_memory=content is not None)
            with file.report_undecodable_lines():
                yield file
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{shard.path}: is truncated or corrupt; copy or compress it again") from error
    except OSError as error:
        raise InputError(
            f"{shard.path}: cannot be read ({error.strerror or error}); check the path and its permissions"
        ) from error


def open_input_files(inputs: InputPaths, options: ReadOptions) -> Iterator[InputFile]:
    """Open each file of `inputs` in turn. A file stays open until the next one is requested."""
    for shard in list_shards(inputs):
        if isinstance(shard, InputError):
            raise shard
        with open_input_file(shard, options) as file:
            yield file
