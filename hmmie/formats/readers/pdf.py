"""PDF files: the text layer, the filled form fields, and OCR for the pages that are scans."""

import logging
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from typing import NamedTuple

import pypdfium2

from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.limits import MAX_DOCUMENT_BYTES, MAX_IN_MEMORY_BYTES
from hmmie.formats.pages.pdf_document import open_pdf, render_pdf_page
from hmmie.formats.pages.pdf_forms import extract_form_words
from hmmie.formats.pages.pdf_text import extract_drawn_text, extract_text_words
from hmmie.formats.pages.reading_order import BLOCK_SEPARATOR, assemble_text
from hmmie.formats.pages.words import PageWords, merge_page_words
lazy from hmmie.formats.pages.ocr_engine import (
    OCR_INSTALL_HINT,
    compute_content_digest,
    is_ocr_installed,
    recognize_page,
)
lazy from hmmie.formats.pages.ocr_words import convert_recognized_image

logger = logging.getLogger(__name__)

#: The longer side of a page that is rendered for OCR. It gives about 180 pixels an inch for A4.
_OCR_SIDE_PIXELS = 2048
#: A scan may have a text layer of this many words, such as a fax header or a page stamp.
_MAX_STAMP_WORDS = 20
#: A page with a stamp is a scan if one image covers this fraction of it.
_MIN_SCAN_AREA_FRACTION = 0.5
#: OCR replaces a text layer only if it finds this many times as many words.
_MIN_OCR_WORD_RATIO = 2


class _Page(NamedTuple):
    """The content of a page.

    Attributes:
        text_words: The words of the text layer, or those of OCR.
        form_words: The words of the form fields.
        drawn_text: The text layer in drawing order.
        needs_ocr: Whether the page may show text that its text layer lacks.
    """

    text_words: PageWords
    form_words: PageWords
    drawn_text: str
    needs_ocr: bool


def read_pdf(file: InputFile) -> ReadResults:
    """Yield the document of `file`, with an empty line between pages."""
    content = file.read_bytes(MAX_IN_MEMORY_BYTES)
    try:
        text = _read_in_drawing_order(content, file) if file.options.pdf_order == "drawing" else ""
        if not text.strip():
            text = _read_in_reading_order(content, file)
    except pypdfium2.PdfiumError as error:
        raise file.make_error("is corrupt, encrypted or not a PDF; save a copy without a password") from error
    yield file.make_document(text)


def _read_in_drawing_order(content: bytes, file: InputFile) -> str:
    """Return the text layer of `file`, which has `content`, as the models of format 1 were trained on it."""
    with open_pdf(content) as pdf:
        page_texts = [extract_drawn_text(text_page) for _, text_page in _iter_pages(pdf, file)]
    blank_pages = [page_number for page_number, text in enumerate(page_texts, 1) if not text.strip()]
    if 0 < len(blank_pages) < len(page_texts):
        logger.warning("%s: no text on page %s", file.name, ", ".join(map(str, blank_pages)))
    return BLOCK_SEPARATOR.join(page_texts)


def _read_in_reading_order(content: bytes, file: InputFile) -> str:
    """Return the `PositionedText` of `file`, which has `content`."""
    with open_pdf(content) as pdf:
        pages = [_extract_page(page, text_page) for page, text_page in _iter_pages(pdf, file)]
    scan_numbers = [page_number for page_number, page in enumerate(pages, 1) if page.needs_ocr]
    if scan_numbers and is_ocr_installed():
        content_digest = compute_content_digest(content)
        pages = [_recognize_page(page, number, content, content_digest) for number, page in enumerate(pages, 1)]
    elif scan_numbers and not any(page.text_words.texts or page.form_words.texts for page in pages):
        raise file.make_error(f"has no text layer, so it needs OCR; {OCR_INSTALL_HINT}")
    elif scan_numbers:
        page_list = ", ".join(map(str, scan_numbers))
        logger.warning("%s: page %s may be a scan, which needs OCR; %s", file.name, page_list, OCR_INSTALL_HINT)
    page_words = [merge_page_words(page.text_words, page.form_words) for page in pages]
    if not any(words.texts for words in page_words):
        raise file.make_error("has no text on any page; scan it again, or remove it from the inputs")
    drawing_order_text = BLOCK_SEPARATOR.join(page.drawn_text for page in pages)
    return assemble_text(page_words, drawing_order_text if drawing_order_text.strip() else "")


def _iter_pages(
    pdf: pypdfium2.PdfDocument, file: InputFile
) -> Iterator[tuple[pypdfium2.PdfPage, pypdfium2.PdfTextPage]]:
    """Yield each page of `pdf`, which is `file`, with its text layer. Both are closed before the next are opened."""
    character_count = 0
    for page in pdf:
        with closing(page), closing(page.get_textpage()) as text_page:
            character_count += text_page.count_chars()
            if character_count > MAX_DOCUMENT_BYTES:
                raise file.make_size_error(MAX_DOCUMENT_BYTES)
            yield page, text_page


def _extract_page(page: pypdfium2.PdfPage, text_page: pypdfium2.PdfTextPage) -> _Page:
    """Return what `page` holds without OCR."""
    text_words = extract_text_words(page, text_page)
    if text_words.texts:
        needs_ocr = len(text_words.texts) <= _MAX_STAMP_WORDS and _is_covered_by_image(page)
    else:
        needs_ocr = pypdfium2.raw.FPDFPage_CountObjects(page) > 0
    return _Page(text_words, extract_form_words(page), extract_drawn_text(text_page), needs_ocr)


def _is_covered_by_image(page: pypdfium2.PdfPage) -> bool:
    """Return whether an image covers at least `_MIN_SCAN_AREA_FRACTION` of `page`."""
    min_area = _MIN_SCAN_AREA_FRACTION * page.get_width() * page.get_height()
    image_bounds = (image.get_bounds() for image in page.get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE]))
    return any((right - left) * (top - bottom) >= min_area for left, bottom, right, top in image_bounds)


def _recognize_page(page: _Page, page_number: int, content: bytes, content_digest: str) -> _Page:
    """Return `page` with the words that OCR finds in place of its text layer, if it is a scan."""
    if not page.needs_ocr:
        return page
    render_image = partial(render_pdf_page, content, page_number, _OCR_SIDE_PIXELS, draws_annotations=False)
    words = convert_recognized_image(recognize_page(content_digest, page_number, render_image), page.text_words.size)
    if len(words.texts) < _MIN_OCR_WORD_RATIO * len(page.text_words.texts):
        return page
    return page._replace(text_words=words)
