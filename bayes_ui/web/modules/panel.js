// Renders a panel of controls that widgets/toolkit.py describes. A panel contains groups, a group contains rows,
// and a row contains cells. Elements are updated in place, so that an input keeps its focus during typing.
import { createElement, setProperty } from "./dom.js";
import { renderHandle, renderSlider, renderSurface } from "./drag-controls.js";
import { dequeueAcknowledgedEdit, enqueueEdit, hasQueuedEdit, sendNextEdit } from "./edit-queue.js";
import * as fields from "./fields.js";
import { invalidateFrames } from "./frame-loader.js";

/**
 * One widget, as the server describes it. This module adds `rowName` and `isRemoved`.
 * @typedef {object} Cell
 * @property {string} id The control's name, which is unique in its panel.
 * @property {string} kind A key of CELL_RENDERERS. Any other kind is rendered as a label.
 * @property {string} label
 * @property {string} help The tooltip and accessible description.
 * @property {*} [value]
 * @property {string} [look] An additional CSS class.
 * @property {string[]} [after] The IDs of the inputs that must contain text before this cell is shown.
 * @property {boolean} [is_refused] Whether `value` is user input that the server rejected.
 * @property {number} [most] The maximum length of a text field.
 * @property {string[][]} [options] The [value, label] pairs of a select.
 * @property {boolean} [is_menu] Whether selecting an option runs an action instead of setting a value.
 * @property {string} [symbol] An icon character that a button shows instead of its label.
 * @property {string} [chip] The name of the selected item that a button shows and removes.
 * @property {boolean} [removes_row] Whether a button removes its own row.
 * @property {number[]} [heights] The bar heights of a histogram, from 0 to 1.
 * @property {string} [hint] The text beside a slider's label.
 * @property {number} [min] The lower bound of a slider or handle, which also has `max` and `step`.
 * @property {boolean} [log] Whether `min`, `max` and `step` are base-10 logarithms.
 * @property {number} [x] The horizontal position of a handle, from 0 to 1.
 * @property {number[]} [axis] The minimum and maximum of the vertical axis of a handle's chart.
 * @property {?number} [beside] The value of a neighboring handle, which this handle must not overlap.
 */

/**
 * @typedef {object} Row
 * @property {Cell[]} cells
 * @property {string} name The accessible name.
 * @property {boolean} off Whether the row is styled as inactive.
 * @property {?string} problem The validation error message.
 * @property {Array} meanings A [cellId, value, label] tuple for each interpretation of an ambiguous number.
 */

const CELL_RENDERERS = {
  bars: fields.renderHistogram,
  button: fields.renderButton,
  check: fields.renderCheckbox,
  date: fields.renderDateField,
  handle: renderHandle,
  number: fields.renderNumberField,
  paragraph: fields.renderTextField,
  select: fields.renderSelect,
  slider: renderSlider,
  surface: renderSurface,
  text: fields.renderTextField,
};
const UNLABELLED_KINDS = ["button", "slider", "bars", "handle", "surface"];
const CONTROL_SELECTOR = "input, select, textarea, button";

const getCellKey = ({ id, kind, look, chip, symbol }) => JSON.stringify([id, kind, look, !chip, !symbol]);
const getRowKey = (row) => row.cells[0]?.id;
const getGroupKey = (group) => group.index;

// Returns an updated view for each of `items`, reusing the one in `oldViews` that has the item's key.
// Missing views are created, and unused views are removed from `parent`.
function reconcileViews(parent, oldViews, items, getKey, createView) {
  const unusedViews = Map.groupBy(oldViews, (view) => view.key);
  const views = items.map((item) => {
    const key = getKey(item);
    return unusedViews.get(key)?.shift() ?? Object.assign(createView(item), { key });
  });
  for (const view of [...unusedViews.values()].flat()) view.element.remove();
  let nextNode = parent.firstChild;
  for (const { element } of views) {
    if (element === nextNode) nextNode = nextNode.nextSibling;
    else parent.insertBefore(element, nextNode);
  }
  views.forEach((view, index) => view.update(items[index]));
  return views;
}

// `this.cell` is mutated rather than replaced, because its identity tracks the control when its ID changes.
class CellView {
  constructor(panel, cell) {
    this.cell = { ...cell };
    this.element = createElement(UNLABELLED_KINDS.includes(cell.kind) ? "div" : "label", `cell ${cell.kind}-cell`);
    if (cell.look) this.element.classList.add(cell.look);
    const renderCell = CELL_RENDERERS[cell.kind] ?? fields.renderLabel;
    this.updateContent = renderCell(panel, this.element, this.cell);
    this.input = this.element.querySelector(CONTROL_SELECTOR);
  }

  update(cell) {
    Object.assign(this.cell, { after: null, is_refused: false }, cell);
    setProperty(this.element, "title", cell.help);
    this.updateContent(this.cell);
    for (const control of this.element.querySelectorAll(CONTROL_SELECTOR)) {
      setProperty(control, "name", control.type === "range" ? `${cell.id} slider` : cell.id);
      setProperty(control, "ariaDescription", cell.help);
    }
  }
}

class RowView {
  cellViews = [];
  element = createElement("div", "row", null, { role: "group" });
  errorElement = createElement("div", "problem", this.element, { role: "status" });

  constructor(panel) {
    this.panel = panel;
  }

