"""The tables of reports, as plain text that both the terminal and the HTML report render."""

from collections.abc import Sequence

from hmmie.evaluation.error_analysis import PredictionError
from hmmie.evaluation.metrics import MIN_RELIABLE_GOLD_COUNT, AcceptanceThreshold, Evaluation, Score
from hmmie.evaluation.training_summary import TrialSummary
from hmmie.extractor import Extractor
from hmmie.records.fields import Field
from hmmie.records.item_loop import describe_groups
from hmmie.report.cell_tables import build_cell_table, build_item_table
from hmmie.report.table_types import ReportColumn, ReportTable
from hmmie.report.tagger_features import describe_extractor_features
from hmmie.structures.single_value import AT_MOST_ONCE, REPEATS, SingleValueTopology
from hmmie.structures.topology import ROLES

_MAX_SPAN_TEXT_LENGTH = 100


def build_score_tables(evaluation: Evaluation, scope: str) -> list[ReportTable]:
    """Return the scores of the stored cells and, where they add to those, of the spans. `scope` names the documents."""
    tables = []
    if evaluation.cells and evaluation.cells.field_scores:
        tables.append(build_cell_table(evaluation.cells, f"Stored cells, on {scope}"))
    if evaluation.cells and evaluation.cells.item_scores:
        tables.append(build_item_table(evaluation.cells, f"Whole line items, on {scope}"))
    if has_span_scores(evaluation):
        tables.append(_build_span_table(evaluation, f"Spans, on {scope}"))
    return tables


def has_span_scores(evaluation: Evaluation) -> bool:
    """Return whether to report spans. Those that a sheet gives matter only for a field whose cells are not scored."""
    scored_names = evaluation.cells.field_scores if evaluation.cells else {}
    return not evaluation.is_from_sheet or any(name not in scored_names for name in evaluation.field_scores)


def _build_span_table(evaluation: Evaluation, title: str) -> ReportTable:
    """Return the precision, recall and F1 of each field, with the acceptance thresholds as notes."""
    columns = [
        ReportColumn("field"),
        ReportColumn("precision", is_numeric=True),
        ReportColumn("recall", is_numeric=True),
        ReportColumn("F1", is_numeric=True),
        ReportColumn("labels", is_numeric=True),
        ReportColumn(""),
    ]
    rows = [_format_score_row(field_name, score) for field_name, score in evaluation.field_scores.items()]
    rows.append(_format_score_row("all fields", evaluation.overall))
    notes = [_describe_threshold(threshold) for threshold in evaluation.acceptance_thresholds]
    return ReportTable(title, columns, rows, notes)


def build_held_out_tables(extractor: Extractor) -> list[ReportTable]:
    """Return the score tables of the documents that were held out when `extractor` was trained."""
    summary = extractor.training_summary
    evaluation = summary.held_out_evaluation
    if evaluation.document_count == 0:
        return [ReportTable("No scores", [], [], ["There were too few documents to hold any out."])]
    scope = f"{evaluation.document_count} of the {summary.document_count} training documents"
    if evaluation.document_count == summary.document_count:
        scope = f"the {summary.document_count} training documents"
    return build_score_tables(evaluation, f"held-out predictions for {scope}")


def build_field_table(extractor: Extractor) -> ReportTable:
    """Return the value type and the state strings of each field of `extractor`."""
    topology = extractor.topology
    rows = []
    for field in extractor.fields:
        if classifier := extractor.categories.get(field.name):
            class_list = " | ".join(filter(None, classifier.classes))
            rows.append([field.name, field.value_type, "not in the text", "", class_list, ""])
            continue
        field_topology = topology.get_field_topology(field.name)
        role_cells = [" | ".join(field_topology.get_state_strings(role)) for role in ROLES]
        occurrence = REPEATS
        if field_topology.single_value is not None:
            occurrence = AT_MOST_ONCE
            role_cells = _describe_single_value_roles(field_topology.single_value)
        rows.append([field.name, _describe_field_type(field), occurrence, *role_cells])
    input_description = " on normalized text" if extractor.normalizer else ""
    state_description = "Each extracted field has its own left-to-right topology"
    feature_notes = []
    if extractor.span_model.repeating is not None:
        state_count = topology.count_states(extractor.span_model.field_names)
        state_description = f"{state_count} states, {topology.background_state_count} of them background"
        feature_notes.append(f"The features of the states: {', '.join(describe_extractor_features(extractor))}.")
    note = f"{state_description}; trained by {extractor.method}{input_description}."
    columns = [ReportColumn(header) for header in ("field", "kind", "occurs", *ROLES)]
    return ReportTable("Fields", columns, rows, [note, *feature_notes, *_describe_loops(extractor.fields)])


def _describe_loops(fields: Sequence[Field]) -> list[str]:
    """Return a sentence for the loop of each group, and one for each field whose values add up to another."""
    notes = [
        f"A row of {name} is {', then '.join(field_names)}." for name, field_names in describe_groups(fields).items()
    ]
    for field in fields:
        if field.loop_state and (relation := field.loop_state.sum_relation):
            notes.append(
                f"{field.name} adds up to {relation.total_name} in {relation.rate:.0%} of the training documents."
            )
    return notes


