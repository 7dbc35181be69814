"""Format detection, and the reading of any number of inputs as one stream of documents."""

import io
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Unpack
lazy from zipfile import BadZipFile, ZipFile

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.core.span_validation import repair_spans
from hmmie.formats.discovery import InputPaths, InputShard, list_shards
from hmmie.formats.frames import DataFrame, is_frame, read_frame
from hmmie.formats.input_file import InputFile, ReadResults, open_input_file
from hmmie.formats.options import ReadKeywords, ReadOptions
from hmmie.formats.registry import (
    IMAGE_SIGNATURES,
    OCR_FORMAT_BY_GENERIC_FORMAT,
    FileFormat,
    find_format_by_signature,
    get_format_by_suffix,
)
from hmmie.formats.splitting import read_text_lines, split_documents

# The readers are imported lazily because some of their libraries are slow to load.
lazy from hmmie.formats.readers.archive import read_archive
lazy from hmmie.formats.readers.brat import read_brat
lazy from hmmie.formats.readers.conll import is_conll, read_conll
lazy from hmmie.formats.readers.docx import read_docx
lazy from hmmie.formats.readers.html import read_html
lazy from hmmie.formats.readers.image import read_image
lazy from hmmie.formats.readers.json_records import read_json_records
lazy from hmmie.formats.readers.mail import read_mail
lazy from hmmie.formats.readers.mbox import read_mbox
lazy from hmmie.formats.readers.ocr_output import read_alto, read_hocr, read_tesseract_tsv
lazy from hmmie.formats.readers.pdf import read_pdf
lazy from hmmie.formats.readers.query import read_query
lazy from hmmie.formats.readers.table import read_table
lazy from hmmie.formats.readers.text import read_text_file
lazy from hmmie.formats.readers.xml import read_xml

_CONTROL_CHARACTER_PATTERN = re.compile("[\x01-\x08\x0e-\x1a]")
#: A file of unknown format with a larger fraction of control characters is binary.
_MAX_CONTROL_CHARACTER_FRACTION = 0.01
_DEFAULT_CONTENT_NAME = "document"
_ZIP_SIGNATURE = b"PK\x03\x04"
#: The members that identify the formats that are zip archives.
_SUFFIX_BY_ZIP_MEMBER = frozendict({"word/document.xml": ".docx", "xl/workbook.xml": ".xlsx", "content.xml": ".ods"})


def read(
    inputs: InputPaths | DataFrame | bytes,
    *,
    labels: bool = True,
    on_error: Callable[[InputError], None] | None = None,
    **options: Unpack[ReadKeywords],
) -> Iterator[Document]:
    """Read documents lazily, in the order of `inputs`.

    Args:
        inputs: One or more files, directories, glob patterns or database URLs. "-" is standard input. It may
            also be a pandas or polars data frame, or the content of a file as for `read_bytes`.
        labels: Whether to read labels. If False, inline tags stay in the text and unlabelled tasks are read too.
        on_error: Receives the error of each file or record that cannot be read, after which reading continues.
        **options: `text_column`, `id_column`, `query`, `encoding`, `pdf_order` and `split`. See `ReadKeywords`.

    Returns:
        An iterator over the documents.

    Raises:
        InputError: If an input matches no file or, without `on_error`, if a file or record cannot be read.
    """
    read_options = ReadOptions(labels, **options)
    if isinstance(inputs, bytes):
        results = read_content(inputs, "", read_options)
    elif is_frame(inputs):
        results = split_documents(read_frame(inputs, read_options), read_options.split)
    else:
        results = (result for shard in list_shards(inputs) for result in read_shard(shard, read_options))
    return _filter_errors(results, on_error)


def read_bytes(content: bytes, name: str = "", **options: Unpack[ReadKeywords]) -> list[Document]:
    """Return the documents of a file that is in memory, such as an upload, without labels.

    Args:
        content: The file, in any format that `read` accepts.
        name: Its name, which becomes the source of the documents and is never opened. Without a suffix, the format is
            found from the content, and CSV is then read as plain text.
        **options: As for `read`.

    Raises:
        InputError: If `content` is not bytes, or the file or one of its records cannot be read.
    """
    if not isinstance(content, bytes | bytearray | memoryview):
        raise InputError(f"content is of type {type(content).__name__}; give the bytes of a file, or call hmmie.read")
    return list(_filter_errors(read_content(bytes(content), name, ReadOptions(False, **options)), None))


def read_content(content: bytes, name: str, options: ReadOptions) -> ReadResults:
    """Yield the documents and errors of the file `name`, which has `content`.

    Raises:
        InputError: If the file as a whole cannot be read.
    """
    name = name or _DEFAULT_CONTENT_NAME
    if content.startswith(_ZIP_SIGNATURE) and get_format_by_suffix(name.lower().rpartition(".")[2]) is None:
        name += _detect_zip_suffix(content)
    with open_input_file(InputShard(name), options, content) as file:
        yield from _read_split_file(file)


