/** @file The document in the DOM, as text or pages, and conversions between text offsets and screen positions. */

import { createElement, getElement } from "./dom.js";
import { formatPercent } from "./format.js";
import { appendBoxElement, findRangeBoxes, getBoxBounds, getPageElements } from "./page-layout.js";
import { getField, getSelectedSpan, hasLowConfidence, showsPages, state } from "./state.js";

/** A text with fewer characters is shown in a larger font. */
const SHORT_TEXT_LENGTH = 400;

const textElement = getElement("document-text");

/**
 * The rendered text nodes in order, each with the text offset of its first character.
 * @type {{start: number, node: Text}[]}
 */
let textSegments = [];

/** Render a document as its pages or its text, with `<mark>` elements for its spans. */
export function renderContent(reviewDocument) {
  textElement.classList.toggle("pages", showsPages());
  if (showsPages()) renderPages(reviewDocument);
  else renderText(reviewDocument);
}

/** Render a document's page images, with a `<mark>` element over each box of its spans. */
function renderPages({ spans, cells }) {
  textElement.replaceChildren(...getPageElements());
  for (const [spanIndex, span] of spans.entries()) {
    const isStored = cells.get(span.label).values.some((value) => value.span === span);
    for (const [boxIndex, box] of findRangeBoxes(span).entries()) {
      const mark = createMark(span, spanIndex);
      mark.classList.toggle("continuation", boxIndex > 0);
      mark.classList.toggle("secondary", !isStored || Boolean(getField(span.label)?.group));
      appendBoxElement(mark, box);
    }
  }
}

/** Highlight `state.selection`, which may be null, in place of the previous selection. */
export function highlightSelection() {
  CSS.highlights.delete("selection");
  for (const element of textElement.querySelectorAll(".selection-box")) element.remove();
  const spanIndex = state.openDocument?.spans.indexOf(getSelectedSpan()) ?? -1;
  for (const mark of textElement.querySelectorAll("mark")) {
    mark.classList.toggle("selected", Number(mark.dataset.index) === spanIndex);
  }
  if (!state.selection || spanIndex >= 0) return;
  if (!showsPages()) return CSS.highlights.set("selection", new Highlight(createDomRange(state.selection)));
  for (const box of findRangeBoxes(state.selection)) {
    appendBoxElement(createElement("div", { className: "selection-box" }), box);
  }
}

/** Return the viewport rectangles of the non-blank text `range`, one for each of its lines. */
export function getRangeRectangles(range) {
  return showsPages() ? findRangeBoxes(range).map(getBoxBounds) : Array.from(createDomRange(range).getClientRects());
}

/** Render a document's text, with a `<mark>` element around each of its spans. */
function renderText({ text, spans }) {
  textSegments = [];
  const fragment = document.createDocumentFragment();
  const openMarks = [{ element: fragment, end: text.length }];
  let offset = 0;
  const appendTextUpTo = (end) => {
    openMarks.at(-1).element.append(addTextSegment(text, offset, end));
    offset = end;
  };
  const closeMark = () => {
    appendTextUpTo(openMarks.at(-1).end);
    openMarks.pop();
  };
  for (const [spanIndex, span] of spans.entries()) {
    while (openMarks.at(-1).end <= span.start) closeMark();
    appendTextUpTo(span.start);
    const { element: parent, end: parentEnd } = openMarks.at(-1);
    // Elements must nest, so the mark of a span that crosses the end of another is shortened.
    openMarks.push({ element: parent.appendChild(createMark(span, spanIndex)), end: Math.min(span.end, parentEnd) });
  }
  while (openMarks.length > 0) closeMark();
  textElement.classList.toggle("short-text", text.length < SHORT_TEXT_LENGTH);
  textElement.replaceChildren(fragment);
}

/** Create the text node for `text` from `start` to `end`, record it in `textSegments`, and return it. */
function addTextSegment(text, start, end) {
  const node = document.createTextNode(text.slice(start, end));
  textSegments.push({ start, node });
  return node;
}

/** Create the empty `<mark>` of `span`. CSS shows the caption, so it does not affect text offsets. */
function createMark(span, spanIndex) {
  const isLowConfidence = hasLowConfidence(span);
  const caption = isLowConfidence ? `${span.label} ${formatPercent(span.confidence)}` : span.label;
  const options = {
    hue: getField(span.label)?.hue,
    className: isLowConfidence ? "low-confidence" : "",
    data: { index: spanIndex, caption, label: span.label },
  };
  return createElement("mark", options);
}

/** Convert a non-empty text range to a DOM `Range`. */
function createDomRange({ start, end }) {
  const firstSegment = textSegments.findLast((segment) => segment.start <= start);
  const lastSegment = textSegments.findLast((segment) => segment.start < end);
  const domRange = new Range();
  domRange.setStart(firstSegment.node, start - firstSegment.start);
  domRange.setEnd(lastSegment.node, end - lastSegment.start);
  return domRange;
}

/** Return the text range of the browser's native selection, or null if it includes none of the text. */
export function getNativeSelectionRange() {
  const nativeSelection = getSelection();
  if (nativeSelection.isCollapsed) return null;
  const domRange = nativeSelection.getRangeAt(0);
  if (!domRange.intersectsNode(textElement)) return null;
  return {
    start: getTextOffset(domRange.startContainer, domRange.startOffset),
    end: getTextOffset(domRange.endContainer, domRange.endOffset),
  };
}

/** Convert a DOM position to a text offset. A position outside the text is clamped to its start or end. */
function getTextOffset(node, nodeOffset) {
  const prefixRange = new Range();
  prefixRange.selectNodeContents(textElement);
  if (prefixRange.comparePoint(node, nodeOffset) <= 0) prefixRange.setEnd(node, nodeOffset);
  return prefixRange.toString().length;
}

/** Return the horizontally nearest token on the screen line below (`direction` 1) or above (-1) `range`, or null. */
export function findTokenOnAdjacentLine(range, direction) {
  const { tokens } = state.tokenizedText;
  const originIndex = tokens.indexOf(state.tokenizedText.findTokenAfter(range.start));
  const [originBounds] = getRangeRectangles(tokens[originIndex]);
  const lineTolerance = originBounds.height / 2;
  let nearest = null;
  for (let index = originIndex + direction; index >= 0 && index < tokens.length; index += direction) {
    const [bounds] = getRangeRectangles(tokens[index]);
    const isOnOriginLine = Math.abs(bounds.top - originBounds.top) < lineTolerance;
    if (isOnOriginLine) continue;
    const isPastAdjacentLine = nearest !== null && Math.abs(bounds.top - nearest.top) > lineTolerance;
    if (isPastAdjacentLine) break;
    const distance = Math.abs(bounds.left - originBounds.left);
    if (!nearest || distance < nearest.distance) nearest = { token: tokens[index], top: bounds.top, distance };
  }
  return nearest?.token ?? null;
}
