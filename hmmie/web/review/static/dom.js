/** @file DOM helpers. Strings always become text nodes, so user text is never parsed as markup. */

const INFO_TOAST_MILLISECONDS = 3000;
const ERROR_TOAST_MILLISECONDS = 10_000;

let toastTimer;

/** Return the element whose id is `elementId`. */
export function getElement(elementId) {
  return document.getElementById(elementId);
}

/**
 * Create an element.
 * @param {string} tagName
 * @param {Record<string, any>} options DOM properties, with `hue` for the `--hue` variable and `data` for the dataset.
 * @param {...(Node | string | null)} children Null and empty strings are skipped.
 */
export function createElement(tagName, { hue, data, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tagName), properties);
  if (hue !== undefined) element.style.setProperty("--hue", hue);
  Object.assign(element.dataset, data);
  element.append(...children.filter(Boolean));
  return element;
}

/** Create a button that runs `command`, a name followed by arguments. `options` are those of `createElement`. */
export function createCommandButton([commandName, ...commandArguments], options, ...children) {
  const data = { command: commandName, arguments: JSON.stringify(commandArguments) };
  return createElement("button", { ...options, data }, ...children);
}

/** Create the `<kbd>` element that displays `key`. */
export function createKeyLabel(key) {
  return createElement("kbd", {}, key);
}

/** Create the check mark that denotes a reviewed item, with `title` as its tooltip. */
export function createCheckMark(title) {
  return createElement("span", { className: "success", title }, "✓");
}

/** Move the keyboard focus to the document's text, where all shortcuts apply. */
export function focusDocumentText() {
  getElement("document-text").focus({ preventScroll: true });
}

/** Show `message` temporarily, replacing any earlier toast. */
export function showToast(message, { isError = false } = {}) {
  const toast = getElement("toast");
  toast.textContent = message;
  toast.classList.toggle("error", isError);
  toast.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(hideToast, isError ? ERROR_TOAST_MILLISECONDS : INFO_TOAST_MILLISECONDS);
}

/** Hide the toast. */
function hideToast() {
  getElement("toast").hidden = true;
}
