"""The charsets that mail, HTML and XML declare, as the WHATWG Encoding Standard defines them."""

import codecs

lazy import webencodings

#: Python's codecs for the WHATWG decoders that accept more than the codec of the same name.
_SUPERSET_CODECS = frozendict({"gbk": "gb18030", "iso2022_jp": "iso2022_jp_ext"})
_JIS_CODECS = ("iso2022_jp_ext", "euc_jp")
_JIS_EXTENSION_HANDLER = "hmmie.jis_extension"


def find_codec(label: str) -> str | None:
    """Return the codec for a charset `label` in the WHATWG table or, failing that, in Python's. None if unknown."""
    if not label.isascii():
        return None
    try:
        encoding = webencodings.lookup(label)
        is_supported = encoding and encoding.name not in ("replacement", "x-user-defined")
        codec = encoding.codec_info.name if is_supported else codecs.lookup(label).name
        # Codecs that are not character encodings, such as base64 and idna, raise here.
        b"a".decode(codec, "replace")
    except LookupError, ValueError:
        return None
    return _SUPERSET_CODECS.get(codec, codec)


def decode_declared(content: bytes, codec: str) -> str:
    """Decode `content` with a `codec` from `find_codec`. Invalid bytes become U+FFFD, as in a browser."""
    return content.decode(codec, _JIS_EXTENSION_HANDLER if codec in _JIS_CODECS else "replace")


def _decode_jis_extension(error: UnicodeError) -> tuple[str, int]:
    """Decode a NEC or IBM extension of JIS X 0208, such as "①". WHATWG includes them; Python only does in cp932."""
    assert isinstance(error, UnicodeDecodeError)
    indices = [(byte & 0x7F) - 0x21 for byte in error.object[error.start : error.start + 2]]
    if len(indices) < 2 or not all(0 <= index < 94 for index in indices):
        return "\ufffd", error.end
    # The pointer arithmetic of the EUC-JP decoder and the Shift_JIS encoder in the WHATWG Encoding Standard.
    row_index, cell_index = indices
    lead, trail = divmod(94 * row_index + cell_index, 188)
    shift_jis = bytes([lead + (0x81 if lead < 0x1F else 0xC1), trail + (0x40 if trail < 0x3F else 0x41)])
    return shift_jis.decode("cp932", "replace")[0], error.start + 2


codecs.register_error(_JIS_EXTENSION_HANDLER, _decode_jis_extension)
