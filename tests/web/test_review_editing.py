"""Edits on the review page in Chromium, and the rows that they store."""

from datetime import time

import pytest
from playwright.sync_api import expect

import hmmie
from hmmie.core.documents import KnownValue
from hmmie.db.corrections import CorrectionEntry
from hmmie.db.review_updates import save_corrections
from tests.helpers import BOOKING_TEXT, run_sql
from tests.web.page_actions import (
    click_element,
    create_unlabelled_database,
    label_text,
    locate_cell,
    open_page,
    press_keys,
    select_text,
    type_value,
    wait_until_idle,
)

#: The emoji makes UTF-16 offsets differ from code point offsets, and the tag must not be parsed as HTML.
MARKUP_TEXT = f"😀 <img src=x onerror=\"document.title='injected'\"> {BOOKING_TEXT}"


def extract_text(extractor, text, target):
    """Extract one document with `text` into the database `target`, and return `target`."""
    hmmie.extract_into(extractor, [hmmie.Document("a", text)], target)
    return target


def count_corrected_documents(target):
    return run_sql(target, "SELECT count(DISTINCT document_id) FROM corrections")[0][0]


def test_keyboard_labels_undoes_and_accepts(open_review, extractor, database_url):
    page = open_review(extract_text(extractor, MARKUP_TEXT, database_url))
    expect(page.locator("#document-text")).to_contain_text("<img src=x")
    select_text(page, "Table")
    press_keys(page, str(1 + extractor.field_names.index("phone")))
    corrections = run_sql(database_url, "SELECT start_offset, text FROM corrections WHERE label = 'phone'")
    assert corrections == [(MARKUP_TEXT.index("Table"), "Table")]
    assert run_sql(database_url, "SELECT phone FROM records") == [("Table",)]

    press_keys(page, "Control+z")
    assert run_sql(database_url, "SELECT count(*) FROM corrections") == [(0,)]

    press_keys(page, "Enter")
    expect(page.locator("#review-count")).to_have_text("1 of 1 document reviewed")
    expect(page.locator("#empty-heading")).to_have_text("All reviewed")
    assert run_sql(database_url, "SELECT name, doubt FROM records") == [("Ada Lovelace", 0)]
    assert "injected" not in page.title()


def test_mouse_and_palette_edit_spans(open_review, extractor, tmp_path):
    page = open_review(extract_text(extractor, BOOKING_TEXT, tmp_path / "a.db"))
    page.click("mark[data-label=guests]")
    page.locator("#label-popup").get_by_text("Delete").click()
    expect(page.locator("mark[data-label=guests]")).to_have_count(0)

    select_text(page, "Table")
    press_keys(page, "Space")
    page.keyboard.type("request")
    press_keys(page, "Enter", "Shift+ArrowRight")
    expect(page.locator("mark[data-label=request]")).to_have_text("Table for")
    assert run_sql(tmp_path / "a.db", "SELECT guests, request FROM records") == [(None, "Table for")]


def test_latest_choice_among_mentions_is_stored(open_review, database_url):
    page = open_review(create_unlabelled_database(database_url, {"a": "From Leeds to York"}, ["town"]))
    query = "SELECT town, town_confidence FROM records"
    label_text(page, "Leeds", "town")
    label_text(page, "York", "town")
    expect(locate_cell(page, "town")).to_have_text("York")
    expect(page.locator("#field-list")).to_contain_text("Leedsnot stored")
    assert run_sql(database_url, query) == [("York", 1)]

    click_element(page, "#field-list :text-is('Use')")
    assert run_sql(database_url, query) == [("Leeds", 1)]
    press_keys(page, "u", "Enter")
    assert run_sql(database_url, query) == [("York", 1)]


def test_accepting_changes_no_stored_value(open_review, extractor, bookings_database):
    query = f"SELECT {', '.join(extractor.field_names)} FROM records ORDER BY document_id"
    expected_rows = run_sql(bookings_database, query)
    page = open_review(bookings_database)
    press_keys(page, *["Enter"] * 12)
    assert count_corrected_documents(bookings_database) == 12
    assert run_sql(bookings_database, query) == expected_rows


