// The form's fields: what they hold, which of them apply, and the messages beside them.

export const $ = (id) => document.getElementById(id);
export const form = $("settings");

const drawn = {};
const controls = (root = form) => [...root.querySelectorAll("[name]")];
const applies = (control) => !control.closest("[hidden]");

/** The fields under `root` that apply, as one text by which to notice a change. */
export function typed(root = form) {
  const entries = controls(root).filter(applies).map(({ name, value }) => [name, value]);
  return String(new URLSearchParams(entries));
}

/** What every field holds, whether it applies or not. */
export function everything() {
  return Object.fromEntries(controls().map(({ name, value }) => [name, value]));
}

export function fill(values) {
  for (const [name, value] of Object.entries(values)) if ($(name)) $(name).value = value;
}

/** Blank the fields that speak of one file. Another file's "percent" would misread the next. */
export function forgetFile() {
  for (const control of [...controls($("reading")), $("benchmark")]) {
    control.value = "";
    control.closest(".field").classList.remove("pinned");
  }
}

/** Show the fields that apply, and keep in sight any option that has been set. */
export function arrange() {
  for (const part of form.querySelectorAll("[data-when]")) {
    const [name, values] = part.dataset.when.split("=");
    part.hidden = !values.split(",").includes($(name).value);
  }
  for (const control of controls()) {
    if (control.value) control.closest(".field").classList.add("pinned");
    const bySchemes = control.dataset.defaults;
    if (bySchemes) control.placeholder = JSON.parse(bySchemes)[$("scheme").value] ?? "";
  }
}

/** Take in an answer's redrawn parts, what its blank fields stand for, and their choices. */
export function show({ parts = {}, defaults = {}, choices = {} }) {
  // The server has escaped all of the user's text in these.
  for (const [id, html] of Object.entries(parts)) {
    if (drawn[id] !== html) $(id).innerHTML = drawn[id] = html; // Redrawing would drop the focus.
  }
  for (const [name, text] of Object.entries(defaults)) {
    const control = $(name);
    if (control.options) control.options[0].text = text ?? control.dataset.default;
    else control.placeholder = text ?? control.dataset.default;
  }
  for (const [name, values] of Object.entries(choices)) offer($(name), values);
}

function offer(control, values) {
  const options = values.map((value) => new Option(value, value));
  if (control.list) return control.list.replaceChildren(...options);
  // A choice that is no longer on offer stays, so that it is refused and not silently dropped.
  const chosen = control.value;
  if (chosen && !values.includes(chosen)) options.push(new Option(chosen, chosen));
  control.replaceChildren(control.options[0], ...options);
  control.value = chosen;
  control.closest(".field").classList.toggle("idle", !options.length);
}

/** Put each message beside its field, and clear the others. */
export function showErrors(errors) {
  const placed = {};
  for (const [name, message] of Object.entries(errors)) {
    const slot = $(`${name}-error`);
    placed[slot && applies(slot) ? name : "run"] = message;
  }
  form.classList.toggle("faulty", Object.keys(errors).length > 0);
  for (const slot of form.querySelectorAll("[data-error]")) {
    const message = placed[slot.dataset.error] ?? "";
    if (slot.textContent !== message) slot.textContent = message;
    const field = slot.closest(".field");
    field?.querySelector("[name]").setAttribute("aria-invalid", Boolean(message));
    if (message) field?.classList.add("pinned");
  }
}

/** The labels of the fields that are at fault. */
export function faults() {
  return [...form.querySelectorAll("[aria-invalid=true]")].map(({ labels }) => labels[0].textContent);
}

/** Move to the first message's field. */
export function focusError() {
  const slot = form.querySelector("[data-error]:not(:empty)");
  if (!slot) return;
  const near = slot.closest(".field, fieldset, footer");
  const candidates = [...near.querySelectorAll("input, select, button")].filter(applies);
  (candidates.find((control) => control.type === "text") ?? candidates[0]).focus();
  slot.scrollIntoView({ block: "nearest" });
}

for (const button of form.querySelectorAll(".more")) {
  button.addEventListener("click", () => {
    const fields = button.closest(".fields");
    const open = fields.classList.toggle("open");
    button.setAttribute("aria-expanded", open);
    for (const field of fields.querySelectorAll(".pinned")) {
      const inUse = field.querySelector("[name]").value || field.querySelector(".error:not(:empty)");
      field.classList.toggle("pinned", Boolean(inUse));
    }
  });
}
