"""The held-out scores that the review page shows for a model."""

from typing import Literal, NamedTuple

from hmmie.evaluation.cell_metrics import MIN_RELIABLE_COUNT
from hmmie.evaluation.metrics import MIN_RELIABLE_GOLD_COUNT
from hmmie.extractor import Extractor


class ScoreSummary(NamedTuple):
    """The held-out scores of a model, in [0, 1]. Those based on too few labels are omitted.

    Attributes:
        metric: The accuracy of cells or, for a model without it, the F1 of spans.
        overall: The score of all fields, or None.
        field_scores: The score of each field by its name in the model.
        row_accuracy: The fraction of rows whose cells are all correct, or None if `metric` is "F1".
    """

    metric: Literal["cells", "F1"]
    overall: float | None
    field_scores: dict[str, float]
    row_accuracy: float | None = None


def summarize_scores(extractor: Extractor) -> ScoreSummary:
    """Return the held-out scores of `extractor`."""
    evaluation = extractor.training_summary.held_out_evaluation
    cells = evaluation.cells
    if cells is not None and cells.row_score.known_count > 0:
        if not cells.is_reliable:
            return ScoreSummary("cells", None, {})
        accuracies = {
            name: score.accuracy
            for name, score in cells.field_scores.items()
            if score.known_count >= MIN_RELIABLE_COUNT
        }
        return ScoreSummary("cells", cells.overall.accuracy, accuracies, cells.row_score.accuracy)
    f1_scores = {
        name: score.f1 for name, score in evaluation.field_scores.items() if score.gold_count >= MIN_RELIABLE_GOLD_COUNT
    }
    return ScoreSummary("F1", evaluation.overall.f1 if f1_scores else None, f1_scores)
