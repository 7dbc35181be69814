"""OCR of images and scanned PDF pages, the output of other OCR programs, and page images."""

import io
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from PIL import Image

import hmmie
from hmmie.formats.page_images import render_page
from hmmie.formats.pages import ocr_engine
from hmmie.formats.pages.ocr_words import convert_recognized_image
from hmmie.formats.pages.pdf_document import render_pdf_page
from tests.formats.pdf_builder import build_pdf

RECEIPT = [(60, 60, "Oak shelf", 24), (380, 60, "118.00", 24), (60, 100, "Total due", 24), (380, 100, "127.60", 24)]
RECEIPT_TEXT = "Oak shelf   118.00\nTotal due   127.60"
EXIF_ORIENTATION_TAG = 0x0112
#: The text, left, top, width, height and percent confidence of each word, by line. The amounts are a later block.
OCR_LINES = [
    [("Oak", 10, 10, 50, 20, 96), ("shelf", 70, 10, 60, 20, 91)],
    [("Total", 10, 50, 60, 20, 95)],
    [("118.00", 300, 11, 80, 19, 42)],
    [("127.60", 300, 51, 80, 19, 88)],
]


@pytest.fixture(scope="module")
def cache_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def isolate_cache(cache_directory, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_directory))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def receipt_image():
    return render_pdf_page(build_pdf(RECEIPT), 1, 792).crop((0, 0, 500, 400))


def read_document(path):
    (document,) = hmmie.read(path)
    return document


def find_box(document, text):
    start = document.text.index(text)
    return document.layout.find_region(start, start + len(text)).box


def test_photo_is_turned_by_exif_read_once_and_rendered_under_its_boxes(receipt_image, tmp_path, monkeypatch):
    exif = Image.Exif()
    exif[EXIF_ORIENTATION_TAG] = 6
    receipt_image.rotate(90, expand=True).save("a.jpg", exif=exif, quality=95)
    document = read_document("a.jpg")
    assert document.text == RECEIPT_TEXT
    assert document.layout.page_sizes.tolist() == [[500, 400]]
    assert find_box(document, "127.60") == pytest.approx((380, 78, 453, 105), abs=7)
    assert 0.5 < document.layout.confidences.min() < 1

    monkeypatch.setattr(ocr_engine, "run_engine", None)
    (tmp_path / "renamed").write_bytes((tmp_path / "a.jpg").read_bytes())
    assert read_document("renamed").layout == document.layout
    page_image = Image.open(io.BytesIO(render_page("a.jpg", document.text, 1)))
    assert np.abs(np.asarray(page_image, int) - np.asarray(receipt_image, int)).mean() < 1


def test_tiff_pages_may_be_slanted_or_sideways(receipt_image):
    slanted_image = receipt_image.rotate(6, Image.Resampling.BICUBIC, expand=True, fillcolor="white")
    slanted_image.save("a.tif", save_all=True, append_images=[receipt_image.rotate(90, expand=True)])
    document = read_document("a.tif")
    assert document.text == f"{RECEIPT_TEXT}\n\n{RECEIPT_TEXT}"
    assert document.layout.pages.tolist() == [1] * 6 + [2] * 6


def test_scanned_pdf_page_has_boxes_in_points(receipt_image):
    receipt_image.save("a.pdf", resolution=144)
    document = read_document("a.pdf")
    assert document.text == RECEIPT_TEXT
    assert find_box(document, "127.60") == pytest.approx((190, 39, 226, 52), abs=4)


@pytest.mark.parametrize(
    "expected_text",
    ["28/05/18 11:41", "26-06-2018 13:37:55", "1.3.20 5:23", "2018-03-01 09:15", "3/4/2019", "12:30:45"],
)
def test_dropped_space_between_date_and_time_is_restored(expected_text):
    text = expected_text.replace(" ", "")
    corners = [(0, 0), (10 * len(text), 0), (10 * len(text), 20), (0, 20)]
    line = ocr_engine.RecognizedLine(
        text, corners, [(10 * index + 5, 10) for index in range(len(text))], [1] * len(text)
    )
    assert " ".join(convert_recognized_image(ocr_engine.RecognizedImage(200, 20, [line])).texts) == expected_text


