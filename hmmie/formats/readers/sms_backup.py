"""The XML that Android's SMS backup apps write."""

import re
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone
from xml.etree.ElementTree import Element

from hmmie.core.documents import Document
from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.parsers.timestamps import parse_unambiguous_timestamp
from hmmie.formats.parsers.xml_events import iter_xml_events

_METADATA_ATTRIBUTES = ("address", "contact_name", "readable_date", "date", "type")
_CHARACTER_REFERENCES_PATTERN = re.compile(r"(?:&#(?:\d{1,7}|x[0-9a-fA-F]{1,6});)+")
_INVALID_XML_CHARACTER_PATTERN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_CLOCK_PATTERN = re.compile(
    r"(?<!\d)(?P<hour>\d\d?)(?P<separator>[:.])(?P<minute>\d\d)(?:(?P=separator)\d\d)?(?![\d.:])"
)
_AM_PATTERN = re.compile(r"(?i)(?<![a-z])a\.?\s?m\b|上午|午前|오전")
_PM_PATTERN = re.compile(r"(?i)(?<![a-z])p\.?\s?m\b|下午|午後|오후")
#: UTC offsets are multiples of 15 minutes in this range.
_MIN_OFFSET_MINUTES = -12 * 60
_MAX_OFFSET_MINUTES = 14 * 60
_MINUTES_PER_DAY = 24 * 60


def read_sms_backup(file: InputFile) -> ReadResults:
    """Yield a document for each SMS and MMS."""
    message_count = 0
    root = None
    for is_start, tag, element in iter_xml_events(_iter_repaired_blocks(file), file):
        if root is None:
            root = element
        if not is_start and tag in ("sms", "mms"):
            message_count += 1
            yield _build_document(element, message_count, file)
            root.clear()


def _build_document(message: Element, position: int, file: InputFile) -> Document:
    """Return the document of an `sms` or `mms` element."""
    part_texts = [part.get("text", "") for part in message.iter("part") if part.get("ct") == "text/plain"]
    document = file.make_numbered_document(position, message.get("body", "\n".join(part_texts)))
    document.metadata = {name: message.get(name) for name in _METADATA_ATTRIBUTES if name in message.attrib}
    if timestamp := parse_unambiguous_timestamp(message.get("date")):
        document.timestamp = _convert_to_local_time(timestamp, message.get("readable_date", ""))
    return document


def _convert_to_local_time(utc_time: datetime, readable_date: str) -> datetime:
    """Return `utc_time` in the time zone in which it is `readable_date`, or unchanged if there is no such zone.

    `readable_date` is in the locale of the phone, so only its time of day and its day of the month are used.
    """
    clocks = list(_CLOCK_PATTERN.finditer(readable_date))
    if not clocks or not utc_time.tzinfo:
        return utc_time
    clock = clocks[-1]
    hour = int(clock["hour"])
    if _PM_PATTERN.search(readable_date):
        hour = hour % 12 + 12
    elif _AM_PATTERN.search(readable_date):
        hour %= 12
    date_text = f"{readable_date[: clock.start()]} {readable_date[clock.end() :]}"
    date_numbers = set(map(int, re.findall(r"\d{1,4}", date_text)))
    minute_difference = (60 * (hour - utc_time.hour) + int(clock["minute"]) - utc_time.minute) % _MINUTES_PER_DAY
    for offset_minutes in (minute_difference, minute_difference - _MINUTES_PER_DAY):
        if _MIN_OFFSET_MINUTES <= offset_minutes <= _MAX_OFFSET_MINUTES and offset_minutes % 15 == 0:
            local_time = utc_time.astimezone(timezone(timedelta(minutes=offset_minutes)))
            if local_time.day in date_numbers:
                return local_time
    return utc_time


def _iter_repaired_blocks(file: InputFile) -> Iterator[str]:
    """Yield the text of `file` as well-formed XML. The apps write an emoji as references to two surrogates."""
    remainder = ""
    for block in file.iter_text_blocks():
        # Splitting at a space keeps each run of references in one block.
        complete_text, space, remainder = (remainder + block).rpartition(" ")
        yield _CHARACTER_REFERENCES_PATTERN.sub(_repair_references, complete_text + space)
    yield _CHARACTER_REFERENCES_PATTERN.sub(_repair_references, remainder)


def _repair_references(references: re.Match[str]) -> str:
    """Return a run of character references with surrogate pairs combined, and U+FFFD for invalid characters."""
    code_points = [int(code[1:], 16) if code[0] == "x" else int(code) for code in re.findall(r"\w+", references[0])]
    characters = "".join(chr(min(code_point, sys.maxunicode)) for code_point in code_points)
    characters = characters.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return "".join(f"&#{ord(character)};" for character in _INVALID_XML_CHARACTER_PATTERN.sub("\ufffd", characters))
