// The page's flow: take a file, check the form as it changes, and run it.

import * as fields from "./form.js";
import { $, form } from "./form.js";
import { follow, say } from "./progress.js";
import { Refused, ask } from "./server.js";
import { markStale, showData, showReport, showView } from "./views.js";

const PAUSE_MS = 250;

// The upload, the run under way and the run on show. Each run has the settings that it began with.
const state = { upload: null, running: null, shown: null };
let readAs = null;
let timer = null;
let queue = Promise.resolve();
let submitting = false;

const settings = (root) => `${state.upload?.file}?${fields.typed(root)}`;

function remember() {
  sessionStorage.setItem("foldwise", JSON.stringify({ state, values: fields.everything() }));
  markStale(staleness());
}

function staleness() {
  const { shown, upload } = state;
  if (!shown || shown.settings === settings()) return "";
  if (shown.upload.file !== upload.file) return `This report is of an earlier file: ${shown.upload.name}`;
  return "The settings have changed since this run.";
}

/** Do `step` after those before it, so that no old answer overwrites a newer one. */
function inTurn(step) {
  queue = queue.then(step).catch(refuse);
  return queue;
}

function refuse(error) {
  fields.showErrors(error instanceof Refused ? error.errors : { run: String(error) });
  say("");
  return false;
}

function askOfFile(action) {
  const body = new URLSearchParams(fields.everything());
  return ask(`/files/${state.upload.file}/${action}`, { body, place: "file" });
}

/** Have the server read the file and check the form. Gives whether it could be run. */
async function check() {
  if (!state.upload) throw new Refused({ file: "Choose a file first, or use the sample." });
  const wanted = settings($("reading"));
  if (wanted !== readAs) {
    const reading = await askOfFile("read");
    readAs = wanted;
    $("holds").value = reading.holds ?? "";
    fields.show(reading);
    fields.arrange();
  }
  const answer = await askOfFile("check");
  const ready = !Object.keys(answer.errors).length;
  fields.show(answer);
  fields.showErrors(answer.errors);
  if (!state.running) say(ready ? "" : `Check ${fields.faults().join("; ") || "the message above"}.`);
  remember();
  return ready;
}

function showUpload() {
  $("file-name").textContent = state.upload.name;
  $("file-step").classList.add("loaded");
  $("reading").hidden = false;
  showData();
}

function take(send) {
  showView("settings");
  inTurn(async () => {
    say("Reading the file…");
    const { settings: suggested = {}, ...upload } = await send();
    const retried = upload.name === state.upload?.name && form.classList.contains("faulty");
    if (!retried) fields.forgetFile();
    state.upload = upload;
    for (const [name, value] of Object.entries(suggested)) {
      if ($(name).value === $(name).defaultValue) $(name).value = value;
    }
    showUpload();
    if (!(await check())) fields.focusError();
  });
}

function upload(file) {
  take(() => {
    const { mostBytes, tooLarge } = $("picker").dataset;
    if (file.size > Number(mostBytes)) throw new Refused({ file: tooLarge });
    return ask(`/files?${new URLSearchParams({ name: file.name })}`, { body: file, place: "file" });
  });
}

async function start() {
  if (!(await check())) return false;
  const began = { upload: state.upload, settings: settings() };
  state.running = { ...began, ...(await askOfFile("run")) };
  remember();
  return true;
}

async function finish() {
  const { running } = state;
  const status = await follow(running.run).finally(() => (state.running = null));
  if (status.state === "failed") throw new Refused(status.errors);
  if (status.state === "done") {
    state.shown = running;
    showReport(running.run);
  }
  say(status.message ?? `Done in ${status.seconds.toFixed(1)} s. Verdict: ${status.verdict}.`);
  return true;
}

/** Follow a run once `begin` has started it. The button keeps the focus, so it is not disabled. */
async function run(begin) {
  if (submitting) return;
  $("run").ariaDisabled = submitting = true;
  const ended = (await begin()) && (await finish().catch(refuse));
  $("run").ariaDisabled = submitting = false;
  remember();
  if (ended) return;
  showView("settings");
  fields.focusError();
}

/** Pick up after a reload. */
async function resume() {
  const saved = JSON.parse(sessionStorage.getItem("foldwise"));
  if (!saved?.state.upload) return;
  Object.assign(state, saved.state);
  fields.show({ choices: { benchmark: [saved.values.benchmark].filter(Boolean) } });
  fields.fill(saved.values);
  showUpload();
  await inTurn(check);
  if (state.shown) {
    const kept = await ask(`/runs/${state.shown.run}`, { method: "GET" }).catch(() => null);
    if (kept) showReport(state.shown.run);
  }
  if (state.running) run(() => true);
}

form.addEventListener("input", (event) => {
  if (!event.target.name) return;
  fields.arrange();
  remember();
  clearTimeout(timer);
  timer = setTimeout(() => inTurn(check), event.target.options ? 0 : PAUSE_MS);
});
form.addEventListener("submit", (event) => {
  event.preventDefault();
  clearTimeout(timer);
  run(() => inTurn(start));
});

$("tally").addEventListener("click", ({ target }) => {
  if (!target.dataset.trials) return;
  $("n_trials").value = target.dataset.trials;
  $("n_trials").dispatchEvent(new Event("input", { bubbles: true }));
  $("run").focus();
});

$("choose").addEventListener("click", () => $("picker").click());
$("sample").addEventListener("click", () => take(() => ask("/sample", { place: "file" })));
$("picker").addEventListener("change", ({ target }) => {
  if (target.files.length) upload(target.files[0]);
  target.value = ""; // So that the same file can be chosen again once it has been mended.
});

const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
addEventListener("dragover", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", ({ relatedTarget }) => {
  if (!relatedTarget) document.body.classList.remove("dragging");
});
addEventListener("drop", (event) => {
  if (!carriesFiles(event)) return;
  event.preventDefault();
  document.body.classList.remove("dragging");
  upload(event.dataTransfer.files[0]);
});

fields.arrange();
resume();
