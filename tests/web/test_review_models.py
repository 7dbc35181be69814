"""Training, restoring models and editing fields on the review page in Chromium."""

import re

from playwright.sync_api import expect

import hmmie
from tests.helpers import BOOKING_TEXT, run_sql
from tests.web.page_actions import (
    click_element,
    create_unlabelled_database,
    label_text,
    locate_cell,
    press_keys,
    type_value,
    wait_until_idle,
)

ROOM_NUMBERS = range(100, 112)
ROOM_TEXTS = {room: f"The talk is in room {room} today" for room in ROOM_NUMBERS}


def wait_for_toast(page, text):
    """Wait for a toast with `text`, and for the end of the background job."""
    expect(page.locator("#toast")).to_contain_text(text)
    expect(page.locator("#job-status")).to_be_hidden()
    wait_until_idle(page)


def open_field_dialog(page, label):
    page.get_by_label(f"Rename, merge or remove {label}", exact=True).click()


def rename_field(page, label, new_label):
    open_field_dialog(page, label)
    page.keyboard.type(new_label)
    press_keys(page, "Enter")
    expect(page.locator("#field-dialog")).to_be_hidden()


def test_labelling_without_accept_trains_first_model_whose_field_can_be_renamed(open_review, database_url):
    page = open_review(create_unlabelled_database(database_url, ROOM_TEXTS))
    for name in ("rom", "ROM"):
        page.keyboard.type(name)
        press_keys(page, "Enter")
    expect(page.locator("#field-list .field-chip")).to_have_count(1)
    for entry_index in range(5):
        click_element(page, f"#queue-list button >> nth={entry_index}")
        label_text(page, page.inner_text("#document-name"), "rom")
    expect(page.locator("#review-count")).to_have_text("5 of 12 documents reviewed")
    wait_for_toast(page, "first model")
    expect(page.locator("#model-note")).to_contain_text("Too few labels")
    expect(page.locator("#score-summary")).to_be_hidden()

    rename_field(page, "rom", "room")
    press_keys(page, "j")
    expect(page.locator("mark[data-label=room]")).to_have_text(re.compile(r"1\d\d"))
    press_keys(page, "Enter", "r")
    wait_for_toast(page, "Retrained")
    assert sorted(run_sql(database_url, "SELECT room FROM records")) == [(room,) for room in ROOM_NUMBERS]
    assert run_sql(database_url, "SELECT column_name FROM fields") == [("room",)]


def test_fields_are_merged_and_removed(open_review, tmp_path):
    labels = ["town", "city", *(f"extra{index}" for index in range(9))]
    path = create_unlabelled_database(tmp_path / "a.db", {"a": "From Leeds", "b": "From Leeds."}, labels)
    page = open_review(path)
    label_text(page, "Leeds", "city")
    press_keys(page, "Enter")
    open_field_dialog(page, "extra8")
    click_element(page, "#remove-button")
    expect(page.locator("#field-list .field-chip")).to_have_count(10)
    press_keys(page, "u")
    expect(page.locator("#field-list .field-chip")).to_have_count(11)
    assert run_sql(path, "SELECT DISTINCT extra8_confidence FROM records") == [(None,)]
    press_keys(page, "u")
    assert run_sql(path, "SELECT label FROM corrections") == [("city",)]

    rename_field(page, "city", "Town")
    expect(locate_cell(page, "town")).to_have_text("Leeds")
    assert run_sql(path, "SELECT town FROM records WHERE town IS NOT NULL") == [("Leeds",)]


def test_lossy_model_needs_confirmation_and_earlier_model_is_restored(open_review, extractor, database_url):
    texts = [BOOKING_TEXT.replace("Ada", name) for name in ("Ada", "Ann", "Amy")]
    hmmie.extract_into(extractor, [hmmie.Document(index, text) for index, text in enumerate(texts)], database_url)
    page = open_review(database_url)
    for _ in texts:
        label_text(page, "Lovelace", "name")
        press_keys(page, "j")
    press_keys(page, "r")
    expect(page.locator("#model-note")).to_contain_text("budget, date, guests, phone, time")
    assert run_sql(database_url, "SELECT DISTINCT guests FROM records") == [(4,)]

    page.click("#activate-button")
    wait_for_toast(page, "Retrained")
    assert run_sql(database_url, "SELECT DISTINCT guests FROM records") == [(None,)]

    page.click("#models-button")
    page.click("#model-list :text-is('Use')")
    wait_for_toast(page, "Model 1 is in use again")
    expect(locate_cell(page, "guests")).to_have_text("4")
    assert run_sql(database_url, "SELECT DISTINCT guests, name FROM records") == [(4, "Lovelace")]


def test_unexpected_training_error_is_shown(open_review, bookings_database, monkeypatch):
    monkeypatch.setattr(hmmie.Extractor, "retrain", lambda *arguments, **options: 1 / 0)
    page = open_review(bookings_database)
    type_value(page, "name", "Countess")
    press_keys(page, "r")
    expect(page.locator("#model-error")).to_contain_text("ZeroDivisionError")
    expect(page.locator("#job-status")).to_be_hidden()
