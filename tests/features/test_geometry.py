"""Page geometry as a feature source, and the pages and boxes of spans."""

import pickle
import random
from dataclasses import replace

import numpy as np
import pytest

import hmmie
from hmmie.core.positioned_text import PositionedText, slice_text
from hmmie.features.geometry import Geometry
from hmmie.features.geometry_templates import TEMPLATE_NAMES
from hmmie.features.tokenizer import tokenize
from hmmie.pipeline.storing import add_documents
from tests.formats.pdf_builder import read_text


def get_feature(text, word, template_name):
    token_index = tokenize([text]).starts.tolist().index(text.index(word))
    return Geometry().compute_token_features([text])[TEMPLATE_NAMES.index(template_name), token_index]


def build_statement(seed):
    """A page with two amounts whose text is alike. Only the position under "Debit" tells which is the debit."""
    generator = random.Random(seed)
    debit, credit = (f"{amount / 100:.2f}" for amount in generator.sample(range(10_000, 99_999), 2))
    amounts = generator.sample([(300, debit), (400, credit)], 2)
    page = [(72, 100, "Entry"), (300, 100, "Debit"), (400, 100, "Credit")]
    for row_index, (x, amount) in enumerate(amounts, 1):
        page += [(72, 100 + 14 * row_index, "Transfer"), (x, 100 + 14 * row_index, amount)]
    text = read_text([(72, 100, "Statement")], page)
    return hmmie.Document(seed, text, [hmmie.Span("debit", text.index(debit), text.index(debit) + len(debit), debit)])


def blur_text(text):
    return PositionedText(text, replace(text.layout, confidences=text.layout.confidences / 2))


@pytest.fixture(scope="module")
def debit_extractor():
    return hmmie.Extractor.train(map(build_statement, range(20)), structure="four-state", jobs=1)


def test_labels_ignore_case_and_punctuation_and_headers_skip_numbers():
    text = read_text([(72, 80, "Qty"), (200, 80, "Unit Price:"), (72, 94, "2"), (200, 94, "5.00"), (200, 108, "7.25")])
    other_text = read_text([(300, 500, "UNIT PRICE"), (300, 514, "9.10")])
    assert get_feature(text, "5.00", "cell above") == get_feature(other_text, "9.10", "cell above")
    assert get_feature(text, "7.25", "cell above") != get_feature(other_text, "9.10", "cell above")
    assert get_feature(text, "7.25", "column header") == get_feature(other_text, "9.10", "column header")
    assert get_feature(text, "2", "column header") != get_feature(other_text, "9.10", "column header")


def test_batch_may_mix_plain_and_positioned_texts():
    text = build_statement(0).text
    features = Geometry().compute_token_features(["one two", text, "", slice_text(text, 0, 0)])
    assert not features[:, :2].any()
    assert np.array_equal(features[:, 2:], Geometry().compute_token_features([text]))


def test_model_tells_columns_apart_after_reloading(debit_extractor):
    extractor = hmmie.Extractor.from_bytes(debit_extractor.to_bytes(), "memory")
    documents = pickle.loads(pickle.dumps([build_statement(seed) for seed in range(100, 120)]))
    for document, spans in zip(documents, extractor.extract_many(documents, jobs=1), strict=True):
        assert [span.text for span in spans] == [document.spans[0].text]


def test_span_has_page_and_box_and_is_still_six_items(debit_extractor):
    (span,) = pickle.loads(pickle.dumps(debit_extractor.extract(build_statement(100).text)))
    assert (span.page, round(span.box.left)) == (2, 300)
    assert span == hmmie.Span(*span)
    assert (len(span), hmmie.Span(*span).page, hmmie.Span(*span).box) == (6, None, None)


def test_slice_keeps_pages_and_boxes():
    text = build_statement(0).text
    start = text.index("Debit")
    assert slice_text(text, start - 3, start + 9).layout.find_region(3, 8) == text.layout.find_region(start, start + 5)


def test_low_ocr_confidence_lowers_confidence_and_flags_the_row(debit_extractor):
    text = build_statement(100).text
    blurred_text = blur_text(text)
    assert debit_extractor.extract(blurred_text)[0].confidence < 0.51 * debit_extractor.extract(text)[0].confidence
    rows = hmmie.extract_rows(debit_extractor, [hmmie.Document(1, text), hmmie.Document(2, blurred_text)], jobs=1)
    assert [row["needs_review"] for row in rows] == [False, True]


def test_scans_like_those_of_training_are_no_drift():
    documents = [replace(document, text=blur_text(document.text)) for document in map(build_statement, range(60))]
    extractor = hmmie.Extractor.train(documents[:30], structure="four-state", jobs=1)
    assert extractor.detect_drift(extractor.find([document.text for document in documents[30:]])) == []


def test_database_keeps_layouts_for_refreshing_and_boxes_of_spans(debit_extractor, database_url):
    documents = [hmmie.Document("plain", "Nothing here"), *map(build_statement, range(100, 110))]
    with hmmie.Database(database_url) as database:
        add_documents(documents, database)
        hmmie.extract_into(debit_extractor, None, database, jobs=1)
        with database.begin_read() as connection:
            query = "SELECT text, page, box_left FROM spans WHERE document_id > 1 ORDER BY document_id"
            assert connection.exec_driver_sql(query).all() == [
                (document.spans[0].text, 2, 300) for document in documents[1:]
            ]
