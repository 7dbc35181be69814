"""Executors, which decide where extraction runs: on local threads, or on the workers of a Dask cluster."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from functools import partial
from typing import cast

lazy from distributed import Client, KilledWorker
lazy from distributed.comm import CommClosedError

from hmmie.core.errors import InputError, OutputError
from hmmie.core.parallel import collect_in_order, map_in_order
from hmmie.extractor import Extractor
from hmmie.pipeline.sources import Task

type Executor = ThreadExecutor | DaskExecutor

_CONNECT_TIMEOUT_SECONDS = 10
#: How many tasks are submitted ahead of the one whose result is awaited: per worker thread, and in addition.
_PENDING_TASKS_PER_THREAD = 2
_EXTRA_PENDING_TASKS = 2


class ThreadExecutor:
    """Extracts batches on threads of this process. Reading and writing stay on the calling thread."""

    def __init__(self, jobs: int | None) -> None:
        """Use `jobs` threads, or one per core if it is None."""
        self._jobs = jobs

    def map_batches[Batch, Result](
        self, function: Callable[[Batch], Result], batches: Iterable[Batch]
    ) -> Iterator[Result]:
        """Yield `function(batch)` for each of `batches`, in order."""
        return map_in_order(function, batches, self._jobs)


class DaskExecutor:
    """Runs tasks on a Dask cluster. Each worker receives the model once, and reads its own shards."""

    def __init__(self, client: Client) -> None:
        """Use the cluster of `client`, which the caller closes."""
        self._client = client

    def map_tasks[Result](
        self, function: Callable[[Extractor, Task], Result], extractor: Extractor, tasks: Iterable[Task]
    ) -> Iterator[Result]:
        """Yield `function(extractor, task)` for each of `tasks`, in order. Dask retries the tasks of a dead worker.

        Raises:
            OutputError: If a task is cancelled or keeps killing its worker, or the scheduler disconnects.
        """
        client = self._client
        client.wait_for_workers(1)
        # The model is the result of a task, because Dask can recompute a lost result but not lost scattered data.
        load_extractor = partial(Extractor.from_payload, extractor.to_payload())
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            extractor_future = client.submit(load_extractor, key=f"hmmie-model-{extractor.fingerprint}")
        max_pending = _PENDING_TASKS_PER_THREAD * sum(client.nthreads().values()) + _EXTRA_PENDING_TASKS
        futures = (client.submit(function, extractor_future, task, pure=False) for task in tasks)
        try:
            # A Dask future has the same `result` method as a standard one.
            yield from collect_in_order(cast(Iterable[Future[Result]], futures), max_pending)
        except (KilledWorker, CommClosedError, CancelledError) as error:
            raise OutputError(
                "the Dask cluster could not complete a task; check its workers, then run again "
                "(what was stored is kept)"
            ) from error


def create_executor(client: Client | None, jobs: int | None) -> Executor:
    """Return an executor for the Dask `client` or, if it is None, for `jobs` local threads."""
    return DaskExecutor(client) if client else ThreadExecutor(jobs)


def connect_to_scheduler(address: str) -> Client:
    """Return a client, which is a context manager, for the Dask scheduler at `address`.

    Raises:
        InputError: If Dask is not installed, or the connection fails.
    """
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT_SECONDS)
    except ImportError as error:
        raise InputError('--scheduler needs Dask; run pip install "dask[distributed]"') from error
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there; check the address") from error
