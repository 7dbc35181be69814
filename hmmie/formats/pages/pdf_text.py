"""The words of the text layer of a PDF page. Distances are in line heights."""

import ctypes
from collections.abc import Iterable
from functools import cache
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
import pypdfium2

from hmmie.formats.pages.pdf_document import convert_rectangles, get_quarter_turns
from hmmie.formats.pages.reading_order import RIGHT_TO_LEFT_PATTERN
from hmmie.formats.pages.rows import MAX_SPACE_WIDTH
from hmmie.formats.pages.words import (
    BOTTOM,
    LEFT,
    RIGHT,
    TOP,
    PageWords,
    Run,
    make_blank_page,
    rotate_boxes,
    unite_boxes,
)

#: PDFium returns this code point for a hyphen at the end of a line.
_LINE_END_HYPHEN = 2
_MAX_CODE_POINT = 0x10FFFF
#: The sorted code points above the space that are whitespace or have no glyph.
_INVISIBLE_CODE_POINTS = np.array(
    [*range(0x7F, 0xA1), 0x1680, *range(0x2000, 0x200C), 0x2028, 0x2029, 0x202F, 0x205F, 0x3000, 0xFEFF, 0xFFFE, 0xFFFF]
)
#: A character whose bottom is further from that of the previous one is a superscript, or on another line.
_MAX_BASELINE_SHIFT = 0.2
_MAX_SUPERSCRIPT_SHIFT = 0.55
#: A character that overlaps the previous one by more starts another word, unless one operator draws both.
_MAX_KERNING = 0.2
#: One drawn space of a wide monospaced font is narrower than this many of its characters.
_MAX_MONOSPACE_GAP = 1.1
#: The height of a line whose glyphs report no height.
_MIN_HEIGHT_POINTS = 0.1


class _Characters(NamedTuple):
    """The visible characters of a page, in drawing order. Every array has one row for each.

    Attributes:
        text: The characters. One outside the Basic Multilingual Plane may be two surrogates.
        indices: The index of each in PDFium's text page.
        boxes: float64, shape (count, 4). The box on the displayed page.
        upright_boxes: float64, shape (count, 4). The box on the page after it is turned so that the glyph is upright.
        quarter_turns: The number of clockwise quarter turns of the glyph on the displayed page.
        follows_space: Whether the file draws a space before the character.
        precedes_space: Whether the file draws a space after the character.
    """

    text: str
    indices: np.ndarray
    boxes: np.ndarray
    upright_boxes: np.ndarray
    quarter_turns: np.ndarray
    follows_space: np.ndarray
    precedes_space: np.ndarray


def extract_drawn_text(text_page: pypdfium2.PdfTextPage) -> str:
    """Return the text of `text_page` in the order in which it is drawn. Released models depend on the exact result."""
    return text_page.get_text_bounded().replace("\r\n", "\n").replace(chr(_LINE_END_HYPHEN), "-\n")


