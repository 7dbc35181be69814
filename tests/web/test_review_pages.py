"""A PDF file on the review page in Chromium: its page images, the boxes on them, and the fallback to text."""

import pytest
from playwright.sync_api import expect

import hmmie
from hmmie.db.field_updates import add_text_fields
from hmmie.pipeline.storing import add_documents
from tests.formats.pdf_builder import PAGE_WIDTH, Text, build_pdf
from tests.helpers import run_sql
from tests.web.page_actions import click_element, press_keys, select_text, wait_until_idle

PAGES = (
    [Text(100, 100, "Acme Trading Limited", size=20), Text(100, 200, "Invoice"), Text(300, 200, "A1234")],
    [Text(100, 700, "Total"), Text(300, 700, "99.50")],
)


@pytest.fixture
def invoice_path(tmp_path):
    path = tmp_path / "invoice.pdf"
    path.write_bytes(build_pdf(*PAGES))
    return path


def create_invoice_database(target, invoice_path):
    """Store the invoice and three fields in the database `target`, and return `target`."""
    with hmmie.Database(target) as database:
        add_documents(invoice_path, database)
        add_text_fields(database, ["seller", "number", "total"])
    return target


def convert_point(page, x, y):
    """Return the viewport position of a point of the first page, which is in points from its top left corner."""
    bounds = page.locator(".page").first.bounding_box()
    scale = bounds["width"] / PAGE_WIDTH
    return bounds["x"] + x * scale, bounds["y"] + y * scale


def test_values_are_selected_on_page_image(open_review, database_url, invoice_path):
    page = open_review(create_invoice_database(database_url, invoice_path))
    page.wait_for_function("() => document.querySelector('.page img').naturalWidth > 0")
    page.mouse.click(*convert_point(page, 310, 197))
    click_element(page, "#label-popup .field-chip >> nth=1")
    page.mouse.move(*convert_point(page, 90, 80))
    page.mouse.down()
    page.mouse.move(*convert_point(page, 215, 105))
    page.mouse.up()
    wait_until_idle(page)
    press_keys(page, "1")
    box = page.locator("mark[data-label=number]").bounding_box()
    assert (box["x"], box["y"] + box["height"]) == pytest.approx(convert_point(page, 300, 202), abs=6)

    select_text(page, "99.50")
    press_keys(page, "3")
    expect(page.locator(".page[data-page='2'] mark")).to_be_in_viewport()
    assert run_sql(database_url, "SELECT seller, number, total FROM records") == [("Acme Trading", "A1234", "99.50")]

    page_width = page.locator(".page").first.bounding_box()["width"]
    press_keys(page, "z")
    assert page.locator(".page").first.bounding_box()["width"] > page_width
    expect(page.locator("mark.selected")).to_be_in_viewport()
    press_keys(page, "t")
    expect(page.locator("mark")).to_have_text(["Acme Trading", "A1234", "99.50"])


@pytest.mark.parametrize("is_deleted", [True, False])
def test_text_is_shown_if_source_file_is_missing_or_changed(open_review, tmp_path, invoice_path, is_deleted):
    database_path = create_invoice_database(tmp_path / "a.db", invoice_path)
    if is_deleted:
        invoice_path.unlink()
    else:
        invoice_path.write_bytes(build_pdf([Text(100, 100, "Another invoice")]))
    page = open_review(database_path)
    expect(page.locator("#layout-note")).to_be_visible()
    expect(page.locator("#document-text")).to_contain_text("Acme Trading Limited")
