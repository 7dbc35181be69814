"""Access to PDFium, and the coordinates of a displayed page."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np
import pypdfium2
lazy from PIL.Image import Image

from hmmie.formats.pages.words import MAX_COORDINATE, RIGHT, rotate_boxes

#: PDFium is not thread-safe, even on different files.
_PDFIUM_LOCK = threading.RLock()
_DEGREES_PER_QUARTER_TURN = 90


@contextmanager
def open_pdf(content: bytes) -> Iterator[pypdfium2.PdfDocument]:
    """Open the PDF file with `content`. No other thread uses PDFium until the block exits.

    Raises:
        PdfiumError: If the file is corrupt or encrypted.
    """
    with _PDFIUM_LOCK, pypdfium2.PdfDocument(content) as pdf:
        if pdf.get_formtype() == pypdfium2.raw.FORMTYPE_ACRO_FORM:
            pdf.init_forms()
        yield pdf


def render_pdf_page(content: bytes, page_number: int, max_side_pixels: int, *, draws_annotations: bool = True) -> Image:
    """Return an RGB image of page `page_number`, counted from 1, whose longer side has `max_side_pixels`."""
    with open_pdf(content) as pdf, closing(pdf[page_number - 1]) as page:
        scale = max_side_pixels / max(page.get_size())
        with closing(page.render(scale, draw_annots=draws_annotations, may_draw_forms=draws_annotations)) as bitmap:
            return bitmap.to_pil().convert("RGB")


def get_quarter_turns(page: pypdfium2.PdfPage) -> int:
    """Return the number of clockwise quarter turns with which `page` is displayed."""
    return page.get_rotation() // _DEGREES_PER_QUARTER_TURN


def convert_rectangles(rectangles: np.ndarray, page: pypdfium2.PdfPage) -> np.ndarray:
    """Return the boxes on the displayed `page` of PDFium's `FS_RECTF` `rectangles`. Both have shape (count, 4)."""
    left, bottom, right, top = page.get_bbox()
    # The y axis of a PDF points up.
    corners = np.vstack([[left, top, right, bottom], rectangles]).reshape(-1, 2, 2) * [1, -1]
    # Unlike `clip`, these functions also replace NaN.
    corners = np.fmax(np.fmin(corners, MAX_COORDINATE), -MAX_COORDINATE)
    boxes = np.hstack([np.minimum(corners[:, 0], corners[:, 1]), np.maximum(corners[:, 0], corners[:, 1])])
    boxes = rotate_boxes(boxes, get_quarter_turns(page))
    return boxes[1:] - np.tile(boxes[0, :RIGHT], 2)
