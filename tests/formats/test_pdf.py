"""The text and the layout of PDF files."""

import random
from concurrent.futures import ThreadPoolExecutor

import pdfplumber
import pytest
from matplotlib.figure import Figure

import hmmie
from hmmie.core.layout import Layout
from tests.formats.pdf_builder import PAGE_HEIGHT, PAGE_WIDTH, build_pdf

TABLE_ROWS = [("Item", "Qty", "Amount"), ("Oak shelf", "2", "118.00"), ("Brass hinge, small", "12", "9.60")]
TABLE = [
    (x, 300 + 14 * row_index, text)
    for row_index, row in enumerate(TABLE_ROWS)
    for x, text in zip((72, 330, 400), row, strict=True)
]
TABLE_TEXT = "\n".join("   ".join(row) for row in TABLE_ROWS)
LEFT_COLUMN = [
    "The tenant pays the rent on the first day of",
    "each month, and keeps the garden and the",
    "drive in good order until the lease comes to",
    "an end.",
]
RIGHT_COLUMN = [
    "The landlord repairs the roof and the boiler",
    "within ten days of a written notice, and may",
    "enter the house for that purpose at any time",
    "between nine and five.",
]


@pytest.fixture
def read_pdf(tmp_path):
    def read_pages(*pages, **options):
        (tmp_path / "a.pdf").write_bytes(build_pdf(*pages, **options))
        (document,) = hmmie.read(tmp_path / "a.pdf")
        return document

    return read_pages


def find_region(document, text):
    start = document.text.index(text)
    return document.layout.find_region(start, start + len(text))


@pytest.mark.parametrize("right_column_shift", [0, 5])
@pytest.mark.parametrize("seed", range(4))
def test_prose_columns_and_table_read_the_same_in_any_drawing_order(read_pdf, seed, right_column_shift):
    page = [
        (250, 60, "Lease of the house at 4 Mill Lane"),
        *((72, 100 + 12 * index, line) for index, line in enumerate(LEFT_COLUMN)),
        *((300, 100 + right_column_shift + 12 * index, line) for index, line in enumerate(RIGHT_COLUMN)),
        *TABLE,
    ]
    random.Random(seed).shuffle(page)
    blocks = ["Lease of the house at 4 Mill Lane", "\n".join(LEFT_COLUMN), "\n".join(RIGHT_COLUMN), TABLE_TEXT]
    assert read_pdf(page).text == "\n\n".join(blocks)


def test_table_with_two_columns_of_long_text_is_read_by_row(read_pdf):
    rows = [
        ("Name of the insured person", "Margaret Ellen Thornbury"),
        ("Address for correspondence", "Fourteen Long Acre Road"),
    ]
    page = [
        (x, 99 + 14 * index, text) for index, row in enumerate(rows) for x, text in zip((72, 300), row, strict=True)
    ]
    assert read_pdf(page).text == "\n".join("   ".join(row) for row in rows)


def test_word_drawn_in_parts_is_joined(read_pdf):
    assert read_pdf([(83.12, 100, "34"), (72, 120, "due"), (72, 100, "12")]).text == "1234\ndue"


def test_overflowing_cell_is_not_interleaved_with_its_neighbour(read_pdf):
    page = [(72, 100, "Northern Timber and Joinery Supplies"), (190, 100, "Invoice 88")]
    assert read_pdf(page).text == "Northern Timber and Joinery Supplies   Invoice 88"


@pytest.mark.parametrize(("base", "raised", "expected"), [("$34", "95", "$34 95"), ("121", "st", "121st")])
def test_superscript_digits_are_separated(read_pdf, base, raised, expected):
    assert read_pdf([(72, 100, base, 12), (92.1, 96, raised, 7)]).text == expected


def test_skewed_rows_stay_on_one_line(read_pdf):
    rows = [(f"Part{index}", str(index), f"{index}.50") for index in range(8)]
    sizes = iter(random.Random(0).sample(range(900, 1100), 24))
    page = [
        (x, 100 + 16 * index + 0.03 * x, text, next(sizes) / 100)
        for index, row in enumerate(rows)
        for x, text in zip((72, 250, 400), row, strict=True)
    ]
    assert read_pdf(page).text == "\n".join("   ".join(row) for row in rows)


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_rotated_page_has_same_text_and_boxes_as_displayed(read_pdf, rotation):
    left, top, right, bottom = find_region(read_pdf(TABLE), "118.00").box
    expected_box = {
        0: (left, top, right, bottom),
        90: (PAGE_HEIGHT - bottom, left, PAGE_HEIGHT - top, right),
        180: (PAGE_WIDTH - right, PAGE_HEIGHT - bottom, PAGE_WIDTH - left, PAGE_HEIGHT - top),
        270: (top, PAGE_WIDTH - right, bottom, PAGE_WIDTH - left),
    }[rotation]
    document = read_pdf(TABLE, rotation=rotation)
    assert document.text == TABLE_TEXT
    assert find_region(document, "118.00").box == pytest.approx(expected_box, abs=0.02)


