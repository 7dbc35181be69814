/** @file State that survives a reload: values in web storage, and the open document and filters in the URL. */

import { state } from "./state.js";

/** Return the storage key of the setting `name`. Databases that are reviewed on one port do not share settings. */
function getStorageKey(name) {
  return `${state.overview.title}:${name}`;
}

/** Return the value of the setting `name` in `storage`, or null. */
export function loadSetting(storage, name) {
  return JSON.parse(storage.getItem(getStorageKey(name)));
}

/** Set the setting `name` in `storage` to the JSON-serializable `value`. */
export function saveSetting(storage, name, value) {
  storage.setItem(getStorageKey(name), JSON.stringify(value));
}

/** Return the parameters in the URL's fragment. */
export function readUrlParameters() {
  return new URLSearchParams(location.hash.slice(1));
}

/** Replace the URL's fragment with the non-empty values of `parameters`. */
export function writeUrlParameters(parameters) {
  const fragment = `#${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value))}`;
  if (fragment !== location.hash) history.replaceState(null, "", fragment);
}
