"""Scans and photographs in JPEG, PNG and TIFF files, which are read by OCR."""

from functools import partial

from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.limits import MAX_IN_MEMORY_BYTES
from hmmie.formats.pages.images import count_image_pages, load_image_page
from hmmie.formats.pages.ocr_engine import OCR_INSTALL_HINT, compute_content_digest, is_ocr_installed, recognize_page
from hmmie.formats.pages.ocr_words import convert_recognized_image
from hmmie.formats.pages.reading_order import assemble_text


def read_image(file: InputFile) -> ReadResults:
    """Yield the document of `file`, with its layout in pixels."""
    content = file.read_bytes(MAX_IN_MEMORY_BYTES)
    page_count = count_image_pages(content, file.name)
    if not is_ocr_installed():
        raise file.make_error(f"is an image, which needs OCR; {OCR_INSTALL_HINT}")
    content_digest = compute_content_digest(content)
    recognized_images = [
        recognize_page(content_digest, page_number, partial(load_image_page, content, file.name, page_number))
        for page_number in range(1, page_count + 1)
    ]
    text = assemble_text(list(map(convert_recognized_image, recognized_images)))
    if not text:
        raise file.make_error("has no text that OCR can read; scan it again, or remove it from the inputs")
    yield file.make_document(text)
