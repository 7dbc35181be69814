"""brat's standoff format: a `.ann` file next to each `.txt` file."""

import logging
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from hmmie.core.documents import Span
from hmmie.core.messages import quote_text
from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.parsers.offsets import convert_offsets

logger = logging.getLogger(__name__)

_ENTITY_PATTERN = re.compile(
    r"(?s)T\S*\s+(?P<label>\S+) (?P<offsets>\d{1,12} \d{1,12}(?:;\d{1,12} \d{1,12})*)(?:\s(?P<text>.*))?"
)


class _Entity(NamedTuple):
    """The entity at `line` of an annotation file. Its `text` is "" if the line omits it."""

    line: int
    text: str
    fragments: list[Span]


def read_brat(annotation_file: InputFile) -> ReadResults:
    """Yield the document of the `.txt` file next to `annotation_file`."""
    text_file = annotation_file.open_sibling(".txt")
    if text_file is None:
        raise annotation_file.make_error("has no .txt file of the same name; put both in one directory")
    with text_file.stream:
        text = text_file.read_text()
    spans = parse_entities(annotation_file, text) if annotation_file.options.labels else []
    yield text_file.make_document(text, spans)


def parse_entities(annotation_file: InputFile, text: str) -> list[Span]:
    """Return the entities of `text`. Notes, attributes, events and relations are skipped."""
    with annotation_file.report_undecodable_lines():
        entities = list(_iter_entities(annotation_file))
    converted_fragments, _ = convert_offsets([fragment for entity in entities for fragment in entity.fragments], text)
    remaining_fragments = iter(converted_fragments)
    spans = []
    for entity in entities:
        fragments = list(islice(remaining_fragments, len(entity.fragments)))
        covered_text = " ".join(text[fragment.start : fragment.end] for fragment in fragments)
        if entity.text and covered_text.split() != entity.text.split():
            message = f"the offsets do not match {quote_text(entity.text)} in the text; correct them"
            raise annotation_file.make_error(message, entity.line)
        entity_spans = _merge_fragments(fragments, text)
        if len(entity_spans) > 1:
            location = annotation_file.format_location(entity.line)
            logger.warning("%s: words separate the fragments, so each is a span", location)
        spans += entity_spans
    return spans


def _iter_entities(annotation_file: InputFile) -> Iterator[_Entity]:
    """Yield the entities of `annotation_file`, with their offsets as written."""
    for line, line_text in enumerate(annotation_file.iter_lines(), 1):
        if not line_text.startswith("T"):
            continue
        entity = _ENTITY_PATTERN.fullmatch(line_text.rstrip("\r\n"))
        if not entity:
            raise annotation_file.make_error("is not an entity; write an id, a tab, then LABEL START END", line)
        entity_text = entity["text"] or ""
        fragments = []
        text_offset = 0
        for offsets in entity["offsets"].split(";"):
            start, end = map(int, offsets.split())
            fragments.append(Span(entity["label"], start, end, entity_text[text_offset : text_offset + end - start]))
            # The text of the entity has a space between its fragments.
            text_offset += end - start + 1
        yield _Entity(line, entity_text, fragments)


def _merge_fragments(fragments: list[Span], text: str) -> list[Span]:
    """Merge consecutive `fragments` that only whitespace separates."""
    spans = fragments[:1]
    for fragment in fragments[1:]:
        previous_end = spans[-1].end
        if fragment.start < previous_end or text[previous_end : fragment.start].strip():
            spans.append(fragment)
        else:
            spans[-1] = spans[-1]._replace(end=fragment.end)
    return spans
