"""The words of the filled form fields and text annotations of a PDF page, which its text layer lacks."""

import ctypes
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pypdfium2
from pypdfium2 import raw

from hmmie.formats.pages.pdf_document import convert_rectangles
from hmmie.formats.pages.words import PageWords, Run

#: The text of a selected check box or radio button.
_CHECK_MARK = "☒"
#: PDFium does not report where a field draws its value, so it is set in lines of at most this height, in points.
_MAX_LINE_HEIGHT = 13.0
#: The assumed width of a character, in line heights.
_CHARACTER_WIDTH = 0.45
_INVISIBLE_FLAGS = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_BUTTON_TYPES = (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
_WORD_PATTERN = re.compile(r"\S+")


def extract_form_words(page: pypdfium2.PdfPage) -> PageWords:
    """Return the words of the visible annotations of `page`, with estimated boxes inside those of the annotations."""
    texts: list[str] = []
    boxes = []
    runs = []
    for value, (left, top, right, bottom) in _iter_annotations(page):
        lines = [line.strip() for line in value.splitlines() if line.strip()]
        line_height = min(_MAX_LINE_HEIGHT, (bottom - top) / len(lines))
        character_width = min(_CHARACTER_WIDTH * line_height, (right - left) / max(map(len, lines)))
        line_top = top if len(lines) > 1 else (top + bottom - line_height) / 2
        for line in lines:
            line_bottom = line_top + line_height
            first_index = len(texts)
            for word in _WORD_PATTERN.finditer(line):
                texts.append(word[0])
                word_left, word_right = (left + offset * character_width for offset in word.span())
                boxes.append((word_left, line_top, word_right, line_bottom))
            runs.append(Run(left, line_top, word_right, line_bottom, range(first_index, len(texts))))
            line_top = line_bottom
    return PageWords(page.get_size(), texts, np.reshape(boxes, (-1, 4)), np.ones(len(texts)), runs)


def _iter_annotations(page: pypdfium2.PdfPage) -> Iterator[tuple[str, list[float]]]:
    """Yield the text and the box of each annotation of `page` that displays text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        rectangle = raw.FS_RECTF()
        try:
            value = _get_displayed_text(annotation, page.pdf.formenv)
            raw.FPDFAnnot_GetRect(annotation, rectangle)
        finally:
            raw.FPDFPage_CloseAnnot(annotation)
        if value.strip() and rectangle.top != rectangle.bottom:
            edges = np.array([[rectangle.left, rectangle.top, rectangle.right, rectangle.bottom]])
            yield value, convert_rectangles(edges, page)[0].tolist()


def _get_displayed_text(annotation: Any, form: pypdfium2.PdfFormEnv | None) -> str:
    """Return the text that `annotation` displays, or "". `form` is None if the file declares no form."""
    subtype = raw.FPDFAnnot_GetSubtype(annotation)
    if raw.FPDFAnnot_GetFlags(annotation) & _INVISIBLE_FLAGS:
        return ""
    if subtype == raw.FPDF_ANNOT_FREETEXT:
        return _read_string(partial(raw.FPDFAnnot_GetStringValue, annotation, b"Contents"))
    if subtype != raw.FPDF_ANNOT_WIDGET:
        return ""
    field_type = raw.FPDFAnnot_GetFormFieldType(form, annotation) if form else -1
    if field_type < 0:
        # Merging files often drops the form and leaves its widgets. The value of a button is a name, not a string.
        is_text = raw.FPDFAnnot_GetValueType(annotation, b"V") == raw.FPDF_OBJECT_STRING
        return _read_string(partial(raw.FPDFAnnot_GetStringValue, annotation, b"V")) if is_text else ""
    if field_type in _BUTTON_TYPES:
        return _CHECK_MARK if raw.FPDFAnnot_IsChecked(form, annotation) else ""
    for index in range(raw.FPDFAnnot_GetOptionCount(form, annotation)):
        if raw.FPDFAnnot_IsOptionSelected(form, annotation, index):
            return _read_string(partial(raw.FPDFAnnot_GetOptionLabel, form, annotation, index))
    if raw.FPDFAnnot_GetFormFieldFlags(form, annotation) & raw.FPDF_FORMFLAG_TEXT_PASSWORD:
        return ""
    return _read_string(partial(raw.FPDFAnnot_GetFormFieldValue, form, annotation))


def _read_string(fill_buffer: Callable[[Any, int], int]) -> str:
    """Return the UTF-16 string of a PDFium function that takes a buffer and its size, and returns the size it needs."""
    byte_count = fill_buffer(None, 0)
    buffer = ctypes.create_string_buffer(byte_count)
    fill_buffer(ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), byte_count)
    return buffer.raw.decode("utf-16-le", "replace").rstrip("\0")
