/** @file The dialogs that type a value, edit a field and restore a model. Each closes when its request succeeds. */

import { sendRequest } from "./api.js";
import { createElement, focusDocumentText, getElement } from "./dom.js";
import { correctFields, deleteField, setFieldEntries } from "./editing.js";
import { buildAcceptUpdate } from "./entries.js";
import { formatCount } from "./format.js";
import { relabelEdits } from "./history.js";
import { applyOverview } from "./overview.js";
import { findFieldIgnoringCase, getField, state } from "./state.js";
import { enqueueTask } from "./task-queue.js";

const VALUE_SEPARATOR = ";";
const EXAMPLE_BY_VALUE_TYPE = Object.freeze({
  date: "2027-03-14",
  time: "19:30",
  datetime: "2027-03-14 19:30",
  number: "1200.50",
  money: "1200.50 EUR",
});

/** Show `dialog` without the error of an earlier submission. */
function showDialog(dialog) {
  dialog.querySelector(".dialog-error").textContent = "";
  dialog.showModal();
}

/** Enqueue `action`, and close `dialog` if it succeeds. Otherwise show its error in `dialog`. */
function submitDialog(dialog, action) {
  enqueueTask(async () => {
    if (!dialog.open) return;
    try {
      await action();
      dialog.close();
      focusDocumentText();
    } catch (error) {
      dialog.querySelector(".dialog-error").textContent = error.message;
    }
  });
}

/** Call `action` through `submitDialog` when the form of `dialog` is submitted, in place of any earlier action. */
function setSubmitAction(dialog, action) {
  dialog.querySelector("form").onsubmit = (event) => {
    event.preventDefault();
    submitDialog(dialog, action);
  };
}

/** Open the dialog that sets the value of the field named `label` in the open document. */
export function openValueDialog(label) {
  const dialog = getElement("value-dialog");
  const input = getElement("value-input");
  const field = getField(label);
  const { id: documentId, cells } = state.openDocument;
  const { values = [], choices = [] } = cells.get(label) ?? {};
  const storedText = values.map(({ text }) => text ?? "").join(`${VALUE_SEPARATOR} `);
  const saveText = async (text) => {
    if (state.openDocument?.id !== documentId) return;
    if (text && text === storedText) return correctFields(buildAcceptUpdate([label]));
    const texts = (field.several ? text.split(VALUE_SEPARATOR) : [text]).map((part) => part.trim());
    await setFieldEntries(
      label,
      texts.filter(Boolean).map((part) => ({ text: part })),
    );
  };
  const createChoiceButton = (value) => {
    const onclick = () => submitDialog(dialog, () => setFieldEntries(label, [{ value }]));
    return createElement("button", { type: "button", onclick }, value);
  };

  getElement("value-heading").textContent = label;
  getElement("value-choices").replaceChildren(...[...choices, ...field.choices].map(createChoiceButton));
  const separatorNote = field.several ? ` Separate values with “${VALUE_SEPARATOR}”.` : "";
  getElement("value-note").textContent = `It need not be in the text. Leave it empty for none.${separatorNote}`;
  input.placeholder = EXAMPLE_BY_VALUE_TYPE[field.kind] ?? "";
  input.value = storedText;
  setSubmitAction(dialog, () => saveText(input.value.trim()));
  showDialog(dialog);
  input.select();
}

/** Open the dialog that renames, merges or removes the field named `label`. */
export function openFieldDialog(label) {
  const dialog = getElement("field-dialog");
  const input = getElement("field-name-input");
  const findMergeTarget = () => {
    const field = findFieldIgnoringCase(input.value.trim());
    return field?.name === label ? undefined : field;
  };
  input.value = label;
  input.oninput = () => {
    const target = findMergeTarget();
    getElement("rename-button").textContent = target ? `Merge into ${target.name}` : "Rename";
  };
  input.oninput();
  getElement("field-heading").textContent = label;
  getElement("remove-note").textContent = getField(label).removable
    ? "It has no values."
    : "This deletes its columns and corrections in all documents, and cannot be undone.";
  getElement("remove-button").onclick = () => submitDialog(dialog, () => deleteField(label));
  setSubmitAction(dialog, async () => {
    const target = findMergeTarget();
    const newLabel = target?.name ?? input.value.trim();
    const overview = await sendRequest("PATCH", "fields", { name: label, new_name: newLabel, merge: Boolean(target) });
    if (target) relabelEdits(newLabel, null);
    relabelEdits(label, target ? null : newLabel);
    await applyOverview(overview);
  });
  showDialog(dialog);
  input.select();
}

/** Open the dialog that lists the stored models, latest first. */
export async function openModelDialog() {
  const dialog = getElement("model-dialog");
  const { models } = await sendRequest("GET", "models");
  getElement("model-list").replaceChildren(...models.toReversed().map((model) => createModelItem(dialog, model)));
  showDialog(dialog);
}

/** Create the list item of a stored `model`, with the button that restores it. */
function createModelItem(dialog, model) {
  const restoreModel = async () => applyOverview(await sendRequest("POST", "restore", { id: model.id }));
  const details = [
    new Date(model.created_at).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" }),
    model.documents === null ? "" : formatCount(model.documents, "document"),
    model.origin,
  ];
  const description = createElement(
    "div",
    {},
    createElement("b", {}, `Model ${model.id} `),
    createElement("span", { className: "note" }, details.filter(Boolean).join(" · ")),
    createElement("p", { className: "note" }, model.fields.join(", ")),
  );
  let control = createElement("button", { type: "button", onclick: () => submitDialog(dialog, restoreModel) }, "Use");
  if (model.current) control = createElement("span", { className: "success" }, "in use");
  else if (!model.restorable) control = createElement("span", { className: "note" }, "file not kept");
  return createElement("li", { className: "row" }, description, control);
}
