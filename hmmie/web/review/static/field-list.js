/** @file The field list in the details panel, which shows the row that is stored for the open document. */

import { createCheckMark, createCommandButton, createElement, createKeyLabel, getElement } from "./dom.js";
import { formatPercent } from "./format.js";
import { getFieldShortcut, getRangeText, getSelectedSpan, isBelowReviewThreshold, state } from "./state.js";

/** With more fields than this, those with nothing to show are collapsed into one list item. */
const MAX_EXPANDED_FIELD_COUNT = 9;
const EMPTY_CELL = Object.freeze({ values: [], confidence: null, missed: 0, choices: [] });

/** Render the field list. */
export function renderFieldList() {
  const expandedItems = [];
  const collapsedChips = [];
  for (const field of state.fields) {
    const cell = state.openDocument?.cells.get(field.name) ?? EMPTY_CELL;
    const isEmpty = cell.values.length === 0 && !mayLackMention(cell) && field.kind !== "category";
    if (state.fields.length > MAX_EXPANDED_FIELD_COUNT && isEmpty) {
      collapsedChips.push(createElement("span", {}, createLabelButton(field), createFieldMenuButton(field)));
    } else {
      expandedItems.push(createFieldItem(field, cell));
    }
  }
  const collapsedItem = createElement("li", { className: "collapsed-fields" }, ...collapsedChips);
  getElement("field-list").replaceChildren(...expandedItems, collapsedItem);
}

/** Create the button that labels the selection with a field. */
export function createLabelButton({ name, hue }) {
  const shortcutKey = getFieldShortcut(name);
  const options = { hue, className: "field-chip", title: `Label the selection as ${name}, or type its value` };
  return createCommandButton(["labelSelection", name], options, shortcutKey && createKeyLabel(shortcutKey), name);
}

/** Create the button that opens the dialog to rename, merge or remove a field. */
function createFieldMenuButton({ name }) {
  const title = `Rename, merge or remove ${name}`;
  return createCommandButton(["editField", name], { className: "borderless", title, ariaLabel: title }, "⋯");
}

/** Create the list item of `field`, with its `cell` in the open document. */
function createFieldItem(field, cell) {
  const controls = createElement("span", {}, createScoreLabel(field), createFieldMenuButton(field));
  const heading = createElement("div", { className: "row" }, createLabelButton(field), controls);
  const item = createElement("li", { hue: field.hue, data: { label: field.name } }, heading);
  if (state.openDocument) item.append(...createCellRows(field, cell).filter(Boolean));
  return item;
}

/** Create the label with a field's held-out score, or return null if it has no reliable one. */
function createScoreLabel({ score }) {
  if (score === null) return null;
  const points = Math.round(100 * score);
  const caption = state.overview.model.metric === "cells" ? `${points}% correct` : `F1 ${points}`;
  return createElement("span", { className: "note", title: "On documents held out from training" }, caption);
}

/** Create the rows below the heading of `field`. Some may be null. */
function createCellRows(field, cell) {
  const confidenceLabel = createConfidenceLabel(field, cell);
  if (field.kind === "category") return [createRow(createCategorySelect(field, cell), confidenceLabel)];
  if (field.group !== null) {
    const summary = createElement("span", { className: "no-mentions" }, "in the table of line items");
    return [createRow(summary, confidenceLabel), createMissWarning(cell)];
  }
  const title = `Type the value of ${field.name}`;
  const editButton = createCommandButton(
    ["editValue", field.name],
    { className: "borderless", title, ariaLabel: title },
    "✎",
  );
  const valueElements = cell.values.map(createValueButton);
  if (valueElements.length === 0) valueElements.push(createElement("span", { className: "no-mentions" }, "none"));
  const [firstElement, ...otherElements] = valueElements;
  return [
    createRow(firstElement, confidenceLabel, editButton),
    ...otherElements.map((element) => createRow(element)),
    createChoiceButtons(field, cell),
    ...listCompetingSpans(field, cell).map(createCompetingRow),
    createMissWarning(cell),
  ];
}

