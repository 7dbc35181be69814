/** @file The commands that keyboard shortcuts and `data-command` buttons run. */

import { sendRequest } from "./api.js";
import { openFieldDialog, openModelDialog, openValueDialog } from "./dialogs.js";
import { getElement, showToast } from "./dom.js";
import * as editing from "./editing.js";
import { buildAcceptUpdate, listGroupItems } from "./entries.js";
import { openFieldPalette } from "./field-palette.js";
import { openFindBar } from "./find-bar.js";
import {
  advanceQueue,
  cycleThroughSpans,
  findNextEntry,
  openDocumentById,
  selectRange,
  switchView,
} from "./navigation.js";
import { addField, applyOverview, startTraining } from "./overview.js";
import { extendQueue } from "./queue.js";
import { saveSetting } from "./settings.js";
import {
  getField,
  getFieldNames,
  getOpenQueueIndex,
  getSelectedSpan,
  needsReview,
  showsPages,
  state,
} from "./state.js";
import { enqueueTask, hasPendingTasks } from "./task-queue.js";
import { findTokenOnAdjacentLine } from "./text-layout.js";

const END_OF_QUEUE_MESSAGE = "This is the end of the list.";

/** The commands that move the focus to an input. They bypass the task queue, or the next keys would run as commands. */
const IMMEDIATE_COMMANDS = {
  editField: openFieldDialog,

  /** Open the help dialog. */
  showHelp() {
    getElement("help-dialog").showModal();
  },

  /** Focus the element whose id is `elementId`. */
  focusElement(elementId) {
    getElement(elementId).focus();
  },

  /** Open the find bar. */
  findText() {
    if (state.openDocument) openFindBar();
  },

  /** Label the selection with a field that the user chooses or creates in the palette. */
  labelFromPalette() {
    if (!state.selection && !hasPendingTasks()) return showToast(editing.NO_SELECTION_MESSAGE);
    openFieldPalette((fieldName) => runCommand("labelWithNewField", fieldName));
  },

  /** Edit the value of the field named `label`. The default is the selected span's field, or the least confident. */
  editValue(label = getSelectedSpan()?.label ?? findLeastConfidentLabel()) {
    if (!state.openDocument || label === undefined) return;
    if (getField(label).group === null) return openValueDialog(label);
    const rowIndex = findSelectedRowIndex(label);
    const inputs = getElement("items-panel").querySelectorAll(`input[data-label="${CSS.escape(label)}"]`);
    inputs[Math.max(rowIndex, 0)].select();
  },

  /** Label the selection with the field named `label`. For a category, or without a selection, edit its value. */
  labelSelection(label) {
    const hasNoSelection = !state.selection && !hasPendingTasks();
    if (hasNoSelection || getField(label).kind === "category") runCommand("editValue", label);
    else runCommand("labelWithField", label);
  },

  /** Run `labelSelection` for the field at `fieldIndex`, if there is one. */
  labelByFieldIndex(fieldIndex) {
    if (fieldIndex < state.fields.length) runCommand("labelSelection", state.fields[fieldIndex].name);
  },
};

/** The commands that need no open document. */
const GLOBAL_COMMANDS = {
  extendQueue,
  openDocumentById,
  replayEdit: editing.replayEdit,
  retrainModel: startTraining,
  showModels: openModelDialog,

  /** Open the previous queue entry or, from the empty state, the last. */
  async openPreviousDocument() {
    const target = state.queue[getOpenQueueIndex() - 1] ?? state.openDocument ?? state.queue.at(-1);
    await openDocumentById(target?.id);
  },

  /** Open the next queue entry without accepting the open document. */
  async openNextDocument() {
    const nextEntry = await findNextEntry();
    if (!nextEntry) return showToast(END_OF_QUEUE_MESSAGE);
    await openDocumentById(nextEntry.id);
  },

  /** Activate the model that the server withheld because it lacks documents or fields of the active one. */
  async activatePendingModel() {
    await applyOverview(await sendRequest("POST", "adopt", {}));
  },
};

