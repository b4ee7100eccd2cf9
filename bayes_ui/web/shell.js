// The invisible component on every page. It synchronizes the URL with the scenario without adding history entries,
// reports the window size, handles presentation keys, and exposes `bayesShell.send` for messages to Python.
// Streamlit sends this file on every run, so most of the code is in modules/, which is fetched once.
const POLL_INTERVAL_MS = 500;
const SLIDER_STEPS_PER_KEY = 4;

const shell = (window.bayesShell ??= {});
const importModule = (name) => import(new URL(`_bayes/modules/${name}.js`, location.href).href);
const requestRerun = () => shell.send("wake", true);

function updateUrl() {
  if (!shell.query) return;
  const url = new URL(location.href);
  url.search = new URLSearchParams(shell.query);
  if (url.href !== location.href) history.replaceState(history.state, "", url);
}

function reportWindowSize() {
  const { presenting, size } = shell.data;
  if (presenting && String(size) !== String([innerWidth, innerHeight])) shell.send("size", [innerWidth, innerHeight]);
}

// Escape leaves presentation mode, and navigation keys move Explore's main slider. Lessons handle their own keys.
function handlePresentationKey(event) {
  const range = document.querySelector(".main-control input[type=range]");
  if (event.key === "Escape" && event.type === "keydown" && shell.data.presenting) shell.send("leave", true);
  if (!range) return;
  const direction = shell.getKeyDirection?.(event);
  if (!direction) return;
  event.preventDefault();
  range.dispatchEvent(new KeyboardEvent(event.type));
  if (event.type === "keyup") return;
  range.stepUp(SLIDER_STEPS_PER_KEY * direction);
  range.dispatchEvent(new Event("input", { bubbles: true }));
}

function closeGlossary({ target }) {
  if (!target.closest(".glossary")) document.querySelector(".glossary")?.removeAttribute("open");
}

async function synchronizeWorkAndUrl() {
  const persistence = await shell.persistenceModule;
  const { query, keeping: snapshot, reply } = shell.data;
  if (persistence.synchronizeWork(snapshot, query.s, requestRerun, reply)) shell.query = query;
  updateUrl();
}

function hasStoredWork() {
  try {
    return Boolean(sessionStorage.getItem("bayes-lab"));
  } catch {
    return false;
  }
}

function initializeShell() {
  importModule("downloads");
  importModule("edit-queue");
  importModule("lesson-player").then(({ getKeyDirection }) => Object.assign(shell, { getKeyDirection }));
  // If the tab has stored work, the page stays hidden until persistence.js confirms that it shows that work.
  document.documentElement.classList.toggle("ready", !hasStoredWork());
  // Streamlit drops the query string on a page change without firing an event, and Back restores an older one.
  setInterval(() => {
    updateUrl();
    reportWindowSize();
  }, POLL_INTERVAL_MS);
  addEventListener("popstate", updateUrl);
  // A restarted server has no frames for this page until it has run the page's script.
  const app = document.querySelector("[data-test-connection-state]");
  const rerunIfConnected = () => {
    if (app.dataset.testConnectionState === "CONNECTED") requestRerun();
  };
  new MutationObserver(rerunIfConnected).observe(app, { attributeFilter: ["data-test-connection-state"] });
  addEventListener("click", closeGlossary);
  addEventListener("keydown", handlePresentationKey);
  addEventListener("keyup", handlePresentationKey);
}

// A page cannot unload its modules, and stale ones would not store further edits. The reload restores the work.
function reloadAfterUpgrade() {
  // persistence.js takes this key to mean a reload, and so does not warn about leaving work that will come back.
  dispatchEvent(new KeyboardEvent("keydown", { key: "F5" }));
  location.reload();
}

/** Handle one run of the page. `data` is UTF-8 JSON from layout/page_shell.py. */
export default function updateShell({ data, setTriggerValue }) {
  const isFirstRun = !shell.data;
  const runData = JSON.parse(new TextDecoder().decode(data));
  if (!isFirstRun && runData.scriptsDigest !== shell.data.scriptsDigest) {
    reloadAfterUpgrade();
    return;
  }
  shell.data = runData;
  shell.send = setTriggerValue;
  shell.persistenceModule ??= importModule("persistence");
  synchronizeWorkAndUrl();
  reportWindowSize();
  if (isFirstRun) initializeShell();
}
