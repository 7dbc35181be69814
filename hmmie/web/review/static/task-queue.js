/** @file Sequential execution of asynchronous tasks, so that each keystroke acts on the result of the previous one. */

import { showToast } from "./dom.js";

let lastTask = Promise.resolve();
let pendingTaskCount = 0;

/**
 * Run `task` after all earlier tasks, and show its error as a toast. The page is `aria-busy` until none is pending.
 * @param {() => unknown} task
 */
export function enqueueTask(task) {
  changePendingTaskCount(1);
  lastTask = lastTask
    .then(() => task())
    .catch((error) => showToast(error.message, { isError: true }))
    .finally(() => changePendingTaskCount(-1));
}

/** Return whether a task is running or waiting. */
export function hasPendingTasks() {
  return pendingTaskCount > 0;
}

/** Add `increment` to the count of pending tasks, and update `aria-busy`. */
function changePendingTaskCount(increment) {
  pendingTaskCount += increment;
  document.body.ariaBusy = String(hasPendingTasks());
}
