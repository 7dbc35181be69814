"""Access tokens, and the request checks and response headers that restrict a local server to its own page.

The token is never stored in a cookie, because a browser sends the cookies of 127.0.0.1 to every port of that host.
"""

import os
import re
import secrets
from http import HTTPStatus

from flask import Flask, Response, abort, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Unauthorized

from hmmie.core.errors import InputError

#: The environment variable that fixes the token, so that it survives a restart.
TOKEN_VARIABLE = "HMMIE_TOKEN"
_TOKEN_BYTES = 24
#: The characters that need no escaping in a URL or a header.
_TOKEN_PATTERN = re.compile(r"[A-Za-z0-9_-]{16,200}")
#: Checking the Host header against these prevents DNS rebinding.
_TRUSTED_HOSTS = ("localhost", "127.0.0.1")
_MAX_REQUEST_BYTES = 16 << 20
_SECURITY_HEADERS = frozendict(
    {
        "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
        "Cross-Origin-Resource-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-store",
    }
)


def create_token() -> str:
    """Return the value of `TOKEN_VARIABLE` or, if it is unset, a random token.

    Raises:
        InputError: If the value is too short, or has a character that is not URL-safe.
    """
    token = os.environ.get(TOKEN_VARIABLE) or secrets.token_hex(_TOKEN_BYTES)
    if not _TOKEN_PATTERN.fullmatch(token):
        raise InputError(f"{TOKEN_VARIABLE}: is not a valid token; use 16 to 200 of A-Z, a-z, 0-9, _ and -")
    return token


def require_token(app: Flask, token: str, *, accept_in_url: bool = False) -> None:
    """Make `app` answer 401 on every route, unless the request has the header `Authorization: Bearer <token>`.

    Args:
        app: The application to protect.
        token: The expected token.
        accept_in_url: Whether to also accept `token` as the query parameter or route variable named "token". A
            browser cannot add a header to a navigation, or to the request for a script or an image.
    """

    @app.before_request
    def check_token() -> None:
        """Abort the current request unless it has `token`."""
        candidates = [request.authorization.token] if request.authorization else []
        if accept_in_url:
            candidates += [request.args.get("token"), (request.view_args or {}).get("token")]
        if not any(
            secrets.compare_digest(candidate.encode(), token.encode()) for candidate in filter(None, candidates)
        ):
            hint = "open the URL that the server printed" if accept_in_url else "send it as a bearer token"
            raise Unauthorized(f"the token is missing or wrong; {hint}", www_authenticate=WWWAuthenticate("Bearer"))


def secure_app(app: Flask) -> None:
    """Make `app` reject other hosts, other origins and oversized requests, and send the security headers."""
    app.config["TRUSTED_HOSTS"] = list(_TRUSTED_HOSTS)
    app.config["MAX_CONTENT_LENGTH"] = _MAX_REQUEST_BYTES
    app.before_request(_reject_cross_origin_request)
    app.after_request(_add_security_headers)


def _reject_cross_origin_request() -> None:
    """Abort a request that a page of another origin has made. Such a page may only link to the index page."""
    fetch_site = request.headers.get("Sec-Fetch-Site")
    if fetch_site in ("cross-site", "same-site") and request.path != "/":
        abort(HTTPStatus.FORBIDDEN, f"Sec-Fetch-Site is {fetch_site!r}; only same-origin requests are accepted")
    origin = request.headers.get("Origin")
    if origin is not None and origin != f"http://{request.host}":
        abort(HTTPStatus.FORBIDDEN, f"Origin is {origin!r}; only same-origin requests are accepted")


def _add_security_headers(response: Response) -> Response:
    """Return `response` with `_SECURITY_HEADERS` set."""
    response.headers.update(_SECURITY_HEADERS)
    return response