def build_search_tables(extractor: Extractor, *, include_rejected: bool) -> list[ReportTable]:
    """Return a table for each search that was run, of its accepted trials or, with `include_rejected`, of all."""
    summary = extractor.training_summary
    tables = []
    trials: Sequence[TrialSummary]
    if trials := summary.search_trials:
        tables.append(_build_trial_table("Structure search", trials, _describe_tagger_search(trials), include_rejected))
    if trials := summary.occurrence_trials:
        note = _describe_occurrence_search(trials)
        tables.append(_build_trial_table("Search for the occurrence of each field", trials, note, include_rejected))
    note = "No search was run: the structure was specified, or there were too few labels or errors to compare others."
    return tables or [ReportTable("Structure search", [], [], [note])]


def build_search_gain_tables(extractor: Extractor) -> list[ReportTable]:
    """Return the title and the gain of each search that was run, without its trials."""
    tables = build_search_tables(extractor, include_rejected=False)
    return [ReportTable(table.title, [], [], table.notes) for table in tables if table.rows]


def _describe_tagger_search(trials: Sequence[TrialSummary]) -> str:
    """Return the note on the search for the tagger's states and features."""
    return (
        "The score is held-out average precision, minus a penalty for each state and added feature source. "
        f"{_describe_gain(trials)}, starting from boundaries."
    )


def _describe_occurrence_search(trials: Sequence[TrialSummary]) -> str:
    """Return the note on the search for the occurrence of each field."""
    return (
        f"The score is the percentage of held-out cells that are correct. {_describe_gain(trials)}; "
        "a change is kept only for a field whose gain exceeds its sampling error."
    )


def _describe_gain(trials: Sequence[TrialSummary]) -> str:
    """Return the clause that compares the score of the last accepted trial with that of the first."""
    final_score = next(trial.score for trial in reversed(trials) if trial.is_accepted)
    return f"It went from {trials[0].score:.1f} to {final_score:.1f} in {len(trials)} trials"


def _build_trial_table(title: str, trials: Sequence[TrialSummary], note: str, include_rejected: bool) -> ReportTable:
    """Return the table of one search."""
    columns = [
        ReportColumn("trial", is_numeric=True),
        ReportColumn("score", is_numeric=True),
        ReportColumn("states", is_numeric=True),
        ReportColumn("move"),
        ReportColumn("outcome"),
    ]
    rows = []
    for trial_index, trial in enumerate(trials):
        if include_rejected or trial.is_accepted:
            status = "accepted" if trial.is_accepted else _explain_rejection(trials, trial_index)
            rows.append([str(trial_index), f"{trial.score:.2f}", str(trial.state_count), trial.move, status])
    return ReportTable(title, columns, rows, [note])


def _explain_rejection(trials: Sequence[TrialSummary], trial_index: int) -> str:
    """Return why the trial at `trial_index` was not accepted."""
    score = trials[trial_index].score
    best_score = max((trial.score for trial in trials[:trial_index] if trial.is_accepted), default=score)
    if score <= best_score:
        return "no gain"
    next_accepted = next((trial for trial in trials[trial_index:] if trial.is_accepted), None)
    if next_accepted and next_accepted.score >= score:
        return "a later trial gained more"
    return "the gain is small enough to be chance"


def build_error_table(evaluation: Evaluation, max_row_count: int) -> ReportTable:
    """Return the first `max_row_count` prediction errors of `evaluation`, each in its context."""
    columns = [
        ReportColumn("location"),
        ReportColumn("error"),
        ReportColumn("confidence", is_numeric=True),
        ReportColumn("context"),
        ReportColumn("expected"),
    ]
    rows = [_format_error_row(error) for error in evaluation.errors[:max_row_count]]
    return ReportTable(f"The worst {len(rows)} of {len(evaluation.errors)} errors", columns, rows)


def _format_score_row(field_name: str, score: Score) -> list[str]:
    """Return the cells for `score`. The metrics are blank for a field without gold or predicted spans."""
    has_spans = score.gold_count > 0 or score.predicted_count > 0
    metric_cells = [f"{100 * metric:.1f}" if has_spans else "" for metric in (score.precision, score.recall, score.f1)]
    warning = "too few labels to be reliable" if score.gold_count < MIN_RELIABLE_GOLD_COUNT else ""
    return [field_name, *metric_cells, str(score.gold_count), warning]


def _describe_threshold(threshold: AcceptanceThreshold) -> str:
    """Return the sentence that states the coverage and minimum confidence of `threshold`."""
    statement = (
        f"At {threshold.precision:.0%} precision, {threshold.coverage:.0%} of spans can be accepted without review"
    )
    if threshold.coverage == 0:
        return f"{statement}, as estimated on these documents."
    return f"{statement}: those of confidence {threshold.min_confidence:.3f} or more."


def _describe_single_value_roles(topology: SingleValueTopology) -> list[str]:
    """Return the prefix, target and suffix cells of a field that occurs at most once."""
    exclusions = "".join(f", without {source_name}" for source_name in topology.excluded_sources)
    return [f"{topology.context_width} words", f"one value{exclusions}", f"{topology.right_context_width} words"]


def _describe_field_type(field: Field) -> str:
    """Return the value type of `field`, with its cardinality unless it has one value per document."""
    if field.group_id is not None:
        return f"{field.value_type}, in line items"
    if field.is_multivalued:
        return f"{field.value_type}, multivalued"
    return field.value_type


def _format_error_row(error: PredictionError) -> list[str]:
    """Return the cells for `error`. Its text is bracketed within its context, on one line."""
    context = f"{error.left_context}[{error.text[:_MAX_SPAN_TEXT_LENGTH]}]{error.right_context}"
    return [
        error.location,
        f"{error.label}: {error.category}",
        "" if error.confidence is None else f"{error.confidence:.2f}",
        " ".join(context.split()),
        error.expected[:_MAX_SPAN_TEXT_LENGTH],
    ]
