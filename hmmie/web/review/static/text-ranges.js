/** @file Ranges of text, and the tokens by which a selection moves. */

/**
 * Offsets in UTF-16 code units. `end` is exclusive.
 * @typedef {{start: number, end: number}} TextRange
 */

const UNSPACED_SCRIPTS = ["Han", "Hiragana", "Katakana", "Thai", "Lao", "Khmer", "Myanmar"];
const UNSPACED_CHARACTER = UNSPACED_SCRIPTS.map((script) => String.raw`\p{sc=${script}}`).join("|");
const LETTER_RUN = String.raw`(?:(?!${UNSPACED_CHARACTER})\p{L}\p{M}*)+`;
const DIGIT_RUN = String.raw`\p{N}+`;
const FLAG_EMOJI = String.raw`\p{RI}\p{RI}`;
/** Any other character, with its combining marks, emoji modifiers and zero-width-joined characters. */
const CHARACTER_CLUSTER = String.raw`\S(?:[\p{M}\p{Emoji_Modifier}]|\u200d\S)*`;
const TOKEN_PATTERN = new RegExp([LETTER_RUN, DIGIT_RUN, FLAG_EMOJI, CHARACTER_CLUSTER].join("|"), "gu");

/** Return whether two ranges share a character. */
export function doRangesOverlap(first, second) {
  return first.start < second.end && second.start < first.end;
}

/** Return whether two ranges have the same offsets. */
export function areRangesEqual(first, second) {
  return first.start === second.start && first.end === second.end;
}

/**
 * Return the range of each match of the global `pattern` in `text`.
 * @returns {TextRange[]}
 */
function findMatchRanges(text, pattern) {
  return Array.from(text.matchAll(pattern), (match) => ({ start: match.index, end: match.index + match[0].length }));
}

/** A text and the ranges of its tokens. */
export class TokenizedText {
  /** Tokenize `text`. */
  constructor(text) {
    this.text = text;
    this.tokens = findMatchRanges(text, TOKEN_PATTERN);
  }

  /** Return the first token that ends after `offset`, or undefined. */
  findTokenAfter(offset) {
    return this.tokens.find((token) => token.end > offset);
  }

  /** Return the last token that starts before `offset`, or undefined. */
  findTokenBefore(offset) {
    return this.tokens.findLast((token) => token.start < offset);
  }

  /** Return the range of all tokens that `range` overlaps, or null if there are none. */
  snapToTokens(range) {
    const firstToken = this.findTokenAfter(range.start);
    const lastToken = this.findTokenBefore(range.end);
    if (!firstToken || !lastToken || firstToken.start >= lastToken.end) return null;
    return { start: firstToken.start, end: lastToken.end };
  }

  /** Return a range without its leading and trailing whitespace, or null if it is blank. */
  trimRange({ start, end }) {
    const rangeText = this.text.slice(start, end);
    if (!rangeText.trim()) return null;
    return { start: end - rangeText.trimStart().length, end: start + rangeText.trimEnd().length };
  }

  /**
   * Return `range` with one boundary moved by a token, or unchanged if it would become empty.
   * @param {TextRange} range
   * @param {"start" | "end"} boundary
   * @param {1 | -1} direction
   */
  resizeRange(range, boundary, direction) {
    const adjacentToken =
      direction > 0
        ? this.tokens.find((token) => token[boundary] > range[boundary])
        : this.tokens.findLast((token) => token[boundary] < range[boundary]);
    if (!adjacentToken) return range;
    const resizedRange = { ...range, [boundary]: adjacentToken[boundary] };
    return resizedRange.start < resizedRange.end ? resizedRange : range;
  }

  /** Return a range extended to the end of its line or, if it ends there, of the next non-blank line. */
  extendToLineEnd({ start, end }) {
    const [lineRemainder] = this.text.slice(end).match(/^\s*.*/);
    return this.trimRange({ start, end: end + lineRemainder.length });
  }

  /** Return the ranges at which `query` occurs, ignoring case and the amount of whitespace. */
  findOccurrences(query) {
    if (!query.trim()) return [];
    const escapedWords = query.trim().split(/\s+/).map(RegExp.escape);
    return findMatchRanges(this.text, new RegExp(escapedWords.join("\\s+"), "giu"));
  }
}
