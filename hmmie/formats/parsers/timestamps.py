"""Parsing of the column that holds each document's time of writing."""

import logging
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache

from hmmie.core.documents import Document
lazy from hmmie.values import parse_values

logger = logging.getLogger(__name__)

#: Matches a Unix time between 2001 and 2033, in seconds or milliseconds.
_UNIX_TIME_PATTERN = re.compile(r"(?P<seconds>1\d{9})(\d{3}|\.\d+)?")
#: Matches a spreadsheet's count of days since `_SERIAL_DATE_EPOCH`, between 1982 and 2064.
_SERIAL_DATE_PATTERN = re.compile(r"[345]\d{4}(\.\d+)?")
_SERIAL_DATE_EPOCH = datetime(1899, 12, 30)
#: Matches the time of day after a date, with an optional UTC offset or time zone abbreviation.
_TIME_OF_DAY_PATTERN = re.compile(
    r"(?i)(?:,? at |,? |T)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?"
    r" ?(?:(?P<meridiem>[ap])\.?m\.?)? ?(?:(?:GMT|UTC)?(?P<offset>[+-]\d\d:?\d\d)|[a-z]{1,5})?$"
)
_MAX_TIMESTAMP_LENGTH = 100
_DATE_CACHE_SIZE = 4096
#: Documents with an ambiguous date are buffered until a later date determines the order, up to these limits.
_MAX_BUFFERED_DOCUMENTS = 100_000
_MAX_BUFFERED_CHARACTERS = 1 << 26


class TimestampColumn:
    """Sets the timestamps of the documents of one source.

    A date such as 03/02/2027 takes the order of day and month from a date of the same column that has only one
    interpretation, such as 24/02/2027. Once the column has shown both orders, it gives no timestamp.
    """

    def __init__(self) -> None:
        self._observed_orders: set[str] = set()
        #: The documents that wait for the order, each with its timestamp in either order.
        self._pending: list[tuple[Document, dict[str, datetime]]] = []

    def set_timestamp(self, document: Document, cell: object) -> None:
        """Set the timestamp of `document` from `cell`, now or before `buffer_pending` yields `document`."""
        document.timestamp = parse_unambiguous_timestamp(cell)
        if document.timestamp or not isinstance(cell, str) or len(cell) > _MAX_TIMESTAMP_LENGTH:
            return
        date_text, time_of_day = _split_time_of_day(" ".join(cell.split()))
        day_first, month_first = _parse_date_in_both_orders(date_text)
        if not day_first or not month_first:
            return
        if day_first == month_first:
            document.timestamp = datetime.combine(day_first, time_of_day)
            self._observe_order(date_text, day_first, document)
        else:
            candidates = {
                "dmy": datetime.combine(day_first, time_of_day),
                "mdy": datetime.combine(month_first, time_of_day),
            }
            self._pending.append((document, candidates))
        if self._observed_orders:
            self._resolve_pending()

    def buffer_pending[T](self, results: Iterable[T]) -> Iterator[T]:
        """Yield `results` in order, delaying them while the timestamp of a document depends on later ones."""
        buffer: list[T] = []
        character_count = 0
        try:
            for result in results:
                if not self._pending and not buffer:
                    yield result
                    continue
                buffer.append(result)
                if isinstance(result, Document):
                    character_count += len(result.text)
                if len(buffer) > _MAX_BUFFERED_DOCUMENTS or character_count > _MAX_BUFFERED_CHARACTERS:
                    self._resolve_pending()
                if not self._pending:
                    yield from buffer
                    buffer = []
                    character_count = 0
        except Exception:
            # The documents before an error that ends the source are still valid.
            yield from buffer
            raise
        self._resolve_pending()
        yield from buffer

    def _observe_order(self, date_text: str, parsed_date: date, document: Document) -> None:
        """Record the order of `date_text` if it is numeric and its day cannot be a month."""
        numbers = re.fullmatch(r"(\d\d?)[./-](\d\d?)[./-]\d+", date_text)
        if not numbers or parsed_date.day <= 12 or parsed_date.day not in map(int, numbers.groups()):
            return
        order = "dmy" if int(numbers[1]) == parsed_date.day else "mdy"
        if self._observed_orders and order not in self._observed_orders:
            logger.warning("%s: the dates have both orders of day and month; write YYYY-MM-DD", document.location)
        self._observed_orders.add(order)

    def _resolve_pending(self) -> None:
        """Give the pending documents the timestamp of the column's order, if it has exactly one."""
        if len(self._observed_orders) == 1:
            (order,) = self._observed_orders
            for document, candidates in self._pending:
                document.timestamp = candidates[order]
        elif self._pending and not self._observed_orders:
            first_document, _ = self._pending[0]
            logger.warning(
                "%s: the order of day and month is ambiguous, so there is no timestamp; write YYYY-MM-DD",
                first_document.location,
            )
        self._pending.clear()


def parse_unambiguous_timestamp(cell: object) -> datetime | None:
    """Return the time in `cell` if it is a date object, a Unix time, ISO 8601 or a serial date, or else None."""
    if isinstance(cell, datetime):
        return cell
    if isinstance(cell, date):
        return datetime.combine(cell, time())
    text = str(cell or "").strip()
    if unix_time := _UNIX_TIME_PATTERN.fullmatch(text):
        return datetime.fromtimestamp(int(unix_time["seconds"]), UTC)
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if _SERIAL_DATE_PATTERN.fullmatch(text):
            return _SERIAL_DATE_EPOCH + timedelta(seconds=round(timedelta(days=float(text)).total_seconds()))
        return None


def _split_time_of_day(text: str) -> tuple[str, time]:
    """Return the date part of `text` and its time of day, which is midnight if it has none."""
    clock = _TIME_OF_DAY_PATTERN.search(text)
    if not clock:
        return text, time()
    hour = int(clock["hour"])
    if clock["meridiem"]:
        hour = hour % 12 + (12 if clock["meridiem"].lower() == "p" else 0)
    try:
        iso_time = f"{hour:02}:{clock['minute']}:{clock['second'] or '00'}{clock['offset'] or ''}"
        return text[: clock.start()], time.fromisoformat(iso_time)
    except ValueError:
        return text, time()


@lru_cache(_DATE_CACHE_SIZE)
def _parse_date_in_both_orders(text: str) -> tuple[date | None, date | None]:
    """Return the day-first and the month-first date of `text`. They are equal if it has only one interpretation."""
    if not text:
        return None, None
    (only_date,) = parse_values("date", [text])
    if only_date:
        return only_date, only_date
    return parse_values("date:dmy", [text])[0], parse_values("date:mdy", [text])[0]
