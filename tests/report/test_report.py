"""The diagrams and the HTML report that `hmmie.show` writes."""

import html
from xml.etree import ElementTree

import pytest

import hmmie
from hmmie.structures import PRESETS


def read_svg_text(path):
    """Return the content of all `<text>` elements of an SVG file, separated by spaces."""
    return " ".join(element.text or "" for element in ElementTree.parse(path).iterfind(".//{*}text"))


def test_extractor_diagram_shows_fields_and_top_words(extractor, tmp_path):
    diagram_path = tmp_path / "diagram.svg"
    hmmie.show(extractor, diagram_path)
    assert {*extractor.field_names, "£", "pm", "background"} <= set(read_svg_text(diagram_path).split())


@pytest.mark.parametrize("label", ["<script>alert(1)</script>", 'a&b "c" \\N ]'])
def test_diagram_and_report_escape_user_text(label, tmp_path):
    documents = [hmmie.Document(index, f"x <&\\ {index}", [hmmie.Span(label, 2, 5)]) for index in range(8)]
    extractor = hmmie.Extractor.train(documents)
    diagram_path = tmp_path / "diagram.svg"
    report_path = tmp_path / "report.html"
    for path in (diagram_path, report_path):
        hmmie.show(extractor, path)
        assert "<script" not in path.read_text()
    assert label in read_svg_text(diagram_path)
    assert f"<td>{label}</td>" in html.unescape(report_path.read_text())


def test_report_plots_each_trial_and_is_self_contained(extractor, tmp_path):
    hmmie.show(extractor, tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text()
    assert report.count("<circle") == len(extractor.training_summary.search_trials) > 1
    assert "src=" not in report
    assert "href=" not in report


def test_topology_diagram_shows_state_names(tmp_path):
    hmmie.show(PRESETS["boundaries"], tmp_path / "diagram.svg")
    assert "middle" in read_svg_text(tmp_path / "diagram.svg")


def test_hmm_diagram_shows_state_names(tmp_path):
    hmmie.show(hmmie.HMM.random(["Rainy", "Sunny"], 3, 0), tmp_path / "diagram.svg")
    assert "Rainy" in read_svg_text(tmp_path / "diagram.svg")


def test_word_model_diagram_shows_phonemes(tmp_path):
    hmmie.show(hmmie.Normalizer.default(), tmp_path / "diagram.svg", "today")
    assert "/T AH/" in read_svg_text(tmp_path / "diagram.svg")
