"""JSON Lines, or one JSON array, with a document in each record."""

import logging

from hmmie.core.errors import InputError
from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.parsers.columns import DocumentColumns, Record, select_columns
from hmmie.formats.parsers.json_labels import (
    find_label_keys,
    find_unread_label_key,
    flatten_record,
    log_skipped_lines,
    parse_spans,
    pop_labels,
)
from hmmie.formats.parsers.json_values import iter_json_values
from hmmie.formats.parsers.timestamps import TimestampColumn

logger = logging.getLogger(__name__)

_MAX_CACHED_SCHEMAS = 100

#: The document columns and the label keys of the records that have the same keys.
type _Schema = tuple[DocumentColumns, list[str]]


def read_json_records(file: InputFile) -> ReadResults:
    """Yield the document or the error of each record. With `labels`, records that are not training data are skipped."""
    timestamps = TimestampColumn()
    return timestamps.buffer_pending(_build_documents(file, timestamps))


def _build_documents(file: InputFile, timestamps: TimestampColumn) -> ReadResults:
    """Yield the results of `read_json_records`, some of whose timestamps may still be pending."""
    schemas: dict[tuple[str, ...], _Schema] = {}
    skipped_lines = []
    unread_label_key = None
    for line, value in iter_json_values(file):
        try:
            record = value if type(value) is dict and "text" in value else _flatten_value(value, file, line)
            keys = tuple(record)
            if keys not in schemas:
                if len(schemas) == _MAX_CACHED_SCHEMAS:
                    schemas.clear()
                schemas[keys] = _infer_schema(record, file, line)
            columns, label_keys = schemas[keys]
            labels = pop_labels(record, label_keys) if label_keys else {}
            document = columns.build_document(record, file.name, line, timestamps)
            if file.options.labels:
                spans = parse_spans(labels, document)
                if spans is None:
                    skipped_lines.append(line)
                    continue
                document.spans = spans
                if record and not spans and not unread_label_key:
                    unread_label_key = _log_unread_labels(record, document.location)
            yield document
        except InputError as error:
            yield error
    log_skipped_lines(file.name, skipped_lines)


def _flatten_value(value: object, file: InputFile, line: int) -> Record:
    """Return the record of the JSON `value` at `line`, or raise `InputError` if it has none."""
    if isinstance(value, InputError):
        raise value
    record = flatten_record(value)
    if record is None:
        raise file.make_error('is not a record; write {"text": ...}', line)
    return record


def _infer_schema(record: Record, file: InputFile, line: int) -> _Schema:
    """Return the schema of `record`, which is at `line` of `file`."""
    label_keys = find_label_keys(list(record))
    other_keys = [key for key in record if key not in label_keys]
    return select_columns(other_keys, [record], file.options, file.format_location(line)), label_keys


def _log_unread_labels(metadata: Record, location: str) -> str | None:
    """Warn about a key of `metadata` that resembles labels, and return it. Return None if there is none."""
    key = find_unread_label_key(metadata)
    if key:
        logger.warning('%s: the labels in %r are not understood; write them as "spans"', location, key)
    return key
