"""The progress callback of long operations. The library itself never prints."""

from collections.abc import Callable
from contextvars import ContextVar

#: Receives the name of a task, the amount completed, and the total or None if it is unknown.
type ProgressCallback = Callable[[str, float, float | None], None]


def ignore_progress(task: str, completed: float, total: float | None) -> None:
    """Discard a progress update. This is the default `ProgressCallback`."""


#: The callback for slow steps inside the readers, such as OCR, which documents are pulled through lazily.
READING_PROGRESS: ContextVar[ProgressCallback] = ContextVar("READING_PROGRESS", default=ignore_progress)
