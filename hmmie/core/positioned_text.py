"""Text that carries the position of its words."""

from typing import Self

lazy from hmmie.core.layout import Layout


class PositionedText(str):
    """The text of a PDF file or a scan. It is a `str`, so its layout goes wherever the text is passed.

    Every string operation returns a plain `str`, so a layout never outlives the offsets that it refers to.

    Attributes:
        layout: The page and box of each word.
    """

    layout: Layout

    def __new__(cls, text: str, layout: Layout) -> Self:
        """Return a copy of `text` with `layout`."""
        positioned_text = super().__new__(cls, text)
        positioned_text.layout = layout
        return positioned_text

    def __reduce__(self) -> tuple[type[Self], tuple[str, Layout]]:
        """Pickle and copy the layout with the text."""
        return type(self), (str(self), self.layout)


def get_layout(text: str) -> Layout | None:
    """Return the layout of `text`, or None if it is plain text."""
    return text.layout if isinstance(text, PositionedText) else None


def slice_text(text: str, start: int, end: int) -> str:
    """Return `text[start:end]` with the layout of that part, if `text` has one."""
    if isinstance(text, PositionedText):
        return PositionedText(text[start:end], text.layout.select_range(start, end))
    return text[start:end]
