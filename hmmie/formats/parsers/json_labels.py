"""Labels in JSON: hmmie's format, and those of Prodigy, spaCy, doccano, Label Studio and Hugging Face."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from hmmie.core.documents import Document, Span
from hmmie.core.errors import InputError
from hmmie.core.messages import quote_text
from hmmie.formats.parsers.columns import TEXT_COLUMN_NAMES, Record, find_column
from hmmie.formats.parsers.label_studio import convert_regions, is_region, select_regions
from hmmie.formats.parsers.offsets import UTF16_UNITS, contradicts_own_text, convert_offsets
from hmmie.formats.parsers.tagged_tokens import TAG_PATTERN, decode_tags, join_tokens

logger = logging.getLogger(__name__)

#: Keys that annotation tools write next to the labels, and that are neither labels nor metadata.
_AUXILIARY_KEYS = frozenset({"predictions", "drafts", "tokens"})
_LABEL_KEYS = frozenset({"spans", "entities", "ents", "label", "labels", "annotations", *_AUXILIARY_KEYS})
#: Keys that may hold a tag for each token.
_TAG_KEYS = ("ner_tags", "ner", "tags", "labels", "label", "entities", "ents")

# The synonymous keys of a span object, in lower case.
_START_KEYS = ("start_offset", "start", "start_char", "startoffset", "begin")
_END_KEYS = ("end_offset", "end", "end_char", "endoffset")
_LABEL_NAME_KEYS = ("label", "labels", "entity_group", "entity", "type", "tag")

#: Matches the start of a list of span objects or triples in a table cell.
_SPAN_LIST_PATTERN = re.compile(r"\s*\[\s*[\[({]")
_SPAN_FORMAT_HINT = 'write "spans": [{"start": 0, "end": 4, "label": "name"}]'
_MAX_LISTED_LINES = 20


def flatten_record(value: Any) -> Record | None:
    """Return JSON `value` as a record with its text at the top level, or None if it is not a record."""
    if type(value) is dict:
        if "text" in value:
            return value
        if type(value.get("data")) is dict:
            return {"id": value.get("id"), **value["data"], "annotations": value.get("annotations", [])}
        if _is_string_list(value.get("tokens")) and not find_column(list(value), TEXT_COLUMN_NAMES):
            return _add_joined_tokens(value)
        return value
    match value:
        case [str() as text, dict() as annotations]:
            record = {"text": text, "ents": annotations.get("entities", []), "tokens": annotations.get("words", [])}
            return record | {"spans": annotations["spans"]} if "spans" in annotations else record
    return None


def _add_joined_tokens(record: Record) -> Record:
    """Return `record` with its joined tokens as "text", unless another value already contains all of them."""
    for value in record.values():
        if type(value) is str and all(token in value for token in record["tokens"]):
            return record
    return record | {"text": join_tokens(record["tokens"])}


def _is_string_list(value: Any) -> bool:
    """Return whether `value` is a non-empty list of strings."""
    return type(value) is list and bool(value) and all(type(item) is str for item in value)


def find_label_keys(keys: Sequence[str]) -> list[str]:
    """Return those of a record's `keys` that may hold labels."""
    is_json_min = "annotation_id" in keys
    return [key for key in keys if key.lower() in _LABEL_KEYS or (is_json_min and key == "ner")]


def pop_labels(record: Record, label_keys: list[str]) -> Record:
    """Remove and return the lists of labels. A class label of the whole document stays in `record`, as metadata."""
    return {key.lower(): record.pop(key) for key in label_keys if type(record[key]) is list or key.lower() == "spans"}


def pop_label_cells(record: Record, label_keys: list[str], location: str) -> Record:
    """Remove and return the cells of a table row that hold a list of spans, nested or as JSON."""
    labels = {}
    for key in label_keys:
        cell = record.get(key)
        if isinstance(cell, list) and all(isinstance(span, dict | list) for span in cell):
            labels[key.lower()] = record.pop(key)
        elif isinstance(cell, str) and _SPAN_LIST_PATTERN.match(cell):
            try:
                labels[key.lower()] = msgspec.json.decode(record.pop(key))
            except msgspec.DecodeError, RecursionError, UnicodeError:
                raise InputError(f"{location}: the labels in {key!r} are not valid JSON; {_SPAN_FORMAT_HINT}") from None
    return labels


