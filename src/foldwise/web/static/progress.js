// Follow a run until it ends.

import { $ } from "./form.js";
import { ask } from "./server.js";

export function say(message) {
  if ($("status").textContent !== message) $("status").textContent = message;
}

/** Show the run's progress, and give its last status. */
export async function follow(run) {
  const cancel = () => ask(`/runs/${run}/cancel`).catch(() => {}); // The next poll reports it.
  const over = new AbortController();
  const until = { signal: over.signal };
  $("cancel").addEventListener("click", cancel, until);
  addEventListener("keydown", (event) => event.key === "Escape" && cancel(), until);
  $("cancel").hidden = $("progress").hidden = false;
  try {
    for (;;) {
      const status = await ask(`/runs/${run}`, { method: "GET" });
      if (status.state !== "running") return status;
      draw(status.tasks);
      await new Promise((resume) => setTimeout(resume, status.seconds < 5 ? 80 : 300));
    }
  } finally {
    over.abort();
    if (document.activeElement === $("cancel")) $("run").focus();
    $("cancel").hidden = $("progress").hidden = true;
  }
}

/** Each task is a step of the one before it. */
function draw(tasks) {
  const [outer] = tasks;
  const share = tasks.reduceRight((inner, { done, total }) => (done + inner) / total, 0);
  if (outer?.total > 1) $("progress").value = share;
  else $("progress").removeAttribute("value");
  say(outer ? `${outer.name}…` : "Working…");
}
