/** @file The keyboard shortcuts. One table defines both the key bindings and the help dialog. */

import { createElement, createKeyLabel, getElement } from "./dom.js";
import { FIELD_SHORTCUT_KEYS } from "./state.js";

/**
 * One row of the help dialog.
 * @typedef {object} Shortcut
 * @property {string[]} keyLabels The keys as displayed.
 * @property {string} description
 * @property {Record<string, [string, ...unknown[]]>} bindings For each key combination, a command and its arguments.
 */

/** @type {Record<string, Shortcut[]>} */
const SHORTCUTS_BY_SECTION = {
  Documents: [
    {
      keyLabels: ["Enter"],
      description: "Accept as shown, and continue",
      bindings: { Enter: ["acceptDocument"] },
    },
    {
      keyLabels: ["J", "K"],
      description: "Next, previous",
      bindings: { j: ["openNextDocument"], k: ["openPreviousDocument"] },
    },
    {
      keyLabels: ["U", "⇧ U"],
      description: "Undo, redo",
      bindings: {
        u: ["replayEdit", "undo"],
        "Ctrl+z": ["replayEdit", "undo"],
        "Shift+u": ["replayEdit", "redo"],
        "Ctrl+Shift+z": ["replayEdit", "redo"],
        "Ctrl+y": ["replayEdit", "redo"],
      },
    },
    {
      keyLabels: ["⇧ X"],
      description: "Clear this document's corrections",
      bindings: { "Shift+x": ["clearCorrections"] },
    },
    {
      keyLabels: ["/"],
      description: "Search",
      bindings: { "/": ["focusElement", "search-input"] },
    },
    {
      keyLabels: ["G"],
      description: "Filter by field",
      bindings: { g: ["focusElement", "field-filter"] },
    },
    {
      keyLabels: ["T", "Z"],
      description: "Pages or text, zoom",
      bindings: { t: ["toggleView"], z: ["toggleZoom"] },
    },
    {
      keyLabels: ["R"],
      description: "Retrain",
      bindings: { r: ["retrainModel"] },
    },
    {
      keyLabels: ["N"],
      description: "Name a new field",
      bindings: { n: ["focusElement", "new-field-input"] },
    },
    {
      keyLabels: ["?"],
      description: "This help",
      bindings: { "?": ["showHelp"] },
    },
  ],
  Selecting: [
    {
      keyLabels: ["Tab", "⇧ Tab"],
      description: "Next, previous mention",
      bindings: { Tab: ["selectAdjacentSpan", 1], "Shift+Tab": ["selectAdjacentSpan", -1] },
    },
    {
      keyLabels: ["D"],
      description: "Next doubtful mention",
      bindings: { d: ["selectLowConfidenceSpan"] },
    },
    {
      keyLabels: ["←", "→", "↑", "↓"],
      description: "Move by word or line",
      bindings: {
        ArrowLeft: ["moveByToken", -1],
        ArrowRight: ["moveByToken", 1],
        ArrowUp: ["moveByLine", -1],
        ArrowDown: ["moveByLine", 1],
      },
    },
    {
      keyLabels: ["F"],
      description: "Find by typing",
      bindings: { f: ["findText"] },
    },
    {
      keyLabels: ["Esc"],
      description: "Clear the selection, then the focus",
      bindings: { Escape: ["clearSelectionOrFocus"] },
    },
  ],
  Editing: [
    {
      keyLabels: ["1 … 9"],
      description: "Label the selection",
      bindings: Object.fromEntries(FIELD_SHORTCUT_KEYS.map((key, index) => [key, ["labelByFieldIndex", index]])),
    },
    {
      keyLabels: ["Space"],
      description: "Label it by the field's name",
      bindings: { " ": ["labelFromPalette"] },
    },
    {
      keyLabels: ["V"],
      description: "Type the value",
      bindings: { v: ["editValue"] },
    },
    {
      keyLabels: ["⇧ ←", "⇧ →"],
      description: "Move its end",
      bindings: { "Shift+ArrowLeft": ["moveBoundary", "end", -1], "Shift+ArrowRight": ["moveBoundary", "end", 1] },
    },
    {
      keyLabels: ["[", "]"],
      description: "Move its start",
      bindings: { "[": ["moveBoundary", "start", -1], "]": ["moveBoundary", "start", 1] },
    },
    {
      keyLabels: ["⇧ ↓"],
      description: "Extend it to the end of the line",
      bindings: { "Shift+ArrowDown": ["extendToLineEnd"], "Shift+End": ["extendToLineEnd"] },
    },
    {
      keyLabels: ["A"],
      description: "Label all occurrences of its text",
      bindings: { a: ["labelAllOccurrences"] },
    },
    {
      keyLabels: ["X", "Delete"],
      description: "Delete the mention",
      bindings: { x: ["deleteSelectedSpan"], Delete: ["deleteSelectedSpan"], Backspace: ["deleteSelectedSpan"] },
    },
  ],
};

const ALL_SHORTCUTS = Object.values(SHORTCUTS_BY_SECTION).flat();
const BINDINGS = new Map(ALL_SHORTCUTS.flatMap((shortcut) => Object.entries(shortcut.bindings)));
const DIGIT_OR_SYMBOL_PATTERN = /^[^\p{L}\s]$/u;

/** Return the command name and arguments that are bound to a keyboard event, or undefined. */
export function findKeyBinding({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  // Some layouts need Shift or AltGr (reported as Ctrl+Alt) to type a digit or a symbol, so those are ignored.
  const hasCommandModifier = metaKey || (ctrlKey && !altKey);
  if (DIGIT_OR_SYMBOL_PATTERN.test(key) && !hasCommandModifier) return BINDINGS.get(key);
  if (altKey) return undefined;
  const controlPrefix = hasCommandModifier ? "Ctrl+" : "";
  const shiftPrefix = shiftKey ? "Shift+" : "";
  const keyName = key.length > 1 ? key : key.toLowerCase();
  return BINDINGS.get(controlPrefix + shiftPrefix + keyName);
}

/** Fill the help dialog with all shortcuts. */
export function renderShortcutHelp() {
  const sections = Object.entries(SHORTCUTS_BY_SECTION).map(([title, shortcuts]) => {
    const definitionList = createElement("dl", {}, ...shortcuts.flatMap(createShortcutRow));
    return createElement("section", {}, createElement("h3", {}, title), definitionList);
  });
  getElement("shortcut-list").replaceChildren(...sections);
}

/** Create the `<dt>` and `<dd>` elements of a shortcut. */
function createShortcutRow({ keyLabels, description }) {
  return [createElement("dt", {}, ...keyLabels.map(createKeyLabel)), createElement("dd", {}, description)];
}
