/** @file The undo and redo stacks. They are kept in `sessionStorage`, so they survive a reload. */

/** @import { Entry } from "./state.js" */
/** @import { TextRange } from "./text-ranges.js" */

import { loadSetting, saveSetting } from "./settings.js";

/** @typedef {{corrections: [string, Entry[] | null][], selection: TextRange | null}} Snapshot */
/**
 * An edit of a document's corrections, or the removal of a field that had no values.
 * @typedef {{documentId: number, textHash: string, before: Snapshot, after: Snapshot} | {removedField: string}} Edit
 */

const MAX_EDIT_COUNT = 200;
const STACK_NAMES = ["undo", "redo"];

/** @returns {Edit[]} The stack named `stackName`, latest edit last. */
function loadStack(stackName) {
  return loadSetting(sessionStorage, stackName) ?? [];
}

/** Replace the stack named `stackName` with the latest of `edits`. */
function saveStack(stackName, edits) {
  saveSetting(sessionStorage, stackName, edits.slice(-MAX_EDIT_COUNT));
}

/** Push a new `edit` on the undo stack, and clear the redo stack. */
export function recordEdit(edit) {
  pushEdit("undo", edit);
  saveStack("redo", []);
}

/** Push `edit` on the stack named `stackName`. */
export function pushEdit(stackName, edit) {
  saveStack(stackName, [...loadStack(stackName), edit]);
}

/** Remove and return the latest edit of the stack named `stackName`, or undefined. */
export function popEdit(stackName) {
  const edits = loadStack(stackName);
  const edit = edits.pop();
  saveStack(stackName, edits);
  return edit;
}

/** Rename the field `label` in all edits or, if `newLabel` is null, remove it from them. */
export function relabelEdits(label, newLabel) {
  for (const stackName of STACK_NAMES) {
    const edits = loadStack(stackName);
    for (const snapshot of edits.flatMap((edit) => (edit.before ? [edit.before, edit.after] : []))) {
      snapshot.corrections = snapshot.corrections
        .map(([name, entries]) => [name === label ? newLabel : name, entries])
        .filter(([name]) => name !== null);
    }
    const remainingEdits = edits.filter((edit) => edit.before?.corrections.length !== 0);
    saveStack(stackName, remainingEdits);
  }
}
