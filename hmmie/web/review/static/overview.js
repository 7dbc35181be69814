/** @file Synchronization with the server's overview: the fields, the model and the background job. */

import { ConnectionError, sendRequest } from "./api.js";
import { getElement, showToast } from "./dom.js";
import { renderFieldList } from "./field-list.js";
import { renderItemTables } from "./item-table.js";
import { reloadOpenDocument } from "./navigation.js";
import { renderOverview } from "./overview-panel.js";
import { reloadQueue, renderFieldFilter } from "./queue.js";
import { findFieldIgnoringCase, getFieldNames, state } from "./state.js";
import { enqueueTask } from "./task-queue.js";

const POLL_INTERVAL_MILLISECONDS = 300;
const RECONNECT_INTERVAL_MILLISECONDS = 1000;
/** Automatic retraining starts after this many more documents are reviewed. */
const RETRAIN_INTERVAL = 5;

let pollTimer;
/** The number of reviewed documents when this page last started training, or null. */
let reviewedCountAtTraining = null;

/** Fetch and apply the overview. While the server is unavailable, show why and retry. */
export async function refreshOverview() {
  try {
    await applyOverview(await sendRequest("GET", "overview"));
  } catch (error) {
    if (!(error instanceof ConnectionError)) throw error;
    getElement("connection-banner").textContent = error.message;
    getElement("job-status").hidden = true;
    schedulePoll(RECONNECT_INTERVAL_MILLISECONDS);
  }
}

/** Refresh the overview after `delayMilliseconds`, in place of any scheduled refresh. */
function schedulePoll(delayMilliseconds) {
  clearTimeout(pollTimer);
  pollTimer = setTimeout(() => enqueueTask(refreshOverview), delayMilliseconds);
}

/** Create the field named `fieldName` unless it exists in any case, and return its name as it is stored. */
export async function addField(fieldName) {
  if (!findFieldIgnoringCase(fieldName)) await applyOverview(await sendRequest("POST", "fields", { name: fieldName }));
  return findFieldIgnoringCase(fieldName)?.name ?? fieldName;
}

/** Remove the field named `fieldName`. With `onlyIfUnused`, the server refuses if it has values. */
export async function removeField(fieldName, { onlyIfUnused }) {
  await applyOverview(await sendRequest("DELETE", "fields", { name: fieldName, force: !onlyIfUnused }));
}

/** Start training in the background. */
export async function startTraining() {
  reviewedCountAtTraining = state.overview.reviewed;
  await applyOverview(await sendRequest("POST", "retrain", {}));
}

/** Start training if enough documents are reviewed for the first model, or for an automatic retraining. */
export async function trainIfDue() {
  const { model, job, error, reviewed: reviewedCount, partly: partlyCount, first: minCount } = state.overview;
  if (job?.training) return;
  if (model) {
    const newCount = reviewedCount - (reviewedCountAtTraining ?? state.initialReviewedCount);
    if (getElement("auto-retrain").checked && newCount >= RETRAIN_INTERVAL) await startTraining();
    return;
  }
  // The open document may be half done, so a partly reviewed document counts once another has been started.
  const hasEnoughDocuments = reviewedCount >= minCount || reviewedCount + partlyCount > minCount;
  const isRepeatedFailure = error && reviewedCount === reviewedCountAtTraining;
  if (hasEnoughDocuments && !isRepeatedFailure) await startTraining();
}

/** Store `overview` and render what has changed. While a background job runs, schedule the next poll. */
export async function applyOverview(overview) {
  const previousOverview = state.overview;
  const previousFieldNames = getFieldNames();
  state.overview = overview;
  state.fields = overview.fields;
  state.initialReviewedCount ??= overview.reviewed;
  const haveFieldNamesChanged = !isJsonEqual(previousFieldNames, getFieldNames());

  getElement("connection-banner").textContent = "";
  renderOverview();
  if (haveFieldNamesChanged || !previousOverview) renderFieldFilter();
  clearTimeout(pollTimer);
  if (overview.job) schedulePoll(POLL_INTERVAL_MILLISECONDS);

  if (!previousOverview) return renderFieldList();
  if (overview.error && overview.error !== previousOverview.error) showToast(overview.error, { isError: true });
  if (overview.model?.version !== previousOverview.model?.version) {
    await handleNewModel(previousOverview);
  } else if (haveFieldNamesChanged) {
    await reloadQueue();
    await reloadOpenDocument();
  } else if (!isJsonEqual(overview.fields, previousOverview.fields)) {
    renderFieldList();
  }
  if (overview.instance !== previousOverview.instance && previousOverview.job?.training) {
    showToast("The server was restarted during training. Press R to train again.", { isError: true });
  }
}

/** Return whether two values serialize to the same JSON. */
function isJsonEqual(first, second) {
  return JSON.stringify(first) === JSON.stringify(second);
}

/** Return the properties of `fields` that determine how a document's row is displayed and saved. */
function listFieldTypes(fields) {
  return fields.map(({ name, kind, several, group }) => [name, kind, several, group]);
}

/**
 * Reorder the queue after the model of the previous overview was replaced. After retraining, the open document keeps
 * its predictions unless the type of a field has changed, because Enter must accept the values that the user has read.
 */
async function handleNewModel({ model: previousModel, fields: previousFields }) {
  await reloadQueue();
  const { model } = state.overview;
  const isRestored = model.restored;
  const isUntouched = state.openDocument?.corrections.size === 0;
  const haveTypesChanged = !isJsonEqual(listFieldTypes(previousFields), listFieldTypes(state.fields));
  if (isRestored || haveTypesChanged || !state.openDocument || (!previousModel && isUntouched)) {
    await reloadOpenDocument();
    state.viewVersion += 1;
  }
  renderFieldList();
  renderItemTables();
  if (isRestored) showToast(`Model ${model.version} is in use again.`);
  else if (previousModel) showToast("Retrained. The queue has a new order.");
  else showToast("The first model is ready, and suggestions begin.");
}
