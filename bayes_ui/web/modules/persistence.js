// Stores the user's work (a scenario with its undo history and tables) in the browser, and restores it to a server
// that does not have it. session/browser_tab.py is the server side of this protocol.
import * as database from "./database.js";
import { enqueueReplyMerge, findOpenStudy, listenForReplies } from "./expert-replies.js";
import { renderPersistenceBar } from "./persistence-bar.js";
import { connection, generateId, sendRequest } from "./server.js";
import { navigationType, saveTabState, tabState } from "./tab-storage.js";

/**
 * What the server sends on each run. If `state` is not empty, it also has the fields `parts`, `title`,
 * `invitations`, `own` and `saved` of a TabWork (see tab-storage.js).
 * @typedef {object} ServerSnapshot
 * @property {string} visit The token that identifies this tab. It changes when the server starts a new session.
 * @property {string} ticket The ID of the last restore request that the server applied.
 * @property {boolean} resting Whether the server has evicted this tab's work from memory.
 * @property {number} idle The idle time in seconds after which the server may evict the work.
 * @property {string} work The work ID.
 * @property {string} state The serialized undo history, or "" if there is nothing to store.
 */

const RESTORE_RETRY_INTERVAL_MS = 2500;
const TOUCH_PARTS_INTERVAL_MS = 3600e3;
// User input triggers an eviction check once this fraction of the server's idle timeout has elapsed.
const EVICTION_CHECK_FRACTION = 0.8;
const ERROR_MESSAGES = {
  tabWriteFailed: "This browser will not store your work, so a reload would lose it. Save it as a file.",
  partWriteFailed:
    "This browser would not store the rows, so a reload will ask for the file again. The rest will come back.",
  partTooLarge:
    "These rows are too many for the browser to keep, so a reload will ask for the file again. " +
    "The rest will come back.",
  persistFailed: "This browser will not keep your work after the tab closes. Save it as a file.",
  serverFull:
    "The server's memory for uploads is full. Your work is safe in this tab, and will be sent when there is room.",
  serverUnreachable: "The server does not answer. Your work is safe in this tab, and will be sent when it does.",
};

const status = {
  // This is `{ work, hidesPage, requestId }` while a restore is in progress.
  activeRestore: null,
  pendingTaskCount: 0,
  persistedRecords: [],
  // This maps an operation (`tab`, `parts`, `persist` or `restore`) to its error message, or to null.
  errors: {},
  isDeletingAll: false,
  isReloading: false,
  // This is the study in another tab that the expert's reply in this tab belongs to.
  openStudy: null,
};
let snapshot;
let requestRerun;
let reply;
// This identifies the session and parts of the last part sync. Null forces another sync on the next run.
let syncedPartsKey;
let storageQueue = Promise.resolve();

const listPersistedWorkOrEmpty = () => database.listPersistedWork().catch(() => []);

function isLinkToOtherWork() {
  const query = new URLSearchParams(location.search);
  return query.has("open") || ![null, tabState.current?.address].includes(query.get("s"));
}

/**
 * Handle one run of the page: store the server's work in the browser, or restore the browser's work to the server.
 * @param {ServerSnapshot} newSnapshot
 * @param {string | undefined} scenarioLink The `s` query parameter that encodes the scenario.
 * @param {() => void} rerunCallback Makes the server run the page again.
 * @param {?{invitation: string, link: string}} openedReply The expert's reply that this tab was opened with.
 * @returns {boolean} Whether the page that the server rendered shows this tab's work.
 */
export function synchronizeWork(newSnapshot, scenarioLink, rerunCallback, openedReply) {
  const isFirstRun = !snapshot;
  const isNewSession = newSnapshot.visit !== connection.token;
  snapshot = newSnapshot;
  requestRerun = rerunCallback;
  reply = openedReply;
  connection.token = snapshot.visit;
  connection.lastResponseTime = Date.now();
  if (status.isDeletingAll) return false;
  if (isFirstRun) initializePersistence();
  const opensOtherWork = isFirstRun && navigationType === "navigate" && isLinkToOtherWork();
  const isEvicted = snapshot.resting;
  if (status.activeRestore?.requestId === snapshot.ticket && !isEvicted) {
    status.activeRestore = null;
  } else if (isNewSession && tabState.current && !opensOtherWork) {
    restoreWork(status.activeRestore?.work ?? tabState.current, { hidesPage: true });
  } else if (isEvicted && !status.activeRestore) {
    restoreWork(tabState.current, { hidesPage: true });
  }
  if (!status.activeRestore) storeSnapshot(scenarioLink);
  renderStatus();
  return !status.activeRestore;
}

function initializePersistence() {
  enqueueStorageTask(() => database.deleteExpiredParts().catch(() => {}));
  for (const type of ["pointermove", "pointerdown", "keydown", "focus"]) {
    addEventListener(type, handleUserActivity, true);
  }
  addEventListener("beforeunload", warnIfUnsaved);
  // Another tab may have deleted this tab's persisted record while this tab was in the background.
  addEventListener("focus", () => {
    if (tabState.current?.keep) enqueueStorageTask(() => persistWork(tabState.current));
  });
  listenForReplies(() => (status.activeRestore ? null : tabState.current));
  if (reply) {
    findOpenStudy(reply, (study) => {
      status.openStudy = study;
      renderStatus();
    });
  }
  // The parts of a tab that stays open for weeks must not expire.
  setInterval(() => {
    if (tabState.current) database.touchPartsAndListMissing(tabState.current.parts).catch(() => {});
  }, TOUCH_PARTS_INTERVAL_MS);
}

