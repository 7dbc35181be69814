"""XML whose elements are labels, as usaddress and AnyStyle write it."""

import html
import re
from xml.etree.ElementTree import Element

from hmmie.core.documents import Span
from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.limits import MAX_IN_MEMORY_BYTES
from hmmie.formats.parsers.inline import parse_inline_tags
from hmmie.formats.parsers.xml_events import MalformedXmlError, get_local_name, iter_xml_events
from hmmie.formats.readers.sms_backup import read_sms_backup

#: Matches an ampersand that starts no reference, or an angle bracket that starts no markup.
_UNESCAPED_PATTERN = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[0-9a-fA-F]+);)|<(?![/!?]|[^\W\d][\w.:-]*[\s/>])")


def read_xml(file: InputFile) -> ReadResults:
    """Yield a document for each child of the root or, if the children are labels, for the root itself."""
    if re.search(r"<smses\b", file.peek_text()):
        yield from read_sms_backup(file)
        return
    source = file.read_markup(MAX_IN_MEMORY_BYTES)
    try:
        root = _parse_root(source, file)
    except MalformedXmlError:
        if source.lstrip().startswith("<?xml"):
            raise
        yield file.make_document(*parse_inline_tags(source, file.name))
        return
    has_grandchildren = any(map(len, root))
    if _has_direct_text(root) or not has_grandchildren:
        yield file.make_document(*_flatten_element(root))
        return
    for position, element in enumerate(root, 1):
        document = file.make_numbered_document(position, *_flatten_element(element))
        if element_id := element.get("id"):
            document.id = element_id
            document.has_id = True
        yield document


def _parse_root(source: str, file: InputFile) -> Element:
    """Return the root element of `source`, in which an unescaped "&" or "<" is text."""
    if "<![CDATA[" not in source:
        source = _UNESCAPED_PATTERN.sub(lambda character: html.escape(character[0]), source)
    events = list(iter_xml_events([source.lstrip()], file))
    return events[-1].element


def _has_direct_text(element: Element) -> bool:
    """Return whether `element` has text other than whitespace outside its children."""
    return any(text and text.strip() for text in (element.text, *(child.tail for child in element)))


def _flatten_element(element: Element) -> tuple[str, list[Span]]:
    """Return the text of `element` and a span for each child. Indentation between children becomes one space."""
    has_direct_text = _has_direct_text(element)
    segments = [element.text or ""] if has_direct_text else [""]
    text_length = len(segments[0])
    spans = []
    for child in element:
        child_text = "".join(child.itertext())
        if child_text:
            spans.append(Span(get_local_name(child.tag), text_length, text_length + len(child_text)))
        tail = child.tail or ""
        if tail and not has_direct_text:
            tail = "" if child is element[-1] else " "
        segments += [child_text, tail]
        text_length += len(child_text) + len(tail)
    return "".join(segments), spans