def find_unread_label_key(metadata: Mapping[str, Any]) -> str | None:
    """Return a key of `metadata` whose value resembles labels, or None."""
    for key, value in metadata.items():
        if type(value) is not list and type(value) is not dict:
            continue
        match value:
            case [[int(), int(), str(), *_], *_] | {"entities": [_, *_]} | {"spans": [_, *_]}:
                return key
            case [dict() as item, *_] if item.keys() & {*_START_KEYS, "points", "offsets"}:
                return key
            case [str(), *_] if _are_tags(value):
                return key
    return None


def log_skipped_lines(source: str, lines: list[int]) -> None:
    """Warn that the records at `lines` of `source`, if there are any, are not training data."""
    if not lines:
        return
    listed_lines = ", ".join(map(str, lines[:_MAX_LISTED_LINES]))
    if len(lines) > _MAX_LISTED_LINES:
        listed_lines += ", ..."
    logger.warning("%s, line %s: skipped %d rejected, cancelled or unlabelled", source, listed_lines, len(lines))


def parse_spans(labels: Record, document: Document) -> list[Span] | None:
    """Return the spans in `labels`, or None if `document` is rejected, cancelled or unlabelled.

    Raises:
        InputError: If the labels are not understood, or contradict the text.
    """
    metadata = document.metadata
    is_rejected = metadata.get("answer") in ("reject", "ignore") or metadata.get("was_cancelled")
    if is_rejected or not metadata.get("annotation_id", True):
        return None
    if not labels and not metadata:
        return []
    try:
        item_lists = _collect_items(labels, document)
        if item_lists is None:
            return None
        spans = [span for key, items in item_lists.items() for span in _parse_items(key, items, document)]
        return spans if spans or "spans" in labels else _parse_token_tags(labels, document)
    except InputError:
        raise
    except (TypeError, ValueError, LookupError, AttributeError, OverflowError) as error:
        raise InputError(f"{document.location}: has a label that cannot be read; {_SPAN_FORMAT_HINT}") from error


def _collect_items(labels: Record, document: Document) -> dict[str, list[Any]] | None:
    """Return the span objects and triples in `labels` by key, or None if every annotation is cancelled."""
    if "annotations" in labels and all("result" in annotation for annotation in labels["annotations"]):
        regions = select_regions(labels["annotations"])
        return None if regions is None else {"regions": convert_regions(regions, document.text, document.location)}
    if "annotation_id" in document.metadata:
        # JSON-MIN has the regions under the name that the project gave them.
        values = [value for key, value in {**document.metadata, **labels}.items() if key not in _AUXILIARY_KEYS]
        if regions := [item for value in values if type(value) is list for item in value if is_region(item)]:
            return {"regions": convert_regions(regions, document.text, document.location)}
    item_lists = {}
    for key in sorted(labels.keys() - _AUXILIARY_KEYS):
        items = labels[key] or []
        if type(items) is dict:
            # spaCy's span groups.
            items = [item for group in items.values() for item in group]
        # Outside "spans", a string or a number is a class of the whole document or the tag of a token.
        item_lists[key] = [item for item in items if key == "spans" or not isinstance(item, str | int)]
    return item_lists


def _parse_items(key: str, items: list[Any], document: Document) -> list[Span]:
    """Return the spans of `items`, which are triples or objects under `key`, with offsets in code points."""
    spans = []
    is_doccano = False
    for item in items:
        if isinstance(item, list):
            start, end, label = item[:3]
            spans.append(_make_span(label, start, end, ""))
            is_doccano = key in ("label", "labels")
        elif span := _parse_span_object(item, document):
            spans.append(span)
            is_doccano = "start_offset" in item
    return _align_spans(spans, document, is_doccano) if spans else []


