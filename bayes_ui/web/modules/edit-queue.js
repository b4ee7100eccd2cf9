// Sends the user's edits to widgets/edit_queue.py in order, and resends each until it is acknowledged.
// Only one edit is in flight, so each applies to the controls that the previous edit produced. All panels share
// the queue, so an edit is not lost when its panel unmounts.
const RESEND_INTERVAL_MS = 3000;
const POLL_INTERVAL_MS = 20;
const MAX_UNMOUNTED_ATTEMPTS = 3;

// An edit has no `sequenceNumber` until it is first sent.
const queue = [];
let lastSequenceNumber = 0;
let pollTimer;

/**
 * Queue an edit that sets `cell` to `value`. `panel` needs `key` and `isMounted`. Consecutive unsent edits of
 * one cell are coalesced, except for menu actions. `cell.id` is read when sending, because it can change.
 */
export function enqueueEdit(panel, cell, value) {
  const lastEdit = queue.at(-1);
  if (lastEdit?.cell === cell && !lastEdit.sequenceNumber && !cell.is_menu) lastEdit.value = value;
  else queue.push({ panel, cell, value, unmountedAttempts: 0 });
  sendNextEdit();
}

/** Return whether the queue contains an edit of `cell`. */
export const hasQueuedEdit = (cell) => queue.some((edit) => edit.cell === cell);

/** Remove and return the edit in flight if it belongs to `panelKey` and is acknowledged. Otherwise return null. */
export function dequeueAcknowledgedEdit(panelKey, acknowledgedNumber) {
  const [edit] = queue;
  return edit?.panel.key === panelKey && edit.sequenceNumber <= acknowledgedNumber ? queue.shift() : null;
}

/** Discard finished edits, send the first remaining edit if it is due, and poll until the queue is empty. */
export function sendNextEdit() {
  clearTimeout(pollTimer);
  const { data, send } = window.bayesShell ?? {};
  while (queue.length && canDiscardEdit(queue[0], data?.acknowledged)) queue.shift();
  document.documentElement.classList.toggle("unsent", queue.length > 0);
  if (!queue.length) return;
  pollTimer = setTimeout(sendNextEdit, POLL_INTERVAL_MS);
  const [edit] = queue;
  // During a restore, the server does not yet have the scenario to which the edit applies.
  if (!send || document.documentElement.matches(".restoring") || performance.now() < edit.resendTime) return;
  if (!edit.sequenceNumber) {
    lastSequenceNumber = Math.max(lastSequenceNumber, data.acknowledged) + 1;
    edit.sequenceNumber = lastSequenceNumber;
  }
  edit.resendTime = performance.now() + RESEND_INTERVAL_MS;
  if (!edit.panel.isMounted) edit.unmountedAttempts++;
  send("edit", { panel: edit.panel.key, id: edit.cell.id, value: edit.value, number: edit.sequenceNumber });
}

// A mounted panel dequeues its own edit, because it receives the acknowledgement together with its new cells.
function canDiscardEdit({ panel, cell, sequenceNumber, unmountedAttempts }, acknowledgedNumber) {
  if (cell.isRemoved && !sequenceNumber) return true;
  return !panel.isMounted && (sequenceNumber <= acknowledgedNumber || unmountedAttempts > MAX_UNMOUNTED_ATTEMPTS);
}

// Clicks on these elements wait for the queue. Otherwise undo, a download, a tab or a page link would act on a
// scenario that lacks the queued edits.
const DEFERRED_CLICK_SELECTOR =
  ".st-key-toolbar button, [data-download], [data-open-frame], .st-key-navigation a, [role=tab]";
const DRAIN_TIMEOUT_MS = 15000;
let isReplayingClick = false;

async function deferClick(event) {
  const target = event.target.closest?.(DEFERRED_CLICK_SELECTOR);
  if (!target || !queue.length || isReplayingClick || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.stopImmediatePropagation();
  if (event.type !== "click") return;
  event.preventDefault();
  await waitForEmptyQueue();
  isReplayingClick = true;
  target.click();
  isReplayingClick = false;
}

/** Resolve when the queue is empty, or after DRAIN_TIMEOUT_MS. */
export async function waitForEmptyQueue() {
  const deadline = performance.now() + DRAIN_TIMEOUT_MS;
  while (queue.length && performance.now() < deadline) {
    await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
  }
}

// Streamlit's tabs activate on press rather than on click, so the press events are intercepted too.
for (const type of ["pointerdown", "mousedown", "click"]) addEventListener(type, deferClick, true);
addEventListener("beforeunload", (event) => {
  if (queue.length) event.preventDefault();
});
