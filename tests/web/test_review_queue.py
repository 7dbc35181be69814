"""The queue, the search and the layout of the review page in Chromium."""

from playwright.sync_api import expect

from tests.helpers import run_sql
from tests.web.page_actions import click_element, create_unlabelled_database, label_text, press_keys


def test_queue_is_sorted_by_error_probability_and_filtered(open_review, bookings_database):
    query = "SELECT d.name FROM documents d JOIN records ON id = document_id ORDER BY doubt DESC, id DESC"
    page = open_review(bookings_database)
    expect(page.locator("#queue-list b")).to_have_text([name for (name,) in run_sql(bookings_database, query)])
    page.select_option("#field-filter", "name")
    expect(page.locator("#queue-note")).to_have_text("Least confident about name first")
    page.fill("#search-input", "FILM CREW")
    expect(page.locator("#queue-list b")).to_have_count(1)
    expect(page.locator("#document-text")).to_contain_text("Film crew")

    press_keys(page, "Escape", "Enter")
    expect(page.locator("#toast")).to_have_text("Accepted. This is the end of the list.")
    expect(page.locator("#document-status")).to_have_text("Reviewed")


def test_list_is_paged(open_review, tmp_path):
    page = open_review(create_unlabelled_database(tmp_path / "a.db", {index: f"text {index}" for index in range(110)}))
    for expected_count in (50, 100):
        expect(page.locator("#queue-list b")).to_have_count(expected_count)
        click_element(page, "#more-button")
    assert sorted(map(int, page.locator("#queue-list b").all_inner_texts())) == list(range(110))
    expect(page.locator("#more-button")).to_have_count(0)


def test_new_field_keeps_earlier_work_visible_and_queued(open_review, bookings_database):
    page = open_review(bookings_database)
    accepted_names = set(page.locator("#queue-list b").all_inner_texts()[:3])
    press_keys(page, "Enter", "Enter", "Enter", "n")
    page.keyboard.type("room")
    press_keys(page, "Enter")
    expect(page.locator("#review-count")).to_contain_text("3 more in part")
    assert set(page.locator("#queue-list b").all_inner_texts()[1:4]) == accepted_names
    page.select_option("#status-filter", "reviewed")
    expect(page.locator("#queue-list b")).to_have_count(3)


def test_document_opens_at_first_value(open_review, tmp_path):
    text = "\n" * 60 + "Invoice" + "\n" * 60 + "Total 12"
    page = open_review(create_unlabelled_database(tmp_path / "a.db", {"a": text}, ["total"]))
    assert page.evaluate("document.getElementById('document-scroller').scrollTop") > 1000
    label_text(page, "12", "total")
    page.reload()
    expect(page.locator("mark")).to_be_in_viewport()


def test_phone_layout_has_no_overlap_or_overflow(open_review, bookings_database):
    page = open_review(bookings_database, viewport={"width": 360, "height": 740})
    heading = page.locator("h1").bounding_box()
    assert page.locator("#review-count").bounding_box()["y"] >= heading["y"] + heading["height"]
    assert page.evaluate("[document.documentElement.scrollWidth, scrollY]") == [360, 0]
