/** @file The entry point: event listeners and the initial load. */

import { getPageImageUrl } from "./api.js";
import { runCommand } from "./commands.js";
import { showLabelPopup } from "./document-view.js";
import { focusDocumentText, getElement, showToast } from "./dom.js";
import { isSaving } from "./editing.js";
import { addItemTableListeners } from "./item-table.js";
import { openDocumentById, selectRange, switchView } from "./navigation.js";
import { addField, refreshOverview } from "./overview.js";
import { startPageDrag } from "./page-layout.js";
import { loadQueue, setQueueFilter } from "./queue.js";
import { loadSetting, readUrlParameters, saveSetting } from "./settings.js";
import { findKeyBinding, renderShortcutHelp } from "./shortcuts.js";
import { getOpenQueueIndex, getRangeText, state } from "./state.js";
import { enqueueTask } from "./task-queue.js";
import { getNativeSelectionRange } from "./text-layout.js";

const SEARCH_DEBOUNCE_MILLISECONDS = 200;
/** A pointer that moves less than this between press and release has clicked. */
const MIN_DRAG_PIXELS = 4;

const textElement = getElement("document-text");
const searchInput = getElement("search-input");
const autoRetrainInput = getElement("auto-retrain");

let searchTimer;

/** Run the command that is bound to a key, unless a dialog or a form control needs the key. */
function handleKeyDown(event) {
  if (event.defaultPrevented || event.isComposing || document.querySelector("dialog[open]")) return;
  if (event.target.matches("input:not([type=checkbox]), select")) return handleInputKeyDown(event);
  if (isNativeControlKey(event)) return;
  const binding = findKeyBinding(event);
  if (!binding) return;
  event.preventDefault();
  if (state.openDocument) focusDocumentText();
  const [commandName, ...commandArguments] = binding;
  // Key repeat must not accept documents that the user has not seen.
  if (event.repeat && commandName === "acceptDocument") return;
  runCommand(commandName, ...commandArguments);
}

/**
 * Return the focus from an input to the document's text on Escape, and on Enter unless that submits a form.
 * The search input is left with the down arrow instead of Enter, so that a second Enter accepts nothing.
 */
function handleInputKeyDown(event) {
  const exitKey = event.target === searchInput ? "ArrowDown" : "Enter";
  const isExitKey = event.key === "Escape" || (event.key === exitKey && !event.target.form);
  if (!isExitKey) return;
  event.preventDefault();
  event.target.blur();
  focusDocumentText();
}

/** Return whether a keyboard event outside the document's text moves the focus or activates a control. */
function isNativeControlKey({ target, key }) {
  if (target === textElement) return false;
  return key === "Tab" || (target.matches("button, input") && (key === "Enter" || key === " "));
}

/** Run the command of a clicked `data-command` button, and close a dialog whose backdrop is clicked. */
function handleClick({ target, detail: clickCount }) {
  if (target.matches("dialog") || target.matches("[data-close]")) target.closest("dialog").close();
  const button = target.closest("[data-command]");
  if (!button) return;
  const { command: commandName, arguments: argumentsJson = "[]" } = button.dataset;
  focusDocumentText();
  // The second click of a double click must not act on the next document or line item.
  if (clickCount > 1 && ["acceptDocument", "deleteItem"].includes(commandName)) return;
  runCommand(commandName, ...JSON.parse(argumentsJson));
}

/** Save the value that is chosen in the menu of a category field. */
function handleCategoryChange({ target }) {
  runCommand("setFieldEntries", target.dataset.category, target.value ? [{ value: target.value }] : []);
  focusDocumentText();
}

/** Start a click or a drag in the document, which can end anywhere. */
function handleMouseDown(startEvent) {
  if (startEvent.button !== 0) return;
  const endPageDrag = startEvent.target.closest(".page") ? startPageDrag(startEvent) : null;
  const handleMouseUp = (event) => {
    const isClick = Math.hypot(event.x - startEvent.x, event.y - startEvent.y) < MIN_DRAG_PIXELS;
    const range = endPageDrag ? endPageDrag(event) : getNativeSelectionRange();
    const clickedMark = !range || (endPageDrag && isClick) ? event.target.closest?.("mark") : null;
    const clickedSpan = state.openDocument.spans[clickedMark?.dataset.index];
    selectWithPointer(clickedSpan ?? range, { snapsToTokens: !clickedSpan && !event.altKey });
    getSelection().removeAllRanges();
  };
  document.addEventListener("mouseup", handleMouseUp, { once: true });
}

