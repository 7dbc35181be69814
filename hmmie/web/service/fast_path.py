"""WSGI middleware that sends precomputed responses without Flask, whose cost exceeds that of a short extraction."""

from collections.abc import Callable, Iterable
from io import BytesIO
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from hmmie.web.service.responder import Responder

#: The WSGI variables, other than the body, that routing and the checks of `hmmie.web.security` depend on.
_CACHE_KEY_VARIABLES = (
    "REQUEST_METHOD",
    "PATH_INFO",
    "QUERY_STRING",
    "CONTENT_TYPE",
    "HTTP_HOST",
    "HTTP_AUTHORIZATION",
    "HTTP_ORIGIN",
    "HTTP_SEC_FETCH_SITE",
)
_MAX_CACHE_SIZE = 64
_OK_STATUS = "200 OK"


class FastPath:
    """Answers a request itself only if the application has accepted one with the same route and headers."""

    def __init__(self, app: WSGIApplication, responder: Responder) -> None:
        """Wrap `app`, which answers from `responder`."""
        self._app = app
        self._responder = responder
        self._headers_by_request: dict[tuple[str | None, ...], list[tuple[str, str]]] = {}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Answer one request."""
        stream = environ["wsgi.input"]
        # Waitress keeps a small body in memory.
        response = self._responder.get_precomputed_response(stream.getvalue()) if isinstance(stream, BytesIO) else None
        if response is None:
            return self._app(environ, start_response)
        request_key = tuple(map(environ.get, _CACHE_KEY_VARIABLES))
        if cached_headers := self._headers_by_request.get(request_key):
            start_response(_OK_STATUS, [*cached_headers, ("Content-Length", str(len(response)))])
            return [response]
        started_responses = []

        def record_response(status: str, headers: list[tuple[str, str]], *error: Any) -> Callable[[bytes], object]:
            """Record the status and the headers, and pass them on."""
            started_responses.append((status, [header for header in headers if header[0] != "Content-Length"]))
            return start_response(status, headers, *error)

        body = b"".join(self._app(environ, record_response))
        status, headers = started_responses[-1]
        if status == _OK_STATUS and body == response:
            if len(self._headers_by_request) >= _MAX_CACHE_SIZE:
                self._headers_by_request.clear()
            self._headers_by_request[request_key] = headers
        return [body]
