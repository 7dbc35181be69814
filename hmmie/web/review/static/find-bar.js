/** @file The find bar, which selects text in the open document by typing it. */

import { focusDocumentText, getElement } from "./dom.js";
import { selectRange } from "./navigation.js";
import { state } from "./state.js";
import { enqueueTask } from "./task-queue.js";

const findBar = getElement("find-bar");
const findInput = getElement("find-input");
const findStatus = getElement("find-status");

let matches = [];
let matchIndex = 0;

/** Show and focus an empty find bar. */
export function openFindBar() {
  enqueueTask(() => {
    matches = [];
  });
  findInput.value = "";
  findStatus.textContent = "";
  findBar.hidden = false;
  findInput.focus();
}

/** Search for `query`, and select the first match. */
function updateMatches(query) {
  matches = state.tokenizedText.findOccurrences(query);
  matchIndex = 0;
  selectCurrentMatch();
}

/** Select the tokens of the current match and show its index, or clear the selection if nothing matches. */
function selectCurrentMatch() {
  if (matches.length === 0) {
    findStatus.textContent = findInput.value ? "not found" : "";
    selectRange(null);
    return;
  }
  findStatus.textContent = `${matchIndex + 1} of ${matches.length}`;
  selectRange(state.tokenizedText.snapToTokens(matches[matchIndex]));
}

/** Cycle through the matches on the arrow keys and Tab, and leave the find bar on Enter. */
function handleKeyDown(event) {
  if (event.isComposing) return;
  const step = { ArrowDown: 1, ArrowUp: -1, Tab: event.shiftKey ? -1 : 1 }[event.key];
  if (step) {
    event.preventDefault();
    enqueueTask(() => {
      matchIndex = (matchIndex + step + matches.length) % matches.length;
      selectCurrentMatch();
    });
  } else if (event.key === "Enter") {
    event.preventDefault();
    focusDocumentText();
  }
}

findInput.addEventListener("input", () => {
  const query = findInput.value;
  enqueueTask(() => updateMatches(query));
});
findInput.addEventListener("keydown", handleKeyDown);
findInput.addEventListener("blur", () => {
  findBar.hidden = true;
});
