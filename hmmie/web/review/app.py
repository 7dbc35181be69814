"""The Flask application of the review page: its routes and request validation."""

from http import HTTPStatus

import msgspec
from flask import Flask, Response, render_template, request, send_from_directory
from werkzeug.exceptions import HTTPException

from hmmie.core.errors import HmmieError, InputError
from hmmie.core.messages import quote_text
from hmmie.db import field_updates
from hmmie.db.corrections import CorrectionEntry
from hmmie.db.database import Database
from hmmie.db.review_queries import load_document_view
from hmmie.db.review_queue import DEFAULT_PAGE_SIZE, list_queue
from hmmie.db.review_updates import ConflictError, save_corrections
from hmmie.db.stored_documents import load_document
from hmmie.web.failures import describe_failure
from hmmie.web.review.document_response import JsonObject, build_document_response
from hmmie.web.review.page_responses import build_layout_response, render_document_page
from hmmie.web.review.responses import build_models_response, build_overview_response, build_queue_response
from hmmie.web.review.retraining import BackgroundTrainer
from hmmie.web.security import require_token, secure_app

_MAX_FIELD_NAME_LENGTH = 100
_MAX_QUEUE_LENGTH = 1_000_000
#: The largest integer that JavaScript represents exactly.
_MAX_DOCUMENT_ID = 2**53 - 1
_DOCUMENT_ROUTE = f"/api/documents/<int(max={_MAX_DOCUMENT_ID}):document_id>"


class _CorrectionRequest(msgspec.Struct):
    """The body of a request that saves corrections.

    Attributes:
        update: For each label, all of its entries, or None to delete its corrections.
        text_hash: The hash of the text that the offsets refer to.
        expected_entries: For each label, the corrections that `update` replaces.
    """

    update: dict[str, list[CorrectionEntry | tuple[int, int] | str] | None] = msgspec.field(name="decisions")
    text_hash: str = msgspec.field(name="hash")
    expected_entries: dict[str, list[CorrectionEntry] | None] = msgspec.field(name="expected", default_factory=dict)


class _FieldRequest(msgspec.Struct):
    """The body of a request that adds or removes a field. `force` permits the removal of a field with values."""

    field_name: str = msgspec.field(name="name")
    force: bool = False


class _RenameRequest(msgspec.Struct):
    """The body of a request that renames a field. `merge` permits `new_name` to be an existing field."""

    field_name: str = msgspec.field(name="name")
    new_name: str
    merge: bool = False


class _RestoreRequest(msgspec.Struct):
    """The body of a request that restores a stored model."""

    model_id: int = msgspec.field(name="id")


class _EmptyRequest(msgspec.Struct):
    """The body of a request without parameters. Requiring JSON excludes requests from HTML forms on other sites."""


def create_app(database: Database, trainer: BackgroundTrainer, token: str) -> Flask:
    """Return the WSGI application that serves the page and the JSON API for `database`, to requests with `token`."""
    app = Flask(__name__, static_folder=None, template_folder="static")
    secure_app(app)
    require_token(app, token, accept_in_url=True)
    app.register_error_handler(Exception, _build_error_response)

    @app.get("/")
    def get_page() -> str:
        """Return the HTML page."""
        return render_template("index.html", static_url=f"/static/{token}")

    @app.get("/static/<token>/<file_name>")
    def get_static_file(token: str, file_name: str) -> Response:
        """Return a script, stylesheet or icon. `token` is in the path so that relative imports inherit it."""
        return send_from_directory("static", file_name)

    _add_document_routes(app, database)
    _add_overview_routes(app, database, trainer)
    return app