def test_engine_imports_no_telemetry():
    program = (
        "import sys; from hmmie.formats.pages.ocr_engine import load_engine; load_engine(); "
        "print('openvino' in sys.modules, [name for name in sys.modules if 'telemetry' in name])"
    )
    repository = hmmie.__path__[0] + "/.."
    assert subprocess.check_output([sys.executable, "-c", program], text=True, cwd=repository) == "True []\n"


@pytest.mark.parametrize("name", ["a.png", "a.pdf"])
def test_missing_extra_is_named(receipt_image, monkeypatch, name):
    monkeypatch.setattr(ocr_engine, "find_spec", lambda module_name: None)
    receipt_image.save(name)
    with pytest.raises(hmmie.HmmieError, match=rf"^{name}: .*pip install 'hmmie\[ocr\]'$"):
        read_document(name)


def test_oversized_and_truncated_images_are_refused_before_ocr(receipt_image, tmp_path, monkeypatch):
    monkeypatch.setattr(ocr_engine, "run_engine", lambda image: pytest.fail("OCR ran"))
    Image.new("1", (12_000, 12_000)).save("big.png")
    with pytest.raises(hmmie.HmmieError, match=r"big\.png: exceeds the limit of 120 million pixels"):
        read_document("big.png")
    receipt_image.save("cut.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "cut.png").read_bytes()[:500])
    with pytest.raises(hmmie.HmmieError, match=r"cut\.png: is corrupt"):
        read_document("cut.png")


def build_hocr():
    lines = (
        "".join(
            f"<span class='ocrx_word' title='bbox {x} {y} {x + width} {y + height}; x_wconf {confidence}'>{text}</span>"
            for text, x, y, width, height, confidence in line
        )
        for line in OCR_LINES
    )
    body = "".join(f"<span class='ocr_line'>{line}</span>" for line in lines)
    return f"<?xml version='1.0'?><html><title/><div class='ocr_page' title='bbox 0 0 400 100'>{body}</div></html>"


def build_alto():
    lines = (
        "".join(
            f'<String CONTENT="{text}" HPOS="{x}" VPOS="{y}" WIDTH="{width}" HEIGHT="{height}" WC="0.{confidence}"/>'
            for text, x, y, width, height, confidence in line
        )
        for line in OCR_LINES
    )
    body = "".join(f"<TextLine>{line}</TextLine>" for line in lines)
    return f'<?xml version="1.0"?>\n<alto xmlns="urn:alto"><Page WIDTH="400" HEIGHT="100">{body}</Page></alto>'


def build_tsv():
    rows = [
        "level page_num block_num par_num line_num word_num left top width height conf text",
        "1 1 0 0 0 0 0 0 400 100 -1 ",
        *(
            f"5 1 {line_index} 1 1 1 {' '.join(map(str, numbers))} {text}"
            for line_index, line in enumerate(OCR_LINES)
            for text, *numbers in line
        ),
    ]
    return "\n".join(rows).replace(" ", "\t")


@pytest.mark.parametrize(
    ("name", "build_content"),
    [("a.hocr", build_hocr), ("a.html", build_hocr), ("a.xml", build_alto), ("a.tsv", build_tsv)],
)
def test_output_of_other_ocr_programs_is_one_document_with_a_layout(tmp_path, name, build_content):
    (tmp_path / name).write_text(build_content())
    document = read_document(name)
    assert document.text == "Oak shelf   118.00\nTotal   127.60"
    assert find_box(document, "118.00") == (300, 11, 380, 30)
    assert document.layout.confidences.tolist() == pytest.approx([0.96, 0.91, 0.42, 0.95, 0.88])
    assert document.layout.page_sizes.tolist() == [[400, 100]]
    (tmp_path / name).write_text(build_content().replace("300", "1.2.3"))
    with pytest.raises(hmmie.HmmieError, match="is not a number"):
        read_document(name)


def test_page_of_archived_pdf_is_rendered_unless_it_has_changed():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("in/a.pdf", build_pdf([(72, 72, "Cover")], RECEIPT, rotation=90))
    document = read_document("a.zip")
    pixels = np.asarray(Image.open(io.BytesIO(render_page(document.source, document.text, 2, 792))))
    left, top, right, bottom = map(round, find_box(document, "127.60"))
    assert (pixels.shape, pixels[top:bottom, left:right].min()) == ((612, 792, 3), 0)
    with pytest.raises(hmmie.HmmieError, match="has no page 3"):
        render_page(document.source, document.text, 3)
    with pytest.raises(hmmie.HmmieError, match="has changed"):
        render_page(document.source, "Another text", 1)
