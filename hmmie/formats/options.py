"""The options of the readers."""

from typing import Literal, NamedTuple, TypedDict

#: The order of the text of a PDF file: as a person reads it, or as the file draws it.
type PdfOrder = Literal["reading", "drawing"]
#: The part of a document that becomes a document of its own.
type SplitUnit = Literal["lines", "pages"]


class ReadKeywords(TypedDict, total=False):
    """The keyword arguments of every public function that reads documents.

    Attributes:
        text_column: The column or JSON key that holds the text. By default it is found by name or content.
        id_column: The column or JSON key that holds the document id. By default it is found by name.
        query: The SQL query that selects the documents from a database URL.
        encoding: The encoding of text files. By default UTF-8, UTF-16 and Windows-1252 are recognized.
        pdf_order: "drawing" gives the text of PDF files as version 0.1 read it, without a layout. By default,
            extraction uses the order that the model was trained on, and other reading uses "reading".
        split: "lines" or "pages" makes a document of each line or page that is not blank.
    """

    text_column: str | None
    id_column: str | None
    query: str | None
    encoding: str | None
    pdf_order: PdfOrder | None
    split: SplitUnit | None


class ReadOptions(NamedTuple):
    """The options that every reader receives: `labels`, and those that `ReadKeywords` describes.

    Attributes:
        labels: Whether to read labels. If False, inline tags stay in the text and unlabelled tasks are read too.
    """

    labels: bool = True
    text_column: str | None = None
    id_column: str | None = None
    query: str | None = None
    encoding: str | None = None
    pdf_order: PdfOrder | None = None
    split: SplitUnit | None = None
