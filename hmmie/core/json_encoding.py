"""Compact JSON encoding with exact decimals."""

import json
from decimal import Decimal

import msgspec


def _format_decimal(value: Decimal) -> msgspec.Raw | str:
    """Return a finite `value` as a JSON number without an exponent, and any other as a string."""
    return msgspec.Raw(f"{value:f}") if value.is_finite() else str(value)


_ENCODER = msgspec.json.Encoder(enc_hook=str, decimal_format=_format_decimal)


def encode_json(value: object) -> bytes:
    """Encode `value` as UTF-8 JSON. Decimals become numbers with all their digits, and unsupported types strings."""
    try:
        return _ENCODER.encode(value)
    except UnicodeEncodeError, TypeError:
        # Only the standard library escapes lone surrogates and accepts None or a boolean as a key.
        return json.dumps(value, default=str).encode()


def encode_json_line(value: object) -> bytes:
    """Encode `value` as one line of JSON Lines, newline included."""
    return encode_json(value) + b"\n"