/** Create a row with `content` on the left and `controls` on the right. */
function createRow(content, ...controls) {
  return createElement("div", { className: "row cell-row" }, content, createElement("span", {}, ...controls));
}

/** Create the menu of a category field's values. */
function createCategorySelect(field, cell) {
  const storedText = cell.values[0]?.text ?? "";
  const texts = new Set(["", ...field.choices, storedText]);
  const options = Array.from(texts, (text) => new Option(text || "none", text, false, text === storedText));
  return createElement("select", { ariaLabel: field.name, data: { category: field.name } }, ...options);
}

/** Create the button that shows a stored value with its source or its failure reason, and selects its span. */
function createValueButton({ text, span, reason }) {
  const surfaceText = span && getRangeText(span);
  const content = createElement("span", { className: "surface-text" });
  content.append(createElement("bdi", { className: "cell-value" }, text ?? "NULL"));
  if (surfaceText !== text) content.append(createElement("small", { dir: "auto" }, surfaceText ?? "typed"));
  if (reason) content.append(createElement("small", { className: "warning" }, reason));
  if (!span) return createElement("span", { className: "mention" }, content);
  return createSpanButton(span, content);
}

/** Create the button with `content` that selects `span`. */
function createSpanButton(span, content) {
  const className = span === getSelectedSpan() ? "mention selected" : "mention";
  return createCommandButton(["selectSpan", span.label, span.start], { className }, content);
}

/** Create a button for each possible reading of an ambiguous value, or return null if there is none. */
function createChoiceButtons({ name }, { choices }) {
  if (choices.length === 0) return null;
  const buttons = choices.map((text) => createCommandButton(["setFieldEntries", name, [{ value: text }]], {}, text));
  return createElement("div", { className: "choices" }, ...buttons);
}

/** Return one span for each value of a single-valued `field` that is mentioned but not stored. */
function listCompetingSpans(field, cell) {
  if (field.several) return [];
  const getKey = (span) => span.value ?? getRangeText(span);
  const spans = state.openDocument.spans.filter((span) => span.label === field.name);
  const spansByKey = Map.groupBy(spans, getKey);
  for (const { span } of cell.values) if (span) spansByKey.delete(getKey(span));
  return Array.from(spansByKey.values(), ([span]) => span);
}

/** Create the row of a `span` that is not stored, with the button that stores it. */
function createCompetingRow(span) {
  const surfaceText = createElement("bdi", {}, getRangeText(span));
  const content = createElement(
    "span",
    { className: "surface-text note" },
    surfaceText,
    createElement("small", {}, "not stored"),
  );
  const useButton = createCommandButton(["chooseSpan", span.label, span.start], { className: "compact" }, "Use");
  return createRow(createSpanButton(span, content), useButton);
}

/** Return whether the probability that the model missed a mention of `cell` calls for a review. */
function mayLackMention(cell) {
  return isBelowReviewThreshold(1 - cell.missed);
}

/** Create the warning that `cell` may lack a mention, or return null if that is improbable. */
function createMissWarning(cell) {
  if (!mayLackMention(cell)) return null;
  const message = `${cell.values.length > 0 ? "another" : "one"} may be missing, ${formatPercent(cell.missed)}`;
  return createElement("span", { className: "miss-warning" }, message);
}

/** Create the confidence of a predicted `cell` or the check mark of a corrected one, or else return null. */
function createConfidenceLabel(field, { values, confidence }) {
  if (values.some((value) => value.text === null)) return createElement("span", { className: "warning" }, "flagged");
  if (state.openDocument.corrections.has(field.name)) return createCheckMark("Reviewed by you");
  if (confidence === null) return null;
  const className = isBelowReviewThreshold(confidence) ? "warning" : "note";
  return createElement("span", { className }, formatPercent(confidence));
}
