"""Records, data frames and Parquet files as results and as inputs."""

import json
from datetime import date, datetime, time
from decimal import Decimal

import pandas
import polars
import pyarrow.parquet
import pytest

import hmmie
from hmmie.formats.readers import parquet
from hmmie.pipeline import sources
from tests.helpers import BOOKING_TEXT, EXAMPLES_DIRECTORY, write_json_lines

ORDERS_PATH = EXAMPLES_DIRECTORY / "orders/inbox.csv"


def test_extract_record_has_typed_values_and_converts_to_json(extractor):
    record = extractor.extract_record(BOOKING_TEXT)
    assert list(record) == list(extractor.field_names)
    assert (record["guests"], record["date"], record["time"]) == (4, date(2027, 3, 14), time(19, 30))
    assert set(extractor.extract_record("").values()) == {None}
    assert json.loads(hmmie.to_json(record))["date"] == "2027-03-14"
    (spans,) = json.loads(hmmie.to_json(list(extractor.extract_many([BOOKING_TEXT]))))
    assert (spans[0]["label"], spans[0]["value"]) == ("guests", 4)
    with pytest.raises(hmmie.HmmieError, match="read_bytes"):
        extractor.extract_record(b"text")


def test_extract_record_has_the_items_of_the_export(orders_extractor, tmp_path):
    hmmie.extract_to(orders_extractor, ORDERS_PATH, tmp_path / "out.jsonl")
    expected_items = [json.loads(line).get("items", []) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    records = [orders_extractor.extract_record(document) for document in hmmie.read(ORDERS_PATH)]
    assert any(expected_items)
    assert [record["items"] for record in json.loads(hmmie.to_json(records))] == expected_items


@pytest.mark.parametrize("texts", [[None, BOOKING_TEXT], ["", None], []])
def test_polars_dtypes_do_not_depend_on_the_values(extractor, texts):
    frame = polars.DataFrame({"body": polars.Series(texts, dtype=polars.String)})
    result = hmmie.extract_frame(extractor, frame, text_column="body")
    assert result["body"].to_list() == texts
    dtypes = [result.schema[name] for name in ("guests", "date", "time", "date_reason", "needs_review")]
    assert dtypes == [polars.Float64, polars.Date, polars.Time, polars.String, polars.Boolean]
    assert result["guests"].to_list() == [4 if text else None for text in texts]


@pytest.mark.parametrize("texts", [[None, BOOKING_TEXT], [None, None], []])
def test_pandas_frame_keeps_its_index_and_columns(extractor, texts):
    frame = pandas.DataFrame({"body": texts, "guests": "x", "needs_review": 1, 7: 0}, index=["k"] * len(texts))
    original = frame.copy()
    result = hmmie.extract_frame(extractor, frame, text_column="body")
    pandas.testing.assert_frame_equal(frame, original)
    pandas.testing.assert_frame_equal(result.iloc[:, :4], original, check_column_type=False)
    dtypes = [str(result[name].dtype) for name in ("guests_2", "date", "date_reason", "needs_review_2")]
    assert dtypes == ["float64", "datetime64[us]", "str", "bool"]
    assert result["guests_2"].fillna(0).tolist() == [4 if text else 0 for text in texts]
    assert result["date_reason"].isna().tolist() == [bool(text) for text in texts]


@pytest.mark.parametrize("read_csv", [pandas.read_csv, polars.read_csv])
def test_frames_give_the_results_of_their_file(orders_extractor, read_csv):
    expected_rows = list(hmmie.extract_rows(orders_extractor, ORDERS_PATH))
    frame = read_csv(ORDERS_PATH)
    expected_products = [row["product"] for row in expected_rows]
    assert [row["product"] for row in hmmie.extract_rows(orders_extractor, frame)] == expected_products
    assert hmmie.extract_frame(orders_extractor, frame)["product"].to_list() == expected_products
    assert len(list(orders_extractor.extract_many(frame))) == len(expected_rows)
    with pytest.raises(hmmie.HmmieError, match="has no column 'missing'"):
        hmmie.extract_frame(orders_extractor, frame, text_column="missing")


def test_named_pandas_index_gives_the_ids():
    frame = pandas.DataFrame({"id": [5, 9], "text": ["a", "b"], "sent": [datetime(2027, 1, 2), None]}).set_index("id")
    assert [(document.id, document.timestamp) for document in hmmie.read(frame)] == [
        (5, datetime(2027, 1, 2)),
        (9, None),
    ]


def test_frame_with_a_column_of_spans_has_labels(train_bookings):
    documents = list(hmmie.read(polars.read_ndjson(EXAMPLES_DIRECTORY / "bookings/train.jsonl")))
    assert [document.spans for document in documents] == [document.spans for document in train_bookings]


@pytest.mark.parametrize("create_frame", [pandas.DataFrame, polars.DataFrame])
def test_train_on_one_frame_of_texts_and_values(create_frame):
    rows = [
        {
            "note": f"Deliver {count + 2} boxes on {count + 1} May 2027",
            "boxes": count + 2,
            "due": date(2027, 5, count + 1),
        }
        for count in range(16)
    ]
    rows += [{"note": "Nothing to deliver", "boxes": None, "due": None}, {"note": None, "boxes": None, "due": None}]
    frame = create_frame(rows)
    extractor = hmmie.Extractor.train(frame, values=frame, text_column="note", structure="four-state", jobs=1)
    assert extractor.extract_record("Deliver 30 boxes on 21 May 2027") == {"boxes": 30, "due": date(2027, 5, 21)}
    assert extractor.evaluate(frame, values=frame, text_column="note") is not None


def test_polars_accepts_rows_whose_first_values_are_null(extractor):
    documents = [hmmie.Document(index, text) for index, text in enumerate([""] * 150 + [BOOKING_TEXT])]
    frame = polars.DataFrame(hmmie.extract_rows(extractor, documents))
    assert frame["guests"].to_list() == [None] * 150 + [Decimal(4)]
    assert frame["date"][-1] == date(2027, 3, 14)
    assert len(pandas.DataFrame(hmmie.extract_rows(extractor, documents))) == 151


def test_parquet_round_trip_and_rerun(orders_extractor, tmp_path):
    input_path = tmp_path / "in.parquet"
    polars.read_csv(ORDERS_PATH).write_parquet(input_path)
    for _ in range(2):
        hmmie.extract_to(orders_extractor, tmp_path, tmp_path / "out.parquet")
    expected_rows = list(hmmie.extract_rows(orders_extractor, ORDERS_PATH))
    records = polars.read_parquet(tmp_path / "out.parquet")
    assert records["product"].to_list() == [row["product"] for row in expected_rows]
    expected_items = list(hmmie.extract_items(orders_extractor, ORDERS_PATH))
    items = polars.read_parquet(tmp_path / "out.items.parquet")
    assert set(items.columns) == set(expected_items[0])
    assert items["quantity"].to_list() == [item["quantity"] for item in expected_items]
    with pytest.raises(hmmie.HmmieError, match="not an earlier output"):
        hmmie.extract_to(orders_extractor, ORDERS_PATH, input_path)


def test_parquet_keeps_input_cells_that_do_not_fit_the_first_batch(extractor, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "BATCH_CHARACTERS", 1)
    records = [{"text": "hello", "rank": 1, "source": "a"}, {"text": BOOKING_TEXT, "rank": 1.5, "late": True}]
    write_json_lines(tmp_path / "in.jsonl", records)
    hmmie.extract_to(extractor, tmp_path / "in.jsonl", tmp_path / "out.parquet")
    first_row, second_row = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pylist()
    assert (first_row["rank"], first_row["input_source"], first_row["date"]) == (1, "a", None)
    assert second_row["date"] == date(2027, 3, 14)
    assert json.loads(second_row["other_input"]) == {"rank": 1.5, "late": True}


def test_parquet_errors_name_the_remedy(extractor, tmp_path, monkeypatch):
    with pytest.raises(hmmie.HmmieError, match="not a Parquet file"):
        hmmie.read_bytes(b"PAR1 truncated", "in.parquet")
    monkeypatch.setattr(parquet, "find_spec", lambda name: None)
    with pytest.raises(hmmie.HmmieError, match=r"hmmie\[parquet\]"):
        hmmie.extract_to(extractor, ORDERS_PATH, tmp_path / "out.parquet")
    assert not list(tmp_path.iterdir())