/** Select `range`, which may be null, and show the label popup. */
function selectWithPointer(range, { snapsToTokens }) {
  const { tokenizedText } = state;
  enqueueTask(() => {
    if (state.tokenizedText !== tokenizedText) return;
    selectRange(range && (snapsToTokens ? tokenizedText.snapToTokens(range) : tokenizedText.trimRange(range)));
    if (state.selection) showLabelPopup();
  });
}

/** Show the text in place of a page image that failed to load, because the source file is missing or has changed. */
function handleImageError() {
  state.layout = null;
  switchView();
}

/** Request the first page of the next document, so that the server has rendered it when it is opened. */
function prefetchNextPage() {
  const nextEntry = state.queue[getOpenQueueIndex() + 1];
  if (nextEntry) new Image().src = getPageImageUrl(nextEntry.id, 1);
}

/** Copy `state.selection`, which replaces the browser's native selection in the document's text. */
function handleCopy(event) {
  if (document.activeElement !== textElement || !state.selection) return;
  event.clipboardData.setData("text/plain", getRangeText(state.selection));
  event.preventDefault();
}

/** Reload the queue and open its first entry. The request bypasses the task queue, since a search can take seconds. */
async function applyQueueFilter() {
  getElement("queue-note").textContent = "Searching…";
  try {
    const isLatestRequest = await loadQueue();
    if (isLatestRequest) enqueueTask(() => openDocumentById(state.queue[0]?.id));
  } catch (error) {
    showToast(error.message, { isError: true });
  }
}

/** Apply the search once the user has stopped typing. */
function handleSearchInput() {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(applyQueueFilter, SEARCH_DEBOUNCE_MILLISECONDS);
}

/** Add the field that is named in the form or, if the name is blank, focus the document's text. */
function handleNewFieldSubmit(event) {
  event.preventDefault();
  const nameInput = getElement("new-field-input");
  const fieldName = nameInput.value.trim();
  nameInput.value = "";
  if (fieldName) enqueueTask(() => addField(fieldName));
  else focusDocumentText();
}

/** Make the browser ask for confirmation before it unloads the page during a save. */
function handleBeforeUnload(event) {
  if (isSaving()) event.preventDefault();
}

/** Store the setting of automatic retraining. */
function saveAutoRetrain() {
  saveSetting(localStorage, "autoRetrain", autoRetrainInput.checked);
}

/** Apply the filters in the URL, and open its document or else the first of the queue. */
async function openUrl() {
  const parameters = readUrlParameters();
  setQueueFilter(parameters);
  await loadQueue();
  try {
    await openDocumentById(Number(parameters.get("document")) || state.queue[0]?.id);
  } catch (error) {
    await openDocumentById(state.queue[0]?.id);
    throw error;
  }
}

/** Load the overview, the settings and the queue, and open a document. */
async function initializePage() {
  await refreshOverview();
  autoRetrainInput.checked = loadSetting(localStorage, "autoRetrain") ?? !state.overview.model;
  saveAutoRetrain();
  state.prefersText = loadSetting(localStorage, "prefersText") ?? false;
  await openUrl();
  if (state.fields.length > 0) focusDocumentText();
  else getElement("new-field-input").focus();
}

document.addEventListener("keydown", handleKeyDown);
document.addEventListener("click", handleClick);
document.addEventListener("copy", handleCopy);
window.addEventListener("beforeunload", handleBeforeUnload);
window.addEventListener("hashchange", () => enqueueTask(openUrl));
textElement.addEventListener("mousedown", handleMouseDown);
textElement.addEventListener("error", handleImageError, { capture: true });
textElement.addEventListener("load", prefetchNextPage, { capture: true });
searchInput.addEventListener("input", handleSearchInput);
autoRetrainInput.addEventListener("change", saveAutoRetrain);
getElement("field-list").addEventListener("change", handleCategoryChange);
getElement("status-filter").addEventListener("change", applyQueueFilter);
getElement("field-filter").addEventListener("change", applyQueueFilter);
getElement("new-field-form").addEventListener("submit", handleNewFieldSubmit);
addItemTableListeners(
  (label, rowIndex) => runCommand("activateItemCell", label, rowIndex),
  (label, rowIndex, text) => runCommand("setItemCell", label, rowIndex, text),
);

renderShortcutHelp();
enqueueTask(initializePage);
