"""Tests of the alignment of sheet rows to text, of groups, and of the fitting of their loops."""

from dataclasses import replace

import pytest

from hmmie.core.documents import Document, KnownValue
from hmmie.core.errors import InputError
from hmmie.records.aggregation import build_records
from hmmie.records.columns import build_line_item_dicts
from hmmie.records.field_inference import infer_fields
from hmmie.structures import Topology
from hmmie.training.item_groups import assign_groups, normalize_groups
from hmmie.training.label_merging import merge_labels
from hmmie.training.loop_fitting import fit_loops
from tests.helpers import parse_markup
from tests.records.helpers import build_mentions

RECIPES = [
    "[count 2] [food onions]\n[count 4] [food leeks]\n[food pepper]",
    "[count 1] [food lemon]\n[food sugar]\n[count 6] [food plums]",
    "[count 5] [food figs]\n[count 7] [food dates]",
]


def align_sheet(tmp_path, text, rows):
    """Return the document of `text` as the sheet `rows` labels it, and its markup."""
    sheet_path = tmp_path / "items.csv"
    sheet_path.write_text("id,name,price\n" + "".join(f"a,{row}\n" for row in rows))
    (document,) = merge_labels([Document("a", text)], sheet_path)
    for (span,) in sorted(document.choices, key=lambda choices: -choices[0].start):
        text = f"{text[: span.start]}[{span.text}]{text[span.end :]}"
    return document, text


def fit_fields(documents, groups=frozendict()):
    fields, group_names = assign_groups(infer_fields(documents), documents, groups, {})
    return fit_loops(fields, group_names, documents, seed=0)


def extract_items(markup, fields):
    return [item for _, item in build_line_item_dicts(build_records(build_mentions(markup, fields), fields))]


@pytest.mark.parametrize(
    ("rows", "expected_markup"),
    [
        (["Tea,2.00", "Jam,3.00", "Tea,2.00"], "Tea shop\n[Tea] [2.00]\n[Jam] [3.00]\n[Tea] [2.00]\nTip 2.00"),
        (["Tea,4.00", "Jam,3.00"], "[Tea] 2 2.00 [4.00]\n[Jam] 1 3.00 [3.00]"),
        (["Bun,1.00", "Jam,3.00", "Tea,2.00"], "[Tea] [2.00]\n[Jam] [3.00]\n[Bun] [1.00]"),
        (["Tea,-", "Jam,3.00"], "[Tea] 3.00\n[Jam] [3.00]"),
        (["Green tea in a pot,2.00", "Jam,3.00"], "[Green tea]   [2.00]\n[in a pot]\n[Jam]   [3.00]"),
        (["Bun,1.00", "Tea,2.00", "Jam,2.00"], "[Bun]\n[1.00]\n[Tea]\n[2.00]\n[Jam]\n[2.00]\nPaid\n2.00"),
    ],
    ids=["recurring values", "column", "sorted sheet", "absent cell", "wrapped text", "two lines"],
)
def test_each_row_aligns_to_its_own_text(tmp_path, rows, expected_markup):
    document, markup = align_sheet(tmp_path, expected_markup.replace("[", "").replace("]", ""), rows)
    assert (markup, document.unknown) == (expected_markup, set())


@pytest.mark.parametrize("row", ["Jam,9.99", "Jam,"])
def test_unlocated_or_empty_cell_makes_its_field_unknown(tmp_path, row):
    document, markup = align_sheet(tmp_path, "Tea 2.00\nJam 3.00\nBun 1.00", ["Tea,2.00", row, "Bun,1.00"])
    assert (markup, document.unknown) == ("[Tea] [2.00]\n[Jam] 3.00\n[Bun] [1.00]", {"price"})


def test_missed_value_does_not_join_two_lines():
    fields = fit_fields(list(map(parse_markup, RECIPES)))
    assert extract_items("[count 3] eggs\n[food salt]", fields) == [{"count": 3}, {"food": "salt"}]


def test_rows_of_two_lines_are_learned():
    fields = fit_fields([parse_markup(f"[food ham]\n[count {count}]\n[food rye]\n[count 9]") for count in range(8)])
    assert extract_items("[food tea]\n[count 3]\n[food jam]\n4\n\noats\n[count 5]", fields) == [
        {"food": "tea", "count": 3},
        {"food": "jam"},
        {"count": 5},
    ]


def test_known_items_of_a_correction_teach_the_loop():
    document = parse_markup("[count 2]\n[food ham]\n[count 3] [food rye]")
    rows = [{"count": KnownValue("2"), "food": None}, {"count": None, "food": KnownValue("ham")}]
    rows.append({"count": KnownValue("3"), "food": KnownValue("rye")})
    markup = "[count 7]\n[food tea]"
    assert len(extract_items(markup, fit_fields([document] * 5))) == 1
    assert len(extract_items(markup, fit_fields([replace(document, known_items=rows)] * 5))) == 2


@pytest.mark.parametrize(
    ("markup", "expected_texts"),
    [
        ("Smoked   [count 2]\nham\n[food rye]   3", ["Smoked", "ham", "3"]),
        ("[food Smoked]   [count 2]\n[food ham]\n[food rye]   [count 3]", []),
    ],
)
def test_typed_cells_of_a_corrected_item_are_located(markup, expected_texts):
    document = parse_markup(markup)
    texts = [{"food": "Smoked ham", "count": "2"}, {"food": "rye", "count": "3"}]
    rows = [{name: KnownValue(text) for name, text in row.items()} for row in texts]
    known_values = {name: [row[name] for row in rows] for name in rows[0]}
    (merged,) = merge_labels([replace(document, known_items=rows, known_values=known_values)])
    assert [span.text for (span,) in merged.choices] == expected_texts
    assert not merged.unknown


def test_declared_group_replaces_the_inferred_one():
    count_field, food_field = fit_fields(list(map(parse_markup, RECIPES)), normalize_groups({"list": " Food, "}))
    assert (count_field.group_id, food_field.loop_state.group_name) == (None, "list")


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"a": ""}, "has no fields"),
        ({"a": "food", "b": ["food"]}, "listed twice"),
        ({"a": "cost"}, "choose from count"),
    ],
)
def test_invalid_group_is_refused(groups, message):
    with pytest.raises(InputError, match=message):
        fit_fields(list(map(parse_markup, RECIPES)), normalize_groups(groups))


@pytest.mark.parametrize(
    "text", ["groups = 1", "[groups.a]", "[groups.a]\nloop = [1]", '[groups.a]\nloop = ["x", "x"]']
)
def test_invalid_loop_in_a_topology_file_is_refused(text):
    with pytest.raises(ValueError, match="groups"):
        Topology.from_toml(text)
