"""Category fields, from a sheet to the stored rows."""

import json
import random

import numpy as np
import pytest

import hmmie
from hmmie import Document, Extractor
from hmmie.db.review_updates import save_corrections
from hmmie.features.terms import extract_terms
from hmmie.inference.categories import add_categories
from hmmie.pipeline.labelled_inputs import read_labelled_documents
from hmmie.training import category_training
from tests.helpers import run_sql, write_sheet

TEMPLATES = [
    ("in", "Your account was credited with {} by transfer"),
    ("in", "You have received {} from a friend"),
    ("out", "Your account was debited {} at a shop"),
    ("out", "You spent {} with your card"),
    ("other", "Reminder: a payment of {} is due next week"),
]


def generate_rows(count, seed):
    """Return rows of an id, a text, a direction and an amount. A reminder has no amount."""
    generator = random.Random(seed)
    rows = []
    for index in range(count):
        direction, template = TEMPLATES[index % len(TEMPLATES)]
        amount = f"{generator.randrange(100, 90000) / 100:.2f}"
        rows.append([f"m{index}", template.format(f"USD {amount}"), direction, "-" if direction == "other" else amount])
    return rows


@pytest.fixture(scope="module")
def sheet_path(tmp_path_factory):
    return write_sheet(tmp_path_factory.mktemp("sheet"), [["id", "text", "direction", "amount"], *generate_rows(40, 0)])


@pytest.fixture(scope="module")
def category_extractor(sheet_path):
    return Extractor.from_bytes(Extractor.train(sheet_path, values=sheet_path).to_bytes(), "model")


def test_category_is_in_record_but_not_in_spans(category_extractor, invoke_cli, tmp_path):
    category_extractor.save("model.hmmie")
    write_sheet(tmp_path, [["id", "text"], *(row[:2] for row in generate_rows(5, 1))], "new.csv")
    assert invoke_cli("extract", "model.hmmie", "new.csv", "-o", "out.jsonl").exit_code == 0
    results = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    assert [result["record"]["direction"] for result in results] == [direction for direction, _ in TEMPLATES]
    assert [[span["label"] for span in result["spans"]] for result in results] == [["amount"]] * 4 + [[]]


def test_class_without_values_empties_the_row(category_extractor):
    classifier = category_extractor.categories["direction"]
    assert dict(zip(classifier.classes, classifier.is_emptied[:, 0], strict=True)) == {"in": 0, "out": 0, "other": 1}
    mentions = category_extractor.span_model.find_mentions(["You spent USD 12.00 with your card"] * 2)
    logits = 50.0 * (np.array([["out"], ["other"]]) == np.array(classifier.classes))
    result = add_categories(mentions, [classifier], [logits])
    assert result.direct_values == {1: [("out",), ("other",)]}
    assert (mentions.offsets.tolist(), result.offsets.tolist()) == ([0, 1, 2], [0, 1, 1])


def test_category_survives_rebuild_and_yields_to_correction(category_extractor, database_url):
    hmmie.extract_into(category_extractor, [Document("a", "You spent USD 5.25 with your card")], database_url)
    query = "SELECT direction, amount, direction_confidence = 1 FROM records"
    with hmmie.Database(database_url) as database:
        save_corrections(database, 1, {"amount": ["7.5"]})
        assert run_sql(database_url, query) == [("out", 7.5, False)]
        save_corrections(database, 1, {"direction": ["in"]})
        assert run_sql(database_url, query) == [("in", 7.5, True)]
        (document,) = hmmie.labelled_documents(database)
        assert document.known_values["direction"][0].text == "in"
        save_corrections(database, 1, {"direction": [], "amount": None})
        assert run_sql(database_url, query) == [(None, 5.25, True)]
        with pytest.raises(hmmie.HmmieError, match="'lots' is no value of 'amount'"):
            save_corrections(database, 1, {"amount": ["lots"]})


def test_model_may_consist_of_categories(sheet_path, invoke_cli, tmp_path):
    result = invoke_cli("train", sheet_path, "--values", sheet_path, "--kind", "amount=ignore", "-o", "model.hmmie")
    assert "direction 100.0 40" in " ".join(result.stdout.split())
    (tmp_path / "texts.txt").write_text("You have received USD 3.10 from a friend")
    assert invoke_cli("extract", "model.hmmie", "texts.txt", "--db", "out.db").exit_code == 0
    assert run_sql(tmp_path / "out.db", "SELECT direction FROM records") == [("in",)]
    assert invoke_cli("show", "model.hmmie", "-o", "report.html").exit_code == 0
    assert Extractor.load("model.hmmie").extract("") == []


def test_unpredictable_category_has_low_confidence(tmp_path):
    generator = random.Random(0)
    rows = [[*row[:2], generator.choice(["red", "blue"])] for row in generate_rows(60, 0)]
    sheet_path = write_sheet(tmp_path, [["id", "text", "team"], *rows])
    mentions = Extractor.train(sheet_path, values=sheet_path).find([row[1] for row in generate_rows(20, 1)])
    assert 0.3 < mentions.miss_probability.mean() <= 0.5


def test_compiled_logits_equal_product_of_feature_matrix(category_extractor):
    classifier = category_extractor.categories["direction"]
    texts = ["", "Ünknown 42 words, words", *(row[1] for row in generate_rows(5, 2))]
    terms = extract_terms(category_extractor.span_model.feature_extractor, texts)
    keys, matrix = category_training._build_feature_matrix(terms, classifier.half_weight_index)
    row_by_key = dict(zip(classifier.keys.tolist(), classifier.weights[1:], strict=True))
    expected_logits = np.tile(classifier.weights[0], (len(texts), 1)).astype(float)
    for row, column, value in zip(matrix.rows, matrix.columns, matrix.values, strict=True):
        expected_logits[row] += value * row_by_key.get(int(keys[column]), 0)
    np.testing.assert_allclose(classifier.compute_logits(terms), expected_logits, atol=1e-4)


def test_retraining_merges_sheet_with_corrections_of_stored_documents(category_extractor, database_url, tmp_path):
    rows = generate_rows(15, 3)
    hmmie.extract_into(category_extractor, [Document(row[0], row[1]) for row in rows], database_url)
    sheet_rows = [[document_id, direction, amount] for document_id, _, direction, amount in rows[:10]]
    sheet_path = write_sheet(tmp_path, [["id", "direction", "amount"], *sheet_rows])
    with hmmie.Database(database_url) as database:
        save_corrections(database, 1, {"direction": ["refund"]})
        save_corrections(database, 15, {"direction": ["other"]})
    documents = read_labelled_documents([database_url], sheet_paths=[str(sheet_path)])
    retrained = category_extractor.retrain(documents, values=sheet_path)
    assert set(retrained.categories["direction"].classes) == {"in", "out", "other", "refund"}
    cell_scores = retrained.training_summary.held_out_evaluation.cells.field_scores
    assert {name: score.known_count for name, score in cell_scores.items()} == {"amount": 10, "direction": 11}
