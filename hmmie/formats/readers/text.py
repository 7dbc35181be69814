"""Plain text: one document, with labels from a brat file next to it or from inline tags."""

from hmmie.formats.input_file import InputFile, ReadResults
from hmmie.formats.parsers.inline import parse_inline_tags
from hmmie.formats.readers.brat import parse_entities


def read_text_file(file: InputFile) -> ReadResults:
    """Yield the document of `file`."""
    text = file.read_text()
    if not file.options.labels:
        yield file.make_document(text)
    elif annotation_file := file.open_sibling(".ann"):
        with annotation_file.stream:
            yield file.make_document(text, parse_entities(annotation_file, text))
    else:
        yield file.make_document(*parse_inline_tags(text, file.name))
