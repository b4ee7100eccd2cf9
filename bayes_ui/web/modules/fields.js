// Renderers for labels, form fields and buttons. Each creates its elements in `container`, and returns an update
// function that displays the server's latest description of the cell (see Cell in panel.js).
import { createElement, setProperty } from "./dom.js";

/** Render the cell's label. Return the cell's update function. */
export function renderLabel(panel, container) {
  const label = createElement("span", "label", container);
  return (cell) => {
    setProperty(label, "textContent", cell.label);
    setProperty(label, "title", [cell.label, cell.help].join("\n").trim());
  };
}

function getInputTag(cell) {
  if (cell.options) return "select";
  return cell.kind === "paragraph" ? "textarea" : "input";
}

// Renders a label and an input, and returns an update function that exposes the element as its `input` property.
// Typed text is submitted on Enter or blur, and updates from the server do not overwrite it before then.
function renderField(panel, container, cell, properties, readValue, writeValue) {
  const updateLabel = renderLabel(panel, container);
  const input = createElement(getInputTag(cell), "", container, properties);
  let isTyping = false;
  input.oninput = () => {
    isTyping = true;
  };
  input.onblur = () => {
    isTyping = false;
  };
  input.onchange = () => {
    isTyping = false;
    panel.submitEdit(cell, readValue(input));
  };
  const updateField = (latestCell) => {
    updateLabel(latestCell);
    if (!isTyping && !panel.hasPendingValue(cell)) preserveSelection(input, () => writeValue(input, latestCell.value));
  };
  return Object.assign(updateField, { input });
}

// The Tab key selects an input's text so that typing replaces it. The selection must survive `updateInput`.
function preserveSelection(input, updateInput) {
  const previousText = input.value;
  const wasFullySelected =
    input === document.activeElement && input.selectionStart === 0 && input.selectionEnd === previousText.length;
  updateInput();
  if (wasFullySelected && input.value !== previousText) input.select();
}

function roundForDisplay(value) {
  if (String(value).length <= 9) return value;
  return Math.abs(value) < 1e4 ? Number(value.toPrecision(4)) : Math.round(value);
}

/**
 * Render a text input for a number. Return the cell's update function.
 * The server parses the text, because an input of type "number" would drop the decimal comma from "22,5".
 */
export function renderNumberField(panel, container, cell) {
  const writeValue = (input, value) => {
    if (typeof value !== "number") {
      setProperty(input, "value", value ?? "");
    } else if (!input.value || Number(input.value) !== value) {
      setProperty(input, "value", roundForDisplay(value));
    }
  };
  const properties = { className: "number", maxLength: 50, autocomplete: "off" };
  return renderField(panel, container, cell, properties, (input) => input.value, writeValue);
}

/** Render a text input, or a textarea for a "paragraph" cell. Return the cell's update function. */
export function renderTextField(panel, container, cell) {
  const writeValue = (input, value) => setProperty(input, "value", value ?? "");
  return renderField(panel, container, cell, { maxLength: cell.most }, (input) => input.value, writeValue);
}

/** Render a date input, with a time of day if the value has one. Return the cell's update function. */
export function renderDateField(panel, container, cell) {
  const readValue = (input) => input.value.replace("T", " ") || null;
  const writeValue = (input, value) => {
    setProperty(input, "type", value?.includes(":") ? "datetime-local" : "date");
    setProperty(input, "value", value?.replace(" ", "T") ?? "");
  };
  return renderField(panel, container, cell, { type: "date" }, readValue, writeValue);
}

/** Render an inline histogram. Return the cell's update function. */
export function renderHistogram(panel, container) {
  container.role = "img";
  return (cell) => {
    container.title = container.ariaLabel = cell.label;
    container.replaceChildren();
    for (const height of cell.heights) {
      // The 2px minimum distinguishes a nearly empty bin from an empty one.
      createElement("span", "", container).style.height = height ? `max(${100 * height}%, 2px)` : height;
    }
  };
}

/** Render a select element. Return the cell's update function. */
export function renderSelect(panel, container, cell) {
  let renderedOptionsJson;
  const writeValue = (input, value) => {
    const optionsJson = JSON.stringify(cell.options);
    if (optionsJson !== renderedOptionsJson) {
      renderedOptionsJson = optionsJson;
      input.replaceChildren(...cell.options.map(([optionValue, label]) => new Option(label, optionValue)));
    }
    setProperty(input, "value", value ?? "");
  };
  const updateField = renderField(panel, container, cell, {}, (input) => input.value, writeValue);
  if (cell.is_menu) updateField.input.onkeydown = openMenuOnKey;
  return updateField;
}

// These keys change the value of a closed select element, which would run a menu's action immediately.
function openMenuOnKey(event) {
  const selectsOption = /^(Arrow.*|Page.*|Home|End|\S)$/u.test(event.key);
  if (!selectsOption || event.altKey || event.ctrlKey || event.metaKey || event.target !== event.currentTarget) return;
  if (CSS.supports("selector(:open)") && event.target.matches(":open")) return;
  event.preventDefault();
  event.target.showPicker?.();
}

/** Render a checkbox. Return the cell's update function. */
export function renderCheckbox(panel, container, cell) {
  const writeValue = (input, value) => setProperty(input, "checked", value);
  return renderField(panel, container, cell, { type: "checkbox" }, (input) => input.checked, writeValue);
}

function getButtonClass(cell) {
  if (cell.symbol) return "symbol";
  return cell.chip ? "chip" : "";
}

/** Render a button, which ignores clicks while its previous click is queued. Return the cell's update function. */
export function renderButton(panel, container, cell) {
  const button = createElement("button", getButtonClass(cell), container);
  button.onclick = () => {
    if (!panel.hasPendingValue(cell)) panel.submitEdit(cell, true);
  };
  return ({ symbol, chip, label }) => {
    setProperty(button, "textContent", symbol || chip || label);
    if (symbol || chip) button.title = button.ariaLabel = label;
  };
}
