"""The JSON responses for the overview, the queue and the models. The scripts in `static` read their keys."""

from collections.abc import Sequence
from pathlib import Path

from hmmie.db.database import Database
from hmmie.db.model_history import list_models
from hmmie.db.review_queries import (
    count_reviewed_documents,
    list_corrected_values,
    list_review_fields,
    load_used_labels,
)
from hmmie.db.review_queue import QueueEntry
from hmmie.extractor import Extractor
from hmmie.records.aggregation import REVIEW_THRESHOLD
from hmmie.report.colors import compute_hue
from hmmie.web.review.document_response import JsonObject
from hmmie.web.review.retraining import ActiveModel, BackgroundTrainer, JobStatus
from hmmie.web.review.scores import summarize_scores

#: The page trains the first model once this many documents are reviewed.
MIN_REVIEWED_DOCUMENT_COUNT = 5


def build_overview_response(database: Database, trainer: BackgroundTrainer) -> JsonObject:
    """Return the document counts, the fields, and the status of the model and the background job."""
    # The status is read first: if the job has finished, all of its results are visible to the reads below.
    job_status = trainer.job_status
    model = trainer.active_model
    pending_model = trainer.pending_model
    review_counts = count_reviewed_documents(database)
    return {
        "title": Path(database.name).name,
        "instance": trainer.instance_id,
        "documents": trainer.document_count,
        "reviewed": review_counts.reviewed,
        "partly": review_counts.partly_reviewed,
        "first": MIN_REVIEWED_DOCUMENT_COUNT,
        "sure": REVIEW_THRESHOLD,
        "fields": _build_field_list(database, model.extractor if model else None, trainer.load_model_labels()),
        "model": _serialize_model(model) if model else None,
        "job": _serialize_job_status(job_status) if job_status else None,
        "held_back": pending_model.warning if pending_model else None,
        "error": trainer.error_message,
    }


def build_queue_response(entries: Sequence[QueueEntry], limit: int) -> JsonObject:
    """Return the first `limit` of the queue `entries`, and whether there are more."""
    return {"documents": [entry._asdict() for entry in entries[:limit]], "more": len(entries) > limit}


def build_models_response(database: Database, extractor_name: str) -> JsonObject:
    """Return the stored models of the extractor `extractor_name`, oldest first."""
    models = [
        {
            "id": model.id,
            "created_at": model.created_at,
            "documents": model.document_count,
            "origin": "retrained here" if model.is_retrained else Path(model.path or "").name,
            "fields": list(dict.fromkeys(filter(None, model.labels))),
            "current": model.is_current,
            "restorable": model.file_size is not None,
        }
        for model in list_models(database)
        if model.extractor_name == extractor_name
    ]
    return {"models": models}


def _build_field_list(
    database: Database, extractor: Extractor | None, model_labels: Sequence[str | None]
) -> list[JsonObject]:
    """Return the description of each field of `database`. `model_labels` names the outputs of `extractor` there."""
    model_name_by_label = dict(zip(model_labels, extractor.field_names if extractor else (), strict=False))
    field_scores = summarize_scores(extractor).field_scores if extractor else {}
    used_labels = load_used_labels(database)
    fields: list[JsonObject] = []
    for field_index, (extractor_id, field, _) in enumerate(list_review_fields(database)):
        model_name = model_name_by_label.get(field.name, "")
        classes = extractor.categories[model_name].classes if extractor and model_name in extractor.categories else ()
        typed_values = list_corrected_values(database, field.name) if field.value_type == "category" else ()
        fields.append(
            {
                "name": field.name,
                "hue": compute_hue(field_index),
                "kind": field.value_type,
                "several": field.is_multivalued,
                "group": None if field.group_id is None else f"{extractor_id}:{field.group_id}",
                "rank": field.group_rank,
                "choices": sorted(filter(None, {*classes, *typed_values})),
                "score": field_scores.get(model_name),
                "removable": field.name not in used_labels,
            }
        )
    return fields


def _serialize_model(model: ActiveModel) -> JsonObject:
    """Return the id and the held-out scores of `model`."""
    scores = summarize_scores(model.extractor)
    return {
        "version": model.id,
        "restored": model.is_restored,
        "metric": scores.metric,
        "reliable": scores.overall is not None,
        "scores": model.score_history,
        "rows": scores.row_accuracy,
    }


def _serialize_job_status(job_status: JobStatus) -> JsonObject:
    """Return `job_status` as JSON."""
    return {"task": job_status.task, "share": job_status.completed_fraction, "training": job_status.is_training}