// Runs `task` after all earlier storage tasks, and then reloads the persisted records and renders the status.
function enqueueStorageTask(task) {
  status.pendingTaskCount++;
  storageQueue = storageQueue.then(task).then(async () => {
    status.persistedRecords = await listPersistedWorkOrEmpty();
    status.pendingTaskCount--;
    renderStatus();
  });
}

function storeSnapshot(scenarioLink) {
  const { work: workId, state, parts, title, own, saved, invitations } = snapshot;
  const previousWork = tabState.current;
  if (previousWork && previousWork.work !== workId) {
    if (previousWork.own && !previousWork.keep) tabState.earlier.push(previousWork);
    tabState.current = null;
  }
  if (state) {
    const fields = { work: workId, state, parts, title, own, saved, invitations, address: scenarioLink };
    tabState.current = Object.assign(tabState.current ?? {}, fields);
  }
  const isTabStateSaved = saveTabState();
  status.errors.tab = !isTabStateSaved && own ? ERROR_MESSAGES.tabWriteFailed : null;
  const currentWork = tabState.current;
  const partsKey = `${connection.token} ${parts}`;
  if (currentWork && partsKey !== syncedPartsKey) enqueueStorageTask(() => storeParts(currentWork));
  syncedPartsKey = partsKey;
  if (currentWork?.keep && currentWork.keptState !== state) enqueueStorageTask(() => persistWork(currentWork));
}

// Downloads the parts that IndexedDB lacks, and then confirms them so that the server may evict its copies.
async function storeParts({ parts }) {
  status.errors.parts = null;
  if (!parts.length) return;
  try {
    const missingLabels = await database.touchPartsAndListMissing(parts);
    // The newest part is stored first, because the storage quota may not fit all of them.
    for (const label of missingLabels.reverse()) {
      const response = await sendRequest(`part/${label}`);
      await database.putPart(label, await response.blob());
    }
    await sendRequest("held", parts.join(" "));
  } catch (error) {
    const isTransient = error instanceof TypeError || [404, 410].includes(error.status);
    if (isTransient) syncedPartsKey = null;
    status.errors.parts = error.status === 413 ? ERROR_MESSAGES.partTooLarge : ERROR_MESSAGES.partWriteFailed;
  }
}

// Copies `tabWork` to IndexedDB, so that it outlives the tab.
async function persistWork(tabWork) {
  const { work, state, parts, title, invitations, id = generateId(), stamp: expectedRevision } = tabWork;
  const hasRecord = (await listPersistedWorkOrEmpty()).some((record) => record.id === id);
  if (hasRecord && tabWork.keptState === state) return;
  try {
    const record = { id, work, state, parts, title, invitations, stamp: generateId(), time: Date.now() };
    const storedRecord = await database.putPersistedWork(record, expectedRevision, generateId());
    tabWork.keep = Boolean(storedRecord);
    tabWork.id = storedRecord?.id;
    tabWork.stamp = storedRecord?.stamp;
    tabWork.keptState = storedRecord?.state;
    status.errors.persist = null;
  } catch {
    tabWork.keep = false;
    status.errors.persist = ERROR_MESSAGES.persistFailed;
  }
  saveTabState();
}

// Skips a part that is missing or too large. The rest of the work is restored, and the app asks for the file.
async function uploadPart(label) {
  const blob = await database.getPart(label).catch(() => null);
  if (!blob) return;
  try {
    await sendRequest(`part/${label}`, blob);
  } catch (error) {
    if (error.status !== 413) throw error;
  }
}

// Uploads `work`, and retries until a snapshot echoes the request ID or another restore replaces this one.
// `hidesPage` hides the page in the meantime, for cases where it shows different work.
async function restoreWork(work, { hidesPage }) {
  const restore = { work, hidesPage, requestId: generateId() };
  status.activeRestore = restore;
  const pendingLabels = new Set(work?.parts);
  let isStateUploaded = false;
  renderStatus();
  while (status.activeRestore === restore) {
    try {
      for (const label of pendingLabels) {
        await uploadPart(label);
        pendingLabels.delete(label);
      }
      if (!isStateUploaded) await sendRequest(`work/${restore.requestId}`, work?.state ?? "");
      isStateUploaded = true;
      syncedPartsKey = null;
      status.errors.restore = null;
      requestRerun();
    } catch (error) {
      const isServerFull = error.status === 503 && error.message.includes("uploads");
      status.errors.restore = isServerFull ? ERROR_MESSAGES.serverFull : ERROR_MESSAGES.serverUnreachable;
      renderStatus();
    }
    await new Promise((resolve) => setTimeout(resolve, RESTORE_RETRY_INTERVAL_MS));
  }
}

