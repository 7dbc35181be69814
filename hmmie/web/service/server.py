"""The Waitress server of the service, with micro-batching and a graceful shutdown.

Short requests are answered on the thread of the event loop, all that are ready in one batch. Handing each to a worker
thread would cost more than its extraction. Other requests run on worker threads, so they delay no short one.
"""

import logging
import socket
import time
from collections import deque
from typing import override

import waitress
from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.parser import HTTPRequestParser
from waitress.task import ThreadedTaskDispatcher

from hmmie.core.errors import InputError
from hmmie.core.parallel import resolve_job_count
from hmmie.extractor import Extractor
from hmmie.formats.limits import MEGABYTE
from hmmie.web.service.app import EXTRACT_PATH, JSON_MEDIA_TYPES, create_app
from hmmie.web.service.fast_path import FastPath
from hmmie.web.service.responder import Responder

#: The hosts that need no token. The Host header must then be one of them.
LOCAL_HOSTS = ("127.0.0.1", "localhost")
_MAX_SHORT_BODY_BYTES = 4096
_MAX_CONNECTION_COUNT = 900
#: Waitress refuses a larger body without reading it. Below this, the application explains its own limit.
_MAX_SPOOLED_BODY_BYTES = 64 * MEGABYTE
_POLL_TIMEOUT_SECONDS = 0.2
_SHUTDOWN_TIMEOUT_SECONDS = 20


class _Dispatcher(ThreadedTaskDispatcher):
    """Queues the channels with a short request for the event loop, and passes the others to worker threads."""

    def __init__(self, thread_count: int) -> None:
        """Start `thread_count` worker threads."""
        super().__init__()
        self.short_channels: deque[HTTPChannel] = deque()
        self.set_thread_count(thread_count)

    @override
    def add_task(self, task: HTTPChannel) -> None:
        """Schedule the first request of the channel `task`. Pipelined requests may block on output, so use threads."""
        if len(task.requests) == 1 and not task.total_outbufs_len and _is_short_request(task.requests[0]):
            self.short_channels.append(task)
        else:
            super().add_task(task)


def _is_short_request(request: HTTPRequestParser) -> bool:
    """Return whether `request` is valid HTTP with no body or a small JSON body."""
    if request.error or request.query:
        return False
    media_type = request.headers.get("CONTENT_TYPE", "").partition(";")[0]
    return media_type in JSON_MEDIA_TYPES and len(request.body_rcv or ()) <= _MAX_SHORT_BODY_BYTES


def _peek_body(request: HTTPRequestParser) -> bytes:
    """Return the body of `request` without consuming it."""
    stream = request.get_body_stream()
    body = stream.read()
    stream.seek(0)
    return body


class ExtractionServer:
    """A listening server with a warm model.

    Attributes:
        url: The base URL, with the port that was bound.
    """

    def __init__(self, extractor: Extractor, host: str, port: int, token: str | None, jobs: int | None = None) -> None:
        """Warm `extractor` up, and then listen.

        Args:
            extractor: The model.
            host: The name or the address of the interface.
            port: The TCP port, or 0 for any free port.
            token: The bearer token that every request must have. It may be None only for one of `LOCAL_HOSTS`.
            jobs: The number of threads for batches and files, or None for one per core.

        Raises:
            InputError: If `token` is missing, or the address cannot be bound.
        """
        if token is None and host not in LOCAL_HOSTS:
            raise InputError(f"host is {host!r}, which needs a token; give one")
        self._responder = Responder(extractor)
        app = create_app(self._responder, token, accepts_any_host=host not in LOCAL_HOSTS)
        is_ipv6 = ":" in host
        try:
            self._listener = socket.create_server((host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET)
        except OSError as error:
            raise InputError(f"{host}, port {port}: {error.strerror}; choose another --host or --port") from error
        self.url = f"http://{f'[{host}]' if is_ipv6 else host}:{self._listener.getsockname()[1]}"
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        self._is_stopping = False
        self._socket_map: dict[int, wasyncore.dispatcher] = {}
        self._dispatcher = _Dispatcher(resolve_job_count(jobs))
        self._server = waitress.create_server(
            FastPath(app, self._responder),
            map=self._socket_map,
            _dispatcher=self._dispatcher,
            sockets=[self._listener],
            asyncore_use_poll=True,
            connection_limit=_MAX_CONNECTION_COUNT,
            max_request_body_size=_MAX_SPOOLED_BODY_BYTES,
            recv_bytes=MEGABYTE // 16,
            # The application reads no proxy header.
            clear_untrusted_proxy_headers=False,
        )

    def run(self) -> None:
        """Serve until `stop` is called. Then refuse new connections, finish the requests in progress, and close."""
        try:
            while not self._is_stopping:
                self._process_events(_POLL_TIMEOUT_SECONDS)
            self._server.del_channel()
            self._listener.close()
            self._process_events(0)
            deadline = time.monotonic() + _SHUTDOWN_TIMEOUT_SECONDS
            while self._has_active_request() and time.monotonic() < deadline:
                self._process_events(_POLL_TIMEOUT_SECONDS)
        finally:
            self._dispatcher.shutdown(timeout=1)
            wasyncore.close_all(self._socket_map)

    def stop(self) -> None:
        """Make `run` return. It may be called from another thread or a signal handler."""
        self._is_stopping = True

    def _has_active_request(self) -> bool:
        """Return whether a request is being received, processed or answered."""
        channels = self._server.active_channels.values()
        return any(channel.request or channel.requests or channel.total_outbufs_len for channel in channels)

    def _process_events(self, timeout_seconds: float) -> None:
        """Wait at most `timeout_seconds` for network events, handle them, and answer the short requests."""
        wasyncore.loop(timeout_seconds, use_poll=True, map=self._socket_map, count=1)
        queue = self._dispatcher.short_channels
        channels = [channel for _ in range(len(queue)) if (channel := queue.popleft()).requests]
        if not channels:
            return
        requests = [channel.requests[0] for channel in channels]
        bodies = [_peek_body(request) for request in requests if request.path == EXTRACT_PATH]
        with self._responder.precompute_responses(bodies):
            for channel in channels:
                channel.service()
