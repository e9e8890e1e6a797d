// Requests to the tool's own server.

/** A request that was refused, with a message for each field at fault. */
export class Refused extends Error {
  constructor(errors) {
    super(Object.values(errors).join(" "));
    this.errors = errors;
  }
}

const UNREACHABLE = "The server does not answer. Start it again with: foldwise serve";
const BROKEN = "foldwise failed. The terminal has the details.";

/** The JSON answer to a request. A refusal that names no field is shown at `place`. */
export async function ask(path, { method = "POST", body, place = "run" } = {}) {
  const response = await fetch(path, { method, body }).catch(() => {
    throw new Refused({ [place]: UNREACHABLE });
  });
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Refused(answer.errors ?? { [place]: answer.message ?? BROKEN });
  return answer;
}
