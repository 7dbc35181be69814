"""The self-contained HTML reports of an extractor and of an evaluation."""

from collections.abc import Sequence
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from hmmie.evaluation.metrics import Evaluation
from hmmie.evaluation.training_summary import TrialSummary
from hmmie.extractor import Extractor
from hmmie.report.cell_tables import describe_stored_value
from hmmie.report.colors import MUTED_COLOR, TEXT_COLOR
from hmmie.report.diagrams import draw_extractor
from hmmie.report.graphviz import replace_invalid_characters
from hmmie.report.tables import (
    build_field_table,
    build_held_out_tables,
    build_score_tables,
    build_search_tables,
    has_span_scores,
)

#: A page with more errors is slow to open.
_MAX_LISTED_ERRORS = 5000
#: The plot area in pixels, within the 640 by 220 chart of the template.
_PLOT_LEFT = 54
_PLOT_TOP = 12
_PLOT_WIDTH = 552
_PLOT_HEIGHT = 176


class _ChartPoint(NamedTuple):
    """The position of a trial in the search chart, in pixels from the top left corner."""

    x: int
    y: int
    trial: TrialSummary


def render_report(extractor: Extractor) -> str:
    """Return an HTML page with the held-out scores, fields, state diagram and structure search of `extractor`."""
    return _render_page(
        "report.html.jinja",
        title=f"Model of {', '.join(extractor.field_names)}",
        evaluation=extractor.training_summary.held_out_evaluation,
        score_tables=build_held_out_tables(extractor),
        field_table=build_field_table(extractor),
        has_tagger=extractor.span_model.repeating is not None,
        # The diagram has escaped its own labels.
        state_diagram=Markup(draw_extractor(extractor)) if extractor.span_model.field_names else None,
        search_tables=build_search_tables(extractor, include_rejected=True),
        chart_points=_compute_chart_points(extractor.training_summary.search_trials),
    )


def render_evaluation_report(evaluation: Evaluation, model_name: str) -> str:
    """Return an HTML page with the scores of `evaluation`, and each of its errors in context."""
    return _render_page(
        "evaluation.html.jinja",
        title=f"Evaluation of {model_name}",
        evaluation=evaluation,
        score_tables=build_score_tables(evaluation, f"{evaluation.document_count} documents"),
        shows_spans=has_span_scores(evaluation),
        max_error_count=_MAX_LISTED_ERRORS,
        describe_stored_value=describe_stored_value,
    )


def _render_page(template_name: str, **context: object) -> str:
    """Render a template that extends page.html.jinja."""
    environment = Environment(
        loader=PackageLoader("hmmie.report"),
        autoescape=True,
        finalize=_sanitize_value,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template(template_name).render(text_color=TEXT_COLOR, muted_color=MUTED_COLOR, **context)


def _sanitize_value(value: object) -> object:
    """Replace the control characters in a template's text `value`, which autoescaping would pass through."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return replace_invalid_characters(value)
    return value


def _compute_chart_points(trials: Sequence[TrialSummary]) -> list[_ChartPoint]:
    """Return a point for each of `trials`, with its score on the vertical axis, or none for fewer than two trials."""
    if len(trials) < 2:
        return []
    scores = [trial.score for trial in trials]
    max_score = max(scores)
    score_range = (max_score - min(scores)) or 1
    return [
        _ChartPoint(
            x=round(_PLOT_LEFT + _PLOT_WIDTH * trial_index / (len(trials) - 1)),
            y=round(_PLOT_TOP + _PLOT_HEIGHT * (max_score - trial.score) / score_range),
            trial=trial,
        )
        for trial_index, trial in enumerate(trials)
    ]
