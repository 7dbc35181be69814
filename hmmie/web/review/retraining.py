"""Retraining from corrections in a background thread, while the review continues."""

import secrets
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from hmmie.core.documents import Document
from hmmie.core.errors import InputError
from hmmie.db import corrections
from hmmie.db.catalog import ExtractorSchema, ModelLabels
from hmmie.db.database import Database
from hmmie.db.model_history import StoredModel, list_models
from hmmie.db.review_queries import count_documents
from hmmie.extractor import Extractor
from hmmie.pipeline.stored_models import register_retrained_extractor, restore_model
from hmmie.pipeline.storing import refresh_documents
from hmmie.web.failures import describe_failure
from hmmie.web.review.renamed_settings import rename_settings
from hmmie.web.review.scores import summarize_scores

#: A new model is published once it has extracted this many documents, or all of a smaller database.
_PUBLISH_AFTER_DOCUMENT_COUNT = 5000


class JobStatus(NamedTuple):
    """The progress of the background job.

    Attributes:
        task: The name of the current step.
        completed_fraction: The progress of `task` in [0, 1], or None if its total is unknown.
        is_training: True during training, which cannot be cancelled. False during the extraction that follows.
    """

    task: str
    completed_fraction: float | None
    is_training: bool


class TrainingSources(NamedTuple):
    """The documents and the sheets of known values that retraining uses in addition to the corrections."""

    documents: Sequence[Document] = ()
    sheet_paths: Sequence[str] = ()


class ActiveModel(NamedTuple):
    """The model whose predictions the page shows.

    Attributes:
        id: Its id in the database. The page polls it to detect a new model.
        extractor: The model.
        score_history: The reliable held-out scores of the successive active models that share its metric.
        is_restored: Whether it was chosen among the stored models, rather than trained.
    """

    id: int | None
    extractor: Extractor
    score_history: tuple[float, ...]
    is_restored: bool


class PendingModel(NamedTuple):
    """A new model that needs the user's confirmation, and the message that says what its activation would lose."""

    extractor: Extractor
    warning: str


