"""Word documents, as displayed with all tracked changes accepted: headers, body, notes and footers."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.limits import MAX_IN_MEMORY_BYTES, MEGABYTE
from hmmie.formats.parsers.scripts import SCRIPT_END, SUBSCRIPT_START, SUPERSCRIPT_START, replace_script_markers
from hmmie.formats.parsers.symbol_fonts import convert_symbols
from hmmie.formats.parsers.xml_events import XmlEvent, get_local_name, iter_xml_events
from hmmie.formats.parsers.zip_container import ZIP_ERRORS, open_zip

#: The package parts that hold text, in reading order.
_PART_TYPES = ("header", "document", "footnotes", "endnotes", "footer")
_STYLES_PART = "word/styles.xml"
#: Deletions, the duplicate of a text box for old programs, and phonetic guides.
_SKIPPED_TAGS = frozenset({"del", "moveFrom", "Fallback", "rt"})
#: Elements that are read as a whole at their end.
_PROPERTY_TAGS = frozenset({"pPr", "rPr", "sdtPr", "ffData"})
_CHARACTER_BY_TAG = frozendict(tab="\t", ptab="\t", br="\n", cr="\n", noBreakHyphen="-")
_TERMINATOR_BY_TAG = frozendict(p="\n", tc="\t", tr="\n")
_SCRIPT_MARKERS = frozendict(superscript=SUPERSCRIPT_START, subscript=SUBSCRIPT_START)


@dataclass(slots=True, frozen=True)
class _RunFormat:
    """The properties of a run of text that change what is displayed.

    Attributes:
        is_hidden: Whether the run is hidden text.
        script_marker: The start marker of a superscript or subscript, or "".
        font: The name of the font, or "".
    """

    is_hidden: bool = False
    script_marker: str = ""
    font: str = ""


def read_docx(file: InputFile) -> ReadResults:
    """Yield the document of `file`. Parts with identical text, such as repeated headers, appear once."""
    content = io.BytesIO(file.read_bytes(MAX_IN_MEMORY_BYTES))
    try:
        archive = open_zip(content, file, MAX_IN_MEMORY_BYTES)
        styles = _read_styles(archive)
        part_texts = [
            _TextBuilder(styles).extract_text(_iter_part_events(archive, name, file))
            for name in _list_text_parts(archive)
        ]
    except ZIP_ERRORS:
        part_texts = []
    if not part_texts:
        raise file.make_error("is corrupt, encrypted or not a Word document; save it again as .docx")
    yield file.make_document("\n\n".join(dict.fromkeys(filter(None, part_texts))))


def _list_text_parts(archive: zipfile.ZipFile) -> list[str]:
    """Return the names of the members of `archive` that hold text, in reading order."""
    names = sorted(archive.namelist())
    return [name for part_type in _PART_TYPES for name in names if re.fullmatch(rf"word/{part_type}\d*\.xml", name)]


def _iter_part_events(archive: zipfile.ZipFile, name: str, file: InputFile) -> Iterator[XmlEvent]:
    """Yield the XML events of the member `name`."""
    with archive.open(name) as stream:
        yield from iter_xml_events(iter(lambda: stream.read(MEGABYTE), b""), file)


def _read_styles(archive: zipfile.ZipFile) -> dict[str, _RunFormat]:
    """Return the run format of each character and paragraph style, by style id."""
    styles: dict[str, _RunFormat] = {}
    if _STYLES_PART not in archive.namelist():
        return styles
    # The part is searched, because parsing it would take longer than parsing a typical document.
    content = archive.read(_STYLES_PART)
    for style in re.split(rb"<w:style\b", content)[1:]:
        style_id = re.search(rb'w:styleId="([^"]*)"', style)
        if style_id:
            is_hidden = bool(re.search(rb'<w:vanish\s*(w:val="(1|true|on)"\s*)?/>', style))
            alignment = re.search(rb'<w:vertAlign w:val="(\w+)"', style)
            script_marker = _SCRIPT_MARKERS.get(alignment[1].decode(), "") if alignment else ""
            styles[style_id[1].decode(errors="replace")] = _RunFormat(is_hidden, script_marker)
    return styles


def _get_attribute(element: Element | None, name: str = "val") -> str:
    """Return the attribute `name` of `element` in any namespace, or "" if either is missing."""
    attributes = {} if element is None else element.attrib
    return next((value for key, value in attributes.items() if get_local_name(key) == name), "")


def _is_enabled(toggle: Element | None) -> bool:
    """Return whether the element `toggle` exists and is not switched off."""
    return toggle is not None and _get_attribute(toggle) not in ("0", "false", "off")


def _get_form_field_text(field: Element) -> str:
    """Return the selected entry of a drop-down field, the symbol of a check box, or "" for any other field."""
    if (check_box := field.find("{*}checkBox")) is not None:
        state = check_box.find("{*}checked")
        return "☒" if _is_enabled(check_box.find("{*}default") if state is None else state) else "☐"
    entries = {str(index): _get_attribute(entry) for index, entry in enumerate(field.iterfind("*/{*}listEntry"))}
    selection = _get_attribute(field.find("{*}ddList/{*}result")) or _get_attribute(field.find("{*}ddList/{*}default"))
    return entries.get(selection or "0", "")


def _get_symbol_text(symbol: Element) -> str:
    """Return the character of a `sym` element, or U+FFFD if its code is invalid."""
    code = _get_attribute(symbol, "char")
    if not re.fullmatch(r"[0-9a-fA-F]{1,4}", code):
        return "\ufffd"
    return convert_symbols(chr(int(code, 16)), _get_attribute(symbol, "font"))


class _TextBuilder:
    """Extracts the text of one part, with a line for each paragraph or table row."""

    def __init__(self, styles: dict[str, _RunFormat]) -> None:
        self._styles = styles
        self._segments: list[str] = []
        self._paragraph_format = _RunFormat()
        self._run_format = _RunFormat()
        #: For each open content control, whether it shows its placeholder text instead of a value.
        self._placeholder_flags: list[bool] = []

    def extract_text(self, events: Iterator[XmlEvent]) -> str:
        """Return the text of the part whose events are `events`."""
        opaque_element = None
        for is_start, tag, element in events:
            if opaque_element is not None and element is not opaque_element:
                continue
            if not is_start:
                opaque_element = None
                self._end_element(tag, element)
                element.clear()
            elif tag in _SKIPPED_TAGS or tag in _PROPERTY_TAGS:
                opaque_element = element
            else:
                self._start_element(tag)
        return replace_script_markers("".join(self._segments)).strip()

    def _start_element(self, tag: str) -> None:
        """Handle the start of an element."""
        match tag:
            case "p":
                self._paragraph_format = _RunFormat()
            case "r":
                self._run_format = self._paragraph_format
            case "sdt":
                self._placeholder_flags.append(False)
            case "txbxContent" if self._segments and self._segments[-1] != "\n":
                self._segments.append("\n")

    def _end_element(self, tag: str, element: Element) -> None:
        """Handle the end of `element`."""
        match tag:
            case "t":
                self._append_text(convert_symbols(element.text or "", self._run_format.font))
            case "sym":
                self._append_text(_get_symbol_text(element))
            case "ffData":
                self._append_text(_get_form_field_text(element))
            case "pPr":
                self._paragraph_format = self._styles.get(_get_attribute(element.find("{*}pStyle")), _RunFormat())
            case "rPr":
                self._run_format = self._parse_run_format(element)
            case "sdtPr" if self._placeholder_flags:
                self._placeholder_flags[-1] = _is_enabled(element.find("{*}showingPlcHdr"))
            case "sdt":
                self._placeholder_flags.pop()
            case "p" | "tc" | "tr":
                # The terminator of a cell or row replaces that of its last paragraph or cell.
                if tag != "p" and self._segments and self._segments[-1] in ("\n", "\t"):
                    self._segments.pop()
                self._segments.append(_TERMINATOR_BY_TAG[tag])
            case _ if tag in _CHARACTER_BY_TAG:
                self._append_text(_CHARACTER_BY_TAG[tag])

    def _parse_run_format(self, properties: Element) -> _RunFormat:
        """Return the format of a run with `properties`, which override its character style or paragraph style."""
        style = self._styles.get(_get_attribute(properties.find("{*}rStyle")), self._paragraph_format)
        vanish = properties.find("{*}vanish")
        alignment = _get_attribute(properties.find("{*}vertAlign"))
        return _RunFormat(
            is_hidden=style.is_hidden if vanish is None else _is_enabled(vanish),
            script_marker=_SCRIPT_MARKERS.get(alignment, "") if alignment else style.script_marker,
            font=_get_attribute(properties.find("{*}rFonts"), "ascii"),
        )

    def _append_text(self, text: str) -> None:
        """Append `text` of the current run, unless it is hidden or a placeholder."""
        if not text or self._run_format.is_hidden or any(self._placeholder_flags):
            return
        marker = self._run_format.script_marker
        self._segments.append(f"{marker}{text}{SCRIPT_END}" if marker else text)
