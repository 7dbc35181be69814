"""Functions that start the review server and operate its page."""

import re
import subprocess
from contextlib import contextmanager
from urllib.parse import urljoin

from playwright.sync_api import expect

import hmmie
from hmmie.db.field_updates import add_text_fields
from hmmie.pipeline.storing import add_documents
from tests.helpers import build_command

#: Generous, because the first training in a new checkout compiles the kernels.
TIMEOUT_MILLISECONDS = 120_000
expect.set_options(timeout=TIMEOUT_MILLISECONDS)


def create_unlabelled_database(target, text_by_name, labels=()):
    """Store documents and text fields in the database `target`, without a model, and return `target`."""
    with hmmie.Database(target) as database:
        add_documents([hmmie.Document(name, text) for name, text in text_by_name.items()], database)
        add_text_fields(database, labels)
    return target


@contextmanager
def run_review_server(*arguments, port=0, **options):
    """Run `hmmie review` with `arguments`, and yield its URL and its process. `options` go to `Popen`."""
    command = build_command("review", *arguments, "--port", port)
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            url_line = next(line for line in process.stderr if "http://" in line)
            yield re.search(r"http://\S+", url_line).group(), process
        finally:
            process.kill()


@contextmanager
def open_page(browser, url, **options):
    """Yield the loaded page at `url`. A script error, a cookie or a request to another origin fails the test."""
    with browser.new_page(**options) as page:
        script_errors = []
        request_urls = []
        page.on("pageerror", lambda error: script_errors.append(error))
        page.on("request", lambda request: request_urls.append(request.url))
        page.goto(url)
        wait_until_idle(page)
        yield page
        assert script_errors == []
        assert [request_url for request_url in request_urls if not request_url.startswith(urljoin(url, "/"))] == []
        assert page.context.cookies() == []


def wait_until_idle(page):
    """Wait until the task queue of `page` is empty."""
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")


def press_keys(page, *keys):
    """Press `keys` in order, and wait for the command of each."""
    for key in keys:
        page.keyboard.press(key)
        wait_until_idle(page)


def click_element(page, selector):
    """Click the element that matches `selector`, and wait for its command."""
    page.click(selector)
    wait_until_idle(page)


def select_text(page, text):
    """Select the first occurrence of `text` with the find bar."""
    press_keys(page, "f")
    page.keyboard.type(text)
    press_keys(page, "Enter")


def label_text(page, text, label):
    """Label the first occurrence of `text` as the field `label`."""
    select_text(page, text)
    click_element(page, f"#field-list .field-chip[title*='as {label},']")


def type_value(page, label, text):
    """Submit `text` in the value dialog of the field `label`."""
    page.get_by_label(f"Type the value of {label}").click()
    page.fill("#value-input", text)
    press_keys(page, "Enter")


def locate_cell(page, label):
    """Return the locator of the displayed values of the field `label`."""
    return page.locator(f"#field-list li[data-label={label}] .cell-value")
