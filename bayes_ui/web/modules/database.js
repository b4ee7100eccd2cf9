// Access to this browser's IndexedDB database, which has three object stores:
// - "parts" maps a part's label to its blob. A part is an encrypted table.
// - "used" maps a part's label to the last time at which a tab referenced it.
// - "kept" maps an ID to a PersistedWork. No other store contains a decryption key.

/**
 * Work that outlives its tab, because the user chose to persist it. The field names are a storage format.
 * @typedef {object} PersistedWork
 * @property {string} id The record's key in the "kept" store.
 * @property {string} work The work ID, which is the prefix of each of its part labels.
 * @property {string} state The serialized undo history, without tables but with their decryption key.
 * @property {string[]} parts The labels of the parts that `state` references.
 * @property {string} title The data source and formula, for display.
 * @property {string[]} [invitations] The invitation keys of the study's experts. Format 2 has none.
 * @property {string} stamp A random revision ID, which changes on each write.
 * @property {number} time The time of the last write, in milliseconds since the epoch.
 */

const STORE_NAMES = ["parts", "used", "kept"];
const UNUSED_PART_TTL_MS = 14 * 24 * 3600e3;

const awaitRequest = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

// Calls `operation` with the object stores, and returns its result once the transaction has committed.
async function runTransaction(operation) {
  const openRequest = indexedDB.open("bayes-lab", 1);
  openRequest.onupgradeneeded = () => {
    for (const name of STORE_NAMES) openRequest.result.createObjectStore(name);
  };
  const database = await awaitRequest(openRequest);
  try {
    const transaction = database.transaction([...database.objectStoreNames], "readwrite");
    const committed = new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
    const stores = {
      partStore: transaction.objectStore("parts"),
      lastUsedStore: transaction.objectStore("used"),
      workStore: transaction.objectStore("kept"),
    };
    const [result] = await Promise.all([operation(stores), committed]);
    return result;
  } finally {
    database.close();
  }
}

/** Return the blob that is stored under `label`, or undefined. */
export const getPart = (label) => runTransaction(({ partStore }) => awaitRequest(partStore.get(label)));

/** Store `blob` under `label`. */
export const putPart = (label, blob) => runTransaction(({ partStore }) => partStore.put(blob, label));

/** Set the last-used time of each of `labels` to now, and return the labels that have no stored blob. */
export const touchPartsAndListMissing = (labels) =>
  runTransaction(async ({ partStore, lastUsedStore }) => {
    for (const label of labels) lastUsedStore.put(Date.now(), label);
    const storedLabels = await awaitRequest(partStore.getAllKeys());
    return labels.filter((label) => !storedLabels.includes(label));
  });

/** Return every PersistedWork record. */
export const listPersistedWork = () => runTransaction(({ workStore }) => awaitRequest(workStore.getAll()));

/**
 * Store `record` with optimistic concurrency control, and return it as stored. If another tab has written it
 * since `expectedRevision`, store it under `forkId` so that both versions survive. If another tab has deleted
 * it, store nothing and return null.
 */
export const putPersistedWork = (record, expectedRevision, forkId) =>
  runTransaction(async ({ workStore }) => {
    const existingRecord = await awaitRequest(workStore.get(record.id));
    if (expectedRevision && !existingRecord) return null;
    const hasConflict = Boolean(existingRecord) && existingRecord.stamp !== expectedRevision;
    const newRecord = hasConflict ? { ...record, id: forkId } : record;
    workStore.put(newRecord, newRecord.id);
    return newRecord;
  });

/** Delete the PersistedWork records in `recordIds`, and each part whose label starts with one of `workIds`. */
export const deleteWork = (recordIds, workIds) =>
  runTransaction(({ partStore, lastUsedStore, workStore }) => {
    for (const recordId of recordIds) workStore.delete(recordId);
    for (const workId of workIds) {
      const labelRange = IDBKeyRange.bound(workId, `${workId}~`);
      partStore.delete(labelRange);
      lastUsedStore.delete(labelRange);
    }
  });

/** Delete expired parts that no PersistedWork references. Their decryption keys were lost with their tabs. */
export const deleteExpiredParts = () =>
  runTransaction(async ({ partStore, lastUsedStore, workStore }) => {
    const requests = [lastUsedStore.getAllKeys(), lastUsedStore.getAll(), workStore.getAll()];
    const [labels, lastUsedTimes, records] = await Promise.all(requests.map(awaitRequest));
    const referencedLabels = records.flatMap((record) => record.parts);
    for (const [index, label] of labels.entries()) {
      const isExpired = lastUsedTimes[index] < Date.now() - UNUSED_PART_TTL_MS;
      if (isExpired && !referencedLabels.includes(label)) {
        partStore.delete(label);
        lastUsedStore.delete(label);
      }
    }
  });
