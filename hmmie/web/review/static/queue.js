/** @file The review queue: its filters, its requests and its list. */

import { sendRequest } from "./api.js";
import { createCheckMark, createCommandButton, createElement, getElement } from "./dom.js";
import { formatPercent } from "./format.js";
import { getFieldNames, getOpenQueueIndex, state } from "./state.js";

const PAGE_SIZE = 50;
const BADGE_BY_STATUS = Object.freeze({ partly: "in part", flagged: "flagged" });

let latestRequestId = 0;

/** Return the query parameters of `/api/queue` that the filter controls specify. */
export function getQueueFilter() {
  return {
    search: getElement("search-input").value.trim(),
    field: getElement("field-filter").value,
    show: getElement("status-filter").value,
  };
}

/** Set the filter controls from `parameters`, which has the keys of `getQueueFilter`. */
export function setQueueFilter(parameters) {
  getElement("search-input").value = parameters.get("search") ?? "";
  getElement("field-filter").value = getFieldNames().includes(parameters.get("field")) ? parameters.get("field") : "";
  getElement("status-filter").value = parameters.get("show") === "reviewed" ? "reviewed" : "open";
}

/** Return whether the queue lists the documents to review. A search lists documents of any status. */
export function listsUnreviewed() {
  const { search, show: statusFilter } = getQueueFilter();
  return statusFilter === "open" && !search;
}

/**
 * Load `state.queue`, with up to `PAGE_SIZE` new entries after `keptEntries`.
 * Return false, and discard the response, if a later request has superseded this one.
 */
export async function loadQueue(keptEntries = []) {
  latestRequestId += 1;
  const requestId = latestRequestId;
  // The order changes as documents are reviewed, so an offset would skip entries.
  const parameters = new URLSearchParams({ ...getQueueFilter(), limit: keptEntries.length + PAGE_SIZE });
  const response = await sendRequest("GET", `queue?${parameters}`);
  if (requestId !== latestRequestId) return false;
  const keptIds = new Set(keptEntries.map((entry) => entry.id));
  state.queue = [...keptEntries, ...response.documents.filter((entry) => !keptIds.has(entry.id))];
  state.hasMoreEntries = response.more;
  return true;
}

/** Append the next page to the queue, keeping the scroll position of the list. */
export async function extendQueue() {
  const { scrollTop } = getElement("queue-list");
  await loadQueue(state.queue);
  renderQueue();
  getElement("queue-list").scrollTop = scrollTop;
}

/** Reload and render the queue, with the open document as its first entry. */
export async function reloadQueue() {
  const openEntry = state.queue[getOpenQueueIndex()];
  await loadQueue(openEntry ? [openEntry] : []);
  renderQueue();
}

/** Render the queue, and scroll the entry of the open document into view. */
export function renderQueue() {
  const queueList = getElement("queue-list");
  queueList.replaceChildren(...state.queue.map(createQueueItem));
  if (state.hasMoreEntries) {
    queueList.append(createElement("li", {}, createCommandButton(["extendQueue"], { id: "more-button" }, "Show more")));
  }
  scrollToOpenEntry(queueList);
  getElement("status-filter").disabled = Boolean(getQueueFilter().search);
  getElement("queue-note").textContent = describeQueueOrder();
}

/** Scroll `queueList` to the open document's entry. `scrollIntoView` would also scroll a single-column page. */
function scrollToOpenEntry(queueList) {
  const entryBounds = queueList.querySelector("[aria-current]")?.getBoundingClientRect();
  if (!entryBounds) return;
  const { top, bottom } = queueList.getBoundingClientRect();
  queueList.scrollTop += Math.min(entryBounds.top - top, 0) + Math.max(entryBounds.bottom - bottom, 0);
}

/** Render the options of the field filter, keeping its value. */
export function renderFieldFilter() {
  const fieldFilter = getElement("field-filter");
  const options = getFieldNames().map((name) => new Option(name, name, false, name === fieldFilter.value));
  fieldFilter.replaceChildren(new Option("All fields", ""), ...options);
}

/** Return the caption that states the sort order of the queue, or that it is empty. */
function describeQueueOrder() {
  const { search, field, show: statusFilter } = getQueueFilter();
  if (state.queue.length === 0) return search ? "Nothing matches." : "";
  if (search) return "Matches in all documents";
  if (statusFilter === "reviewed") return "Latest first";
  if (!state.overview.model) return "A varied sample";
  return field ? `Least confident about ${field} first` : "Least confident first";
}

/** Create the list item of a queue entry. */
function createQueueItem({ id, name, excerpt, doubt: errorProbability, status }) {
  const isReviewed = status === "reviewed";
  const heading = createElement("span", { className: "row" }, createElement("b", {}, name));
  if (isReviewed) heading.append(createCheckMark("Reviewed"));
  else if (status in BADGE_BY_STATUS)
    heading.append(createElement("span", { className: "warning" }, BADGE_BY_STATUS[status]));
  else if (state.overview.model) heading.append(createErrorMeter(errorProbability));
  const button = createCommandButton(
    ["openDocumentById", id],
    { className: isReviewed ? "reviewed" : "", tabIndex: -1 },
    heading,
    createElement("span", { className: "excerpt", dir: "auto" }, excerpt),
  );
  if (id === state.openDocument?.id) button.setAttribute("aria-current", "true");
  return createElement("li", {}, button);
}

/** Create the bar whose length shows `errorProbability`. */
function createErrorMeter(errorProbability) {
  const title = `${formatPercent(errorProbability)} probability of an error`;
  const meter = createElement("span", { className: "error-meter", title });
  meter.style.setProperty("--fraction", errorProbability);
  return meter;
}