  update(row) {
    const cells = row.cells.map((cell) => ({ ...cell, rowName: row.name }));
    const createView = (cell) => new CellView(this.panel, cell);
    this.cellViews = reconcileViews(this.element, this.cellViews, cells, getCellKey, createView);
    setProperty(this.element, "ariaLabel", row.name);
    this.element.classList.toggle("off", row.off);
    this.updateError(row);
  }

  updateError({ problem: message, meanings: interpretations }) {
    const errorJson = JSON.stringify([message, interpretations]);
    if (errorJson === this.renderedErrorJson) return;
    this.renderedErrorJson = errorJson;
    this.errorElement.textContent = message ?? "";
    for (const [cellId, value, label] of interpretations) {
      const { cell } = this.cellViews.find((view) => view.cell.id === cellId);
      const onclick = () => this.panel.submitEdit(cell, value);
      createElement("button", "", this.errorElement, { textContent: label, onclick });
    }
  }

  // Adopts the IDs in `row`, because the server renumbers a row when an earlier row is removed.
  updateKeys(row) {
    this.key = getRowKey(row);
    for (const [index, view] of this.cellViews.entries()) {
      if (row.cells[index]?.kind === view.cell.kind) view.key = getCellKey(row.cells[index]);
    }
  }
}

class GroupView {
  rowViews = [];
  element = createElement("div", "");

  constructor(panel) {
    this.panel = panel;
  }

  update(group) {
    const previousRowCount = this.rowViews.length;
    this.applyRowRemoval(group);
    setProperty(this.element, "className", `group ${group.look}`);
    this.rowViews = reconcileViews(this.element, this.rowViews, group.rows, getRowKey, () => new RowView(this.panel));
    const isRowAdded = previousRowCount > 0 && this.rowViews.length === previousRowCount + 1;
    const isTyping = this.element.contains(document.activeElement) && document.activeElement.matches("input, textarea");
    if (isRowAdded && !isTyping && !this.element.matches(".findings")) {
      requestAnimationFrame(() => {
        this.element.scrollTop = this.element.scrollHeight;
      });
    }
  }

  // Removes the row whose remove button was acknowledged. Later rows keep their elements and any unsent text.
  applyRowRemoval(group) {
    const { removeButtonCell } = this.panel;
    const removedIndex = this.rowViews.findIndex((row) => row.cellViews.some(({ cell }) => cell === removeButtonCell));
    if (removedIndex < 0) return;
    const isRejected = group.rows[removedIndex]?.cells.some(
      (cell) => cell.id === removeButtonCell.id && cell.is_refused,
    );
    if (isRejected) return;
    const [removedView] = this.rowViews.splice(removedIndex, 1);
    for (const { cell } of removedView.cellViews) cell.isRemoved = true;
    removedView.element.remove();
    for (const [index, rowView] of this.rowViews.entries()) {
      if (index >= removedIndex && group.rows[index]) rowView.updateKeys(group.rows[index]);
    }
  }
}

/** The view of one panel. During a drag, drag-controls.js sets `draggedCell` and the callback `endDrag`. */
export class Panel {
  groupViews = [];
  draggedCell = null;
  endDrag = null;
  root = createElement("div", "panel");

  constructor() {
    const handleFrame = ({ detail: propertiesByCellId }) => {
      if (!this.isMounted) {
        removeEventListener("bayes-frame", handleFrame);
        return;
      }
      for (const { cell, updateContent } of this.cellViews) {
        if (propertiesByCellId[cell.id]) updateContent({ ...cell, ...propertiesByCellId[cell.id] });
      }
    };
    addEventListener("bayes-frame", handleFrame);
    this.root.addEventListener("input", ({ target }) => {
      if (target.type !== "range") this.updateDependentCells();
    });
  }

  get isMounted() {
    return this.root.isConnected;
  }

  /** Queue an edit that sets `cell` to `value`. */
  submitEdit(cell, value) {
    invalidateFrames();
    enqueueEdit(this, cell, value);
  }

  /** Return whether the user has a newer value for `cell` than the server, whose value is then stale. */
  hasPendingValue(cell) {
    return this.draggedCell === cell || hasQueuedEdit(cell);
  }

  /** Render the server's description of the panel. `place` has CSS lengths in pixels for a chart overlay. */
  update({ panel: key, acknowledged: acknowledgedNumber, place: overlayStyle, groups }) {
    this.key = key;
    const appliedEdit = dequeueAcknowledgedEdit(key, acknowledgedNumber);
    this.removeButtonCell = appliedEdit?.cell.removes_row ? appliedEdit.cell : null;
    for (const [property, pixels] of Object.entries(overlayStyle ?? {})) this.root.style[property] = `${pixels}px`;
    this.groupViews = reconcileViews(this.root, this.groupViews, groups, getGroupKey, () => new GroupView(this));
    this.cellViews = this.groupViews.flatMap((group) => group.rowViews.flatMap((row) => row.cellViews));
    if (this.draggedCell && !this.cellViews.some(({ cell }) => cell === this.draggedCell)) this.endDrag();
    this.updateDependentCells();
    sendNextEdit();
  }

  // Shows a cell as soon as the inputs in its `after` list contain text, without a round trip to the server.
  updateDependentCells() {
    const filledIds = new Set(this.cellViews.filter(({ input }) => input?.value.trim()).map(({ cell }) => cell.id));
    for (const { cell, element } of this.cellViews) {
      const hasEmptyDependency = Boolean(cell.after) && !cell.after.every((id) => filledIds.has(id));
      setProperty(element, "hidden", hasEmptyDependency && !element.contains(document.activeElement));
    }
  }
}
