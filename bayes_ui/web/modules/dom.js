// DOM helpers. They skip redundant writes, because each write can trigger a style recalculation.

/** Create an element with `className` and `properties`, and append it to `parent` if there is one. */
export function createElement(tag, className, parent, properties = {}) {
  const element = Object.assign(document.createElement(tag), { className }, properties);
  parent?.append(element);
  return element;
}

/** Assign `value` to `element[property]`, unless the two are already equal as strings. */
export function setProperty(element, property, value) {
  if (String(element[property]) === String(value)) return;
  if (property === "textContent" && value) setText(element, value);
  else element[property] = value;
}

/**
 * Set the text of `element`, reusing its text node if possible. A new text node makes the browser match
 * Streamlit's style rules again, which drops one frame in ten during a drag.
 */
export function setText(element, text) {
  if (element.childNodes.length === 1 && element.firstChild instanceof Text) element.firstChild.data = text;
  else element.replaceChildren(text);
}
