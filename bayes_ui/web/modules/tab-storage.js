// Stores this tab's state in sessionStorage, and discards it if a closed tab is reopened.

/**
 * The JSON value in sessionStorage. The field names are a storage format.
 * @typedef {object} TabState
 * @property {?TabWork} current The work that is open.
 * @property {TabWork[]} earlier The user's unpersisted work that a link or other work has replaced.
 * @property {?{time: number, steps?: number}} left The time of the page's unload, or null while it is open.
 *   Only format 2 wrote `steps`, the value of `history.length`.
 */

/**
 * Work in a tab. It also has the fields `work`, `state`, `parts`, `title` and `invitations` of a PersistedWork
 * (see database.js), and that record's `id` and `stamp` once it is persisted.
 * @typedef {object} TabWork
 * @property {boolean} own Whether the user has changed more than the numbers of a link or an example.
 * @property {boolean} [saved] Whether its current scenario has been saved as a file.
 * @property {string} [address] The `s` query parameter that encodes its scenario.
 * @property {boolean} [asked] Whether the user has responded to the consent prompt.
 * @property {boolean} [keep] Whether the user has consented to persisting it in IndexedDB.
 * @property {string} [keptState] The `state` that was last persisted.
 */

const STORAGE_KEY = "bayes-lab";
const WINDOW_NAME = "bayes-lab";
const REOPEN_GRACE_PERIOD_MS = 60e3;

/** How the page was loaded: "navigate", "reload" or "back_forward". */
export const navigationType = performance.getEntriesByType("navigation")[0]?.type ?? "navigate";

// Browsers restore sessionStorage when a closed tab is reopened, possibly by another person, and report that as
// "back_forward". Two signals distinguish a real Back navigation. Chromium restores `window.name` only on Back.
// Firefox restores it in neither case, but has a non-null `navigation.activation` only on Back.
function isSameTab() {
  if (navigationType !== "back_forward" || document.wasDiscarded || window.name === WINDOW_NAME) return true;
  const isFirefox = "mozInnerScreenX" in window;
  return isFirefox && window.navigation?.activation !== null;
}

function wasTabReopened({ left: unloadRecord }) {
  if (!unloadRecord || Date.now() <= unloadRecord.time + REOPEN_GRACE_PERIOD_MS) return false;
  // Format 2 did not set `window.name`, so its stored history length must also match.
  return !isSameTab() && (unloadRecord.steps ?? history.length) === history.length;
}

function loadTabState() {
  try {
    const storedState = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
    return storedState && !wasTabReopened(storedState) ? storedState : {};
  } catch {
    return {};
  }
}

/** This tab's TabState. Call saveTabState after modifying it. */
export const tabState = { current: null, earlier: [], ...loadTabState(), left: null };

/** Write `tabState` to sessionStorage, and return whether the write succeeded. */
export function saveTabState() {
  try {
    if (tabState.current || tabState.earlier.length) sessionStorage.setItem(STORAGE_KEY, JSON.stringify(tabState));
    else sessionStorage.removeItem(STORAGE_KEY);
    return true;
  } catch {
    // The previous value is removed, so that a reload cannot restore stale work as if it were current.
    try {
      sessionStorage.removeItem(STORAGE_KEY);
    } catch {
      // The browser blocks sessionStorage entirely, so no stale value can be read either.
    }
    return false;
  }
}

function setUnloadRecord(unloadRecord) {
  if (tabState.left === unloadRecord) return;
  tabState.left = unloadRecord;
  saveTabState();
}

window.name = WINDOW_NAME;
saveTabState();
// "beforeunload" is necessary because Firefox saves a closing tab's storage before "pagehide".
for (const type of ["beforeunload", "pagehide"]) addEventListener(type, () => setUnloadRecord({ time: Date.now() }));
// These events show that the user has cancelled the unload or returned to the page.
for (const type of ["pageshow", "pointerdown", "keydown"]) addEventListener(type, () => setUnloadRecord(null), true);