def _detect_zip_suffix(content: bytes) -> str:
    """Return the usual suffix of the zip archive `content`, with its dot."""
    try:
        member_names = ZipFile(io.BytesIO(content)).namelist()
    except BadZipFile, ValueError, NotImplementedError:
        return ".zip"
    return next((suffix for name, suffix in _SUFFIX_BY_ZIP_MEMBER.items() if name in member_names), ".zip")


def _filter_errors(
    results: Iterable[Document | InputError], on_error: Callable[[InputError], None] | None
) -> Iterator[Document]:
    """Yield the documents of `results`. Pass each error to `on_error`, or raise it if that is None."""
    for result in results:
        if isinstance(result, Document):
            yield result
        elif on_error:
            on_error(result)
        else:
            raise result


def read_shard(shard: InputShard | InputError, options: ReadOptions) -> ReadResults:
    """Yield the documents and errors of `shard`, which is an item of `list_shards`. No `InputError` is raised."""
    try:
        if isinstance(shard, InputError):
            yield shard
        elif "://" in shard.path:
            yield from split_documents(read_query(shard.path, options), options.split)
        else:
            with open_input_file(shard, options) as file:
                yield from _read_split_file(file)
    except InputError as error:
        yield error


def _read_split_file(file: InputFile) -> ReadResults:
    """Return the results of `read_file`, split as the options of `file` say."""
    split = file.options.split
    if split == "lines" and not file.options.labels and detect_format(file) is FileFormat.TEXT:
        return read_text_lines(file)
    if split == "pages":
        # The drawing order has no layout, and so no pages.
        file.options = file.options._replace(pdf_order="reading")
    return split_documents(read_file(file), split)


def read_file(file: InputFile) -> ReadResults:
    """Yield the documents of `file` with their spans repaired, and the errors of its invalid records."""
    for result in _run_reader(file, detect_format(file)):
        try:
            yield repair_spans(result) if isinstance(result, Document) and result.spans else result
        except InputError as error:
            yield error


def detect_format(file: InputFile) -> FileFormat:
    """Return the format of `file` from its suffix or, if that is unknown, from its content."""
    file_format = get_format_by_suffix(file.suffix) or find_format_by_signature(file.peek_text())
    ocr_format = OCR_FORMAT_BY_GENERIC_FORMAT.get(file_format) if file_format else None
    if ocr_format and find_format_by_signature(file.peek_text()) is ocr_format:
        return ocr_format
    if file_format is None and file.stream.peek(1).startswith(IMAGE_SIGNATURES):
        return FileFormat.IMAGE
    if file_format is None:
        _reject_binary_file(file)
        file_format = FileFormat.TEXT
    if file.options.labels and file_format in (FileFormat.TEXT, FileFormat.DELIMITED) and is_conll(file.peek_text()):
        return FileFormat.CONLL
    return file_format


def _reject_binary_file(file: InputFile) -> None:
    """Raise `InputError` if the start of `file` has too many control characters to be text."""
    head = file.peek_text()
    if len(_CONTROL_CHARACTER_PATTERN.findall(head)) > _MAX_CONTROL_CHARACTER_FRACTION * len(head):
        raise file.make_error("is in an unsupported binary format; save it as text, or remove it from the inputs")


def _run_reader(file: InputFile, file_format: FileFormat) -> ReadResults:
    """Call the reader of `file_format` on `file`."""
    match file_format:
        case FileFormat.JSON_LINES | FileFormat.JSON:
            return read_json_records(file)
        case FileFormat.DELIMITED | FileFormat.WORKBOOK | FileFormat.PARQUET:
            return read_table(file)
        case FileFormat.MBOX:
            return read_mbox(file, read_attachment=read_file)
        case FileFormat.MAIL:
            return read_mail(file, read_attachment=read_file)
        case FileFormat.PDF:
            return read_pdf(file)
        case FileFormat.IMAGE:
            return read_image(file)
        case FileFormat.HOCR:
            return read_hocr(file)
        case FileFormat.ALTO:
            return read_alto(file)
        case FileFormat.TESSERACT_TSV:
            return read_tesseract_tsv(file)
        case FileFormat.HTML:
            return read_html(file)
        case FileFormat.XML:
            return read_xml(file)
        case FileFormat.DOCX:
            return read_docx(file)
        case FileFormat.CONLL:
            return read_conll(file)
        case FileFormat.BRAT:
            return read_brat(file)
        case FileFormat.ZIP:
            return read_archive(file, read_member=read_file)
        case FileFormat.TEXT:
            return read_text_file(file)