def _parse_span_object(item: Record, document: Document) -> Span | None:
    """Return the span of `item`, or None if it is rejected or has no label."""
    item = {name.lower(): value for name, value in item.items()}
    if item.get("answer") == "reject":
        return None
    start = _get_first_value(item, _START_KEYS)
    label = _get_first_value(item, _LABEL_NAME_KEYS)
    if label == []:
        logger.warning("%s: skipped the span at %s, which has no label", document.location, start)
        return None
    label = label[0] if type(label) is list else label
    return _make_span(label, start, _get_first_value(item, _END_KEYS), str(item.get("text") or ""))


def _get_first_value(item: Record, keys: Sequence[str]) -> Any:
    """Return the value of the first of `keys` that `item` has, or raise `KeyError`."""
    for key in keys:
        if key in item:
            return item[key]
    raise KeyError(keys[0])


def _make_span(label: Any, start: Any, end: Any, span_text: str) -> Span:
    """Return a span of JSON values, or raise `ValueError` if the label is blank or an offset is not an integer."""
    if not isinstance(label, str | int) or not str(label).strip() or float(start) % 1 or float(end) % 1:
        raise ValueError(f"invalid span {label!r}, {start!r}, {end!r}")
    return Span(str(label), int(start), int(end), span_text)


def _align_spans(spans: list[Span], document: Document, is_doccano: bool) -> list[Span]:
    """Return `spans` with offsets in code points, or raise `InputError` if one contradicts its own text."""
    text = document.text
    if text.isascii() and "\r" not in text and not any(span.text for span in spans):
        return spans
    spans, convention = convert_offsets(spans, text, UTF16_UNITS if is_doccano else None)
    if convention not in (None, UTF16_UNITS):
        logger.warning("%s: corrected offsets that count %s", document.location, convention.description)
    for span in spans:
        if contradicts_own_text(span, text):
            raise InputError(
                f"{document.location}: the {span.label} span {quote_text(span.text)} has the offsets of "
                f"{quote_text(text[span.start : span.end])}; correct them"
            )
    return spans


def _are_tags(values: list[Any]) -> bool:
    """Return whether `values` are token tags, of which at least one marks a span."""
    return all(type(value) is str and TAG_PATTERN.fullmatch(value) for value in values) and set(values) != {"O"}


def _parse_token_tags(labels: Record, document: Document) -> list[Span]:
    """Return the spans of a list with a tag for each token, as Hugging Face datasets and spaCy have them."""
    for key in _TAG_KEYS:
        tags = labels.get(key) or document.metadata.get(key)
        if not tags or type(tags) is not list:
            continue
        tokens = labels.get("tokens") or document.metadata.get("words")
        is_per_token = key == "ner_tags" or (type(tokens) is list and len(tags) == len(tokens) > 1)
        if _are_tags(tags):
            return _decode_token_tags(tokens if _is_string_list(tokens) else document.text.split(), tags, document)
        if is_per_token and all(type(tag) is int for tag in tags):
            raise InputError(
                f"{document.location}: the labels in {key!r} are numbers, whose names are not in the file; "
                "export the names, such as B-name and O"
            )
        if is_per_token and "O" in tags:
            prefixed_tags = [tag if TAG_PATTERN.fullmatch(tag) else f"I-{tag}" for tag in tags]
            return _decode_token_tags(tokens or document.text.split(), prefixed_tags, document)
    return []


def _decode_token_tags(tokens: Any, tags: list[str], document: Document) -> list[Span]:
    """Return the spans that `tags` mark on `tokens`, or raise `InputError` if they do not match the text."""
    try:
        return decode_tags(document.text, tokens, tags)
    except ValueError:
        raise InputError(
            f"{document.location}: its {len(tags)} tags do not match the tokens of its text; "
            'add "tokens", with a part of the text for each tag'
        ) from None
