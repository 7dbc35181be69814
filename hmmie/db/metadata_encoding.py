"""The JSON form of `documents.metadata`.

It is an input of `content_hash`, so the text for a given value is part of the database format. If it changed, a
rerun would treat stored documents as changed or new.
"""

import json
import math
from collections.abc import Mapping
from datetime import datetime, time, timedelta
from decimal import Decimal

import msgspec

from hmmie.db.sanitization import sanitize_json

_MAX_COMPACT_DEPTH = 254
_MIN_COMPACT_INTEGER = -(2**63)
_MAX_COMPACT_INTEGER = 2**64 - 1
#: From this magnitude on, a float is written with an exponent, whose sign msgspec would omit.
_MIN_EXPONENT_FORM_FLOAT = 1e16

_ENCODER = msgspec.json.Encoder(enc_hook=str)


class _NoCompactFormError(Exception):
    """The metadata contains a value that only the standard library's format represents."""


def encode_metadata(metadata: Mapping[str, object]) -> str:
    """Encode `metadata` as compact JSON or, if it has no compact form, in the default format of `json.dumps`."""
    try:
        json_text = _ENCODER.encode(_convert_value(metadata, depth=1)).decode()
    except _NoCompactFormError, UnicodeEncodeError:
        json_text = json.dumps(metadata, default=str)
    return sanitize_json(json_text)


def _convert_value(value: object, depth: int) -> object:
    """Return an object that msgspec encodes to the stored form of `value`, which is at nesting level `depth`.

    Raises:
        _NoCompactFormError: For a non-string key, an integer beyond 64 bits, a time with a zone, or deep nesting.
    """
    match value:
        case str() | None:
            return value
        case int() if not _MIN_COMPACT_INTEGER <= value <= _MAX_COMPACT_INTEGER:
            raise _NoCompactFormError
        case float() if type(value) is float and _MIN_EXPONENT_FORM_FLOAT <= abs(value) < math.inf:
            return msgspec.Raw(repr(value))
        case dict() | list() | tuple() if depth > _MAX_COMPACT_DEPTH:
            raise _NoCompactFormError
        case dict():
            if not all(type(key) is str for key in value):
                raise _NoCompactFormError
            return {key: _convert_value(child, depth + 1) for key, child in value.items()}
        case list() | tuple():
            return [_convert_value(child, depth + 1) for child in value]
        case Decimal() if value.is_finite():
            return msgspec.Raw(f"{value:f}")
        case datetime() if type(value) is datetime:
            return value.isoformat()
        case time() if value.tzinfo is not None:
            raise _NoCompactFormError
        case timedelta() | bytes() | bytearray() | set() | frozenset():
            return str(value)
    return value
