"""`hmmie serve` on the loopback interface: single requests, batches, and ten times the load. Under a minute."""

import json
import logging
import os
import re
import selectors
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

import hmmie
from benchmarks.measurement import EXAMPLES_DIRECTORY, measure_best_time, report_target

CONNECTION_COUNT = 16
REQUEST_COUNT = 6000
OVERLOAD_FACTOR = 10
BATCH_SIZE = 2000
#: A phase sends no new request after this time.
PHASE_TIMEOUT_SECONDS = 15
RESPONSE_TIMEOUT_SECONDS = 10
CONTENT_LENGTH_PATTERN = re.compile(rb"Content-Length: (\d+)")


class LoadResult(NamedTuple):
    """The seconds that each request took, the seconds that all took, and the number of wrong responses."""

    latencies: list[float]
    elapsed_seconds: float
    wrong_count: int


@contextmanager
def start_server(model_path):
    """Run `hmmie serve`, and yield its process and its port."""
    command = [sys.executable, "-m", "hmmie", "serve", str(model_path), "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"HMMIE_TOKEN": ""}) as process:
        try:
            port = next(match[1] for line in process.stderr if (match := re.search(r"127\.0\.0\.1:(\d+)", line)))
            yield psutil.Process(process.pid), int(port)
        finally:
            process.terminate()


def encode_request(body):
    """Return the HTTP request that posts `body` as JSON."""
    content = json.dumps(body).encode()
    headers = f"Host: 127.0.0.1\r\nContent-Type: application/json\r\nContent-Length: {len(content)}"
    return f"POST /extract HTTP/1.1\r\n{headers}\r\n\r\n".encode() + content


def run_load(port, exchanges, connection_count, request_count):
    """Keep a request in flight on each connection. `exchanges` are pairs of a request and its expected response."""
    pending_exchanges = islice(cycle(exchanges), request_count)
    latencies = []
    wrong_count = 0
    start_time = time.perf_counter()
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        state_by_connection = {}

        def send_next_request(connection):
            exchange = next(pending_exchanges, None)
            if exchange is None or time.perf_counter() - start_time > PHASE_TIMEOUT_SECONDS:
                selector.unregister(connection)
            else:
                state_by_connection[connection] = (time.perf_counter(), exchange[1], bytearray())
                connection.sendall(exchange[0])

        for _ in range(connection_count):
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", port), RESPONSE_TIMEOUT_SECONDS))
            selector.register(connection, selectors.EVENT_READ)
            send_next_request(connection)
        while selector.get_map():
            for key, _ in selector.select(RESPONSE_TIMEOUT_SECONDS) or sys.exit("the server does not respond"):
                send_time, expected_body, received = state_by_connection[key.fileobj]
                received += key.fileobj.recv(1 << 20) or sys.exit("the server closed a connection")
                header_end = received.find(b"\r\n\r\n")
                body_start = header_end + len(b"\r\n\r\n")
                if header_end >= 0 and len(received) - body_start == int(CONTENT_LENGTH_PATTERN.search(received)[1]):
                    latencies.append(time.perf_counter() - send_time)
                    wrong_count += received[body_start:] != expected_body
                    send_next_request(key.fileobj)
    return LoadResult(latencies, time.perf_counter() - start_time, wrong_count)


def main():
    """Print each measurement beside its target."""
    # The numbers that make the texts distinct would be reported as drift.
    logging.getLogger("hmmie").setLevel(logging.ERROR)
    extractor = hmmie.Extractor.train(EXAMPLES_DIRECTORY / "bookings/train.jsonl")
    examples = list(hmmie.read(EXAMPLES_DIRECTORY / "bookings/dev.jsonl"))
    texts = [f"{document.text} #{index}" for index, document in enumerate(islice(cycle(examples), BATCH_SIZE))]
    documents = [hmmie.Document(number, text) for number, text in enumerate(texts, 1)]
    with tempfile.TemporaryDirectory() as directory:
        model_path = Path(directory, "model.hmmie")
        output_path = Path(directory, "expected.jsonl")
        extractor.save(model_path)
        hmmie.extract_to(extractor, documents, output_path)
        lines = output_path.read_bytes().splitlines()
        requests = [encode_request({"id": document.id, "text": document.text}) for document in documents]
        single_exchanges = list(zip(requests, lines, strict=True))
        batch_exchanges = [(encode_request({"texts": texts}), b"[%b]" % b",".join(lines))]
        library_seconds = measure_best_time(lambda: list(hmmie.extract_rows(extractor, documents, jobs=1)))
        with start_server(model_path) as (process, port):
            start_cpu_seconds = sum(process.cpu_times()[:2])
            single = run_load(port, single_exchanges, CONNECTION_COUNT, REQUEST_COUNT)
            cpu_seconds = sum(process.cpu_times()[:2]) - start_cpu_seconds
            batches = run_load(port, batch_exchanges, 1, 20)
            overload_connection_count = OVERLOAD_FACTOR * CONNECTION_COUNT
            run_load(port, single_exchanges, overload_connection_count, BATCH_SIZE)
            start_memory = process.memory_info().rss
            overload = run_load(port, single_exchanges, overload_connection_count, OVERLOAD_FACTOR * REQUEST_COUNT)
            memory_growth = (process.memory_info().rss - start_memory) / (1 << 20)

    print(f"Server CPU time per single request: {1e6 * cpu_seconds / len(single.latencies):,.0f} µs")
    report_target("single requests a second", len(single.latencies) / single.elapsed_seconds, 1500)
    report_target("99th percentile in ms", 1000 * np.quantile(single.latencies, 0.99), 20, at_most=True)
    report_target("speed of batches relative to extract_rows", library_seconds / min(batches.latencies), 0.5)
    print(f"{len(overload.latencies):,} requests under overload took {overload.elapsed_seconds:.1f} s")
    report_target("wrong responses", single.wrong_count + batches.wrong_count + overload.wrong_count, 0, at_most=True)
    report_target("memory growth under overload in MB", memory_growth, 5, at_most=True)


if __name__ == "__main__":
    main()
