/** @file Changes of the open document and of the selection. Each updates the state and renders it. */

import { fetchDocument, fetchLayout } from "./api.js";
import { renderDocumentView, renderSelection, scrollToFirstValue } from "./document-view.js";
import { renderFieldList } from "./field-list.js";
import { renderItemTables } from "./item-table.js";
import { extendQueue, getQueueFilter, listsUnreviewed, reloadQueue, renderQueue } from "./queue.js";
import { writeUrlParameters } from "./settings.js";
import { getOpenQueueIndex, getSelectedSpan, state } from "./state.js";
import { TokenizedText } from "./text-ranges.js";

/** Select `range`, or clear the selection if it is null or undefined. A span's label tells equal ranges apart. */
export function selectRange(range) {
  state.selection = range ? { start: range.start, end: range.end, label: range.label } : null;
  renderSelection();
  renderFieldList();
}

/** Select the one of `spans` after (`direction` 1) or before (-1) the selection, wrapping around. */
export function cycleThroughSpans(spans, direction) {
  const selectedIndex = spans.indexOf(getSelectedSpan());
  const selectionStart = state.selection?.start;
  let adjacentSpan;
  if (selectedIndex >= 0) adjacentSpan = spans.at((selectedIndex + direction) % spans.length);
  else if (direction > 0) adjacentSpan = spans.find((span) => span.start > (selectionStart ?? -1)) ?? spans.at(0);
  else adjacentSpan = spans.findLast((span) => span.start < (selectionStart ?? Infinity)) ?? spans.at(-1);
  selectRange(adjacentSpan ?? state.selection);
}

/** Make `reviewDocument` the open document, with `selection`. If it is null, show the empty state. */
export async function showDocument(reviewDocument, selection = null) {
  const previousDocument = state.openDocument;
  const isNewText =
    reviewDocument?.id !== previousDocument?.id || reviewDocument?.textHash !== previousDocument?.textHash;
  if (isNewText) {
    state.layout = reviewDocument?.hasLayout ? await fetchLayout(reviewDocument) : null;
    state.tokenizedText = new TokenizedText(reviewDocument?.text ?? "");
    state.viewVersion += 1;
  }
  state.openDocument = reviewDocument;
  state.activeItemCell = null;
  const queueEntry = state.queue[getOpenQueueIndex()];
  if (queueEntry) queueEntry.status = reviewDocument.status;
  writeUrlParameters({ document: reviewDocument?.id, ...getQueueFilter() });
  renderDocumentView();
  renderItemTables();
  if (isNewText && reviewDocument) scrollToFirstValue();
  renderQueue();
  selectRange(selection);
}

/** Render the open document again after a change of the zoom, or between its pages and its text. */
export function switchView() {
  renderDocumentView();
  scrollToFirstValue();
  selectRange(state.selection);
}

/** Fetch and show a document. If `documentId` is undefined, show the empty state. */
export async function openDocumentById(documentId) {
  await showDocument(documentId === undefined ? null : await fetchDocument(documentId));
}

/** Fetch the open document again, keeping the selection. Without an open document, open the first of the queue. */
export async function reloadOpenDocument() {
  if (!state.openDocument) return openDocumentById(state.queue[0]?.id);
  await showDocument(await fetchDocument(state.openDocument.id), state.selection);
}

/** Return the queue entry after the open document that satisfies `predicate`, loading more entries if necessary. */
export async function findNextEntry(predicate = () => true) {
  const findEntry = () => state.queue.slice(getOpenQueueIndex() + 1).find(predicate);
  while (!findEntry() && state.hasMoreEntries) await extendQueue();
  return findEntry();
}

/**
 * Open the next queue entry, and return whether there is one. A queue of unreviewed documents skips reviewed entries,
 * and is reloaded at its end. If it is then empty, the empty state is shown.
 */
export async function advanceQueue() {
  const isPending = (entry) => !listsUnreviewed() || entry.status !== "reviewed";
  if (listsUnreviewed() && !state.queue.slice(getOpenQueueIndex() + 1).some(isPending)) await reloadQueue();
  const nextEntry = await findNextEntry(isPending);
  if (!nextEntry && (!listsUnreviewed() || state.openDocument.status !== "reviewed")) return false;
  await openDocumentById(nextEntry?.id);
  return true;
}