class BackgroundTrainer:
    """Runs one job at a time, which trains or restores a model and extracts the stored documents with it.

    Request threads read the attributes without a lock, so the job replaces their values and never mutates them.

    Attributes:
        extractor_name: The name of the extractor in the database.
        instance_id: A random value from which the page detects a restart of the server.
        active_model: The active model, or None before the first training.
        pending_model: A new model that lacks training documents or fields of `active_model`, or None.
        document_count: The number of documents in the database.
        job_status: The progress of the running job, or None.
        error_message: The error that ended the latest job, or None.
    """

    def __init__(
        self,
        database: Database,
        extractor_name: str,
        extractor: Extractor | None,
        sources: TrainingSources,
        jobs: int | None,
    ) -> None:
        """Create an idle trainer that trains on `sources` and the corrections, with `jobs` threads."""
        self.extractor_name = extractor_name
        self.instance_id = secrets.token_hex()
        self.active_model: ActiveModel | None = None
        self.pending_model: PendingModel | None = None
        self.document_count = count_documents(database)
        self.job_status: JobStatus | None = None
        self.error_message: str | None = None
        self._database = database
        self._sources = sources
        self._jobs = jobs
        self._thread: threading.Thread | None = None
        self._start_lock = threading.Lock()
        self._cancel_event = threading.Event()
        if extractor is not None:
            model_id = next((model.id for model in self._list_models() if model.is_current), None)
            self._publish_model(model_id, extractor, is_restored=False)

    def load_model_labels(self) -> ModelLabels:
        """Return the database's name for each field of the active model."""
        model_id = self.active_model.id if self.active_model else None
        return next((model.labels for model in self._list_models() if model.id == model_id), [])

    def start_training(self) -> None:
        """Start a job that trains a model and activates it."""
        self._start_job(self._train_model)

    def start_activation(self) -> None:
        """Start a job that activates `pending_model`, if there is one."""
        pending_model = self.pending_model
        if pending_model is not None:
            self._start_job(partial(self._activate_model, pending_model.extractor))

    def start_restoration(self, model_id: int) -> None:
        """Start a job that activates the stored model `model_id`.

        Raises:
            InputError: If the extractor has no such model, or training is in progress.
        """
        if not any(model.id == model_id for model in self._list_models()):
            raise InputError(f"the extractor {self.extractor_name!r} has no model {model_id}; reload the page")
        if not self._start_job(partial(self._restore_model, model_id), "Loading the model"):
            raise InputError("training is in progress; try again when it has finished")

    def prepare_field_change(self) -> None:
        """Discard `pending_model`, whose activation would bring back a renamed or removed field.

        Raises:
            InputError: If a job is running, since it uses the current field names.
        """
        if job_status := self.job_status:
            raise InputError(f"a job is in progress ({job_status.task}); try again when it has finished")
        self.pending_model = None

    def _list_models(self) -> list[StoredModel]:
        """Return the stored models of the extractor."""
        return [model for model in list_models(self._database) if model.extractor_name == self.extractor_name]

    def _start_job(self, job: Callable[[], None], task: str = "Training") -> bool:
        """Run `job` in a new thread, after cancelling any extraction. Return False if training is in progress."""
        with self._start_lock:
            job_status = self.job_status
            if job_status is not None and job_status.is_training:
                return False
            self._cancel_job()
            self.error_message = None
            self._report_progress(task, 0, None)
            self._thread = threading.Thread(target=self._run_job, args=(job,), daemon=True)
            self._thread.start()
            return True

    def _cancel_job(self) -> None:
        """Stop the running extraction after its current batch, and wait for its thread."""
        self._cancel_event.set()
        if self._thread is not None:
            self._thread.join()
        self._cancel_event.clear()

    def _run_job(self, job: Callable[[], None]) -> None:
        """Call `job`, record its error for the page, and clear `job_status`."""
        try:
            job()
        except Exception as error:
            self.error_message = describe_failure(error)
        finally:
            self.job_status = None

    def _report_progress(self, task: str, completed: float, total: float | None, *, is_training: bool = True) -> None:
        """Update `job_status`. This is the `ProgressCallback` of training."""
        completed_fraction = min(completed / total, 1) if total else None
        self.job_status = JobStatus(task, completed_fraction, is_training)

    def _train_model(self) -> None:
        """Train a model, and activate it unless it lacks training documents or fields of the active model."""
        documents = [*self._sources.documents, *corrections.labelled_documents(self._database, self.extractor_name)]
        sheet_paths = self._sources.sheet_paths
        if not sheet_paths and not any(document.spans or any(document.known_values.values()) for document in documents):
            raise InputError("there are no labels to train on; label some text first")
        model = self.active_model
        train = rename_settings(model.extractor, self.load_model_labels()).retrain if model else Extractor.train
        new_extractor = train(
            documents, values=list(sheet_paths) or None, jobs=self._jobs, progress=self._report_progress
        )
        if warning := self._describe_losses(new_extractor):
            self.pending_model = PendingModel(new_extractor, warning)
        else:
            self._activate_model(new_extractor)

    def _describe_losses(self, new_extractor: Extractor) -> str | None:
        """Return what would be lost if `new_extractor` replaced the active model, or None if nothing would."""
        if self.active_model is None:
            return None
        losses = []
        new_count = new_extractor.training_summary.document_count
        active_count = self.active_model.extractor.training_summary.document_count
        if new_count < active_count:
            losses.append(f"Its training documents number {new_count:,}, against {active_count:,} for the one in use.")
        if lost_labels := sorted(set(filter(None, self.load_model_labels())).difference(new_extractor.field_names)):
            losses.append(f"These columns would become NULL except where corrected: {', '.join(lost_labels)}.")
        if not losses:
            return None
        return (
            f"The new model was not activated. {' '.join(losses)} "
            "Start hmmie review with --labels or --values to train on the earlier labels too."
        )

    def _activate_model(self, extractor: Extractor) -> None:
        """Register the newly trained `extractor`, and extract the stored documents with it."""
        schema = register_retrained_extractor(self._database, extractor, self.extractor_name)
        self._refresh_documents(extractor, schema, is_restored=False)

    def _restore_model(self, model_id: int) -> None:
        """Make the stored model `model_id` current, and extract the stored documents with it."""
        self._refresh_documents(*restore_model(self._database, model_id), is_restored=True)

    def _refresh_documents(self, extractor: Extractor, schema: ExtractorSchema, *, is_restored: bool) -> None:
        """Extract the stored documents with `extractor`, the current model of `schema`, and publish it."""
        self.pending_model = None
        is_published = False
        try:
            for extracted_count in refresh_documents(self._database, extractor, schema, jobs=1):
                if self._cancel_event.is_set():
                    break
                self._report_progress("Extracting", extracted_count, self.document_count, is_training=False)
                if not is_published and extracted_count >= _PUBLISH_AFTER_DOCUMENT_COUNT:
                    self._publish_model(schema.model_id, extractor, is_restored=is_restored)
                    is_published = True
        finally:
            if not is_published:
                self._publish_model(schema.model_id, extractor, is_restored=is_restored)

    def _publish_model(self, model_id: int | None, extractor: Extractor, *, is_restored: bool) -> None:
        """Make `extractor` the active model that the page sees."""
        scores = summarize_scores(extractor)
        score_history: tuple[float, ...] = ()
        if self.active_model and summarize_scores(self.active_model.extractor).metric == scores.metric:
            score_history = self.active_model.score_history
        if scores.overall is not None:
            score_history = (*score_history, scores.overall)
        self.active_model = ActiveModel(model_id, extractor, score_history, is_restored)
