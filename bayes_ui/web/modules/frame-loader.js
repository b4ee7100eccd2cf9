// Fetches and caches each control's frames. A frame is the page's output, precomputed for one value of a control.
// Frames belong to one run of the page's script, and the next run overwrites whatever a frame has rendered.
import { FrameRenderer } from "./frame-renderer.js";
import { connection, sendRequest } from "./server.js";

const RENDER_INTERVAL_MS = 50;
const RETRY_DELAY_MS = 400;

// This maps a control's ID to an entry, which has no `renderer` while its request is pending.
const frameCache = new Map();
const renderCallbacks = new Set();
let cachedRunId;
let staleRunId;

// The page's last element has the run ID in its data-stage attribute.
const getPageRunId = () => document.querySelector("[data-stage]")?.dataset.stage;

/** Mark the current run's frames as stale after an edit. A lesson's frames stay valid across edits. */
export function invalidateFrames() {
  staleRunId = document.querySelector(".player") ? undefined : getPageRunId();
}

/** Return the FrameRenderer for `controlId`, or undefined until it has loaded. The first call starts the fetch. */
export function requestFrames(controlId) {
  const runId = getPageRunId();
  if (!runId || runId === staleRunId || !connection.token) return undefined;
  if (runId !== cachedRunId) frameCache.clear();
  cachedRunId = runId;
  if (!frameCache.has(controlId)) loadFrames(runId, controlId);
  return frameCache.get(controlId).renderer;
}

async function loadFrames(runId, controlId) {
  const entry = {};
  frameCache.set(controlId, entry);
  try {
    const response = await sendRequest(`frames/${encodeURIComponent(runId)}/${encodeURIComponent(controlId)}`);
    entry.renderer = new FrameRenderer(await response.json());
    for (const render of renderCallbacks) render();
  } catch {
    // Evicting the entry makes the next call of requestFrames retry.
    setTimeout(() => {
      if (frameCache.get(controlId) === entry) frameCache.delete(controlId);
    }, RETRY_DELAY_MS);
  }
}

/**
 * Repeatedly render the frame of `controlId` that is nearest to `getValue()`, and return `{ render, stop }`.
 * Both functions render immediately and return the frame's value, or undefined if the frames have not loaded.
 */
export function startFrameTracking(controlId, getValue) {
  const render = () => {
    const renderer = requestFrames(controlId);
    return renderer?.renderFrame(renderer.findNearestFrame(getValue()));
  };
  // Polling is necessary because a rerun of the page or a resize can recreate a chart at any time.
  const timer = setInterval(render, RENDER_INTERVAL_MS);
  renderCallbacks.add(render);
  const stop = () => {
    clearInterval(timer);
    renderCallbacks.delete(render);
    return render();
  };
  return { render, stop };
}
