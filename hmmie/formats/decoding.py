"""Decoding of bytes that declare no charset: UTF-8, UTF-16 or Windows-1252."""

import codecs
import re
from contextlib import suppress

lazy from bs4.dammit import EncodingDetector, UnicodeDammit

#: Latin-1 accepts any bytes, so it marks a failure and keeps `UnicodeDammit` from guessing other encodings.
_CANDIDATE_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
#: Matches four consecutive UTF-16 code units below U+0100, or the same bytes shifted by one.
_UTF16_PATTERN = re.compile(rb"(?:[^\0]\0){4}")
_UTF16_SEARCH_BYTES = 1024


def detect_wide_encoding(head: bytes) -> str | None:
    """Return the UTF-16 or UTF-32 codec of a file that starts with `head`, or None if it is ASCII-compatible."""
    head = head[:_UTF16_SEARCH_BYTES]
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)):
        # The detector needs four bytes, and an empty file has only the byte order mark.
        _, encoding = EncodingDetector.strip_byte_order_mark(head.ljust(4))
        return encoding
    if b"\0" in head and (code_units := _UTF16_PATTERN.search(head)):
        return "utf-16be" if code_units.start() % 2 else "utf-16le"
    return None


def decode_text(content: bytes) -> str:
    """Decode each line of ASCII-compatible `content` as UTF-8 or Windows-1252, so a stray byte affects no other line.

    Raises:
        UnicodeError: If a line is in neither encoding.
    """
    # The result is the same without this shortcut, but importing Beautiful Soup takes a quarter of a second.
    with suppress(UnicodeDecodeError):
        return content.decode()
    return "".join(map(_decode_line, content.splitlines(keepends=True)))


def _decode_line(line: bytes) -> str:
    """Decode `line` as UTF-8 if it is valid, and otherwise as Windows-1252."""
    decoded = UnicodeDammit(line, known_definite_encodings=_CANDIDATE_ENCODINGS)
    if decoded.original_encoding == "latin-1" or decoded.unicode_markup is None:
        raise UnicodeError("line is neither UTF-8 nor Windows-1252")
    return decoded.unicode_markup
