"""Builders of input files, and functions that read them."""

import io
import zipfile

import hmmie

WORD_NAMESPACES = (
    'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main" '
    'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'
)


def build_zip(members):
    """Return a zip archive of `members`, which maps names to contents."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def build_docx(paragraph, styles=""):
    """Return a Word document with one paragraph, whose content is the XML `paragraph`."""
    body = f"<w:document {WORD_NAMESPACES}><w:body><w:p>{paragraph}</w:p></w:body></w:document>"
    return build_zip({"word/document.xml": body, "word/styles.xml": f"<w:styles {WORD_NAMESPACES}>{styles}</w:styles>"})


def read_content(directory, name, content, **options):
    """Save `content`, which is text or bytes, as `name` in `directory`. Return its documents and error messages."""
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    errors = []
    documents = list(hmmie.read(path, on_error=errors.append, **options))
    return documents, list(map(str, errors))


def read_valid_documents(directory, name, content, **options):
    """Return the documents of `read_content`, and assert that there is no error."""
    documents, errors = read_content(directory, name, content, **options)
    assert errors == []
    return documents


def read_valid_texts(directory, name, content, **options):
    """Return the texts of `read_valid_documents`."""
    return [document.text for document in read_valid_documents(directory, name, content, **options)]
