"""The position of each word of a document on its page."""

import zlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

#: The little-endian dtype and the shape of one row of each array of a serialized layout, in order.
_STORED_ARRAYS = frozendict(
    offsets=("<i4", (2,)), pages=("<i4", ()), boxes=("<f4", (4,)), confidences=("<f4", ()), page_sizes=("<f4", (2,))
)
_COUNT_DTYPE = "<i4"
_BOX_DECIMALS = 2


class Box(NamedTuple):
    """A rectangle, measured from the top left corner of the displayed page: points in a PDF, pixels in an image."""

    left: float
    top: float
    right: float
    bottom: float


class Region(NamedTuple):
    """The 1-based number of a page, and a box on it."""

    page: int
    box: Box


@dataclass(frozen=True, slots=True, eq=False)
class Layout:
    """The words of a document in text order. Every character that is not whitespace belongs to one word.

    Attributes:
        offsets: int32, shape (word_count, 2). The start and end of each word in `Document.text`.
        pages: int32, shape (word_count,). The 1-based page number of each word, ascending.
        boxes: float32, shape (word_count, 4). The left, top, right and bottom of each word, as in `Box`.
        confidences: float32, shape (word_count,). The probability that OCR read the word correctly. It is 1 for the
            text layer of a PDF.
        page_sizes: float32, shape (page_count, 2). The width and height of each page, in the units of `boxes`.
        drawing_order_text: The text layer of a PDF file in the order in which it is drawn, or "". Models of format 1
            were trained on this text, and older corrections refer to it.
    """

    offsets: np.ndarray
    pages: np.ndarray
    boxes: np.ndarray
    confidences: np.ndarray
    page_sizes: np.ndarray
    drawing_order_text: str = ""

    def __eq__(self, other: object) -> bool:
        """Return whether `other` is a layout with equal attributes."""
        return isinstance(other, Layout) and self.to_bytes() == other.to_bytes()

    def __repr__(self) -> str:
        """Return a description with the numbers of words and pages."""
        return f"<Layout of {len(self.pages)} words on {len(self.page_sizes)} pages>"

    def find_words(self, start: int, end: int) -> slice:
        """Return the indices of the words that overlap `text[start:end]`."""
        first_index = int(np.searchsorted(self.offsets[:, 1], start, side="right"))
        return slice(first_index, max(first_index, int(np.searchsorted(self.offsets[:, 0], end))))

    def find_region(self, start: int, end: int) -> Region | None:
        """Return the first page of `text[start:end]` and the box around its words there, or None if it has no word."""
        words = self.find_words(start, end)
        pages = self.pages[words]
        if not len(pages):
            return None
        boxes = self.boxes[words][pages == pages[0]]
        edges = [*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist()]
        return Region(int(pages[0]), Box(*(round(edge, _BOX_DECIMALS) for edge in edges)))

    def get_confidence(self, start: int, end: int) -> float:
        """Return the lowest OCR confidence of the words that overlap `text[start:end]`, or 1 if there is none."""
        return float(self.confidences[self.find_words(start, end)].min(initial=1.0))

    def select_range(self, start: int, end: int) -> Layout:
        """Return the layout of `text[start:end]`, which keeps the page numbers."""
        words = self.find_words(start, end)
        offsets = np.clip(self.offsets[words] - start, 0, end - start)
        return Layout(offsets, self.pages[words], self.boxes[words], self.confidences[words], self.page_sizes)

    def to_bytes(self) -> bytes:
        """Return the compressed form that databases store: both counts, the arrays by column, and the text."""
        counts = np.array([len(self.pages), len(self.page_sizes)], _COUNT_DTYPE)
        arrays = [getattr(self, name).astype(dtype).T for name, (dtype, _) in _STORED_ARRAYS.items()]
        text = self.drawing_order_text.encode(errors="surrogatepass")
        return zlib.compress(b"".join([*(array.tobytes() for array in [counts, *arrays]), text]), level=1)

    @classmethod
    def from_bytes(cls, content: bytes) -> Layout:
        """Return the layout of `content`, which is the result of `to_bytes`."""
        buffer = zlib.decompress(content)
        counts = np.frombuffer(buffer, _COUNT_DTYPE, 2)
        word_count, page_count = counts.tolist()
        byte_offset = counts.nbytes
        arrays = {}
        for name, (dtype, row_shape) in _STORED_ARRAYS.items():
            shape = (*row_shape, page_count if name == "page_sizes" else word_count)
            arrays[name] = np.ndarray(shape, dtype, buffer, byte_offset).T.copy()
            byte_offset += arrays[name].nbytes
        return cls(**arrays, drawing_order_text=buffer[byte_offset:].decode(errors="surrogatepass"))
