/** @file Edits of the open document. Each edit is saved before it is rendered, and can be undone. */

/** @import { CorrectionUpdate } from "./api.js" */
/** @import { TextRange } from "./text-ranges.js" */

import { ConflictError, ConnectionError, fetchDocument, saveCorrections } from "./api.js";
import { getElement, showToast } from "./dom.js";
import { buildItemUpdate, buildSpanUpdate, listItemRows } from "./entries.js";
import { popEdit, pushEdit, recordEdit, relabelEdits } from "./history.js";
import { openDocumentById, selectRange, showDocument } from "./navigation.js";
import { addField, refreshOverview, removeField, trainIfDue } from "./overview.js";
import { getField, getRangeText, getSelectedSpan, state } from "./state.js";
import { areRangesEqual, doRangesOverlap } from "./text-ranges.js";

export const NO_SELECTION_MESSAGE = "Select some words first";
const NO_SPAN_MESSAGE = "Select a mention first, with Tab";
const SAVING_STATUS = "Saving…";

/** Return whether an edit has been sent and the server has not yet responded. */
export function isSaving() {
  return getElement("save-status").textContent === SAVING_STATUS;
}

/**
 * Apply `update` to the open document as one undoable edit, and train if that is due.
 * @param {CorrectionUpdate} update
 * @param {TextRange | null} selection The selection after the edit.
 */
export async function correctFields(update, selection = null) {
  const takeSnapshot = () => ({
    corrections: Array.from(update.keys(), (label) => [label, state.openDocument.corrections.get(label) ?? null]),
    selection: state.selection,
  });
  const { id: documentId, textHash } = state.openDocument;
  const before = takeSnapshot();
  await saveUpdate(state.openDocument, update, new Map(before.corrections), selection);
  recordEdit({ documentId, textHash, before, after: takeSnapshot() });
  await refreshOverview();
  await trainIfDue();
}

/** Undo (`stackName` "undo") or redo ("redo") the latest edit. An edit that the server rejects is discarded. */
export async function replayEdit(stackName) {
  const edit = popEdit(stackName);
  if (!edit) return showToast(`Nothing to ${stackName}`);
  const isUndo = stackName === "undo";
  try {
    if (edit.removedField) {
      await (isUndo ? addField(edit.removedField) : removeField(edit.removedField, { onlyIfUnused: true }));
    } else {
      const [current, target] = isUndo ? [edit.after, edit.before] : [edit.before, edit.after];
      const reviewDocument = { ...(await fetchDocument(edit.documentId)), textHash: edit.textHash };
      await saveUpdate(reviewDocument, new Map(target.corrections), new Map(current.corrections), target.selection);
    }
  } catch (error) {
    if (error instanceof ConnectionError) pushEdit(stackName, edit);
    throw error;
  }
  pushEdit(isUndo ? "redo" : "undo", edit);
  await refreshOverview();
}

/** Remove the field named `label`. This can be undone if it has no values. */
export async function deleteField(label) {
  const isUnused = getField(label).removable;
  await removeField(label, { onlyIfUnused: isUnused });
  relabelEdits(label, null);
  if (isUnused) recordEdit({ removedField: label });
}

/** Make `range` a span of the field named `label`, and the value of that field if it is single-valued. */
export async function labelRange(label, range) {
  if (!range) return showToast(NO_SELECTION_MESSAGE);
  await correctFields(buildSpanUpdate([{ ...range, label }], { isChoice: true }), range);
}

/** Replace the mentions of the field named `label` with `entries`, whose values need not be in the document. */
export async function setFieldEntries(label, entries) {
  await correctFields(new Map([[label, entries]]));
}

/** Set a cell of the line item at `rowIndex`, or of a new last item, to `text`. An empty `text` clears the cell. */
export async function setItemCell(label, rowIndex, text) {
  const { group } = getField(label);
  const rows = listItemRows(group);
  const row = (rows[Math.min(rowIndex, rows.length)] ??= new Map());
  if (text) row.set(label, [{ text }]);
  else row.delete(label);
  await correctFields(buildItemUpdate(group, rows));
}

/** Delete the line item at `rowIndex` of `group`. */
export async function deleteItem(group, rowIndex) {
  await correctFields(buildItemUpdate(group, listItemRows(group).toSpliced(rowIndex, 1)));
}

/** Delete the selected span or, if the selection is not a span, the first that overlaps it. */
export async function deleteSelectedSpan() {
  const replacedSpan = getSelectedSpan() ?? (state.selection && findOverlappingSpans(state.selection).at(0));
  if (!replacedSpan) return showToast(NO_SPAN_MESSAGE);
  await correctFields(buildSpanUpdate([], { replacedSpan }), replacedSpan);
}

/**
 * Change the selection to `range`. A selected span is resized with it, unless it would overlap another span,
 * so that one keystroke too many deletes nothing.
 */
export async function resizeSelection(range) {
  const replacedSpan = getSelectedSpan();
  if (!replacedSpan) return selectRange(range);
  if (areRangesEqual(replacedSpan, range)) return;
  const overlapsOtherSpan = findOverlappingSpans(range).some((span) => !doRangesOverlap(span, replacedSpan));
  if (overlapsOtherSpan) return selectRange(range);
  await correctFields(buildSpanUpdate([{ ...range, label: replacedSpan.label }], { replacedSpan }), range);
}

/** Give the selected span's label to each unlabelled, token-aligned occurrence of its text. */
export async function labelAllOccurrences() {
  const selectedSpan = getSelectedSpan();
  if (!selectedSpan) return showToast(NO_SPAN_MESSAGE);
  const addedSpans = state.tokenizedText
    .findOccurrences(getRangeText(selectedSpan))
    .filter((range) => areRangesEqual(range, state.tokenizedText.snapToTokens(range)))
    .filter((range) => findOverlappingSpans(range).length === 0)
    .map((range) => ({ ...range, label: selectedSpan.label }));
  if (addedSpans.length === 0) return showToast("This text has no unlabelled occurrence");
  await correctFields(buildSpanUpdate(addedSpans, {}), selectedSpan);
  showToast(`Labelled ${addedSpans.length} more`);
}

/** Return the spans of the open document that overlap `range`. */
function findOverlappingSpans(range) {
  return state.openDocument.spans.filter((span) => doRangesOverlap(span, range));
}

/** Replace the `expected` corrections with `update`, and show the result. After a conflict, show the stored state. */
async function saveUpdate(reviewDocument, update, expected, selection) {
  const saveStatus = getElement("save-status");
  saveStatus.textContent = SAVING_STATUS;
  try {
    await showDocument(await saveCorrections(reviewDocument, update, expected), selection);
    saveStatus.textContent = "Saved";
  } catch (error) {
    saveStatus.textContent = "Not saved";
    if (error instanceof ConflictError) {
      await refreshOverview();
      await openDocumentById(reviewDocument.id);
    }
    throw error;
  }
}
