/**
 * @file The client of the HTTP API.
 * The server's offsets count code points and JavaScript's count UTF-16 code units. Only this module converts them.
 */

/** @import { Entry, ReviewDocument } from "./state.js" */

/**
 * For each label, all of its entries in a document, or null to restore the model's predictions.
 * @typedef {Map<string, Entry[] | null>} CorrectionUpdate
 */

const TOKEN = new URLSearchParams(location.search).get("token");
const ASTRAL_CHARACTER_PATTERN = /[\u{10000}-\u{10FFFF}]/gu;
const UNAUTHORIZED_STATUS = 401;
const CONFLICT_STATUS = 409;

/** The server is unreachable, or was restarted with another token. */
export class ConnectionError extends Error {}

/** The document or its corrections have changed since the page loaded them. */
export class ConflictError extends Error {}

/**
 * Send a request and return its parsed JSON response.
 * @param {string} method
 * @param {string} path The URL after `/api/`.
 * @param {object} [body] The JSON body.
 * @throws {Error} With a message for the user, if the server is unreachable or rejects the request.
 */
export async function sendRequest(method, path, body) {
  const headers = { Authorization: `Bearer ${TOKEN}`, "Content-Type": "application/json" };
  let response;
  let responseBody;
  try {
    response = await fetch(`/api/${path}`, { method, headers, body: JSON.stringify(body) });
    responseBody = await response.json();
  } catch {
    throw new ConnectionError("The server has stopped, and so has any training. Start hmmie review again.");
  }
  if (response.status === UNAUTHORIZED_STATUS) {
    throw new ConnectionError("The server was restarted, which ended any training. Open the URL that it printed.");
  }
  if (response.status === CONFLICT_STATUS) throw new ConflictError(responseBody.error);
  if (!response.ok) throw new Error(responseBody.error);
  return responseBody;
}

/** Return the URL of the image of a page, which is counted from 1. */
export function getPageImageUrl(documentId, pageNumber) {
  return `/api/documents/${documentId}/pages/${pageNumber}?token=${TOKEN}`;
}

/**
 * Fetch a document with its spans.
 * @param {number} documentId
 */
export async function fetchDocument(documentId) {
  return parseDocument(await sendRequest("GET", `documents/${documentId}`));
}

/**
 * Fetch the page sizes and word boxes of a document. Return null if it has none.
 * @param {ReviewDocument} reviewDocument
 */
export async function fetchLayout({ id, text }) {
  const { pages, words } = await sendRequest("GET", `documents/${id}/layout`);
  if (pages.length === 0) return null;
  const { toCodeUnits } = createOffsetConverter(text);
  const parseWord = ([start, end, page, left, top, right, bottom]) => {
    return { start: toCodeUnits(start), end: toCodeUnits(end), page, left, top, right, bottom };
  };
  return { pages, words: words.map(parseWord) };
}

/**
 * Save corrections, and return the updated document.
 * @param {ReviewDocument} reviewDocument
 * @param {CorrectionUpdate} update
 * @param {CorrectionUpdate} expected The corrections that `update` replaces.
 * @throws {ConflictError} If the stored corrections differ from `expected`.
 */
export async function saveCorrections({ id, text, textHash }, update, expected) {
  const { toCodePoints } = createOffsetConverter(text);
  const serializeEntry = ({ start, end, ...entry }) =>
    start === undefined ? entry : { ...entry, span: [toCodePoints(start), toCodePoints(end)] };
  const serializeUpdate = (entriesByLabel) =>
    Object.fromEntries(Array.from(entriesByLabel, ([label, entries]) => [label, entries?.map(serializeEntry) ?? null]));
  const body = { hash: textHash, decisions: serializeUpdate(update), expected: serializeUpdate(expected) };
  return parseDocument(await sendRequest("PUT", `documents/${id}`, body));
}

/**
 * Convert the server's JSON for a document, changing its offsets to code units.
 * @returns {ReviewDocument}
 */
function parseDocument(json) {
  const { toCodeUnits } = createOffsetConverter(json.text);
  const parseRange = ([start, end]) => ({ start: toCodeUnits(start), end: toCodeUnits(end) });
  const parseEntry = ({ span, ...entry }) => (span ? { ...entry, ...parseRange(span) } : entry);
  const spans = json.spans.map((span) => ({ ...span, ...parseRange([span.start, span.end]) }));
  const parseValue = (value) => ({
    ...value,
    span: spans[value.span],
    continuations: value.continuations?.map((index) => spans[index]),
  });
  return {
    id: json.id,
    name: json.name,
    source: json.source,
    text: json.text,
    textHash: json.hash,
    status: json.status,
    hasLayout: json.has_layout,
    spans: spans.toSorted((first, second) => first.start - second.start || second.end - first.end),
    corrections: convertToMap(json.decisions, (entries) => entries.map(parseEntry)),
    cells: convertToMap(json.cells, (cell) => ({ ...cell, values: cell.values.map(parseValue) })),
    items: json.items.map((item) => convertToMap(item, parseValue)),
  };
}

/** Return the properties of `object` as a `Map`, with `convertValue` applied to each value. */
function convertToMap(object, convertValue) {
  return new Map(Object.entries(object).map(([key, value]) => [key, convertValue(value)]));
}

/** Return the functions that convert offsets in `text` between code points and code units. */
function createOffsetConverter(text) {
  const pairOffsets = Array.from(text.matchAll(ASTRAL_CHARACTER_PATTERN), (match) => match.index);
  return {
    toCodePoints: (offset) => offset - pairOffsets.filter((pairOffset) => pairOffset < offset).length,
    toCodeUnits: (offset) => offset + pairOffsets.filter((pairOffset, index) => pairOffset - index < offset).length,
  };
}
