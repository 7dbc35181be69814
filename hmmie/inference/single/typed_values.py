"""Parsing of the few probable spans of a typed field, so that all surface forms of one value have the same key."""

from collections.abc import Sequence
from datetime import datetime

from hmmie.inference.single.decoding import ProbableSpans
from hmmie.inference.single.span_features import UNPARSED_FEATURE
from hmmie.records.fields import Field

#: Resolves relative dates. They are only compared with each other, so the timestamp is arbitrary.
_REFERENCE_TIMESTAMP = datetime(2000, 1, 1)


def needs_parsing(field: Field, step_type: str) -> bool:
    """Return whether only the parser can tell which spans of `field` have equal values, since no scanner finds them."""
    return field.value_type != "text" and step_type == "tokens"


def compute_value_key(field: Field, text: str, start: int, end: int) -> int | None:
    """Return a hash of the value of `text[start:end]`, which is valid in this process only, or None if it has none."""
    value = field.parser.parse(text[start:end], text, _REFERENCE_TIMESTAMP).value
    return None if value is None else hash((value,))


def parse_spans(field: Field, texts: Sequence[str], spans: ProbableSpans) -> None:
    """Replace the keys of the `spans` of `field` in `texts` by those of their values, and mark the unparsed spans."""
    is_listed = spans.is_listed
    document_indices = is_listed.nonzero()[0].tolist()
    locations = zip(document_indices, spans.starts[is_listed].tolist(), spans.ends[is_listed].tolist(), strict=True)
    value_keys = [compute_value_key(field, texts[index], start, end) for index, start, end in locations]
    span_keys = spans.keys[is_listed].tolist()
    spans.keys[is_listed] = [
        span_key if value_key is None else value_key for span_key, value_key in zip(span_keys, value_keys, strict=True)
    ]
    spans.features[is_listed, UNPARSED_FEATURE] = [value_key is None for value_key in value_keys]
