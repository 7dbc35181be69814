"""The word boxes and the page images of a PDF file or a scan."""

from functools import lru_cache

import numpy as np

from hmmie.core.positioned_text import get_layout
from hmmie.db.stored_documents import StoredDocument
from hmmie.web.review.document_response import JsonObject
lazy from hmmie.formats.page_images import render_page

_FRACTION_DECIMALS = 4
_CACHED_IMAGE_COUNT = 16


def build_layout_response(document: StoredDocument) -> JsonObject:
    """Return the size of each page, and each word's offsets, page number and box in fractions of that size."""
    layout = get_layout(document.text)
    if layout is None:
        return {"pages": [], "words": []}
    box_scales = np.tile(layout.page_sizes[layout.pages - 1], 2)
    boxes = (layout.boxes.astype(float) / box_scales).round(_FRACTION_DECIMALS)
    words = zip(layout.offsets.tolist(), layout.pages.tolist(), boxes.tolist(), strict=True)
    return {"pages": layout.page_sizes.tolist(), "words": [[*offsets, page, *box] for offsets, page, box in words]}


@lru_cache(_CACHED_IMAGE_COUNT)
def render_document_page(document: StoredDocument, page_number: int) -> bytes:
    """Return a page of `document` as PNG, or raise `InputError` if its source file is missing or has changed."""
    return render_page(document.source, document.text, page_number)
