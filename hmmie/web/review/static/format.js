/** @file Formatting of numbers for display. */

/** Format `fraction` as a percentage. It is rounded down, so that only 1 is shown as 100%. */
export function formatPercent(fraction) {
  return `${Math.floor(fraction * 100)}%`;
}

/** Format `count` followed by `noun`, pluralized if necessary. */
export function formatCount(count, noun) {
  const suffix = count === 1 ? "" : "s";
  return `${count.toLocaleString("en")} ${noun}${suffix}`;
}
