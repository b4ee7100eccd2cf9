// Renderers for the cells that take pointer input: sliders, chart handles and clickable chart surfaces.
// A drag sends one edit when it ends. Until then, precomputed frames update the charts without the server.
import { createElement, setProperty } from "./dom.js";
import { renderNumberField } from "./fields.js";
import { requestFrames, startFrameTracking } from "./frame-loader.js";

// This delay prevents a pointer that only crosses a control from requesting its frames.
const PREFETCH_DELAY_MS = 20;
const DRAG_THRESHOLD_PIXELS = 2;
// This is half the size of a guess's handle plus half that of a whisker's, so that the two do not overlap.
const MIN_GAP_PIXELS = 22;

const clamp = (value, min, max) => Math.min(Math.max(value, min), max);

// Prefetches the cell's frames on hover or focus, and returns the callbacks for the phases of a drag.
// During a drag, the charts show the frame nearest to `getValue()`.
function createDragController(panel, element, cell, getValue) {
  let prefetchTimer;
  let frameTracker;
  let hasMoved;
  const prefetchFrames = () => requestFrames(cell.id);
  element.onpointerenter = () => {
    prefetchTimer = setTimeout(prefetchFrames, PREFETCH_DELAY_MS);
  };
  element.onpointerleave = () => clearTimeout(prefetchTimer);
  element.onfocus = prefetchFrames;

  function startDrag() {
    panel.endDrag = endDrag;
    if (panel.draggedCell !== cell) hasMoved = false;
    panel.draggedCell = cell;
    prefetchFrames();
  }

  function updateDrag() {
    hasMoved = true;
    frameTracker ??= startFrameTracking(cell.id, getValue);
    frameTracker.render();
    document.documentElement.classList.toggle("dragging", true);
  }

  function endDrag() {
    const renderedValue = frameTracker?.stop();
    if (panel.draggedCell === cell) panel.draggedCell = null;
    if (hasMoved) panel.submitEdit(cell, renderedValue ?? getValue());
    frameTracker = null;
    hasMoved = false;
    document.documentElement.classList.remove("dragging");
  }

  return { startDrag, updateDrag, endDrag };
}

// Returns the range input's value for `cell`. On a log scale, the range input holds the base-10 logarithm.
function getRangePosition({ value, min, max, log }) {
  if (value === null) return (min + max) / 2;
  if (!log) return value;
  return value <= 0 ? min : Math.log10(value);
}

/** Render a range input and a number field for the same value. Return the cell's update function. */
export function renderSlider(panel, container, cell) {
  const header = createElement("label", "head", container);
  const updateNumberField = renderNumberField(panel, header, cell);
  const numberInput = updateNumberField.input;
  const hint = header.insertBefore(createElement("span", "hint"), numberInput);
  const range = createElement("input", "", container, { type: "range" });
  let renderedCell = cell;
  const getValue = () => Number(renderedCell.log ? (10 ** range.valueAsNumber).toPrecision(3) : range.value);
  const { startDrag, updateDrag, endDrag } = createDragController(panel, range, cell, getValue);
  range.onpointerdown = startDrag;
  range.onkeydown = (event) => {
    if (event.key !== "Tab") startDrag();
  };
  range.onpointerup = range.ontouchend = range.ontouchcancel = range.onkeyup = range.onblur = endDrag;
  range.onchange = () => {
    // The keyboard fires "change" on every step, so a keyboard drag ends on "keyup" instead.
    if (!range.matches(":focus-visible")) endDrag();
  };
  range.oninput = () => {
    const value = getValue();
    numberInput.value = value;
    range.ariaValueText = value;
    range.classList.remove("unset");
    updateDrag();
    // A screen reader changes the value without key or pointer events, so nothing else would end the drag.
    if (panel.draggedCell !== cell) endDrag();
  };
  return (latestCell) => {
    updateNumberField(latestCell);
    setProperty(hint, "textContent", latestCell.hint);
    setProperty(range, "ariaLabel", `${latestCell.rowName} ${latestCell.label}`.trim());
    // A string value is typed text that the server rejected, which has no position on the range.
    if (panel.hasPendingValue(cell) || typeof latestCell.value === "string") return;
    renderedCell = { ...latestCell };
    const { value, log } = renderedCell;
    for (const property of ["min", "max", "step"]) setProperty(range, property, renderedCell[property]);
    if (getValue() !== value) range.value = getRangePosition(renderedCell);
    setProperty(range, "ariaValueText", value ?? "not set");
    range.classList.toggle("unset", value === null || (log && value <= 0));
  };
}

