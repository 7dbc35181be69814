"""CoNLL columns: a token and its tag on each line, and an empty line after each sentence."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from hmmie.core.documents import Document
from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.parsers.columns import has_default_name
from hmmie.formats.parsers.tagged_tokens import TAG_PATTERN, decode_tags, join_tokens

_DOCUMENT_START = "-DOCSTART-"
#: Label Studio writes this between a token and its tag. It writes one -DOCSTART- line, and a sentence for each task.
_LABEL_STUDIO_SEPARATOR = " -X- _ "
#: Matches a tag without a prefix, such as PERSON, as Stanford NER writes them.
_UNPREFIXED_TAG_PATTERN = re.compile(r"[^\W\d]\w*")
#: Matches a comment of the CoNLL-U format, such as "# text = Hello".
_METADATA_COMMENT_PATTERN = re.compile(r"# ?[\w.]+( \w+)? =")
_TOKEN_COLUMN_NAMES = ("token", "tokens", "word", "words")
_SAMPLE_LINE_COUNT = 2000
_MAX_COLUMN_COUNT = 11
#: A file without a CoNLL suffix is CoNLL if at least this fraction of its lines have a tag.
_MIN_TAGGED_FRACTION = 0.9
#: Any word can be an unprefixed tag, so at least this fraction of the tags must be "O".
_MIN_OUTSIDE_FRACTION = 1 / 3


class _Layout(NamedTuple):
    """The columns of a file.

    Attributes:
        is_tab_separated: Whether only tabs separate columns, so that tokens and tags may contain spaces.
        column_count: The most common number of columns.
        token_index: The index of the token column. It is 1 after a column of token numbers.
        tag_index: The index of the tag column, counted from the end.
        has_prefixes: Whether the tags have prefixes such as "B-".
    """

    is_tab_separated: bool
    column_count: int
    token_index: int = 0
    tag_index: int = -1
    has_prefixes: bool = True


class _Sentence(NamedTuple):
    """The tokens and tags from `line` on. A sentence without any stands for a -DOCSTART- line."""

    line: int
    tokens: list[str]
    tags: list[str]


def is_conll(head: str) -> bool:
    """Return whether nearly all lines of `head`, the start of a file, are a token and its tag."""
    lines = [text for text in head.split("\n")[:-1] if _is_token_line(text)]
    if not lines:
        return False
    layout = _infer_layout(lines)
    tags = [tagged_token[1] for text in lines if (tagged_token := _parse_line(text, layout))]
    if len(tags) < max(2, _MIN_TAGGED_FRACTION * len(lines)) or layout.column_count > _MAX_COLUMN_COUNT:
        return False
    if layout.has_prefixes:
        return True
    has_header = any(map(has_default_name, lines[0].split()))
    has_two_words = all(len(text.split()) == 2 for text in lines)
    return has_two_words and not has_header and tags.count("O") >= max(2, _MIN_OUTSIDE_FRACTION * len(tags))


def read_conll(file: InputFile) -> ReadResults:
    """Yield a document for each sentence or, after a -DOCSTART- line, for each group of sentences."""
    lines = file.iter_lines()
    first_lines = list(islice(lines, _SAMPLE_LINE_COUNT))
    token_lines = list(filter(_is_token_line, first_lines))
    is_label_studio = bool(token_lines) and all(_LABEL_STUDIO_SEPARATOR in text for text in token_lines)
    has_document_starts = False
    sentences: list[_Sentence] = []
    for sentence in _iter_sentences(chain(first_lines, lines), _infer_layout(token_lines), file):
        is_document_start = not sentence.tokens
        if sentences and (is_document_start or not has_document_starts):
            yield _build_document(sentences, file)
            sentences = []
        if is_document_start:
            has_document_starts = not is_label_studio
        else:
            sentences.append(sentence)
    if sentences:
        yield _build_document(sentences, file)


def _is_token_line(text: str) -> bool:
    """Return whether the line `text` is neither blank, a -DOCSTART- line nor possibly a comment."""
    return bool(text.strip()) and not text.startswith(("#", _DOCUMENT_START))


def _split_cells(text: str, is_tab_separated: bool) -> list[str]:
    """Return the non-blank cells of the line `text`."""
    if _LABEL_STUDIO_SEPARATOR in text:
        cells = text.split(_LABEL_STUDIO_SEPARATOR)
    elif is_tab_separated and "\t" in text.strip():
        cells = text.split("\t")
    else:
        return text.split()
    return [cell.strip() for cell in cells if cell.strip()]


def _infer_layout(token_lines: list[str]) -> _Layout:
    """Return the layout of a file whose first tokens are on `token_lines`."""
    is_tab_separated = any("\t" in text and " " not in text.strip() for text in token_lines)
    rows = [_split_cells(text, is_tab_separated) for text in token_lines]
    row_counts = Counter(len(cells) for cells in rows if len(cells) > 1)
    column_count = min(row_counts, key=lambda count: (-row_counts[count], count), default=2)
    rows = [cells for cells in rows if len(cells) == column_count]
    labelled_tags = [cells[-1] for cells in rows if cells[-1] != "O"]
    has_prefixes = not labelled_tags or any(TAG_PATTERN.fullmatch(_capitalize_prefix(tag)) for tag in labelled_tags)
    has_prefixes = has_prefixes or len(labelled_tags) == len(rows)
    layout = _Layout(is_tab_separated, column_count, has_prefixes=has_prefixes)
    if column_count < 3 or not _are_token_numbers([cells[0] for cells in rows]):
        return layout
    # GermEval's layout has a column for each level of nesting after the token, and the outermost comes first.
    has_nested_tags = all(TAG_PATTERN.fullmatch(cell) for cells in rows for cell in cells[2:])
    return layout._replace(token_index=1, tag_index=2 - column_count if has_nested_tags else -1)


def _are_token_numbers(cells: list[str]) -> bool:
    """Return whether `cells` are several integers that start at 0 or 1."""
    return len(cells) > 1 and cells[0] in ("0", "1") and all(map(str.isdecimal, cells))


def _capitalize_prefix(tag: str) -> str:
    """Return `tag` with its first letter in upper case."""
    return tag[0].upper() + tag[1:]


def _parse_line(text: str, layout: _Layout) -> tuple[str, str] | None:
    """Return the token and the prefixed tag of the non-blank line `text`, or None if it is a comment or invalid."""
    cells = _split_cells(text, layout.is_tab_separated)
    if text.startswith("#") and (len(cells) != layout.column_count or _METADATA_COMMENT_PATTERN.match(text)):
        return None
    if len(cells) == 1 and text[0].isspace():
        # The token is itself whitespace.
        cells.insert(0, " ")
    if len(cells) < max(2, layout.token_index + 1 - layout.tag_index):
        return None
    tag = cells[layout.tag_index]
    if layout.has_prefixes or tag == "O":
        tag = _capitalize_prefix(tag)
    elif _UNPREFIXED_TAG_PATTERN.fullmatch(tag):
        tag = f"I-{tag}"
    if not TAG_PATTERN.fullmatch(tag):
        return None
    # Additional cells are the parts of a token that contains spaces.
    token_end = layout.token_index + 1 + max(len(cells) - layout.column_count, 0)
    return " ".join(cells[layout.token_index : token_end]), tag


def _iter_sentences(lines: Iterable[str], layout: _Layout, file: InputFile) -> Iterator[_Sentence]:
    """Yield the sentences and -DOCSTART- lines of `lines`."""
    sentence = None
    for line, text in enumerate(lines, 1):
        is_document_start = text.lstrip().startswith(_DOCUMENT_START)
        if is_document_start or text.isspace():
            if sentence:
                yield sentence
            if is_document_start:
                yield _Sentence(line, [], [])
            sentence = None
        elif line == 1 and text.split()[0].lower() in _TOKEN_COLUMN_NAMES and not _parse_line(text, layout):
            continue
        elif tagged_token := _parse_line(text, layout):
            token, tag = tagged_token
            sentence = sentence or _Sentence(line, [], [])
            sentence.tokens.append(token)
            sentence.tags.append(tag)
        elif not text.startswith("#"):
            raise file.make_error("is not a token and its tag; end each line with a tag such as O or B-name", line)
    if sentence:
        yield sentence


def _build_document(sentences: list[_Sentence], file: InputFile) -> Document:
    """Join `sentences` into a text with one on each line, and convert their tags to spans."""
    sentence_texts = [join_tokens(sentence.tokens) for sentence in sentences]
    text = "\n".join(sentence_texts)
    spans = []
    offset = 0
    for sentence, sentence_text in zip(sentences, sentence_texts, strict=True):
        spans += decode_tags(text, sentence.tokens, sentence.tags, offset)
        offset += len(sentence_text) + 1
    line = sentences[0].line
    return file.make_numbered_document(line, text, spans, line)
