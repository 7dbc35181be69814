"""A writer of small PDF files whose text is drawn at given positions, in the given order."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import hmmie

PAGE_WIDTH = 612
PAGE_HEIGHT = 792
#: The text matrix of each number of counterclockwise quarter turns.
TEXT_MATRICES = ("1 0 0 1", "0 1 -1 0", "-1 0 0 -1", "0 -1 1 0")


class Text(NamedTuple):
    """A string whose baseline starts at `x` and `y`, in points from the top left corner."""

    x: float
    y: float
    text: str
    size: float = 10
    quarter_turns: int = 0


def build_pdf(*pages, rotation=0, annotations=(), has_form=True):
    """Return a PDF file with a page for each list of `Text` arguments, and `annotations` on the first page."""
    annotation_references = " ".join(f"{4 + index} 0 R" for index in range(len(annotations)))
    first_page_number = 4 + len(annotations)
    page_references = " ".join(f"{first_page_number + 2 * index} 0 R" for index in range(len(pages)))
    form = f"/AcroForm<</Fields[{annotation_references}]>>" if annotations and has_form else ""
    objects = [
        f"<</Type/Catalog/Pages 2 0 R{form}>>",
        f"<</Type/Pages/Kids[{page_references}]/Count {len(pages)}>>",
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>",
        *(f"<</Type/Annot{annotation}>>" for annotation in annotations),
    ]
    for page in pages:
        stream = "\n".join(
            f"BT /F1 {size} Tf {TEXT_MATRICES[quarter_turns]} {x} {PAGE_HEIGHT - y} Tm ({text}) Tj ET"
            for x, y, text, size, quarter_turns in (Text(*arguments) for arguments in page)
        )
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 {PAGE_WIDTH} {PAGE_HEIGHT}]/Rotate {rotation}"
            f"/Resources<</Font<</F1 3 0 R>>>>/Annots[{annotation_references}]/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(stream)}>>\nstream\n{stream}\nendstream",
        ]
        annotation_references = ""
    content = "%PDF-1.4\n"
    cross_references = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for object_number, body in enumerate(objects, 1):
        cross_references += f"{len(content):010} 00000 n \n"
        content += f"{object_number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer<</Size {len(objects) + 1}/Root 1 0 R>>\nstartxref\n{len(content)}\n%%EOF"
    return (content + cross_references + trailer).encode()


def read_text(*pages, **options):
    """Return the text, with its layout, that hmmie reads from `build_pdf(*pages, **options)`."""
    with TemporaryDirectory() as directory:
        path = Path(directory, "a.pdf")
        path.write_bytes(build_pdf(*pages, **options))
        (document,) = hmmie.read(path)
    return document.text