/** The commands that act on the open document. A `direction` is 1 for forward and -1 for backward. */
const DOCUMENT_COMMANDS = {
  deleteItem: editing.deleteItem,
  deleteSelectedSpan: editing.deleteSelectedSpan,
  labelAllOccurrences: editing.labelAllOccurrences,
  setFieldEntries: editing.setFieldEntries,
  setItemCell: editing.setItemCell,

  /** Save the displayed row as the corrections of all fields, and open the next document. */
  async acceptDocument() {
    if (state.fields.length === 0) return showToast("Name a field first, with N");
    await editing.correctFields(buildAcceptUpdate(getFieldNames()));
    const { name, status } = state.openDocument;
    const hasAdvanced = await advanceQueue();
    if (status === "flagged") showToast(`${name} stays flagged until its unreadable value is typed or deleted.`);
    else if (!hasAdvanced) showToast(`Accepted. ${END_OF_QUEUE_MESSAGE}`);
  },

  /** Restore the model's predictions for all fields. */
  async clearCorrections() {
    const labels = state.openDocument.corrections.keys();
    await editing.correctFields(new Map(labels.map((label) => [label, null])));
  },

  /** Label the selection with the field named `label`. */
  async labelWithField(label) {
    await editing.labelRange(label, state.selection);
  },

  /** Label the selection with the field named `fieldName`, which is created if necessary. */
  async labelWithNewField(fieldName) {
    const label = await addField(fieldName);
    if (getField(label).kind === "category") openValueDialog(label);
    else await editing.labelRange(label, state.selection);
  },

  /** Make the span of `label` at the offset `start` the stored value of its field. */
  async chooseSpan(label, start) {
    const span = findSpan(label, start);
    if (span) await editing.labelRange(span.label, span);
  },

  /** Make a line item's cell the target of the next label of its field, and select its span if it has one. */
  activateItemCell(label, rowIndex) {
    const span = listGroupItems(getField(label).group)[rowIndex]?.get(label)?.span;
    if (span) selectRange(span);
    state.activeItemCell = span ? null : { label, rowIndex };
  },

  /** Switch between pages that fit the view and enlarged pages. */
  toggleZoom() {
    if (!showsPages()) return;
    getElement("document-text").classList.toggle("zoomed");
    switchView();
  },

  /** Switch between the page images and the text. */
  toggleView() {
    if (!state.layout) return;
    state.prefersText = !state.prefersText;
    saveSetting(localStorage, "prefersText", state.prefersText);
    switchView();
  },

  /** Move `boundary`, "start" or "end", of the selection by a token. Without a selection, select the first token. */
  async moveBoundary(boundary, direction) {
    const { selection, tokenizedText } = state;
    if (!selection) return selectRange(tokenizedText.tokens[0]);
    await editing.resizeSelection(tokenizedText.resizeRange(selection, boundary, direction));
  },

  /** Extend the selection to the end of its line. */
  async extendToLineEnd() {
    if (state.selection) await editing.resizeSelection(state.tokenizedText.extendToLineEnd(state.selection));
  },

  /** Select the span of `label` at the offset `start`. */
  selectSpan(label, start) {
    selectRange(findSpan(label, start));
  },

  /** Select the next or previous span. */
  selectAdjacentSpan(direction) {
    cycleThroughSpans(state.openDocument.spans, direction);
  },

  /** Select the next span that has a low confidence or no value. */
  selectLowConfidenceSpan() {
    cycleThroughSpans(state.openDocument.spans.filter(needsReview), 1);
  },

  /** Select the token next to the selection or, without a selection, the first or last token. */
  moveByToken(direction) {
    const { selection, tokenizedText } = state;
    const token =
      direction > 0
        ? tokenizedText.findTokenAfter(selection?.end ?? 0)
        : tokenizedText.findTokenBefore(selection?.start ?? Infinity);
    selectRange(token ?? selection);
  },

  /** Select the nearest token on the next or previous screen line or, without a selection, the first token. */
  moveByLine(direction) {
    const { selection, tokenizedText } = state;
    if (!selection) return selectRange(tokenizedText.tokens[0]);
    selectRange(findTokenOnAdjacentLine(selection, direction) ?? selection);
  },

  /** Clear the selection or, without one, release the focus so that Tab moves between controls again. */
  clearSelectionOrFocus() {
    if (state.selection) selectRange(null);
    else getElement("document-text").blur();
  },
};

/**
 * Run or enqueue the command named `commandName`. A document command is skipped if, before its turn, the view in which
 * it was given has been replaced.
 */
export function runCommand(commandName, ...commandArguments) {
  if (commandName in IMMEDIATE_COMMANDS) return IMMEDIATE_COMMANDS[commandName](...commandArguments);
  const { viewVersion } = state;
  enqueueTask(async () => {
    if (commandName in GLOBAL_COMMANDS) {
      await GLOBAL_COMMANDS[commandName](...commandArguments);
    } else if (state.openDocument && state.viewVersion === viewVersion) {
      await DOCUMENT_COMMANDS[commandName](...commandArguments);
    }
  });
}

/** Return the span of the open document with `label` at the offset `start`, or undefined. */
function findSpan(label, start) {
  return state.openDocument.spans.find((span) => span.label === label && span.start === start);
}

/** Return the index of the line item that has the selected span as its field named `label`, or -1. */
function findSelectedRowIndex(label) {
  const selectedSpan = getSelectedSpan();
  return listGroupItems(getField(label).group).findIndex(
    (item) => selectedSpan && item.get(label)?.span === selectedSpan,
  );
}

/** Return the name of the field with the lowest confidence in the open document, or undefined if there is no field. */
function findLeastConfidentLabel() {
  const getConfidence = (label) => state.openDocument?.cells.get(label)?.confidence ?? 0;
  return getFieldNames().sort((first, second) => getConfidence(first) - getConfidence(second))[0];
}
