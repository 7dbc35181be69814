/** @file A document as its page images: the boxes of text ranges on them, and selection with the pointer. */

/** @import { TextRange } from "./text-ranges.js" */

import { getPageImageUrl } from "./api.js";
import { createElement } from "./dom.js";
import { state } from "./state.js";

/**
 * A rectangle on a page, which is counted from 1. The edges are fractions of the page's width and height.
 * @typedef {{page: number, left: number, top: number, right: number, bottom: number}} Box
 */

/** A pointer that is this close to a word, as a fraction of the page's width, is on it. */
const POINTER_TOLERANCE = 0.004;
/** A wider gap between two words, as a fraction of the page's width, separates their boxes. */
const MAX_JOINED_GAP = 0.05;

let renderedLayout = null;
let pageElements = [];

/** Return the element of each page of `state.layout`, without boxes. The images are loaded only once. */
export function getPageElements() {
  if (renderedLayout !== state.layout) {
    renderedLayout = state.layout;
    pageElements = state.layout.pages.map(([width, height], pageIndex) => {
      const page = pageIndex + 1;
      const source = getPageImageUrl(state.openDocument.id, page);
      const image = createElement("img", { loading: "lazy", draggable: false, alt: `Page ${page}`, src: source });
      const pageElement = createElement("div", { className: "page", data: { page } }, image);
      pageElement.style.aspectRatio = `${width} / ${height}`;
      return pageElement;
    });
  }
  for (const pageElement of pageElements) pageElement.replaceChildren(pageElement.firstChild);
  return pageElements;
}

/**
 * Return the boxes of `range`, one for each run of adjacent words. Part of a word gets a proportional part of its box.
 * @returns {Box[]}
 */
export function findRangeBoxes({ start, end }) {
  const boxes = [];
  for (const word of state.layout.words.filter((candidate) => candidate.start < end && start < candidate.end)) {
    const getEdge = (offset) =>
      word.left + ((word.right - word.left) * (offset - word.start)) / (word.end - word.start);
    const box = { ...word, left: getEdge(Math.max(start, word.start)), right: getEdge(Math.min(end, word.end)) };
    if (boxes.length > 0 && areAdjacent(boxes.at(-1), box)) boxes.push(joinBoxes(boxes.pop(), box));
    else boxes.push(box);
  }
  return boxes;
}

/** Return whether two boxes are on one line, with a small gap. */
function areAdjacent(first, second) {
  const middle = (second.top + second.bottom) / 2;
  const gap = Math.max(first.left, second.left) - Math.min(first.right, second.right);
  return first.page === second.page && first.top < middle && middle < first.bottom && gap < MAX_JOINED_GAP;
}

/** Return the smallest box that contains two boxes of one page. */
function joinBoxes(first, second) {
  return {
    page: first.page,
    left: Math.min(first.left, second.left),
    top: Math.min(first.top, second.top),
    right: Math.max(first.right, second.right),
    bottom: Math.max(first.bottom, second.bottom),
  };
}

/** Position `element` over `box`, and add it to the page of `box`. */
export function appendBoxElement(element, { page, left, top, right, bottom }) {
  element.style.inset = [top, 1 - right, 1 - bottom, left].map((fraction) => `${100 * fraction}%`).join(" ");
  pageElements[page - 1].append(element);
}

/** Return the viewport rectangle of `box`. */
export function getBoxBounds({ page, left, top, right, bottom }) {
  const { x, y, width, height } = pageElements[page - 1].getBoundingClientRect();
  return new DOMRect(x + left * width, y + top * height, (right - left) * width, (bottom - top) * height);
}

/**
 * Track a drag that `startEvent` begins on a page, and draw its rectangle.
 * @returns {(endEvent: MouseEvent) => TextRange | null} Ends the drag, and returns the range of the text in it.
 */
export function startPageDrag(startEvent) {
  const pageElement = startEvent.target.closest(".page");
  const getPointBox = ({ clientX, clientY }) => {
    const { x, y, width, height } = pageElement.getBoundingClientRect();
    const left = (clientX - x) / width;
    const top = (clientY - y) / height;
    return { page: Number(pageElement.dataset.page), left, top, right: left, bottom: top };
  };
  const startBox = getPointBox(startEvent);
  const outline = createElement("div", { className: "drag-outline" });
  const drawOutline = (event) => appendBoxElement(outline, joinBoxes(startBox, getPointBox(event)));
  document.addEventListener("mousemove", drawOutline);
  return (endEvent) => {
    document.removeEventListener("mousemove", drawOutline);
    outline.remove();
    const draggedBox = joinBoxes(startBox, getPointBox(endEvent));
    const words = findWords(draggedBox, 0);
    if (words.length === 0) words.push(...findWords(draggedBox, POINTER_TOLERANCE));
    if (words.length === 0) return null;
    const [firstWord, lastWord] = [words[0], words.at(-1)];
    const isClick = draggedBox.right - draggedBox.left < POINTER_TOLERANCE;
    if (isClick) return { start: firstWord.start, end: lastWord.end };
    const start = Math.min(Math.round(findOffset(firstWord, draggedBox.left)), firstWord.end - 1);
    return { start, end: Math.max(Math.round(findOffset(lastWord, draggedBox.right)), start + 1) };
  };
}

/** Return the words that are within `margin` of `box`, in text order. */
function findWords({ page, left, top, right, bottom }, margin) {
  return state.layout.words
    .filter((word) => word.page === page && word.left <= right + margin && left - margin <= word.right)
    .filter((word) => word.top <= bottom + margin && top - margin <= word.bottom);
}

/** Return the fractional text offset within `word` at the horizontal position `x`, for characters of equal width. */
function findOffset(word, x) {
  const fraction = Math.min(Math.max((x - word.left) / (word.right - word.left), 0), 1);
  return word.start + fraction * (word.end - word.start);
}
