"""Streaming XML parsing, with limits on entities and nesting."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

from hmmie.core.errors import InputError
from hmmie.formats.input_file import InputFile
from hmmie.formats.limits import MAX_NESTING_DEPTH

#: The parser is fed this many characters or bytes between checks of the nesting depth.
_FEED_LENGTH = 1 << 16


class MalformedXmlError(InputError):
    """The input is not well-formed XML. It may still be text with inline tags."""


class XmlEvent(NamedTuple):
    """The start or the end of `element`, whose tag without its namespace is `tag`."""

    is_start: bool
    tag: str
    element: Element


def get_local_name(qualified_name: str) -> str:
    """Return an ElementTree tag or attribute name without its namespace."""
    return qualified_name.rpartition("}")[2]


def iter_xml_events(blocks: Iterable[str | bytes], file: InputFile) -> Iterator[XmlEvent]:
    """Yield the events of the XML document that is the concatenation of `blocks`.

    Raises:
        MalformedXmlError: If the document is not well-formed.
        InputError: If it declares entities or exceeds `MAX_NESTING_DEPTH`.
    """
    parser: Any = XMLPullParser(("start", "end"))
    depth = 0
    try:
        for block in blocks:
            if "<!ENTITY" in block if isinstance(block, str) else b"<!ENTITY" in block:
                raise file.make_error("declares entities, which can expand beyond any limit; save it without them")
            for offset in range(0, len(block), _FEED_LENGTH):
                parser.feed(block[offset : offset + _FEED_LENGTH])
                for event_name, element in parser.read_events():
                    is_start = event_name == "start"
                    depth += 1 if is_start else -1
                    if depth > MAX_NESTING_DEPTH:
                        raise file.make_error(f"is nested beyond the limit of {MAX_NESTING_DEPTH} levels; flatten it")
                    yield XmlEvent(is_start, get_local_name(element.tag), element)
        parser.close()
    except ParseError as error:
        location = file.format_location(error.position[0])
        raise MalformedXmlError(f"{location}: is not well-formed XML; correct it or export it again") from None
    except InputError:
        raise
    except LookupError, ValueError:
        raise file.make_error("declares an unsupported encoding or has a lone surrogate; save it as UTF-8") from None
