// The views beside the settings, or on a phone in their place.

import { $ } from "./form.js";

const tabs = [...document.querySelectorAll("[data-show]")];
const tab = (view) => tabs.find((button) => button.dataset.show === view);
const narrow = matchMedia("(width < 56rem)");

export function showView(view) {
  const shown = view === "settings" && !narrow.matches ? beside() : view;
  document.body.dataset.view = shown;
  for (const button of tabs) button.setAttribute("aria-current", button === tab(shown));
}

/** The view that a wide screen has next to the settings. */
function beside() {
  return document.body.dataset.view === "report" ? "report" : "data";
}

/** Turn to a new file. A phone stays on the settings, where the next step is. */
export function showData() {
  tab("data").disabled = false;
  showView(narrow.matches ? "settings" : "data");
}

export function showReport(run) {
  for (const link of document.querySelectorAll("[data-download]")) {
    link.href = `/runs/${run}/${link.dataset.download}`;
  }
  tab("report").disabled = false;
  showView("report");
  // A new frame, since a new address in the old one would add a step to the browser's history.
  const old = $("report").querySelector("iframe");
  const frame = old.cloneNode();
  frame.src = `/runs/${run}/report.html?inline`;
  old.replaceWith(frame);
  if (narrow.matches) $("report").focus();
}

/** Say why the report does not match the settings on show, if it does not. */
export function markStale(message) {
  if ($("stale").textContent !== message) $("stale").textContent = message;
}

for (const button of tabs) button.addEventListener("click", () => showView(button.dataset.show));
narrow.addEventListener("change", () => showView(document.body.dataset.view));
showView("settings");