/**
 * Render a handle that is dragged vertically over a chart. Return the cell's update function.
 * It handles pointer events only, because keyboard users have the sliders.
 */
export function renderHandle(panel, container, cell) {
  container.setAttribute("name", cell.id);
  let renderedCell;
  let value;
  // This is the handle's value minus the pointer's at "pointerdown", so that the handle does not jump.
  let pointerOffset;
  let pointerDownY;
  const { startDrag, updateDrag, endDrag } = createDragController(panel, container, cell, () => value);

  function getValueAtPointer(event) {
    const plotBounds = panel.root.getBoundingClientRect();
    const [axisMin, axisMax] = renderedCell.axis;
    return axisMin + ((plotBounds.bottom - event.clientY) / plotBounds.height) * (axisMax - axisMin);
  }

  function moveHandle(requestedValue) {
    const { axis, x, min, beside: neighborValue } = renderedCell;
    const [axisMin, axisMax] = axis;
    value = clamp(requestedValue, axisMin, axisMax);
    const plotHeight = parseFloat(panel.root.style.height);
    const toPixels = (axisValue) => (plotHeight * (axisValue - axisMin)) / (axisMax - axisMin);
    const gap = neighborValue === null ? Infinity : toPixels(value) - toPixels(neighborValue);
    const isOffset = Math.abs(gap) < MIN_GAP_PIXELS;
    const offsetDirection = min > neighborValue ? 1 : -1;
    const bottom = isOffset ? toPixels(neighborValue) + offsetDirection * MIN_GAP_PIXELS : toPixels(value);
    Object.assign(container.style, { left: `${100 * x}%`, bottom: `${bottom}px` });
    container.classList.toggle("offset", isOffset);
  }

  container.onpointerdown = (event) => {
    container.setPointerCapture(event.pointerId);
    pointerOffset = value - getValueAtPointer(event);
    pointerDownY = event.clientY;
    startDrag();
  };
  container.onpointermove = (event) => {
    if (panel.draggedCell !== cell) return;
    // Movement below the threshold counts as a click, which must not change the value.
    if (Math.abs(event.clientY - pointerDownY) < DRAG_THRESHOLD_PIXELS) return;
    // Infinity disables the threshold for the rest of this drag.
    pointerDownY = Infinity;
    moveHandle(clamp(getValueAtPointer(event) + pointerOffset, renderedCell.min, renderedCell.max));
    updateDrag();
  };
  container.onlostpointercapture = endDrag;
  return (latestCell) => {
    if (panel.hasPendingValue(cell)) return;
    renderedCell = { ...latestCell };
    moveHandle(renderedCell.value);
  };
}

/**
 * Render a clickable area over a chart. A click submits [x, y], each from 0 to 1 and measured from the bottom
 * left. Return the cell's update function, which does nothing.
 */
export function renderSurface(panel, container, cell) {
  container.setAttribute("name", cell.id);
  container.onclick = ({ clientX, clientY, detail: clickCount }) => {
    const plotBounds = container.getBoundingClientRect();
    const x = (clientX - plotBounds.left) / plotBounds.width;
    const y = (plotBounds.bottom - clientY) / plotBounds.height;
    if (clickCount < 2 && !panel.hasPendingValue(cell)) panel.submitEdit(cell, [x, y]);
  };
  return () => {};
}
