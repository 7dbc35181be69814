"""One-line messages for the exceptions that end a request or a background job."""

import logging

from hmmie.core.errors import HmmieError

logger = logging.getLogger(__name__)


def describe_failure(error: Exception) -> str:
    """Return the message for `error`. Only a fault in hmmie itself is also logged, with its traceback."""
    if isinstance(error, HmmieError):
        return str(error)
    if isinstance(error, OSError):
        return f"{error.filename or 'the server'}: {error.strerror or error}; fix that, then try again"
    logger.error("unexpected error", exc_info=error)
    return f"unexpected {type(error).__name__}: {error}; the terminal has the details"
