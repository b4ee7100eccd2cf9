// The init script of every page that harness.py drives. It tracks the page's pending work, so that a test waits
// for events and not for a fixed time. Tests may set `window.onSend` and `window.asleep`, and use `window.socket`.
(() => {
  // These are field numbers and enum values of Streamlit's protobuf messages.
  const BACK_MESSAGE = { rerunScript: 11 };
  const CLIENT_STATE = { fragmentId: 5, isAutoRerun: 6 };
  const FORWARD_MESSAGE = { newSession: 4, scriptFinished: 6 };
  const FINISH_STATUS = { earlyForRerun: 2, fragmentRun: 3 };

  // A timer up to this delay defers work, such as a debounced resize. A longer one is a retry or an expiry.
  const MAX_TRACKED_DELAY_MS = 250;
  // The server may answer overlapping rerun requests with one run, and no message says whether it has.
  const COALESCED_RERUN_TIMEOUT_MS = 1500;
  const POLL_INTERVAL_MS = 15;

  const nativeSetTimeout = setTimeout.bind(window);
  const nativeRequestAnimationFrame = requestAnimationFrame.bind(window);
  const pendingTimers = new Map();
  const pendingAnimationFrames = new Map();
  const loadedFileNames = new Set();
  let requestCount = 0;
  let completedCallbackCount = 0;
  // This is null, "selected" or "sent". An upload ends with the rerun request that reports it to the script.
  let uploadState = null;
  let runTracker;

  /** Return a Map from field number to value (a number or a Uint8Array) for the top level of a protobuf message. */
  function decodeFields(bytes) {
    const fields = new Map();
    let offset = 0;
    const readVarint = () => {
      let value = 0;
      for (let scale = 1; ; scale *= 128) {
        const byte = bytes[offset++];
        value += (byte & 127) * scale;
        if (!(byte & 128)) return value;
      }
    };
    const readBytes = (length) => bytes.subarray(offset, (offset += length));
    const readersByWireType = {
      0: readVarint,
      1: () => readBytes(8),
      2: () => readBytes(readVarint()),
      5: () => readBytes(4),
    };
    while (offset < bytes.length) {
      const tag = readVarint();
      fields.set(tag >> 3, readersByWireType[tag & 7]());
    }
    return fields;
  }

  /** Matches the rerun requests on one socket with the script runs that answer them. */
  class RunTracker {
    unansweredCount = 0;
    isRunning = false;
    isRestarting = false;
    isFragmentRequested = false;
    hasStartedSinceRequest = false;
    deadline = Infinity;

    recordRequest(clientState) {
      // A progress bar requests automatic reruns for as long as its job lasts.
      if (clientState.get(CLIENT_STATE.isAutoRerun)) return;
      this.unansweredCount++;
      this.isFragmentRequested = clientState.get(CLIENT_STATE.fragmentId)?.length > 0;
      this.hasStartedSinceRequest = false;
      this.deadline = Infinity;
    }

    recordStart() {
      // A run that a later request supersedes sends no script_finished.
      if (this.isRunning && !this.isRestarting && this.unansweredCount > 1) this.unansweredCount--;
      this.isRunning = this.hasStartedSinceRequest = true;
      this.isRestarting = false;
    }

    recordFinish(status) {
      this.isRunning = this.isRestarting = status === FINISH_STATUS.earlyForRerun;
      if (this.isRunning || (status === FINISH_STATUS.fragmentRun && !this.isFragmentRequested)) return;
      if (this.unansweredCount > (this.hasStartedSinceRequest ? 0 : 1)) this.unansweredCount--;
      if (this.hasStartedSinceRequest) this.deadline = performance.now() + COALESCED_RERUN_TIMEOUT_MS;
    }

    isBusy() {
      if (!this.isRunning && performance.now() > this.deadline) this.unansweredCount = 0;
      return this.isRunning || this.unansweredCount > 0;
    }
  }

  window.WebSocket = class extends WebSocket {
    #runTracker = new RunTracker();

    constructor(url, ...rest) {
      super(window.asleep ? `${url}/nowhere` : url, ...rest);
      window.socket = this;
      runTracker = this.#runTracker;
      this.addEventListener("message", ({ data }) => {
        const fields = decodeFields(new Uint8Array(data));
        const finishStatus = fields.get(FORWARD_MESSAGE.scriptFinished);
        if (fields.has(FORWARD_MESSAGE.newSession)) this.#runTracker.recordStart();
        if (finishStatus !== undefined) this.#runTracker.recordFinish(finishStatus);
        completedCallbackCount++;
      });
    }

    send(data) {
      const clientState = decodeFields(data).get(BACK_MESSAGE.rerunScript);
      if (clientState) this.#runTracker.recordRequest(decodeFields(clientState));
      if (clientState && uploadState === "sent") uploadState = null;
      window.onSend?.();
      super.send(data);
    }
  };

  function finishRequest() {
    requestCount--;
    completedCallbackCount++;
  }

  function trackRequests(owner, methodName) {
    const method = owner[methodName];
    owner[methodName] = function (...args) {
      requestCount++;
      return method.apply(this, args).finally(finishRequest);
    };
  }

  function trackCallbacks(scheduleName, cancelName, pendingCallbacks) {
    const [schedule, cancel] = [window[scheduleName], window[cancelName]];
    window[scheduleName] = (callback, ...rest) => {
      if (typeof callback !== "function" || rest[0] > MAX_TRACKED_DELAY_MS) return schedule(callback, ...rest);
      const runCallback = (...args) => {
        pendingCallbacks.delete(id);
        completedCallbackCount++;
        callback(...args);
      };
      const id = schedule(runCallback, ...rest);
      pendingCallbacks.set(id, callback);
      return id;
    };
    window[cancelName] = (id) => {
      pendingCallbacks.delete(id);
      cancel(id);
    };
  }

  trackRequests(window, "fetch");
  for (const methodName of ["json", "blob", "text"]) trackRequests(Response.prototype, methodName);
  trackCallbacks("setTimeout", "clearTimeout", pendingTimers);
  trackCallbacks("requestAnimationFrame", "cancelAnimationFrame", pendingAnimationFrames);

  // Streamlit uploads files with XMLHttpRequest.
  const nativeSend = XMLHttpRequest.prototype.send;
  XMLHttpRequest.prototype.send = function (body) {
    requestCount++;
    this.addEventListener("loadend", finishRequest);
    if (body instanceof FormData) {
      this.addEventListener("readystatechange", () => {
        if (this.readyState === this.DONE) uploadState = this.status >= 200 && this.status < 300 ? "sent" : null;
      });
    }
    nativeSend.call(this, body);
  };
  const recordFileSelection = ({ target }) => {
    if (target.type === "file" && target.files.length) uploadState = "selected";
  };
  addEventListener("change", recordFileSelection, true);

  new PerformanceObserver((entries) => {
    for (const { name } of entries.getEntries()) loadedFileNames.add(name.split("/").at(-1));
  }).observe({ type: "resource" });

  const find = (selector) => document.querySelector(selector);
  const findAll = (selector) => [...document.querySelectorAll(selector)];

  function getShellBusyReason() {
    const shell = window.bayesShell;
    const hasModules = shell?.getKeyDirection && loadedFileNames.has("downloads.js");
    if (!hasModules || !window.bayesPersistenceBar?.className) return "the shell's modules are loading";
    const root = document.documentElement;
    if (!root.matches(".ready:not(.restoring, .storing, .unsent)")) return `<html> has class "${root.className}"`;
    // The shell polls for these two conditions.
    if (shell.query && location.search.slice(1) !== String(new URLSearchParams(shell.query))) {
      return "the URL is stale";
    }
    if (shell.data.presenting && String(shell.data.size) !== String([innerWidth, innerHeight])) {
      return "the window size is unreported";
    }
    return null;
  }

  // A component or a chart imports its modules after the run has finished.
  function getRenderBusyReason() {
    if (find("[data-testid=stSkeleton]")) return "an element is loading";
    const isMounted = (component) => component.closest(".st-key-shell") || component.querySelector(".panel, a");
    if (!findAll("[data-testid=stBidiComponentRegular]").every(isMounted)) return "a component is not mounted";
    const isRendered = (chart) => chart.querySelector("svg, canvas");
    return findAll("[data-testid=stVegaLiteChart]").every(isRendered) ? null : "a chart is not rendered";
  }

  /** Return a description of some pending work, or null. `heldRequestCount` requests may stay pending. */
  function getBusyReason(heldRequestCount) {
    if (!runTracker || runTracker.isBusy()) return `a rerun is pending: ${JSON.stringify(runTracker)}`;
    if (uploadState) return `an upload is ${uploadState}`;
    if (requestCount > (heldRequestCount ?? 0)) return `${requestCount} requests are pending`;
    if (pendingTimers.size) return `timers are pending: ${[...pendingTimers.values()]}`;
    if (pendingAnimationFrames.size) return `animation frames are pending: ${[...pendingAnimationFrames.values()]}`;
    const { testScriptState, testConnectionState } = find("[data-testid=stApp]")?.dataset ?? {};
    if (testConnectionState !== "CONNECTED") return `the connection state is ${testConnectionState}`;
    if (testScriptState !== "notRunning") return `the script state is ${testScriptState}`;
    // Tests interact with the page during a model search, which can take minutes.
    if (find("[class*=st-key-progress-]:not(.st-key-progress-models, [class*=-True])")) return "a job is running";
    return (find(".st-key-shell") && getShellBusyReason()) || getRenderBusyReason();
  }

  // A background task runs only when no other task is queued, which includes React's renders and effects.
  // The frame between the two delivers ResizeObserver callbacks.
  async function drainMainThread() {
    const waitForQueuedTasks = () => scheduler.postTask(() => {}, { priority: "background" });
    await waitForQueuedTasks();
    await new Promise(nativeRequestAnimationFrame);
    await waitForQueuedTasks();
  }

  /** Resolve when no work is pending before or after draining the main thread, and none completed in between. */
  async function waitUntilIdle(heldRequestCount) {
    while (true) {
      while (getBusyReason(heldRequestCount)) {
        await new Promise((resolve) => nativeSetTimeout(resolve, POLL_INTERVAL_MS));
      }
      const initialCount = completedCallbackCount;
      await drainMainThread();
      if (completedCallbackCount === initialCount && !getBusyReason(heldRequestCount)) return true;
    }
  }

  window.activityMonitor = { getBusyReason, waitUntilIdle, getRequestCount: () => requestCount };
})();
