"""The output of other OCR programs: hOCR, ALTO and the TSV of Tesseract."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from statistics import median
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from selectolax.lexbor import LexborHTMLParser, LexborNode

from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.limits import MAX_HTML_NESTING_DEPTH, MAX_IN_MEMORY_BYTES
from hmmie.formats.pages.reading_order import assemble_text
from hmmie.formats.pages.words import MAX_COORDINATE, PageWords, Run
from hmmie.formats.parsers.html_nesting import exceeds_nesting_depth
from hmmie.formats.parsers.xml_events import iter_xml_events

_HOCR_BOX_PATTERN = re.compile(r"\bbbox((?:\s+-?[\d.]+){4})")
_HOCR_CONFIDENCE_PATTERN = re.compile(r"\bx_wconf\s+([\d.]+)")
_HOCR_LINE_SELECTOR = ".ocr_line, .ocrx_line, .ocr_header, .ocr_caption, .ocr_textfloat"
#: The values of the `level` column of Tesseract's rows for a page and for a word, and the number of columns.
_TSV_PAGE_LEVEL = "1"
_TSV_WORD_LEVEL = "5"
_TSV_COLUMN_COUNT = 12
_PERCENT = 100
#: These programs measure the ink of a word. The height of a line, as a PDF reports it, is this much greater.
_LINE_HEIGHT_FACTOR = 1.3


class _Word(NamedTuple):
    """A word, or a line of an hOCR file that has no word elements."""

    text: str
    left: float
    top: float
    right: float
    bottom: float
    confidence: float


class _Page(NamedTuple):
    """The width and height of a page, which are 0 if the file omits them, and the words of each line."""

    size: tuple[float, float]
    lines: list[list[_Word]]


def read_hocr(file: InputFile) -> ReadResults:
    """Yield the document of an hOCR file."""
    return _read_pages(file, _parse_hocr)


def read_alto(file: InputFile) -> ReadResults:
    """Yield the document of an ALTO file, with its layout in the file's measurement unit."""
    return _read_pages(file, _parse_alto)


def read_tesseract_tsv(file: InputFile) -> ReadResults:
    """Yield the document of a TSV file of Tesseract."""
    return _read_pages(file, _parse_tsv)


def _read_pages(file: InputFile, parse_pages: Callable[[InputFile], Iterator[_Page]]) -> ReadResults:
    """Yield the document of the pages that `parse_pages` finds in `file`."""
    pages = [_build_page_words(page) for page in parse_pages(file)]
    if not any(page.texts for page in pages):
        raise file.make_error("has no recognized words; run OCR again, or remove it from the inputs")
    yield file.make_document(assemble_text(pages))


def _parse_numbers(texts: list[str], file: InputFile, line: int | None = None) -> list[float]:
    """Return `texts` as numbers, or raise `InputError` at `line` of `file` if one is invalid or out of range."""
    try:
        numbers = list(map(float, texts))
    except ValueError:
        numbers = [math.nan]
    if not all(abs(number) <= MAX_COORDINATE for number in numbers):
        raise file.make_error("has a word whose position or confidence is not a number in range; run OCR again", line)
    return numbers


def _parse_hocr(file: InputFile) -> Iterator[_Page]:
    """Yield the pages of an hOCR file."""
    source = file.read_markup(MAX_IN_MEMORY_BYTES)
    if exceeds_nesting_depth(source, MAX_HTML_NESTING_DEPTH):
        raise file.make_error(f"is nested beyond the limit of {MAX_HTML_NESTING_DEPTH} levels; run OCR again")
    # An empty XHTML title would enclose the rest of the file in HTML.
    for page in LexborHTMLParser(re.sub(r"<title\s*/>", "", source)).css(".ocr_page"):
        words_by_line: dict[int, list[_Word]] = defaultdict(list)
        if word_nodes := page.css(".ocrx_word"):
            for node in word_nodes:
                words_by_line[(node.parent or node).mem_id].append(_parse_hocr_word(node, file))
        else:
            words_by_line |= {node.mem_id: [_parse_hocr_word(node, file)] for node in page.css(_HOCR_LINE_SELECTOR)}
        page_box = _HOCR_BOX_PATTERN.search(page.attributes.get("title") or "")
        width, height = _parse_numbers(page_box[1].split()[2:], file) if page_box else (0, 0)
        yield _Page((width, height), list(words_by_line.values()))


