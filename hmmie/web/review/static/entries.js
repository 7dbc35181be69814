/** @file Derivation of correction updates from the open document. Nothing here is saved or rendered. */

/** @import { CorrectionUpdate } from "./api.js" */
/** @import { Entry, Span } from "./state.js" */

import { getField, getRangeText, listGroupFields, state } from "./state.js";
import { areRangesEqual, doRangesOverlap } from "./text-ranges.js";

/**
 * The entries of each cell of one line item, by label. A value that wraps has several.
 * @typedef {Map<string, Entry[]>} ItemRow
 */

/** Return whether `entry` is a range of the text, rather than a typed value. */
export function isRangeEntry(entry) {
  return entry.start !== undefined;
}

/** Return the entry with the offsets of `range`. */
function createRangeEntry({ start, end }) {
  return { start, end };
}

/** Return the line items of the open document that have a field of `group`. */
export function listGroupItems(group) {
  return state.openDocument.items.filter((item) => item.keys().some((label) => getField(label)?.group === group));
}

/**
 * Return a copy of the line items of `group`, to edit and pass to `buildItemUpdate`.
 * @returns {ItemRow[]}
 */
export function listItemRows(group) {
  const listEntries = ({ span, text, continuations = [] }) =>
    span ? [span, ...continuations].map(createRangeEntry) : [{ value: text }];
  return listGroupItems(group).map(
    (item) => new Map(item.entries().map(([label, cell]) => [label, listEntries(cell)])),
  );
}

/** Return the update that makes the non-empty `rows` the line items of `group`. */
export function buildItemUpdate(group, rows) {
  const filledRows = rows.filter((row) => row.size > 0);
  const listColumn = (label) =>
    filledRows.flatMap((row, rowIndex) => (row.get(label) ?? []).map((entry) => ({ ...entry, item: rowIndex + 1 })));
  return new Map(listGroupFields(group).map(({ name }) => [name, listColumn(name)]));
}

/** Return the displayed entries of a field that has no group. In a single-valued field, the first is stored. */
function listFieldEntries(label) {
  const { corrections, cells, spans } = state.openDocument;
  if (corrections.has(label)) return corrections.get(label);
  const storedEntries = (cells.get(label)?.values ?? []).map(({ span, text }) => span ?? { value: text });
  const otherSpans = spans.filter((span) => span.label === label && !storedEntries.includes(span));
  return [...storedEntries, ...otherSpans].map((entry) => (isRangeEntry(entry) ? createRangeEntry(entry) : entry));
}

/** Return the first of `entries` and, of the others, only those that agree with it if they are predictions. */
function dropCompetingPredictions(label, entries) {
  const { several: isMultivalued, kind: valueType } = getField(label);
  if (isMultivalued || state.openDocument.corrections.has(label)) return entries;
  const getValue = (range) => state.openDocument.spans.find((span) => areRangesEqual(span, range))?.value;
  const agreesWithFirst = (entry) => {
    const [shorterText, longerText] = [entry, entries[0]]
      .map((range) => getRangeText(range).toLowerCase())
      .sort((first, second) => first.length - second.length);
    if (valueType === "text" ? longerText.includes(shorterText) : longerText === shorterText) return true;
    return Boolean(getValue(entry)) && getValue(entry) === getValue(entries[0]);
  };
  return entries.filter((entry, index) => index === 0 || agreesWithFirst(entry));
}

/** Return the update that confirms the displayed values of the fields named `labels`. */
export function buildAcceptUpdate(labels) {
  const update = new Map();
  for (const label of labels) {
    const { group } = getField(label);
    if (group === null) update.set(label, dropCompetingPredictions(label, listFieldEntries(label)));
    else update.set(label, buildItemUpdate(group, listItemRows(group)).get(label));
  }
  return update;
}

/**
 * Return the update that adds spans, and removes the spans that they overlap.
 * @param {Span[]} addedSpans Spans of one field.
 * @param {object} options
 * @param {Span} [options.replacedSpan] A span to remove. An added span takes its position among the entries.
 * @param {boolean} [options.isChoice] Whether the added span becomes the stored value of a single-valued field.
 * @returns {CorrectionUpdate}
 */
