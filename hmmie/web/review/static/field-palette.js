/** @file The field palette, a dialog that chooses or creates a field by fuzzy search. */

import { createElement, getElement } from "./dom.js";
import { getRangeText, state } from "./state.js";
import { enqueueTask } from "./task-queue.js";

/** How closely a field name matches the query. Lower ranks are listed first. */
const MatchRank = Object.freeze({ EXACT: 0, PREFIX: 1, SUBSTRING: 2, SUBSEQUENCE: 3, NONE: 4 });

const dialog = getElement("field-palette");
const queryInput = getElement("palette-input");
const optionList = getElement("palette-list");

let options = [];
let activeIndex = 0;
let chooseCallback;

/**
 * Open the palette.
 * @param {(fieldName: string) => void} onChoose Receives the name of an existing or a new field.
 */
export function openFieldPalette(onChoose) {
  chooseCallback = onChoose;
  enqueueTask(() => {
    getElement("palette-text").textContent = state.selection ? getRangeText(state.selection) : "";
  });
  queryInput.value = "";
  updateOptions();
  dialog.showModal();
}

/** Return the `MatchRank` of `fieldName` for `query`. Both are in lower case. */
function rankMatch(fieldName, query) {
  if (fieldName === query) return MatchRank.EXACT;
  if (fieldName.startsWith(query)) return MatchRank.PREFIX;
  if (fieldName.includes(query)) return MatchRank.SUBSTRING;
  return isSubsequence(query, fieldName) ? MatchRank.SUBSEQUENCE : MatchRank.NONE;
}

/** Return whether the characters of `query` occur in `text` in order, as "snp" does in "streetnamepost". */
function isSubsequence(query, text) {
  let searchOffset = 0;
  for (const character of query) {
    const matchOffset = text.indexOf(character, searchOffset);
    if (matchOffset < 0) return false;
    searchOffset = matchOffset + 1;
  }
  return true;
}

/** List the fields that match the query and, unless one matches exactly, an option to create a field. */
function updateOptions() {
  const query = queryInput.value.trim();
  options = state.fields
    .map((field) => ({ ...field, rank: rankMatch(field.name.toLowerCase(), query.toLowerCase()) }))
    .filter((option) => option.rank !== MatchRank.NONE)
    .sort((first, second) => first.rank - second.rank);
  if (query && options[0]?.rank !== MatchRank.EXACT) options.push({ name: query, isNew: true });
  activeIndex = 0;
  renderOptions();
}

/** Render the options, and scroll the active one into view. */
function renderOptions() {
  optionList.replaceChildren(...options.map(createOptionItem));
  optionList.children[activeIndex]?.scrollIntoView({ block: "nearest" });
}

/** Create the list item of the option at `index`. */
function createOptionItem({ name, hue, isNew }, index) {
  const content = isNew ? `New field “${name}”` : createElement("span", { hue, className: "field-chip" }, name);
  return createElement("li", { className: index === activeIndex ? "selected" : "", data: { index } }, content);
}

/** Close the palette and report the option at `index`, if there is one. */
function chooseOption(index) {
  dialog.close();
  if (options[index]) chooseCallback(options[index].name);
}

/** Cycle through the options on the arrow keys, and choose the active one on Enter. */
function handleKeyDown(event) {
  if (event.isComposing) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    activeIndex = (activeIndex + step + options.length) % options.length;
    renderOptions();
  } else if (event.key === "Enter") {
    event.preventDefault();
    chooseOption(activeIndex);
  }
}

queryInput.addEventListener("input", updateOptions);
queryInput.addEventListener("keydown", handleKeyDown);
optionList.addEventListener("click", (event) => chooseOption(event.target.closest("li")?.dataset.index));
