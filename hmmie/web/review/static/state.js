/** @file The state of the page, its types, and the values derived from it. */

/** @import { TextRange, TokenizedText } from "./text-ranges.js" */

import { areRangesEqual } from "./text-ranges.js";

/**
 * A mention of a field. `confidence` is null if the user has corrected the field.
 * `reason` explains a `value` that could not be parsed.
 * @typedef {TextRange & {label: string, value?: unknown, confidence?: number | null, reason?: string | null}} Span
 */

/**
 * A corrected range of the text, a `value` in canonical form, or a `text` that the user has just typed.
 * `item` is the 1-based number of its line item, if it has one.
 * @typedef {{start?: number, end?: number, value?: string, text?: string, item?: number}} Entry
 */

/**
 * A stored value. `text` is null if `reason` explains why it is stored as NULL. A typed value has no `span`.
 * A line item's value that wraps has the spans of its other lines in `continuations`.
 * @typedef {{text: string | null, reason: string | null, span?: Span, continuations?: Span[]}} CellValue
 */

/**
 * A cell of the stored row.
 * @typedef {object} Cell
 * @property {CellValue[]} values At most one, unless the field is multivalued.
 * @property {number | null} confidence Null if neither a model nor the user has evaluated the field.
 * @property {number} missed The probability that the model missed a mention.
 * @property {string[]} choices The possible readings of an ambiguous value.
 */

/**
 * @typedef {object} ReviewDocument
 * @property {number} id
 * @property {string} name
 * @property {string} source
 * @property {string} text
 * @property {string} textHash
 * @property {"reviewed" | "partly" | "flagged" | "changed" | null} status
 * @property {boolean} hasLayout Whether its words have positions on pages.
 * @property {Span[]} spans In text order. A span precedes those that it contains.
 * @property {Map<string, Entry[]>} corrections By label. A single-valued field stores its first entry.
 * @property {Map<string, Cell>} cells By label.
 * @property {Map<string, CellValue>[]} items The values of each line item, by label.
 */

/** The keys that label the selection with the first nine fields. */
export const FIELD_SHORTCUT_KEYS = Array.from("123456789");

export const state = {
  /** The latest response of `/api/overview`. */
  overview: null,
  /** The fields of `overview`, or none before it has loaded. */
  fields: [],
  /** The entries of `/api/queue`, in display order. */
  queue: [],
  /** Whether the server has entries beyond `queue`. */
  hasMoreEntries: false,
  /** The number of reviewed documents when the page was loaded. */
  initialReviewedCount: null,
  /** Incremented when the view is replaced. A command applies only to the view in which it was given. */
  viewVersion: 0,
  /** The pages and word boxes of the open document, or null if it has no page images. */
  layout: null,
  /** Whether the user has chosen the text view for documents that have page images. */
  prefersText: false,
  /** The label and row index of the line item cell that the next label of its field fills, or null. */
  activeItemCell: null,
  /** @type {ReviewDocument | null} */
  openDocument: null,
  /** @type {TokenizedText | null} */
  tokenizedText: null,
  /** @type {TextRange | null} */
  selection: null,
};

/** Return the names of all fields, in display order. */
export function getFieldNames() {
  return state.fields.map((field) => field.name);
}

/** Return the field named `label`, or undefined. */
export function getField(label) {
  return state.fields.find((field) => field.name === label);
}

/** Return the field named `label` or, if there is none, one whose name differs only in case, or undefined. */
export function findFieldIgnoringCase(label) {
  return getField(label) ?? state.fields.find((field) => field.name.toLowerCase() === label.toLowerCase());
}

/** Return the fields of the line item group `group`, in column order. */
export function listGroupFields(group) {
  return state.fields.filter((field) => field.group === group).sort((first, second) => first.rank - second.rank);
}

/** Return whether the open document is shown as page images. */
export function showsPages() {
  return state.layout !== null && !state.prefersText;
}

/** Return the shortcut key of the field named `label`, or undefined if it has none. */
export function getFieldShortcut(label) {
  return FIELD_SHORTCUT_KEYS[getFieldNames().indexOf(label)];
}

/** Return whether a value with `confidence` needs review. */
export function isBelowReviewThreshold(confidence) {
  return confidence < state.overview.sure;
}

/** Return whether `span` is a prediction with a confidence below the review threshold. */
export function hasLowConfidence(span) {
  return span.confidence !== null && isBelowReviewThreshold(span.confidence);
}

/** Return whether `span` has a low confidence or no value. */
export function needsReview(span) {
  return hasLowConfidence(span) || Boolean(span.reason);
}

/** Return the span whose range equals the selection, or undefined. */
export function getSelectedSpan() {
  if (!state.selection) return undefined;
  const spans = state.openDocument?.spans.filter((span) => areRangesEqual(span, state.selection)) ?? [];
  return spans.find((span) => span.label === state.selection.label) ?? spans[0];
}

/** Return the text of `range` in the open document. */
export function getRangeText(range) {
  return state.openDocument.text.slice(range.start, range.end);
}

/** Return the index of the open document in the queue, or -1. */
export function getOpenQueueIndex() {
  return state.queue.findIndex((entry) => entry.id === state.openDocument?.id);
}
