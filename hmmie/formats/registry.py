"""The input formats, with the file name suffixes and content signatures that identify them."""

import re
from enum import Enum


class FileFormat(Enum):
    """An input format. Signatures are tried in the order of the members.

    Attributes:
        suffixes: The lower-case file name suffixes, without the dot.
        signature: A pattern that matches the start of the content, or None. It identifies standard input, and files
            with an unknown suffix such as "inbox.1".
    """

    JSON_LINES = ("jsonl", "ndjson"), r'\s*(\{\s*"|\[\s*[{\["])'
    JSON = ("json",), None
    DELIMITED = ("csv", "tsv", "tab"), None
    WORKBOOK = ("xlsx", "xlsm", "xls", "xlsb", "ods"), None
    PARQUET = ("parquet",), r"PAR1\x15"
    MBOX = ("mbox", "mbx"), r"From \S+ .*\r?\n[\w-]+: "
    MAIL = (
        ("eml",),
        r"(?i)(?=(.*\n)*?(message-id|mime-version):)"
        r"(return-path|received|delivered-to|from|date|message-id|mime-version):",
    )
    PDF = ("pdf",), r"%PDF-"
    IMAGE = ("jpg", "jpeg", "png", "tif", "tiff"), None
    HOCR = ("hocr",), r"""(?s)\s*<(\?xml|!(?i:doctype)|html|div).*class=["']ocr_page"""
    ALTO = ("alto",), r"(?s)\s*(<[?!].*?>\s*)*+<(\w+:)?alto\b"
    TESSERACT_TSV = (), r"level\tpage_num\tblock_num\tpar_num\tline_num\tword_num\tleft\t"
    HTML = ("html", "htm", "xhtml"), r"(?i)\s*<(!doctype html|html)"
    XML = ("xml",), r"<\?xml"
    DOCX = ("docx",), None
    CONLL = ("conll", "iob", "iob2", "bio", "bmes"), None
    BRAT = ("ann",), None
    ZIP = ("zip",), None
    TEXT = ("txt", "text", "md", "log"), None

    def __init__(self, suffixes: tuple[str, ...], signature: str | None) -> None:
        self.suffixes = suffixes
        self.signature = signature


JSON_FORMATS = (FileFormat.JSON_LINES, FileFormat.JSON)
TABLE_FORMATS = (FileFormat.DELIMITED, FileFormat.WORKBOOK)
#: By generic format, the output of OCR programs that is usually saved with its suffix.
OCR_FORMAT_BY_GENERIC_FORMAT = frozendict(
    {FileFormat.HTML: FileFormat.HOCR, FileFormat.XML: FileFormat.ALTO, FileFormat.DELIMITED: FileFormat.TESSERACT_TSV}
)
#: The first bytes of JPEG, PNG and TIFF files.
IMAGE_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG\r\n", b"II*\0", b"MM\0*")

_FORMAT_BY_SUFFIX = frozendict({suffix: file_format for file_format in FileFormat for suffix in file_format.suffixes})


def get_format_by_suffix(suffix: str) -> FileFormat | None:
    """Return the format of files with `suffix` (lower case, without the dot), or None if it is unknown."""
    return _FORMAT_BY_SUFFIX.get(suffix)


def find_format_by_signature(head: str) -> FileFormat | None:
    """Return the first format whose signature matches `head`, the start of a file, or None."""
    for file_format in FileFormat:
        if file_format.signature and re.match(file_format.signature, head):
            return file_format
    return None
