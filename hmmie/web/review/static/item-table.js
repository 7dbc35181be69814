/** @file The editable tables of line items below the document, one for each group of fields. */

import { createCommandButton, createElement, getElement } from "./dom.js";
import { listGroupItems } from "./entries.js";
import { getRangeText, listGroupFields, state } from "./state.js";

const panel = getElement("items-panel");

let isRendering = false;

/** Render the tables. The focused cell keeps the focus and any text that has been typed into it. */
export function renderItemTables() {
  const groups = new Set(state.fields.map((field) => field.group).filter((group) => group !== null));
  const oldInput = panel.querySelector("input:focus");
  panel.hidden = !state.openDocument || groups.size === 0;
  isRendering = true;
  panel.replaceChildren(...(panel.hidden ? [] : groups.values().map(createTable)));
  const newInput = panel
    .querySelectorAll("input")
    .values()
    .find((input) => input.ariaLabel === oldInput?.ariaLabel);
  newInput?.focus({ preventScroll: true });
  if (newInput && isEdited(oldInput)) newInput.value = oldInput.value;
  else newInput?.select();
  isRendering = false;
}

/** Return whether the text of `input` has changed since it was rendered or saved. */
function isEdited(input) {
  return input.value !== input.defaultValue;
}

/** Create the table of `group`. Its last row is empty, and typing into it adds an item. */
function createTable(group) {
  const fields = listGroupFields(group);
  const headings = fields.map(({ name, hue }) =>
    createElement("th", { scope: "col" }, createElement("span", { hue, className: "field-chip" }, name)),
  );
  const rows = [...listGroupItems(group), new Map()].map((item, rowIndex) => {
    const title = `Delete item ${rowIndex + 1}`;
    const options = { className: "borderless", title, ariaLabel: title, tabIndex: -1 };
    const deleteButton = item.size > 0 ? createCommandButton(["deleteItem", group, rowIndex], options, "×") : null;
    return createElement(
      "tr",
      {},
      createElement("th", { scope: "row", className: "note" }, item.size > 0 ? String(rowIndex + 1) : "+"),
      ...fields.map(({ name }) => createElement("td", {}, createCellInput(name, rowIndex, item.get(name)))),
      createElement("td", {}, deleteButton),
    );
  });
  const head = createElement(
    "thead",
    {},
    createElement("tr", {}, createElement("td"), ...headings, createElement("td")),
  );
  return createElement("table", { ariaLabel: "Line items" }, head, createElement("tbody", {}, ...rows));
}

/** Create the input of a cell. `cellValue` is undefined if the item has no value for the field named `label`. */
function createCellInput(label, rowIndex, cellValue) {
  const { text, span, reason } = cellValue ?? {};
  return createElement("input", {
    defaultValue: text ?? (span ? getRangeText(span) : ""),
    title: reason ? `Stored as NULL: ${reason}` : "",
    ariaInvalid: String(Boolean(reason)),
    ariaLabel: `${label} of item ${rowIndex + 1}`,
    autocomplete: "off",
    dir: "auto",
    data: { label, rowIndex },
  });
}

/**
 * Register the callbacks of the tables.
 * @param {(label: string, rowIndex: number) => void} onFocus Called when the user enters a cell.
 * @param {(label: string, rowIndex: number, text: string) => void} onEdit Called when the user leaves an edited cell.
 */
export function addItemTableListeners(onFocus, onEdit) {
  panel.addEventListener("focusin", ({ target }) => {
    if (!isRendering && target.matches("input")) onFocus(target.dataset.label, Number(target.dataset.rowIndex));
  });
  panel.addEventListener("focusout", ({ target }) => {
    if (isRendering || !target.matches("input") || !isEdited(target)) return;
    target.defaultValue = target.value;
    onEdit(target.dataset.label, Number(target.dataset.rowIndex), target.value.trim());
  });
  panel.addEventListener("keydown", ({ key, target }) => {
    if (key === "Escape") target.value = target.defaultValue;
  });
}
