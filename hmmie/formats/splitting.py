"""The `split` option, which makes a document of each line or page."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.core.positioned_text import slice_text
from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.options import SplitUnit

#: Matches one part of a plain text with its terminator.
_PART_PATTERN_BY_UNIT = frozendict(
    lines=re.compile(r"(?P<part>[^\r\n]*)(?:\r\n?|\n|\Z)"), pages=re.compile(r"(?P<part>[^\f]*)(?:\f|\Z)")
)


def split_documents(results: Iterable[Document | InputError], unit: SplitUnit | None) -> ReadResults:
    """Yield the parts of each document of `results` that are not blank, and pass the errors on.

    Raises:
        InputError: If `unit` is not "lines", "pages" or None.
    """
    if unit is None:
        yield from results
        return
    if unit not in _PART_PATTERN_BY_UNIT:
        raise InputError(f"split is {unit!r}; give 'lines' or 'pages'")
    for result in results:
        if isinstance(result, Document):
            yield from _split_document(result, unit)
        else:
            yield result


def read_text_lines(file: InputFile) -> Iterator[Document]:
    """Yield the lines of the unlabelled plain text `file` as `split_documents` does, without a limit on its size."""
    for number, line in enumerate(file.iter_lines(), 1):
        if line.strip():
            yield Document(f"{file.name}#line={number}", line.rstrip("\r\n"), (), file.name, number, has_id=False)


def _split_document(document: Document, unit: SplitUnit) -> ReadResults:
    """Yield the parts of `document`, with an error in place of each part that a labelled span crosses.

    A line is identified by its text, like a row without an id, so inserting lines changes no other line's identity.
    """
    is_line = unit == "lines"
    skipped_attachment_count = document.skipped_attachment_count
    for number, start, end in _find_parts(document, unit):
        text = slice_text(document.text, start, end)
        if not text.strip():
            continue
        spans = [span for span in document.spans if span.start < end and start < span.end]
        if any(span.start < start or end < span.end for span in spans):
            yield InputError(f"{document.location}: a labelled span covers several {unit}; shorten it, or omit --split")
            continue
        yield replace(
            document,
            id=f"{document.id}#{unit.removesuffix('s')}={number}",
            text=text,
            spans=[span._replace(start=span.start - start, end=span.end - start) for span in spans] or (),
            line=document.line or (number if is_line else None),
            has_id=document.has_id and not is_line,
            skipped_attachment_count=skipped_attachment_count,
        )
        skipped_attachment_count = 0


def _find_parts(document: Document, unit: SplitUnit) -> Iterator[tuple[int, int, int]]:
    """Yield the 1-based number, the start and the end of each part. In plain text, a form feed ends a page."""
    layout = document.layout
    if unit == "lines" or layout is None:
        for number, match in enumerate(_PART_PATTERN_BY_UNIT[unit].finditer(document.text), 1):
            yield number, *match.span("part")
        return
    words = zip(layout.pages.tolist(), layout.offsets.tolist(), strict=True)
    for page, page_words in groupby(words, key=lambda word: word[0]):
        word_offsets = [offsets for _, offsets in page_words]
        yield page, word_offsets[0][0], word_offsets[-1][1]
