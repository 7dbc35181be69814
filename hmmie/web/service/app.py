"""The routes of the service."""

from http import HTTPStatus

from flask import Flask, Response, request
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge, SecurityError

from hmmie.core.json_encoding import encode_json
from hmmie.formats.limits import MEGABYTE
from hmmie.web.failures import describe_failure
from hmmie.web.security import require_token, secure_app
from hmmie.web.service.openapi import build_openapi_document
from hmmie.web.service.requests import read_uploads
from hmmie.web.service.responder import Responder

EXTRACT_PATH = "/extract"
#: A body of any other type is a file. `curl --data` sends the form type.
JSON_MEDIA_TYPES = ("application/json", "application/x-www-form-urlencoded", "")


def create_app(responder: Responder, token: str | None, *, accepts_any_host: bool = False) -> Flask:
    """Return the WSGI application.

    Args:
        responder: The model.
        token: The bearer token that every request must have, or None.
        accepts_any_host: Whether the Host header may be any name, rather than a local one. It needs a `token`.
    """
    app = Flask(__name__, static_folder=None)
    secure_app(app)
    if token is not None:
        require_token(app, token)
        if accepts_any_host:
            app.config["TRUSTED_HOSTS"] = None
    extractor = responder.extractor
    health = encode_json({"status": "ok", "model": extractor.fingerprint, "fields": extractor.field_names})
    openapi_document = encode_json(build_openapi_document(extractor.fields, requires_token=token is not None))
    app.add_url_rule(EXTRACT_PATH, "extract", lambda: _make_response(_extract_request(responder)), methods=["POST"])
    app.add_url_rule("/health", "health", lambda: _make_response(health))
    app.add_url_rule("/openapi.json", "openapi", lambda: _make_response(openapi_document))
    app.register_error_handler(Exception, _make_error_response)
    return app


def _extract_request(responder: Responder) -> bytes:
    """Return the response body for the current request to `EXTRACT_PATH`."""
    media_type = request.mimetype
    if media_type in JSON_MEDIA_TYPES and not (request.query_string and "name" in request.args):
        if request.query_string:
            raise BadRequest("query parameters apply only to an uploaded file; remove them, or add name=FILE_NAME")
        return responder.respond_to_json(request.get_data())
    if media_type == "multipart/form-data":
        files = [(file.filename or "", file.read()) for _, file in request.files.items(multi=True)]
    else:
        files = [("", content)] if (content := request.get_data()) else []
    if not files:
        raise BadRequest("the request has no file; send one as the body, or as the form field named file")
    return responder.encode_documents(read_uploads(files, request.args, responder.extractor.pdf_order))


def _make_response(body: bytes, status: int = HTTPStatus.OK) -> Response:
    """Return a response with the JSON `body`."""
    return Response(body, status, content_type="application/json")


def _make_error_response(error: Exception) -> Response:
    """Return `{"error": message}` with the status and the headers of `error`."""
    if not isinstance(error, HTTPException):
        return _make_response(encode_json({"error": describe_failure(error)}), HTTPStatus.INTERNAL_SERVER_ERROR)
    message = error.description
    if message == RequestEntityTooLarge.description:
        message = f"the body exceeds {(request.max_content_length or 0) // MEGABYTE} MB; send it in parts"
    elif isinstance(error, SecurityError):
        message = "the Host header is not local; use 127.0.0.1, or start the server with --host"
    elif error.code in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        message = "no such route; use POST /extract, GET /health or GET /openapi.json"
    response = _make_response(encode_json({"error": message}), error.code or HTTPStatus.BAD_REQUEST)
    response.headers.extend([header for header in error.get_headers() if header[0] != "Content-Type"])
    return response
