"""Labels written as inline tags, as in `<speaker>Ada</speaker>`."""

import logging
import re
from typing import NamedTuple

from hmmie.core.documents import Span

logger = logging.getLogger(__name__)

_TAG_PATTERN = re.compile(r"<(?P<slash>/?)(?P<label>[^\W\d][\w.-]*)>")


class _TagPair(NamedTuple):
    """An opening tag and its closing tag."""

    opening: re.Match[str]
    closing: re.Match[str]


def parse_inline_tags(markup: str, file_name: str) -> tuple[str, list[Span]]:
    """Return `markup` without its paired tags, and a span for each innermost pair. An unpaired tag stays text."""
    pairs = _pair_tags(markup, file_name)
    text, text_offsets = _remove_tags(markup, pairs)
    spans = []
    enclosing_labels = set()
    previous_start = -1
    for opening, closing in pairs:
        if opening.start() < previous_start:
            enclosing_labels.add(opening["label"])
        else:
            spans.append(Span(opening["label"], text_offsets[opening.start()], text_offsets[closing.start()]))
            previous_start = opening.start()
    if enclosing_labels:
        logger.warning("%s: skipped %s, which enclose other labels", file_name, ", ".join(sorted(enclosing_labels)))
    return text, spans


def _pair_tags(markup: str, file_name: str) -> list[_TagPair]:
    """Return the pairs of tags in `markup`, in the order of their closing tags. Labels are case-insensitive."""
    open_tags: dict[str, re.Match[str]] = {}
    pairs = []
    line = 1
    line_offset = 0
    for tag in _TAG_PATTERN.finditer(markup):
        label = tag["label"].casefold()
        if not tag["slash"]:
            open_tags[label] = tag
        elif label in open_tags:
            pairs.append(_TagPair(open_tags.pop(label), tag))
        else:
            line += markup.count("\n", line_offset, tag.start())
            line_offset = tag.start()
            logger.warning("%s, line %d: %s has no opening tag, so it stays text", file_name, line, tag[0])
    return pairs


def _remove_tags(markup: str, pairs: list[_TagPair]) -> tuple[str, dict[int, int]]:
    """Return `markup` without the tags of `pairs`, and a map from each tag's offset in `markup` to that in the text."""
    segments = []
    text_offsets = {}
    markup_offset = 0
    text_length = 0
    for tag_start, tag_end in sorted(tag.span() for pair in pairs for tag in pair):
        segments.append(markup[markup_offset:tag_start])
        text_length += tag_start - markup_offset
        text_offsets[tag_start] = text_length
        markup_offset = tag_end
    segments.append(markup[markup_offset:])
    return "".join(segments), text_offsets