def test_unreadable_value_stays_flagged_until_chosen(open_review, extractor, database_url):
    page = open_review(extract_text(extractor, BOOKING_TEXT + " See you soon", database_url))
    label_text(page, "soon", "time")
    expect(locate_cell(page, "time")).to_have_text("NULL")
    press_keys(page, "Enter")
    expect(page.locator("#toast")).to_contain_text("stays flagged")
    assert run_sql(database_url, "SELECT time, needs_review FROM records") == [(None, True)]

    type_value(page, "time", "noonish or so")
    expect(page.locator("#value-dialog .dialog-error")).to_contain_text("is no value of 'time'")
    page.fill("#value-input", "9.15 pm")
    press_keys(page, "Enter")
    expect(locate_cell(page, "time")).to_have_text("21:15:00")
    ((stored_time, needs_review),) = run_sql(database_url, "SELECT time, needs_review FROM records")
    assert (str(stored_time), needs_review) == (str(time(21, 15)), False)


def test_ambiguous_time_offers_both_readings(open_review, tmp_path):
    texts = [f"Meet at {hour}:30 {half} ok" for hour in (7, 8, 9) for half in ("am", "pm")]
    documents = [hmmie.Document(text, text, [hmmie.Span("time", 8, 15)]) for text in texts]
    time_extractor = hmmie.Extractor.train(documents, structure="four-state", jobs=1)
    page = open_review(extract_text(time_extractor, "Meet at 8:30 ok", tmp_path / "a.db"))
    label_text(page, "8:30", "time")
    expect(page.locator("#field-list .choices button")).to_have_text(["08:30:00", "20:30:00"])
    click_element(page, "#field-list :text-is('20:30:00')")
    assert run_sql(tmp_path / "a.db", "SELECT time, needs_review FROM records") == [("20:30:00", False)]


def test_category_is_chosen_or_typed(open_review, database_url):
    verb_by_direction = {"debit": "paid to", "credit": "received from"}
    documents = [
        hmmie.Document(f"{verb}{index}", f"Money {verb} shop {index}", known_values={"direction": [KnownValue(name)]})
        for index in range(8)
        for name, verb in verb_by_direction.items()
    ]
    category_extractor = hmmie.Extractor.train(documents, kinds={"direction": "category"}, jobs=1)
    page = open_review(extract_text(category_extractor, "Money paid to shop 99", database_url))
    menu = page.locator("select[data-category=direction]")
    expect(menu).to_have_value("debit")
    menu.select_option("credit")
    wait_until_idle(page)
    assert run_sql(database_url, "SELECT direction, doubt FROM records") == [("credit", 0)]

    press_keys(page, "1")
    page.keyboard.type("refund")
    press_keys(page, "Enter")
    expect(menu.locator("option")).to_have_text(["none", "credit", "debit", "refund"])
    press_keys(page, "Shift+X")
    page.get_by_label("Rename, merge or remove direction").click()
    page.keyboard.type("flow")
    press_keys(page, "Enter", "Enter")
    assert run_sql(database_url, "SELECT flow, doubt FROM records") == [("debit", 0)]


def test_nested_spans_are_shown_and_kept(open_review, tmp_path):
    path = create_unlabelled_database(tmp_path / "a.db", {"a": "At Leeds Road, York now"}, ["address", "city"])
    with hmmie.Database(path) as database:
        save_corrections(database, 1, {"address": [(3, 19)], "city": [(3, 8)]})
    page = open_review(path)
    page.select_option("#status-filter", "reviewed")
    expect(page.locator("mark[data-label=address] mark[data-label=city]")).to_have_text("Leeds")
    label_text(page, "York", "city")
    assert run_sql(path, "SELECT address, city FROM records") == [("Leeds Road, York", "York")]