def _add_document_routes(app: Flask, database: Database) -> None:
    """Add the routes that list, show and correct documents to `app`."""

    @app.get("/api/queue")
    def get_queue() -> JsonObject:
        """Return the documents that match the query parameters `show`, `search` and `field`, up to `limit`."""
        limit = min(max(request.args.get("limit", DEFAULT_PAGE_SIZE, int), 1), _MAX_QUEUE_LENGTH)
        entries = list_queue(
            database,
            reviewed=request.args.get("show") == "reviewed",
            search=request.args.get("search", ""),
            field=request.args.get("field", ""),
            limit=limit + 1,
        )
        return build_queue_response(entries, limit)

    @app.get(_DOCUMENT_ROUTE)
    def get_document(document_id: int) -> JsonObject:
        """Return a document with its spans and its stored row."""
        return build_document_response(load_document_view(database, document_id))

    @app.get(f"{_DOCUMENT_ROUTE}/layout")
    def get_document_layout(document_id: int) -> JsonObject:
        """Return the page sizes and the word boxes of a document."""
        with database.begin_read() as connection:
            return build_layout_response(load_document(database, connection, document_id))

    @app.get(f"{_DOCUMENT_ROUTE}/pages/<int:page_number>")
    def get_page_image(document_id: int, page_number: int) -> Response:
        """Return the image of a page of a document's source file."""
        with database.begin_read() as connection:
            document = load_document(database, connection, document_id)
        return Response(render_document_page(document, page_number), mimetype="image/png")

    @app.put(_DOCUMENT_ROUTE)
    def correct_document(document_id: int) -> JsonObject:
        """Save corrections, and return the updated document."""
        body = _parse_request_body(_CorrectionRequest)
        save_corrections(database, document_id, body.update, body.text_hash, body.expected_entries)
        return get_document(document_id)


def _add_overview_routes(app: Flask, database: Database, trainer: BackgroundTrainer) -> None:
    """Add the routes that show and change the fields and the model to `app`."""

    @app.get("/api/overview")
    def get_overview() -> JsonObject:
        """Return the counts, the fields and the status of the model."""
        return build_overview_response(database, trainer)

    @app.post("/api/fields")
    def add_field() -> JsonObject:
        """Add a text field, and return the overview."""
        field_name = _parse_request_body(_FieldRequest).field_name.strip()
        _validate_field_name(field_name)
        field_updates.add_text_fields(database, [field_name], trainer.extractor_name)
        return get_overview()

    @app.patch("/api/fields")
    def rename_field() -> JsonObject:
        """Rename a field or merge it into another, and return the overview."""
        body = _parse_request_body(_RenameRequest)
        _validate_field_name(body.new_name.strip())
        trainer.prepare_field_change()
        field_updates.rename_field(database, body.field_name, body.new_name.strip(), merge=body.merge)
        return get_overview()

    @app.delete("/api/fields")
    def remove_field() -> JsonObject:
        """Remove a field, and return the overview."""
        body = _parse_request_body(_FieldRequest)
        trainer.prepare_field_change()
        field_updates.remove_field(database, body.field_name, force=body.force)
        return get_overview()

    @app.get("/api/models")
    def get_models() -> JsonObject:
        """Return the stored models."""
        return build_models_response(database, trainer.extractor_name)

    @app.post("/api/retrain")
    def start_training() -> JsonObject:
        """Start training, and return the overview."""
        _parse_request_body(_EmptyRequest)
        trainer.start_training()
        return get_overview()

    @app.post("/api/adopt")
    def start_activation() -> JsonObject:
        """Start activating the pending model, and return the overview."""
        _parse_request_body(_EmptyRequest)
        trainer.start_activation()
        return get_overview()

    @app.post("/api/restore")
    def start_restoration() -> JsonObject:
        """Start activating a stored model, and return the overview."""
        trainer.start_restoration(_parse_request_body(_RestoreRequest).model_id)
        return get_overview()


def _build_error_response(error: Exception) -> tuple[JsonObject, int]:
    """Return the JSON body and the status code for an `error` that ended a request."""
    if isinstance(error, HTTPException):
        return {"error": error.description}, error.code or HTTPStatus.BAD_REQUEST
    if isinstance(error, ConflictError):
        status = HTTPStatus.CONFLICT
    elif isinstance(error, HmmieError):
        status = HTTPStatus.BAD_REQUEST
    else:
        status = HTTPStatus.INTERNAL_SERVER_ERROR
    return {"error": describe_failure(error)}, status


def _parse_request_body[Body](body_type: type[Body]) -> Body:
    """Return the JSON body of the current request as a `body_type`. Flask rejects any other content type."""
    try:
        return msgspec.convert(request.get_json(), body_type)
    except msgspec.ValidationError as error:
        raise InputError(f"the request body is invalid ({error}); reload the page") from error


def _validate_field_name(field_name: str) -> None:
    """Raise InputError if `field_name` is empty, too long or not printable."""
    if not 1 <= len(field_name) <= _MAX_FIELD_NAME_LENGTH:
        raise InputError(f"the field name has {len(field_name)} characters; use 1 to {_MAX_FIELD_NAME_LENGTH}")
    if not field_name.isprintable():
        raise InputError(f"the field name {quote_text(field_name)} has a non-printable character; remove it")
