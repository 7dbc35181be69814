/** @file Rendering of the overview: the page header and the model card. */

import { getElement } from "./dom.js";
import { formatCount } from "./format.js";
import { state } from "./state.js";

/** The plot area of the score chart, in the units of its `viewBox`. */
const PLOT_AREA = Object.freeze({ left: 4, bottom: 32, width: 102, height: 28 });
/** The vertical axis covers at least this range of scores, so that noise does not look like a trend. */
const MIN_SCORE_RANGE = 0.05;

/** Render the page header and the model card from `state.overview`. */
export function renderOverview() {
  const { model, job, error, held_back: pendingModelMessage } = state.overview;
  const scores = model?.reliable ? model.scores : [];
  renderPageHeader();
  renderScoreSummary(scores);
  renderScoreChart(scores);
  renderJobStatus(job);
  getElement("model-note").textContent = pendingModelMessage ?? describeModelStatus();
  getElement("model-error").textContent = error ?? "";
  getElement("models-button").hidden = !model;
  getElement("activate-button").hidden = !pendingModelMessage;
  getElement("retrain-caption").textContent = model ? "Retrain" : "Train";
  getElement("retrain-button").disabled = Boolean(job?.training);
  getElement("auto-retrain-label").hidden = !model || Boolean(pendingModelMessage);
}

/** Render the name of the database and the count of reviewed documents. */
function renderPageHeader() {
  const { title, documents: documentCount, reviewed: reviewedCount, partly: partlyCount } = state.overview;
  document.title = `${title} · hmmie review`;
  getElement("database-name").textContent = title;
  getElement("review-progress-bar").max = Math.max(documentCount, 1);
  getElement("review-progress-bar").value = reviewedCount;
  const countText = `${reviewedCount.toLocaleString("en")} of ${formatCount(documentCount, "document")} reviewed`;
  getElement("review-count").textContent =
    countText + (partlyCount > 0 ? `, ${partlyCount.toLocaleString("en")} more in part` : "");
}

/** Return the sentence that explains the score or, without a model, when the first one is trained. */
function describeModelStatus() {
  const { model, reviewed: reviewedCount, first: minReviewedCount } = state.overview;
  if (model && !model.reliable) return "Too few labels to know how accurate it is.";
  if (model?.metric === "cells") {
    return `Percent of cells correct in held-out documents. Whole rows: ${formatScore(model.rows)}.`;
  }
  if (model) return "F1 on documents held out from training.";
  const remainingCount = minReviewedCount - reviewedCount;
  if (remainingCount <= 0) return "Ready to train.";
  return `Suggestions begin after ${formatCount(remainingCount, reviewedCount > 0 ? "more document" : "document")}.`;
}

/** Format a score in [0, 1] as percentage points. */
function formatScore(f1) {
  return (100 * f1).toFixed(1);
}

/** Render the last of `scores` and its difference from the previous one. */
function renderScoreSummary(scores) {
  getElement("score-summary").hidden = scores.length === 0;
  getElement("model-score").textContent = scores.length > 0 ? formatScore(scores.at(-1)) : "";
  const changeLabel = getElement("score-change");
  changeLabel.textContent = "";
  if (scores.length < 2) return;
  const change = scores.at(-1) - scores.at(-2);
  changeLabel.textContent = (change < 0 ? "−" : "+") + formatScore(Math.abs(change));
  changeLabel.className = change < 0 ? "warning" : "success";
}

/** Render `scores`, the held-out score after each training, as a line chart. */
function renderScoreChart(scores) {
  getElement("score-chart").toggleAttribute("hidden", scores.length < 2);
  if (scores.length < 2) return;
  const minScore = Math.min(...scores);
  const scoreRange = Math.max(Math.max(...scores) - minScore, MIN_SCORE_RANGE);
  const points = scores.map((score, index) => ({
    x: PLOT_AREA.left + (PLOT_AREA.width * index) / (scores.length - 1),
    y: PLOT_AREA.bottom - (PLOT_AREA.height * (score - minScore)) / scoreRange,
  }));
  getElement("score-line").setAttribute("points", points.map(({ x, y }) => `${x},${y}`).join(" "));
  getElement("latest-score-marker").setAttribute("cx", points.at(-1).x);
  getElement("latest-score-marker").setAttribute("cy", points.at(-1).y);
}

/** Render the progress of the background `job`, which is null if none is running. */
function renderJobStatus(job) {
  getElement("job-status").hidden = !job;
  if (!job) return;
  const { task, share: completedFraction } = job;
  getElement("job-task").textContent = task;
  // A progress element without a value is indeterminate.
  if (completedFraction === null) getElement("job-progress").removeAttribute("value");
  else getElement("job-progress").value = completedFraction;
}