def _parse_hocr_word(node: LexborNode, file: InputFile) -> _Word:
    """Return the text of `node` with the box and the confidence in its title."""
    title = node.attributes.get("title") or ""
    box = _HOCR_BOX_PATTERN.search(title)
    confidence = _HOCR_CONFIDENCE_PATTERN.search(title)
    number_texts = [*(box[1].split() if box else [""]), confidence[1] if confidence else str(_PERCENT)]
    left, top, right, bottom, percentage = _parse_numbers(number_texts, file)
    text = "".join(node.text().split()) if node.css_first(".ocrx_cinfo") else node.text()
    return _Word(text, left, top, right, bottom, percentage / _PERCENT)


def _parse_alto(file: InputFile) -> Iterator[_Page]:
    """Yield the pages of an ALTO file."""
    for is_start, tag, element in iter_xml_events([file.read_markup(MAX_IN_MEMORY_BYTES).lstrip()], file):
        if tag == "Page" and not is_start:
            width, height = _parse_numbers([element.get("WIDTH", "0"), element.get("HEIGHT", "0")], file)
            lines = [
                [_parse_alto_word(word, file) for word in line.iterfind("{*}String")]
                for line in element.iterfind(".//{*}TextLine")
            ]
            yield _Page((width, height), lines)


def _parse_alto_word(element: Element, file: InputFile) -> _Word:
    """Return the word of a `String` element."""
    number_texts = [*(element.get(name, "") for name in ("HPOS", "VPOS", "WIDTH", "HEIGHT")), element.get("WC", "1")]
    left, top, width, height, confidence = _parse_numbers(number_texts, file)
    hyphen = "-" if element.get("SUBS_TYPE") == "HypPart1" else ""
    return _Word(element.get("CONTENT", "") + hyphen, left, top, left + width, top + height, confidence)


def _parse_tsv(file: InputFile) -> Iterator[_Page]:
    """Yield the pages of a TSV file of Tesseract, which quotes no cell."""
    sizes: dict[str, tuple[float, float]] = {}
    lines_by_page: dict[str, dict[tuple[str, ...], list[_Word]]] = defaultdict(lambda: defaultdict(list))
    for line, row in enumerate(file.iter_lines(), 1):
        cells = row.rstrip("\r\n").split("\t", _TSV_COLUMN_COUNT - 1)
        cells += [""] * (_TSV_COLUMN_COUNT - len(cells))
        level, page_id, block_id, paragraph_id, line_id, _, *number_texts, text = cells
        if level not in (_TSV_PAGE_LEVEL, _TSV_WORD_LEVEL):
            continue
        left, top, width, height, percentage = _parse_numbers(number_texts, file, line)
        page_lines = lines_by_page[page_id]
        if level == _TSV_PAGE_LEVEL:
            sizes[page_id] = (width, height)
        else:
            word = _Word(text, left, top, left + width, top + height, percentage / _PERCENT)
            page_lines[block_id, paragraph_id, line_id].append(word)
    for page_id, page_lines in lines_by_page.items():
        yield _Page(sizes.get(page_id, (0, 0)), list(page_lines.values()))


def _build_page_words(page: _Page) -> PageWords:
    """Return the words of `page`, with a run for each part of a line between gaps that are wider than it is high."""
    words: list[_Word] = []
    runs = []
    for line in page.lines:
        line_words = [part for word in line for part in _split_at_spaces(word)]
        height = _LINE_HEIGHT_FACTOR * max([1, *(word.bottom - word.top for word in line_words)])
        run_start = len(words)
        for word, next_word in zip(line_words, [*line_words[1:], None], strict=False):
            words.append(word)
            if next_word is None or max(next_word.left - word.right, word.left - next_word.right) > height:
                runs.append(_make_run(words, range(run_start, len(words)), height))
                run_start = len(words)
    boxes = np.reshape([(word.left, word.top, word.right, word.bottom) for word in words], (-1, 4))
    width, height = np.maximum(page.size, boxes[:, 2:].max(axis=0, initial=1)).tolist()
    confidences = np.clip([word.confidence for word in words], 0, 1)
    return PageWords((width, height), [word.text for word in words], boxes, confidences, runs, is_scanned=True)


def _split_at_spaces(word: _Word) -> Iterator[_Word]:
    """Yield the parts of `word` between whitespace, each with a fraction of its width."""
    text = word.text.strip()
    for part in re.finditer(r"\S+", text):
        left, right = (word.left + (word.right - word.left) * offset / len(text) for offset in part.span())
        yield word._replace(text=part[0], left=left, right=right)


def _make_run(words: list[_Word], word_indices: range, height: float) -> Run:
    """Return the run of `height` around the `words` at `word_indices`."""
    run_words = [words[index] for index in word_indices]
    middle = median((word.top + word.bottom) / 2 for word in run_words)
    left = min(word.left for word in run_words)
    return Run(left, middle - height / 2, max(word.right for word in run_words), middle + height / 2, word_indices)