def test_line_items_are_edited_as_table(open_review, orders_extractor, database_url):
    page = open_review(extract_text(orders_extractor, "Please send 2 kg rice and 3 kg sugar. Also ghee", database_url))
    query = "SELECT ordinal, product, quantity FROM items ORDER BY ordinal"
    assert run_sql(database_url, query) == [(1, "rice", 2), (2, "sugar", 3)]

    page.get_by_label("quantity of item 2").fill("5")
    press_keys(page, "Enter")
    page.get_by_label("product of item 3").fill("salt")
    press_keys(page, "Enter")
    page.get_by_label("Delete item 1").click()
    wait_until_idle(page)
    expected_rows = [(1, "sugar", 5), (2, "salt", None)]
    assert run_sql(database_url, query) == expected_rows
    expect(page.get_by_label("product of item 2")).to_have_value("salt")

    page.get_by_label("product of item 3").click()
    press_keys(page, "Escape")
    label_text(page, "ghee", "product")
    assert run_sql(database_url, query) == [*expected_rows, (3, "ghee", None)]
    press_keys(page, "u", "Enter")
    assert run_sql(database_url, query) == expected_rows
    with hmmie.Database(database_url) as database:
        (document,) = hmmie.labelled_documents(database)
    assert [item["product"].text for item in document.known_items] == ["sugar", "salt"]


def test_wrapped_item_value_keeps_its_spans(open_review, orders_extractor, tmp_path):
    path = extract_text(orders_extractor, "Send 2 brown\nrice now", tmp_path / "a.db")
    entries = [CorrectionEntry(span, item_ordinal=1) for span in ((7, 12), (13, 17))]
    with hmmie.Database(path) as database:
        save_corrections(database, 1, {"product": entries, "quantity": [], "destination": []})
        page = open_review(path)
        page.fill("#search-input", "brown")
        page.get_by_label("quantity of item 1").fill("3")
        press_keys(page, "Enter")
        (document,) = hmmie.labelled_documents(database)
    assert run_sql(path, "SELECT quantity, product FROM items") == [(3, "brown rice")]
    assert [span.text for span in document.spans] == ["brown", "rice"]
    assert document.known_items[0]["product"].text == "brown rice"


def test_double_click_and_enter_in_search_accept_no_unseen_document(open_review, bookings_database):
    page = open_review(bookings_database)
    page.hover("[data-command=acceptDocument]")
    for click_count in (1, 2):
        page.mouse.down(click_count=click_count)
        page.mouse.up(click_count=click_count)
        wait_until_idle(page)
    press_keys(page, "/")
    page.keyboard.type("table")
    press_keys(page, "Enter", "Enter", "Enter")
    assert count_corrected_documents(bookings_database) == 1


def test_keys_during_slow_save_run_no_command_on_next_document(open_review, bookings_database):
    page = open_review(bookings_database)
    held_routes = []
    page.route("**/api/documents/*", lambda route: held_routes.append(route), times=1)
    with page.expect_request("**/api/documents/*"):
        page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    page.keyboard.type("/jurx")
    expect(page.locator("#search-input")).to_have_value("jurx")
    held_routes[0].continue_()
    wait_until_idle(page)
    assert count_corrected_documents(bookings_database) == 1


def test_stale_tab_shows_conflict(open_review, browser, extractor, database_url):
    page = open_review(extract_text(extractor, BOOKING_TEXT, database_url))
    with open_page(browser, page.url) as stale_page:
        type_value(page, "name", "Countess")
        press_keys(stale_page, "Enter")
        expect(stale_page.locator("#toast")).to_contain_text("conflict")
        expect(locate_cell(stale_page, "name")).to_have_text("Countess")
    assert run_sql(database_url, "SELECT name FROM records") == [("Countess",)]


def test_reload_keeps_document_history_and_settings(open_review, bookings_database):
    page = open_review(bookings_database)
    page.check("#auto-retrain")
    press_keys(page, "j", "j")
    document_name = page.inner_text("#document-name")
    type_value(page, "name", "Countess")
    page.reload()
    wait_until_idle(page)
    expect(page.locator("#document-name")).to_have_text(document_name)
    expect(page.locator("#auto-retrain")).to_be_checked()
    press_keys(page, "u")
    assert count_corrected_documents(bookings_database) == 0


@pytest.mark.parametrize(("text", "span_text"), [("الطلب 25 من أحمد علي 300 ريال", "أحمد علي"), ("订" * 200, "订")])
def test_caption_is_on_line_of_its_span(open_review, tmp_path, text, span_text):
    page = open_review(create_unlabelled_database(tmp_path / "a.db", {"a": text}, ["name"]))
    label_text(page, span_text, "name")
    press_keys(page, "a")
    # A mark whose caption is reordered or wrapped away from its text has more than one fragment.
    assert set(page.locator("mark").evaluate_all("marks => marks.map(mark => mark.getClientRects().length)")) == {1}
