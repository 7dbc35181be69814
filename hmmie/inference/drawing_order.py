"""Extraction by a model of format 1, which was trained on PDF text in drawing order, from text in reading order."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from hmmie.core.positioned_text import get_layout
from hmmie.core.span_relocation import SpanRelocator
from hmmie.records.mentions import Mentions


def find_in_drawing_order(find: Callable[[Sequence[str]], Mentions], texts: Sequence[str]) -> Mentions:
    """Return the mentions that `find` gives for the drawing order of `texts`, with offsets into `texts`.

    A mention whose words are not adjacent in reading order is dropped, and counts as a probable miss.
    """
    drawn_texts = [(layout.drawing_order_text if (layout := get_layout(text)) else "") or text for text in texts]
    mentions = find(drawn_texts)
    offsets = np.column_stack([mentions.start, mentions.end])
    is_found = np.ones(len(offsets), bool)
    for document_index, (text, drawn_text) in enumerate(zip(texts, drawn_texts, strict=True)):
        if drawn_text is text:
            continue
        relocator = SpanRelocator(drawn_text, text)
        is_covered = np.zeros(len(text), bool)
        for mention_index in range(*mentions.offsets[document_index : document_index + 2]):
            new_offsets = relocator.relocate_span(*offsets[mention_index].tolist())
            if new_offsets is None or is_covered[slice(*new_offsets)].any():
                is_found[mention_index] = False
            else:
                offsets[mention_index] = new_offsets
                is_covered[slice(*new_offsets)] = True
    document_indices = mentions.document_index
    miss_probabilities = mentions.miss_probability.copy()
    missed_cells = (document_indices[~is_found], mentions.field_index[~is_found])
    np.maximum.at(miss_probabilities, missed_cells, mentions.confidence[~is_found])
    order = np.lexsort((offsets[:, 0], document_indices))
    order = order[is_found[order]]
    normalized_surface_texts = mentions.normalized_surface_texts
    return replace(
        mentions,
        texts=texts,
        offsets=document_indices[order].searchsorted(np.arange(len(texts) + 1)),
        field_index=mentions.field_index[order],
        start=offsets[order, 0],
        end=offsets[order, 1],
        confidence=mentions.confidence[order],
        miss_probability=miss_probabilities,
        normalized_surface_texts=normalized_surface_texts and [normalized_surface_texts[index] for index in order],
    )
