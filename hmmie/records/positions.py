"""The pages, boxes and OCR confidences of mentions in texts that have a layout."""

from collections.abc import Iterator
from dataclasses import replace

from hmmie.core.positioned_text import PositionedText
from hmmie.records.mentions import Mentions
lazy from hmmie.core.layout import Layout, Region


def find_mention_regions(mentions: Mentions) -> dict[int, Region]:
    """Return the page and box of each mention that has them, by mention index."""
    return {
        mention_index: region
        for mention_index, layout, start, end in _iter_positioned_mentions(mentions)
        if (region := layout.find_region(start, end))
    }


def apply_ocr_confidence(mentions: Mentions) -> Mentions:
    """Return `mentions` with each confidence multiplied by the lowest OCR confidence of the mention's words."""
    confidences = mentions.confidence.copy()
    for mention_index, layout, start, end in _iter_positioned_mentions(mentions):
        confidences[mention_index] *= layout.get_confidence(start, end)
    return replace(mentions, confidence=confidences)


def _iter_positioned_mentions(mentions: Mentions) -> Iterator[tuple[int, Layout, int, int]]:
    """Yield the index, the layout, the start and the end of each mention whose text has a layout."""
    if PositionedText not in map(type, mentions.texts):
        return
    for document_index, text in enumerate(mentions.texts):
        if isinstance(text, PositionedText):
            for mention_index in range(*mentions.offsets[document_index : document_index + 2]):
                yield mention_index, text.layout, int(mentions.start[mention_index]), int(mentions.end[mention_index])
