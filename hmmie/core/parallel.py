"""Batching and order-preserving thread pools, for functions that release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from hmmie.core.errors import InputError

_MAX_BATCH_SIZE = 4096


def batch_texts[Item](items: Iterable[Item], batch_characters: int = 1 << 17) -> Iterator[list[Item]]:
    """Group `items`, which are strings or have a `text` attribute, into lists.

    A list ends when it reaches `batch_characters` characters or `_MAX_BATCH_SIZE` items.
    """
    batch: list[Item] = []
    character_count = 0
    for item in items:
        batch.append(item)
        character_count += len(item) if isinstance(item, str) else len(getattr(item, "text", ""))
        if character_count >= batch_characters or len(batch) >= _MAX_BATCH_SIZE:
            yield batch
            batch = []
            character_count = 0
    if batch:
        yield batch


def resolve_job_count(jobs: int | None) -> int:
    """Return `jobs` or, if it is None, the number of cores that this process may use."""
    if jobs is None:
        return os.process_cpu_count() or 1
    if jobs < 1:
        raise InputError(f"jobs is {jobs}; give 1 or more")
    return jobs


def map_in_order[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], jobs: int | None
) -> Iterator[Result]:
    """Apply `function` to `items` on `jobs` threads. It reads two items per thread ahead, so memory stays bounded."""
    job_count = resolve_job_count(jobs)
    if job_count == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(job_count)
    try:
        yield from collect_in_order((pool.submit(function, item) for item in items), 2 * job_count)
    finally:
        pool.shutdown(cancel_futures=True)


def collect_in_order[Result](futures: Iterable[Future[Result]], max_pending: int) -> Iterator[Result]:
    """Yield the results of lazily submitted `futures` in order, with at most `max_pending` awaiting collection."""
    pending_futures: deque[Future[Result]] = deque()
    for future in futures:
        pending_futures.append(future)
        if len(pending_futures) > max_pending:
            yield pending_futures.popleft().result()
    while pending_futures:
        yield pending_futures.popleft().result()
