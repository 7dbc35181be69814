"""Scores of stored cells and rows."""

from decimal import Decimal

import numpy as np
import pytest

from hmmie.core.documents import KnownValue
from hmmie.db.predictions import MentionRow, build_mentions
from hmmie.evaluation.cell_metrics import Accuracy
from hmmie.evaluation.metrics import Evaluation, evaluate_extraction
from hmmie.records.fields import Field
from tests.helpers import EXAMPLES_DIRECTORY, parse_markup

FIELDS = [Field("sum", "number"), Field("who")]


def predict_labelled_spans(documents):
    """Return the labelled spans of `documents` as certain mentions."""
    names = [field.name for field in FIELDS]
    rows = [
        MentionRow(index, span.start, span.end, names.index(span.label), 0.99, span.text)
        for index, document in enumerate(documents)
        for span in document.spans
    ]
    return build_mentions([document.text for document in documents], rows, np.zeros((len(documents), 2)), {})


def test_cells_are_compared_after_parsing():
    documents = [
        parse_markup("[who ADA.] paid [sum 4,500]"),
        parse_markup("[who Bo] paid [sum 7.50]", known_values={"sum": [KnownValue("7,5", Decimal("7.5"))]}),
        parse_markup("[who Cy] paid", known_values={"who": []}, unknown=frozenset({"sum"})),
    ]
    evaluation = evaluate_extraction(documents, predict_labelled_spans(documents), FIELDS)
    cells = evaluation.cells
    assert evaluation.overall.f1 == 1
    assert cells.field_scores == {"sum": Accuracy(1, 2), "who": Accuracy(2, 3)}
    assert cells.row_score == Accuracy(1, 3)
    assert list(cells.null_counts["sum"].values()) == [1]
    assert [(error.stored, error.expected) for error in cells.errors] == [("Cy", None), (None, "4,500")]
    assert not cells.is_reliable
    assert Evaluation.from_json(evaluation.to_json()) == evaluation.remove_errors()


def test_interval_equals_published_wilson_interval():
    # The first example of Newcombe (1998), "Two-sided confidence intervals for the single proportion".
    assert Accuracy(81, 263).interval == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_evaluate_writes_report_with_errors_in_context(model_path, invoke_cli, tmp_path):
    (tmp_path / "a.txt").write_text("Table for 4 at 8pm <b>&</b> no other. Thanks, Ada Lovelace")
    (tmp_path / "values.csv").write_text("id,Guests,name,remark\na,4,other,x\n")
    result = invoke_cli("evaluate", model_path, "a.txt", "--values", "values.csv", "-o", "report.html")
    output = " ".join(result.output.split())
    assert "guests 100.0 1" in output
    assert "Too few documents" in output
    assert "not fields: 'remark'" in output
    report = (tmp_path / "report.html").read_text()
    assert '<mark class="stored">Ada Lovelace</mark>' in report
    assert '<mark class="expected">other</mark>' in report
    assert "<b>" not in report


def test_sheet_and_spans_give_same_cell_scores(extractor, dev_bookings):
    directory = EXAMPLES_DIRECTORY / "bookings"
    sheet_evaluation = extractor.evaluate(directory / "inbox.csv", values=directory / "inbox_values.csv")
    assert sheet_evaluation.cells.field_scores == extractor.evaluate(dev_bookings).cells.field_scores
