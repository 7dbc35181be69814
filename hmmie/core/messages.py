"""Formatting and logging of messages that quote user data."""

import logging
from collections.abc import Sequence

logger = logging.getLogger(__name__)

_MAX_QUOTED_LENGTH = 60
_MAX_LOGGED_WARNINGS = 20


def quote_text(text: str) -> str:
    """Return `text` in quotes on one line, truncated to `_MAX_QUOTED_LENGTH` characters."""
    if len(text) > _MAX_QUOTED_LENGTH:
        text = f"{text[: _MAX_QUOTED_LENGTH - 3]}..."
    return repr(text)


def log_warnings(messages: Sequence[str], summary: str) -> None:
    """Log the first `_MAX_LOGGED_WARNINGS` of `messages`, and the count of the others followed by `summary`."""
    for message in messages[:_MAX_LOGGED_WARNINGS]:
        logger.warning("%s", message)
    if len(messages) > _MAX_LOGGED_WARNINGS:
        logger.warning("and %d more %s", len(messages) - _MAX_LOGGED_WARNINGS, summary)