def extract_text_words(page: pypdfium2.PdfPage, text_page: pypdfium2.PdfTextPage) -> PageWords:
    """Return the words of `text_page`, which is the text layer of `page`."""
    characters = _load_characters(page, text_page)
    if not characters.text:
        return make_blank_page(page.get_size())
    starts_run = np.concatenate([[True], _find_run_breaks(characters, text_page)])
    # PDFium inserts a space of its own wherever it finds a gap between words.
    word_starts = np.flatnonzero(starts_run | (np.diff(characters.indices, prepend=0) > 1))
    run_starts = np.flatnonzero(starts_run)
    run_ends = np.append(run_starts[1:], len(starts_run))
    runs = map(
        Run,
        *unite_boxes(characters.upright_boxes, run_starts).T.tolist(),
        map(
            range,
            np.searchsorted(word_starts, run_starts).tolist(),
            np.searchsorted(word_starts, run_ends).tolist(),
            strict=True,
        ),
        characters.quarter_turns[run_starts].tolist(),
        (~characters.follows_space[run_starts]).tolist(),
        (~characters.precedes_space[run_ends - 1]).tolist(),
        strict=True,
    )
    texts = [characters.text[start:end] for start, end in pairwise([*word_starts.tolist(), len(starts_run)])]
    if not characters.text.isprintable():
        texts = [text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace") for text in texts]
    boxes = unite_boxes(characters.boxes, word_starts)
    return PageWords(page.get_size(), texts, boxes, np.ones(len(texts)), list(runs))


def _load_characters(page: pypdfium2.PdfPage, text_page: pypdfium2.PdfTextPage) -> _Characters:
    """Return the characters of `text_page` that have a glyph and lie on `page`."""
    character_count = text_page.count_chars()
    code_points = _load_code_points(text_page, character_count)
    has_glyph = (code_points > ord(" ")) & (code_points <= _MAX_CODE_POINT)
    has_glyph &= (
        _INVISIBLE_CODE_POINTS.take(_INVISIBLE_CODE_POINTS.searchsorted(code_points), mode="clip") != code_points
    )
    all_boxes = convert_rectangles(_load_rectangles(text_page, character_count), page)
    lefts, tops, rights, bottoms = all_boxes.T
    width, height = page.get_size()
    is_on_page = (rights >= 0) & (bottoms >= 0) & (lefts <= width) & (tops <= height)
    indices = np.flatnonzero(has_glyph & is_on_page)
    # A space that PDFium has inserted has an empty box.
    is_drawn_space = np.concatenate([[False], ~has_glyph & (rights > lefts) & (bottoms > tops), [False]])
    boxes = all_boxes[indices]
    quarter_turns = (_load_quarter_turns(text_page, indices) + get_quarter_turns(page)) % 4
    upright_boxes = boxes.copy()
    for turn_count in set(quarter_turns.tolist()) - {0}:
        upright_boxes[quarter_turns == turn_count] = rotate_boxes(boxes[quarter_turns == turn_count], -turn_count)
    upright_boxes[:, TOP] = np.minimum(upright_boxes[:, TOP], upright_boxes[:, BOTTOM] - _MIN_HEIGHT_POINTS)
    text = code_points[indices].astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")
    follows_space = is_drawn_space[indices]
    precedes_space = is_drawn_space[indices + 2]
    return _Characters(text, indices, boxes, upright_boxes, quarter_turns, follows_space, precedes_space)


def _load_code_points(text_page: pypdfium2.PdfTextPage, character_count: int) -> np.ndarray:
    """Return the code point of each character of `text_page`: uint32, shape (character_count,)."""
    # One call suffices for ASCII. PDFium omits or replaces some other characters in it, which shifts the indices.
    text = text_page.get_text_range() if character_count else ""
    if len(text) == character_count and text.isascii():
        return np.frombuffer(text.encode("utf-32-le"), "<u4")
    code_points = _query_characters("FPDFText_GetUnicode", ctypes.c_uint, text_page, range(character_count))
    code_points[code_points == _LINE_END_HYPHEN] = ord("-")
    return code_points


def _load_quarter_turns(text_page: pypdfium2.PdfTextPage, indices: np.ndarray) -> np.ndarray:
    """Return the rotation, in clockwise quarter turns, of the characters at `indices` on the unrotated page."""
    # Most pages have no rotated text, which the first and the last character of each word suffice to show.
    is_word_edge = np.ones(len(indices), bool)
    is_word_edge[1:-1] = indices[2:] - indices[:-2] > 2
    if not _query_characters("FPDFText_GetCharAngle", ctypes.c_float, text_page, indices[is_word_edge].tolist()).any():
        return np.zeros(len(indices), np.int64)
    angles = _query_characters("FPDFText_GetCharAngle", ctypes.c_float, text_page, indices.tolist())
    quarter_turns = np.rint(np.nan_to_num(angles) / (np.pi / 2)).astype(np.int64) % 4
    # A negative font size turns a glyph by half a turn, which some programs undo with the text matrix.
    is_turned = quarter_turns != 0
    font_sizes = _query_characters("FPDFText_GetFontSize", ctypes.c_double, text_page, indices[is_turned].tolist())
    quarter_turns[is_turned] += np.where(font_sizes < 0, 2, 0)
    return quarter_turns


def _find_run_breaks(characters: _Characters, text_page: pypdfium2.PdfTextPage) -> np.ndarray:
    """Return whether each character but the first is too far from the previous one to continue its run."""
    previous_boxes = characters.upright_boxes[:-1]
    boxes = characters.upright_boxes[1:]
    heights = np.maximum(boxes[:, BOTTOM] - boxes[:, TOP], previous_boxes[:, BOTTOM] - previous_boxes[:, TOP])
    gaps = (boxes[:, LEFT] - previous_boxes[:, RIGHT]) / heights
    if RIGHT_TO_LEFT_PATTERN.search(characters.text):
        gaps = np.maximum(gaps, (previous_boxes[:, LEFT] - boxes[:, RIGHT]) / heights)
    shifts = np.abs(boxes[:, BOTTOM] - previous_boxes[:, BOTTOM]) / heights
    widths = np.minimum(boxes[:, RIGHT] - boxes[:, LEFT], previous_boxes[:, RIGHT] - previous_boxes[:, LEFT])
    max_gaps = np.maximum(MAX_SPACE_WIDTH, _MAX_MONOSPACE_GAP * widths / heights * characters.follows_space[1:])
    is_break = (gaps > max_gaps) | (np.diff(characters.quarter_turns) != 0)
    # Ligatures, accents and the glyphs of a font without metrics are irregular too, but within one text object.
    irregular_pairs = np.flatnonzero(~is_break & ((gaps < -_MAX_KERNING) | (shifts > _MAX_BASELINE_SHIFT)))
    previous_objects, objects = (
        _query_characters("FPDFText_GetTextObject", ctypes.c_size_t, text_page, characters.indices[pairs].tolist())
        for pairs in (irregular_pairs, irregular_pairs + 1)
    )
    for index in irregular_pairs[previous_objects != objects].tolist():
        is_adjacent = gaps[index] >= -_MAX_KERNING and shifts[index] <= _MAX_SUPERSCRIPT_SHIFT
        # The raised letters of "21st" stay in their word, but the raised cents of "$34 95" do not.
        is_break[index] = not is_adjacent or characters.text[index + 1].isdigit()
    return is_break


@cache
def _bind_function(name: str, result_type: Any, *extra_argument_types: Any) -> Any:
    """Return PDFium's function `name` of a text page and a character index, with pointers passed as integers.

    It keeps the GIL and converts no structure, so a call through `map` is several times faster than with pypdfium2.
    """
    address = ctypes.cast(getattr(pypdfium2.raw, name), ctypes.c_void_p).value
    return ctypes.PYFUNCTYPE(result_type, ctypes.c_void_p, ctypes.c_int, *extra_argument_types)(address or 0)


def _get_address(text_page: pypdfium2.PdfTextPage) -> int | None:
    """Return the address of PDFium's handle of `text_page`."""
    return ctypes.cast(text_page.raw, ctypes.c_void_p).value


def _query_characters(
    name: str, result_type: Any, text_page: pypdfium2.PdfTextPage, indices: Iterable[int]
) -> np.ndarray:
    """Return the results, of the ctypes `result_type`, of PDFium's function `name` for the characters at `indices`."""
    return np.fromiter(map(_bind_function(name, result_type), repeat(_get_address(text_page)), indices), result_type)


def _load_rectangles(text_page: pypdfium2.PdfTextPage, character_count: int) -> np.ndarray:
    """Return each character's advance and its font's ascent and descent: float32, shape (character_count, 4)."""
    rectangles = np.zeros((character_count, 4), np.float32)
    load_rectangle = _bind_function("FPDFText_GetLooseCharBox", ctypes.c_int, ctypes.c_void_p)
    first_address = rectangles.ctypes.data
    addresses = range(first_address, first_address + rectangles.nbytes, 4 * rectangles.itemsize)
    list(map(load_rectangle, repeat(_get_address(text_page)), range(character_count), addresses))
    return rectangles
