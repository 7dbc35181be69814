"""The `review` command: its token, its request checks, restarts and a full disk."""

import http.client
import json
import os
import resource
from contextlib import closing
from http import HTTPStatus
from urllib.parse import parse_qs, urljoin, urlsplit

import pytest
from playwright.sync_api import expect

import hmmie
from tests.helpers import BOOKING_TEXT, EXAMPLES_DIRECTORY, run_sql
from tests.web.page_actions import create_unlabelled_database, open_page, press_keys, run_review_server


@pytest.fixture(scope="module")
def server_url(extractor, tmp_path_factory):
    """The URL of a review server with one document, for tests that do not modify it."""
    database_path = tmp_path_factory.mktemp("review") / "booking.db"
    hmmie.extract_into(extractor, [hmmie.Document("a", BOOKING_TEXT)], database_path)
    with run_review_server(database_path) as (url, _):
        yield url


def get_response_status(url, method, path, body=None, headers=None):
    """Send a request to the server at `url`, with the token of `url` if it has one, and return the status code."""
    headers = dict(headers or {})
    if tokens := parse_qs(urlsplit(url).query).get("token"):
        headers["Authorization"] = f"Bearer {tokens[0]}"
    with closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        connection.request(method, path, body, headers)
        return connection.getresponse().status


def test_restart_during_training_is_reported_and_sheet_is_trained_on(browser, tmp_path):
    bookings = EXAMPLES_DIRECTORY / "bookings"
    arguments = [tmp_path / "a.db", "--add", bookings / "train.jsonl", "--values", bookings / "values.csv", "--jobs", 1]
    environment = os.environ | {"HMMIE_TOKEN": "a-token-of-this-test"}
    with run_review_server(*arguments, env=environment) as (url, process), open_page(browser, url) as page:
        page.click("#retrain-button")
        expect(page.locator("#job-status")).to_be_visible()
        process.kill()
        process.wait()
        expect(page.locator("#connection-banner")).to_contain_text("has stopped")
        expect(page.locator("#job-status")).to_be_hidden()
        with run_review_server(*arguments, port=urlsplit(url).port, env=environment):
            expect(page.locator("#toast")).to_contain_text("restarted during training")
            press_keys(page, "r")
            expect(page.locator("#model-note")).to_contain_text("Whole rows")
    assert run_sql(tmp_path / "a.db", "SELECT count(guests) > 20 FROM records") == [(True,)]


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="needs Linux to limit the file size of the server")
def test_full_disk_gives_one_line(browser, tmp_path):
    # The response for the long document is larger than the buffer that the HTTP server keeps in memory by default.
    path = create_unlabelled_database(tmp_path / "a.db", {"long": "word " * 300_000, "short": "word"}, ["word"])
    with run_review_server(path) as (url, process):
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (1, 1))
        assert get_response_status(url, "GET", "/api/documents/1") == HTTPStatus.OK
        with open_page(browser, f"{url}#document=2") as page:
            page.click("[data-command=acceptDocument]")
            expect(page.locator("#toast")).to_contain_text("free some disk space")
            expect(page.locator("#save-status")).to_have_text("Not saved")
        process.kill()
        assert "Traceback" not in process.stderr.read()


@pytest.mark.parametrize(
    ("headers", "expected_status"),
    [
        ({}, HTTPStatus.OK),
        ({"Host": "example.org"}, HTTPStatus.BAD_REQUEST),
        ({"Origin": "http://example.org"}, HTTPStatus.FORBIDDEN),
        ({"Sec-Fetch-Site": "cross-site"}, HTTPStatus.FORBIDDEN),
    ],
)
def test_server_accepts_only_its_own_host_and_origin(server_url, headers, expected_status):
    assert get_response_status(server_url, "GET", "/api/documents/1", headers=headers) == expected_status


@pytest.mark.parametrize("query", ["", "?token=wrong"])
@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("GET", "/"),
        ("GET", "/?token=%C3%A9"),
        ("GET", "/static/wrong/main.js"),
        ("GET", "/api/overview"),
        ("GET", "/api/queue"),
        ("GET", "/api/documents/1"),
        ("PUT", "/api/documents/1"),
        ("POST", "/api/fields"),
        ("POST", "/api/retrain"),
    ],
)
def test_server_requires_token_on_every_route(server_url, query, method, path):
    assert get_response_status(urljoin(server_url, f"/{query}"), method, path) == HTTPStatus.UNAUTHORIZED


def test_server_requires_json_content_type(server_url):
    assert get_response_status(server_url, "POST", "/api/retrain", "{}") == HTTPStatus.UNSUPPORTED_MEDIA_TYPE


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PUT", "/api/documents/1", {"decisions": {"name": [[0, 5]]}}),
        ("PUT", "/api/documents/1", {"decisions": {"name": [[0]]}, "hash": ""}),
        ("POST", "/api/fields", {"name": " "}),
        ("POST", "/api/fields", {"name": "a\tb"}),
        ("DELETE", "/api/fields", {"name": "guests"}),
    ],
)
def test_server_rejects_invalid_request_body(server_url, method, path, body):
    status = get_response_status(server_url, method, path, json.dumps(body), {"Content-Type": "application/json"})
    assert status == HTTPStatus.BAD_REQUEST
