// Click handlers for the buttons that download a file or copy a link.
import { sendRequest } from "./server.js";

const OBJECT_URL_LIFETIME_MS = 60e3;

// Replaces the status message after `button`. An empty `message` only removes the previous one.
function setStatusMessage(button, message, className) {
  button.parentElement.querySelector(".told")?.remove();
  if (!message) return;
  const properties = { className: `told ${className}`, role: "status", textContent: message };
  button.after(Object.assign(document.createElement("p"), properties));
}

async function downloadFile(button) {
  const fileName = button.dataset.download;
  button.disabled = true;
  setStatusMessage(button, "");
  try {
    const response = await sendRequest(`download/${fileName}`);
    const objectUrl = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href: objectUrl, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(objectUrl), OBJECT_URL_LIFETIME_MS);
    // This download may have marked the work as saved, and only a rerun sends that flag to the browser.
    if ("saves" in button.dataset) window.bayesShell.send("wake", true);
  } catch (error) {
    const message = error.status < 500 ? error.message : "The server could not make this file. Try again.";
    setStatusMessage(button, message, "notice error");
  }
  button.disabled = false;
}

// This uses execCommand because `navigator.clipboard` is unavailable on pages served over plain HTTP.
function copyLink(button) {
  button.parentElement.querySelector("input").select();
  setStatusMessage(button, document.execCommand("copy") ? "Copied." : "Press Ctrl+C to copy it.", "small");
}

addEventListener("click", ({ target }) => {
  if (target.matches?.("button[data-download]")) downloadFile(target);
  if (target.matches?.("button[data-copy]")) copyLink(target);
});
