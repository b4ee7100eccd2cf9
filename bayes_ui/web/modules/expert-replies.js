// Forwards an expert's reply from the tab that opened its link to the tab that has the inviting study.
// The reply's tab broadcasts "find", and the study's tab responds with "found". When the user confirms, the
// reply's tab sends "merge", and the study's tab responds with "received". `replyTab` and `studyTab` are tab IDs.
import { enqueueEdit } from "./edit-queue.js";
import { generateId } from "./server.js";

// A BroadcastChannel reaches only same-origin tabs in this browser.
const channel = new BroadcastChannel("bayes-lab replies");
const tabId = generateId();
// The server registers the "reply" handler under this panel key, although no such panel is rendered.
const SHELL_PANEL = { key: "shell", isMounted: false };

/** Queue an edit that merges the reply encoded in `link` into this tab's study. */
export const enqueueReplyMerge = (link) => enqueueEdit(SHELL_PANEL, { id: "reply" }, link);

/** Respond to other tabs whose reply matches one of the `invitations` of the work that `getWork` returns. */
export function listenForReplies(getWork) {
  channel.addEventListener("message", ({ data: message }) => {
    const work = getWork();
    if (!work?.invitations?.includes(message.invitation)) return;
    if (message.type === "find") {
      channel.postMessage({ type: "found", studyTab: tabId, replyTab: message.replyTab, title: work.title });
    }
    if (message.type === "merge" && message.studyTab === tabId) {
      enqueueReplyMerge(message.link);
      channel.postMessage({ type: "received", replyTab: message.replyTab, title: work.title });
    }
  });
}

/**
 * Search the other tabs for the study that issued `invitation`. Call `onChange` with `{ title, merge }` when one
 * is found, and with `{ title, isReceived: true }` when it has received the reply that `merge()` sent.
 */
export function findOpenStudy({ invitation, link }, onChange) {
  channel.addEventListener("message", ({ data: { type, replyTab, studyTab, title } }) => {
    if (replyTab !== tabId) return;
    const merge = () => channel.postMessage({ type: "merge", invitation, link, studyTab, replyTab });
    if (type === "found") onChange({ title, merge });
    if (type === "received") onChange({ title, isReceived: true });
  });
  channel.postMessage({ type: "find", invitation, replyTab: tabId });
}