def test_text_along_the_margin_follows_the_table(read_pdf):
    assert read_pdf([(40, 330, "Copy for files", 10, 1), *TABLE]).text == f"{TABLE_TEXT}\n\nCopy for files"


def test_words_and_boxes_match_pdfplumber(read_pdf, tmp_path):
    document = read_pdf([(72, 100, "Cover")], TABLE)
    with pdfplumber.open(tmp_path / "a.pdf") as pdf:
        expected_words = [word | {"page": page.page_number} for page in pdf.pages for word in page.extract_words()]
    layout = document.layout
    for word, (start, end), page, box in zip(expected_words, layout.offsets, layout.pages, layout.boxes, strict=True):
        assert (document.text[start:end], page) == (word["text"], word["page"])
        assert box.tolist() == pytest.approx([word["x0"], word["top"], word["x1"], word["bottom"]], abs=2)
    assert Layout.from_bytes(layout.to_bytes()) == layout


def test_filled_form_fields_are_read_beside_their_labels(read_pdf):
    labels = ["Amount:", "Urgent:", "Paid:", "Country:", "PIN:", "Hidden:", "Note:"]
    fields = [
        "/Subtype/Widget/FT/Tx/T(a)/V(318.40)",
        "/Subtype/Widget/FT/Btn/T(b)/V/Yes/AS/Yes/AP<</N<</Yes 3 0 R>>>>",
        "/Subtype/Widget/FT/Btn/T(c)/V/Off/AS/Off",
        "/Subtype/Widget/FT/Ch/Ff 131072/T(d)/Opt[[(no)(Norway)][(se)(Sweden)]]/V(se)",
        "/Subtype/Widget/FT/Tx/Ff 8192/T(e)/V(4711)",
        "/Subtype/Widget/FT/Tx/F 2/T(f)/V(internal)",
        "/Subtype/FreeText/Contents(Call first)",
    ]
    page = [(72, 92 + 20 * index, label) for index, label in enumerate(labels)]
    annotations = [f"{field}/Rect[200 {695 - 20 * row} 380 {713 - 20 * row}]" for row, field in enumerate(fields)]
    expected_text = "Amount:   318.40\nUrgent:   ☒\nPaid:\nCountry:   Sweden\nPIN:\nHidden:\nNote:   Call first"
    assert read_pdf(page, annotations=annotations).text == expected_text
    assert read_pdf(page[:1], annotations=annotations[:1], has_form=False).text == "Amount:   318.40"


def test_form_field_of_infinite_size_is_read(read_pdf):
    annotation = f"/Subtype/Widget/FT/Tx/T(a)/V(318.40)/Rect[200 695 380 {'9' * 45}.0]"
    document = read_pdf(TABLE, annotations=[annotation])
    assert sorted(document.text.split()) == sorted([*TABLE_TEXT.split(), "318.40"])


def test_type_3_font_keeps_punctuation_in_its_word(tmp_path):
    figure = Figure()
    figure.text(0.1, 0.5, 'Paying "Fjord" $1,234.50 by 3/4')
    figure.text(0.1, 0.45, "naïve – 21°")
    figure.savefig(tmp_path / "a.pdf")
    assert next(hmmie.read(tmp_path / "a.pdf")).text == 'Paying "Fjord" $1,234.50 by 3/4\nnaïve – 21°'


def test_threads_read_files_at_the_same_time(tmp_path):
    (tmp_path / "a.pdf").write_bytes(build_pdf(TABLE, TABLE))
    with ThreadPoolExecutor(4) as pool:
        texts = set(pool.map(lambda path: next(hmmie.read(path)).text, [tmp_path / "a.pdf"] * 40))
    assert texts == {f"{TABLE_TEXT}\n\n{TABLE_TEXT}"}