// The server evicts an idle tab's work. Checking on the first input event starts the restore before any click.
async function handleUserActivity(event) {
  status.isReloading = event.key === "F5" || (event.key === "r" && (event.ctrlKey || event.metaKey));
  const checkDelayMs = EVICTION_CHECK_FRACTION * 1000 * snapshot.idle;
  if (status.activeRestore || Date.now() < connection.lastResponseTime + checkDelayMs) return;
  connection.lastResponseTime = Date.now();
  const isEvicted = await sendRequest("resting", "").then(
    (response) => response.json(),
    () => false,
  );
  if (isEvicted && !status.activeRestore) restoreWork(tabState.current, { hidesPage: false });
}

// Returns whether IndexedDB is confirmed to contain the current state of `work` and all of its parts.
function isPersisted(work) {
  const hasCurrentRecord = status.persistedRecords.some(({ id, state }) => id === work.id && state === work.state);
  return Boolean(work.keep) && hasCurrentRecord && !status.pendingTaskCount && !status.errors.parts;
}

function warnIfUnsaved(event) {
  const isSafeToClose = (work) => !work?.own || work.saved || isPersisted(work);
  const survivesReload = !status.pendingTaskCount && !status.errors.parts && !status.errors.tab;
  if (status.isDeletingAll || (status.isReloading && survivesReload)) return;
  const hasUnsavedWork = ![tabState.current, ...tabState.earlier].every(isSafeToClose);
  if (hasUnsavedWork || (status.pendingTaskCount > 0 && tabState.current?.own)) event.preventDefault();
}

function setPersistenceConsent(shouldPersist) {
  const currentWork = Object.assign(tabState.current, { keep: shouldPersist, asked: true });
  saveTabState();
  if (shouldPersist) navigator.storage?.persist?.();
  enqueueStorageTask(async () => {
    if (shouldPersist) await persistWork(currentWork);
  });
  renderStatus();
}

// `work` is either a PersistedWork, which has an `id`, or an entry of `tabState.earlier`.
function openWork(work) {
  const previousWork = tabState.current;
  tabState.earlier = tabState.earlier.filter((earlierWork) => earlierWork !== work);
  if (previousWork?.own && !previousWork.keep) tabState.earlier.push(previousWork);
  tabState.current = work.id ? { ...work, keep: true, asked: true, own: true, keptState: work.state } : work;
  saveTabState();
  restoreWork(tabState.current, { hidesPage: true });
}

function mergeReply(studyWork) {
  const { link } = reply;
  // The current work is the reply itself. Clearing it prevents openWork from listing it as restorable.
  tabState.current = null;
  openWork(studyWork);
  enqueueReplyMerge(link);
}

function deleteWork(work) {
  if (!confirm(`Remove “${work.title}” from this computer? This cannot be undone.`)) return;
  tabState.earlier = tabState.earlier.filter((earlierWork) => earlierWork !== work);
  saveTabState();
  // Work that was opened in two tabs has two records with the same work ID, which reference the same parts.
  const allWork = [tabState.current, ...tabState.earlier, ...status.persistedRecords];
  const sharesParts = allWork.some((otherWork) => otherWork !== work && otherWork?.work === work.work);
  enqueueStorageTask(() => {
    const recordIds = work.id ? [work.id] : [];
    const workIds = sharesParts ? [] : [work.work];
    return database.deleteWork(recordIds, workIds).catch(() => {});
  });
}

async function deleteAllWork() {
  if (!confirm("Remove this tab's work, and all that is kept on this computer? This cannot be undone.")) return;
  status.isDeletingAll = true;
  await storageQueue;
  const records = await listPersistedWorkOrEmpty();
  const recordIds = records.map((record) => record.id);
  const workIds = [tabState.current, ...tabState.earlier, ...records].filter(Boolean).map(({ work }) => work);
  await database.deleteWork(recordIds, workIds).catch(() => {});
  tabState.current = null;
  tabState.earlier = [];
  saveTabState();
  await sendRequest("forget", "").catch(() => {});
  location.replace(new URL("../..", import.meta.url));
}

function getStorageStatus() {
  if (!tabState.current?.keep) return "tabOnly";
  if (isPersisted(tabState.current)) return "persisted";
  return status.pendingTaskCount > 0 ? "writing" : "partial";
}

function renderStatus() {
  const isRestoring = Boolean(status.activeRestore);
  const { classList } = document.documentElement;
  classList.toggle("restoring", isRestoring);
  classList.toggle("ready", !status.activeRestore?.hidesPage);
  classList.toggle("storing", status.pendingTaskCount > 0);
  const otherRecords = status.persistedRecords
    .filter((record) => record.id !== tabState.current?.id)
    .sort((first, second) => second.time - first.time);
  const viewState = {
    currentWork: tabState.current,
    restorableWork: [...tabState.earlier, ...otherRecords],
    errorMessages: Object.values(status.errors).filter(Boolean),
    isRestoring,
    storageStatus: getStorageStatus(),
    reply,
    openStudy: status.openStudy,
  };
  renderPersistenceBar(viewState, { setPersistenceConsent, openWork, mergeReply, deleteWork, deleteAllWork });
}
