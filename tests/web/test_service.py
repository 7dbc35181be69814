"""`hmmie serve`, through real connections on the loopback interface."""

import gzip
import json
import os
import re
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

import hmmie
from hmmie.web.service.server import ExtractionServer
from tests.helpers import BOOKING_TEXT, EXAMPLES_DIRECTORY, build_command, write_json_lines

TOKEN = "0123456789abcdef"


@contextmanager
def run_server(extractor, host="127.0.0.1", token=None):
    server = ExtractionServer(extractor, host, 0, token, jobs=1)
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        yield server.url
    finally:
        server.stop()
        thread.join()


@pytest.fixture(scope="module")
def server_url(extractor):
    with run_server(extractor) as url:
        yield url


def send_request(url, body=None, path="/extract", headers=None):
    """Return the status and the parsed body of a POST, or of a GET without `body`."""
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=120)) as connection:
        content = json.dumps(body).encode() if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, content, headers or {})
        response = connection.getresponse()
        return response.status, json.loads(response.read())


def export_objects(extractor, input_path, directory):
    hmmie.extract_to(extractor, input_path, directory / "out.jsonl")
    return list(map(json.loads, (directory / "out.jsonl").read_bytes().splitlines()))


def test_texts_give_the_objects_of_extract(server_url, extractor, dev_bookings, tmp_path):
    texts = [document.text for document in dev_bookings] + ["", "line\nbreak"]
    write_json_lines(tmp_path / "in.jsonl", [{"text": text} for text in texts])
    expected_objects = export_objects(extractor, tmp_path / "in.jsonl", tmp_path)
    assert send_request(server_url, {"texts": texts}) == (200, expected_objects)
    assert send_request(server_url, {"texts": []}) == (200, [])
    bodies = [{"text": text, "id": number} for number, text in enumerate(texts, 1)]
    with ThreadPoolExecutor(8) as pool:
        responses = list(pool.map(lambda body: send_request(server_url, body), [b"{", *bodies]))
    assert responses[0][0] == 400
    assert responses[1:] == [(200, expected) for expected in expected_objects]


def test_uploads_give_the_objects_of_extract(orders_extractor, tmp_path):
    path = EXAMPLES_DIRECTORY / "orders/inbox.csv"
    expected_objects = export_objects(orders_extractor, path, tmp_path)
    with path.open("rb") as stream:
        boundary, body = encode_multipart({"file": FileStorage(stream, "inbox.csv")})
    with run_server(orders_extractor) as url:
        headers = {"Content-Type": f'multipart/form-data; boundary="{boundary}"'}
        assert send_request(url, body, headers=headers) == (200, expected_objects)
        assert send_request(url, path.read_bytes(), "/extract?name=inbox.csv") == (200, expected_objects)
        _, lines = send_request(url, b"one\ntwo\n", "/extract?split=lines", {"Content-Type": "text/plain"})
    assert [line["id"] for line in lines] == ["document#line=1", "document#line=2"]


@pytest.mark.parametrize(
    ("body", "path", "headers", "expected_status", "expected_message"),
    [
        (b"not JSON", "/extract", None, 400, "is invalid"),
        ({"txt": "a"}, "/extract", None, 400, "exactly one"),
        ({"text": "a", "texts": []}, "/extract", None, 400, "exactly one"),
        ({"texts": ["a", None]}, "/extract", None, 400, "texts[1]"),
        ({"texts": [""] * 10_001}, "/extract", None, 413, "10,000 documents"),
        ({"text": "a" * (17 << 20)}, "/extract", None, 413, "16 MB"),
        (gzip.compress(b"a\n" * 20_000, mtime=0), "/extract?name=a.log&split=lines", None, 413, "10,000 documents"),
        (b"%PDF-1.7 truncated", "/extract?name=a.pdf", None, 422, "a.pdf: "),
        (b"text", "/extract?name=a.txt&split=words", None, 400, "split"),
        (b"", "/extract", {"Content-Type": "application/pdf"}, 400, "no file"),
        (None, "/extract", None, 405, "POST /extract"),
        (None, "/missing", None, 404, "POST /extract"),
        ({"text": "a"}, "/extract", {"Host": "other.invalid"}, 400, "Host"),
        ({"text": "a"}, "/extract", {"Origin": "http://other.invalid"}, 403, "Origin"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_invalid_request_gets_a_message(server_url, body, path, headers, expected_status, expected_message):
    # An accepted request must not exempt a later one from any check.
    assert send_request(server_url, {"text": "a"})[0] == 200
    status, response = send_request(server_url, body, path, headers)
    assert status == expected_status
    assert expected_message in response["error"]


def test_health_and_openapi_describe_the_model(server_url, extractor):
    assert send_request(server_url, path="/health")[1]["model"] == extractor.fingerprint
    schema = send_request(server_url, path="/openapi.json")[1]["components"]["schemas"]["Result"]
    _, result = send_request(server_url, {"text": BOOKING_TEXT})
    assert schema["required"] == list(result)
    assert schema["properties"]["record"]["required"] == list(result["record"])


def test_other_host_needs_the_token(extractor):
    with pytest.raises(hmmie.HmmieError, match="needs a token"):
        ExtractionServer(extractor, "127.0.0.2", 0, None)
    with run_server(extractor, "127.0.0.2", TOKEN) as url:
        for authorization, expected_status in [(f"Bearer {TOKEN}", 200), ("", 401), (f"Bearer x{TOKEN}", 401)] * 2:
            assert send_request(url, {"text": "a"}, headers={"Authorization": authorization})[0] == expected_status


def test_port_in_use_is_one_line(server_url, model_path, invoke_cli):
    result = invoke_cli("serve", model_path, "--port", urlsplit(server_url).port)
    assert result.exit_code == 1
    assert "choose another --host or --port" in result.stderr


def test_sigterm_finishes_the_request_in_progress(model_path):
    command = build_command("serve", model_path, "--port", 0)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"HMMIE_TOKEN": ""}) as process:
        try:
            address = next(match[1] for line in process.stderr if (match := re.search(r"http://(\S+)", line)))
            body = json.dumps({"text": BOOKING_TEXT}).encode()
            with closing(HTTPConnection(address, timeout=120)) as connection:
                connection.request("GET", "/health")
                connection.getresponse().read()
                connection.request("POST", "/extract", body[:5], {"Content-Length": str(len(body))})
                process.send_signal(signal.SIGTERM)
                connection.send(body[5:])
                assert json.loads(connection.getresponse().read())["record"]["guests"] == 4
            assert process.wait(120) == 0
            assert process.stderr.read() == ""
        finally:
            process.kill()
