/** @file The central view: the open document with its selection and label popup, or the empty state. */

import { createCommandButton, createKeyLabel, getElement } from "./dom.js";
import { createLabelButton } from "./field-list.js";
import { getQueueFilter } from "./queue.js";
import { FIELD_SHORTCUT_KEYS, getSelectedSpan, needsReview, showsPages, state } from "./state.js";
import { getRangeRectangles, highlightSelection, renderContent } from "./text-layout.js";

const STATUS_CAPTIONS = Object.freeze({
  reviewed: "Reviewed",
  partly: "Partly reviewed",
  flagged: "Has an unreadable value",
  changed: "Text changed since its review",
});
const MARGIN_PIXELS = 8;
/** Larger than `MARGIN_PIXELS`, to clear the scrollbar. */
const RIGHT_MARGIN_PIXELS = 24;

const scroller = getElement("document-scroller");
const labelPopup = getElement("label-popup");

/** Render the open document, or the empty state if there is none. */
export function renderDocumentView() {
  const { openDocument } = state;
  getElement("document-view").hidden = !openDocument;
  getElement("empty-state").hidden = Boolean(openDocument);
  if (openDocument) {
    renderDocumentHeader(openDocument);
    renderContent(openDocument);
  } else {
    const { heading, hint } = describeEmptyState();
    getElement("empty-heading").textContent = heading;
    getElement("empty-hint").textContent = hint;
  }
}

/** Render the name, source and review status of a document. */
function renderDocumentHeader({ name, source, status, hasLayout }) {
  const fileName = source.split(/[\\/]/).at(-1);
  getElement("document-name").textContent = name;
  getElement("document-source").textContent = fileName === name ? "" : fileName;
  getElement("document-source").title = source;
  getElement("document-status").textContent = STATUS_CAPTIONS[status] ?? "";
  getElement("document-status").dataset.status = status;
  getElement("layout-note").hidden = !hasLayout || state.layout !== null;
  getElement("zoom-button").hidden = !showsPages();
  getElement("view-button").hidden = state.layout === null;
  getElement("view-caption").textContent = showsPages() ? "Text" : "Pages";
}

/** Return the heading and hint that explain why no document is open. */
function describeEmptyState() {
  const { search, field, show: statusFilter } = getQueueFilter();
  if (state.overview.documents === 0) {
    return { heading: "No documents yet", hint: "Add some with: hmmie review DB --add INPUT" };
  }
  if (search || (field && statusFilter === "reviewed")) {
    return { heading: "Nothing matches", hint: "Clear the search or the field filter to see the rest." };
  }
  if (statusFilter === "reviewed") {
    return { heading: "Nothing reviewed yet", hint: "Accepted documents appear here." };
  }
  return {
    heading: "All reviewed",
    hint: "Every document has been reviewed, and the records table includes your corrections.",
  };
}

/** Highlight the selection, scroll it into view and show the shortcuts that apply. This hides the label popup. */
export function renderSelection() {
  const { openDocument, selection } = state;
  highlightSelection();
  labelPopup.hidden = true;
  if (!openDocument) return;
  if (selection) scrollToRange(selection);
  const hintNodes = listShortcutHints().flatMap(([keys, description]) => [createKeyLabel(keys), description]);
  getElement("shortcut-hint").replaceChildren(...hintNodes);
}

/** Return the shortcuts for the current selection, as pairs of keys and description. */
function listShortcutHints() {
  if (state.fields.length === 0) return [["N", "name the first field"]];
  const shortcutCount = Math.min(state.fields.length, FIELD_SHORTCUT_KEYS.length);
  const digitKeys = shortcutCount > 1 ? `1–${shortcutCount}` : "1";
  if (getSelectedSpan()) {
    return [
      ["Tab", "next"],
      ["⇧ ← →", "resize"],
      [digitKeys, "relabel"],
      ["X", "delete"],
      ["V", "type"],
    ];
  }
  if (state.selection) {
    return [
      ["⇧ ← →", "resize"],
      [digitKeys, "label"],
      ["Space", "by name"],
    ];
  }
  return [
    ["Tab", "mentions"],
    ["← →", "words"],
    ["F", "find"],
  ];
}

/** Scroll to the first span that needs review or, without one, to the first span or token. */
export function scrollToFirstValue() {
  const { spans } = state.openDocument;
  const range = spans.find(needsReview) ?? spans[0] ?? state.tokenizedText.tokens[0];
  scroller.scrollTop = 0;
  if (range) scrollToRange(range);
}

/** If the first line of the text `range` is not fully visible, scroll it to a third of the scroller's height. */
function scrollToRange(range) {
  const [bounds] = getRangeRectangles(range);
  if (!bounds) return;
  const viewport = scroller.getBoundingClientRect();
  const isVisible = bounds.top >= viewport.top + MARGIN_PIXELS && bounds.bottom <= viewport.bottom - MARGIN_PIXELS;
  if (!isVisible) scroller.scrollTop += bounds.top - viewport.top - viewport.height / 3;
  if (bounds.left < viewport.left || bounds.right > viewport.right) {
    scroller.scrollLeft += bounds.left - viewport.left - viewport.width / 3;
  }
}

/** Show the label buttons below the selection, for mouse users. */
export function showLabelPopup() {
  const buttons = state.fields
    .slice(0, FIELD_SHORTCUT_KEYS.length)
    .filter((field) => field.kind !== "category")
    .map(createLabelButton);
  const paletteCaption = state.fields.length > FIELD_SHORTCUT_KEYS.length ? "More…" : "New…";
  buttons.push(createCommandButton(["labelFromPalette"], {}, paletteCaption));
  if (getSelectedSpan()) buttons.push(createCommandButton(["deleteSelectedSpan"], {}, "Delete"));
  labelPopup.replaceChildren(...buttons);
  labelPopup.hidden = false;
  positionLabelPopup();
}

/** Move the label popup below the last line of the selection, within the scroller. */
function positionLabelPopup() {
  const anchorBounds = getRangeRectangles(state.selection).at(-1);
  const viewport = scroller.getBoundingClientRect();
  // The popup is measured at the left edge, where its previous position cannot make it wrap.
  labelPopup.style.left = "0";
  const maxLeft = viewport.width - labelPopup.offsetWidth - RIGHT_MARGIN_PIXELS;
  const left = Math.max(MARGIN_PIXELS, Math.min(anchorBounds.left - viewport.left, maxLeft));
  labelPopup.style.left = `${left + scroller.scrollLeft}px`;
  labelPopup.style.top = `${anchorBounds.bottom - viewport.top + scroller.scrollTop + MARGIN_PIXELS}px`;
  labelPopup.scrollIntoView({ block: "nearest" });
}
