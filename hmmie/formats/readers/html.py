"""HTML pages, as the text that a browser displays."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.limits import MAX_HTML_NESTING_DEPTH
from hmmie.formats.parsers.html_nesting import BLOCK_TAGS, exceeds_nesting_depth
from hmmie.formats.parsers.html_visibility import remove_invisible_elements
from hmmie.formats.parsers.scripts import SCRIPT_END, SUBSCRIPT_START, SUPERSCRIPT_START, replace_script_markers

# Unicode noncharacters, which mark the layout while the whitespace of the source is collapsed.
_BLOCK_MARKER = "\ufdd0"
_BREAK_MARKER = "\ufdd1"
_CELL_MARKER = "\ufdd2"
_SPACE_MARKER = "\ufdd3"
_ROW_MARKER = "\ufdd4"
_TAB_MARKER = "\ufdd5"
_BOUNDARY_MARKERS = f"{_BLOCK_MARKER}{_CELL_MARKER}{_ROW_MARKER}"

#: CSS selectors, each with the markers to insert before and after the elements that it matches.
_MARKED_ELEMENTS = (
    (", ".join(sorted(BLOCK_TAGS | {"textarea"})), _BLOCK_MARKER, _BLOCK_MARKER),
    ("tr", _ROW_MARKER, _ROW_MARKER),
    ("td, th", "", _CELL_MARKER),
    ("br", "", _BREAK_MARKER),
    ("sup", SUPERSCRIPT_START, SCRIPT_END),
    ("sub", SUBSCRIPT_START, SCRIPT_END),
    ("button", " ", " "),
)
_PREFORMATTED_TRANSLATION = str.maketrans({"\n": _BREAK_MARKER, " ": _SPACE_MARKER, "\t": _TAB_MARKER})
_UNDISPLAYED_INPUT_TYPES = ("hidden", "password", "file", "image", "color", "range")
#: Matches an empty XHTML element, such as `<script/>`, that would enclose the rest of the page in HTML.
_SELF_CLOSING_PATTERN = re.compile(r"(?i)<(title|script|style|textarea|iframe|noscript|select)\b([^<>]*)/>")
_SOFT_HYPHEN = "\xad"


def read_html(file: InputFile) -> ReadResults:
    """Yield the document of `file`."""
    yield file.make_document(extract_visible_text(file.read_markup(), file))


def extract_visible_text(source: str, file: InputFile) -> str:
    """Return the text of HTML `source`, with newlines between blocks and tabs between table cells."""
    if exceeds_nesting_depth(source, MAX_HTML_NESTING_DEPTH):
        raise file.make_error(f"is nested beyond the limit of {MAX_HTML_NESTING_DEPTH} levels; save it as text")
    page = LexborHTMLParser(_SELF_CLOSING_PATTERN.sub(r"<\1\2></\1>", source))
    remove_invisible_elements(page)
    _insert_form_values(page)
    _insert_layout_markers(page)
    text = _replace_layout_markers(page.body.text() if page.body else "")
    return replace_script_markers(text).replace(_SOFT_HYPHEN, "").strip()


def _insert_form_values(page: LexborHTMLParser) -> None:
    """Insert the displayed value of each input of `page`, and remove the options that a closed drop-down hides."""
    for node in page.css("input"):
        if value := _get_input_text(node):
            node.insert_after(f" {value} ")
    for node in reversed(page.css("select:not([multiple])")):
        options = node.css("option[selected]") or node.css("option")[:1]
        node.replace_with(f" {options[-1].text()} " if options else " ")


def _get_input_text(node: LexborNode) -> str:
    """Return the text that the `input` element `node` displays."""
    input_type = (node.attrs.get("type") or "").lower()
    if input_type in ("checkbox", "radio"):
        return "☒" if "checked" in node.attrs else "☐"
    return "" if input_type in _UNDISPLAYED_INPUT_TYPES else node.attrs.get("value") or ""


def _insert_layout_markers(page: LexborHTMLParser) -> None:
    """Mark the blocks, line breaks, table cells, scripts and preformatted whitespace of `page`."""
    for block in page.css("pre:not(pre pre), textarea"):
        for node in [node for node in block.traverse(include_text=True) if node.tag == "-text"]:
            node.replace_with(node.text().translate(_PREFORMATTED_TRANSLATION))
    for selector, start_marker, end_marker in _MARKED_ELEMENTS:
        for node in page.css(selector):
            if start_marker:
                node.insert_before(start_marker)
            node.insert_after(end_marker)


def _replace_layout_markers(text: str) -> str:
    """Collapse the whitespace of `text`, and replace its layout markers with newlines, tabs and spaces."""
    text = re.sub(r"[ \t\r\n\f]+", " ", text)
    text = re.sub(f" ?([{_BOUNDARY_MARKERS}{_BREAK_MARKER}]) ?", r"\1", text)
    text = re.sub(f"{_BREAK_MARKER}?[{_BOUNDARY_MARKERS}]+", _format_boundary, text)
    return text.replace(_BREAK_MARKER, "\n").replace(_SPACE_MARKER, " ").replace(_TAB_MARKER, "\t")


def _format_boundary(markers: re.Match[str]) -> str:
    """Return a tab for each cell boundary among consecutive `markers` within one table row, or else a newline."""
    if _CELL_MARKER in markers[0] and _ROW_MARKER not in markers[0]:
        return "\t" * markers[0].count(_CELL_MARKER)
    return "\n"