export function buildSpanUpdate(addedSpans, { replacedSpan, isChoice = false }) {
  const removedSpans = state.openDocument.spans.filter(
    (span) => span === replacedSpan || addedSpans.some((addedSpan) => isDisplacedBy(span, addedSpan)),
  );
  const isRemoved = (label, entry) => removedSpans.some((span) => span.label === label && areRangesEqual(span, entry));
  const update = new Map();
  for (const label of new Set([...addedSpans, ...removedSpans].map((span) => span.label))) {
    const { group } = getField(label);
    if (group !== null) {
      const groupSpans = addedSpans.filter((span) => getField(span.label).group === group);
      buildItemUpdate(group, editItemRows(group, groupSpans, isRemoved)).forEach((entries, name) =>
        update.set(name, entries),
      );
      continue;
    }
    const addedEntries = addedSpans.filter((span) => span.label === label).map(createRangeEntry);
    const oldEntries = listFieldEntries(label).filter(isRangeEntry);
    const keptEntries = oldEntries.filter((entry) => !isRemoved(label, entry));
    if (isChoice && addedEntries.length > 0) {
      update.set(label, dropCompetingPredictions(label, [...addedEntries, ...keptEntries]));
    } else {
      const replacedIndex = oldEntries.findIndex((entry) => isRemoved(label, entry));
      update.set(label, keptEntries.toSpliced(replacedIndex < 0 ? Infinity : replacedIndex, 0, ...addedEntries));
    }
  }
  return update;
}

/** Return whether `addedSpan` removes `span`. Fields that already nest there, like city and address, stay so. */
function isDisplacedBy(span, addedSpan) {
  if (!doRangesOverlap(span, addedSpan)) return false;
  if (span.label === addedSpan.label) return true;
  return !state.openDocument.spans.some((other) => other.label === addedSpan.label && doRangesOverlap(other, span));
}

/** Return the rows of `group` without the entries for which `isRemoved` is true, and with `addedSpans`. */
function editItemRows(group, addedSpans, isRemoved) {
  const rows = listItemRows(group);
  // An added span joins the row of a span that it replaces, if its cell there is the changed one or is empty.
  let previousRow;
  let previousLabel;
  for (const row of rows) {
    for (const [label, entries] of row) {
      const keptEntries = entries.filter((entry) => !isRemoved(label, entry));
      if (keptEntries.length === entries.length) continue;
      previousRow = row;
      previousLabel = label;
      if (keptEntries.length > 0) row.set(label, keptEntries);
      else row.delete(label);
    }
  }
  for (const span of addedSpans) {
    let row;
    if (state.activeItemCell?.label === span.label && addedSpans.length === 1) {
      row = rows[state.activeItemCell.rowIndex] ??= new Map();
    } else if (previousRow && (previousLabel === span.label || !previousRow.has(span.label))) {
      row = previousRow;
    }
    row ??= findOrInsertRow(rows, span);
    const entries = [...(row.get(span.label) ?? []).filter(isRangeEntry), createRangeEntry(span)];
    entries.sort((first, second) => first.start - second.start);
    row.set(span.label, entries);
  }
  return rows;
}

/** Return the entries of all cells of `row`. */
function listRowEntries(row) {
  return Array.from(row.values()).flat();
}

/** Return the nearest of `rows` on the line of `span` that lacks its field, or else insert a row in text order. */
function findOrInsertRow(rows, span) {
  const measureGap = (entry) => {
    const gapText = getRangeText({ start: Math.min(entry.end, span.end), end: Math.max(entry.start, span.start) });
    return gapText.includes("\n") ? Infinity : gapText.length;
  };
  const distances = rows.map((row) =>
    row.has(span.label) ? Infinity : Math.min(...listRowEntries(row).filter(isRangeEntry).map(measureGap)),
  );
  const minDistance = Math.min(...distances);
  if (minDistance < Infinity) return rows[distances.indexOf(minDistance)];
  const rowIndex = rows.findLastIndex((row) => listRowEntries(row).some((entry) => entry.start < span.start)) + 1;
  rows.splice(rowIndex, 0, new Map());
  return rows[rowIndex];
}
