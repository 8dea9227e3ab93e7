// Requests to the agent. Each resolves to its answer, or throws an Error with a line for the operator.

import { ask } from "./dialog.js";
import { element } from "./dom.js";
import { t } from "./words.js";

const PATIENCE_MS = 30_000;
const REMEMBER_MS = 15 * 60_000;

// The password lives in this variable alone: no cookie carries it to the agent unasked.
let password = "";
let forget;

async function request(path, options, bodyOf = (response) => response.json()) {
  let response, answer;
  try {
    response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
    answer = await (response.ok ? bodyOf(response) : response.json());
  } catch {
    throw new Error(t("The agent does not answer."));
  }
  if (!response.ok) throw Object.assign(new Error(t(answer.error)), { status: response.status });
  return answer;
}

export const read = (path, query = {}) => request(`${path}?${new URLSearchParams(query)}`);

/** Save an export, however long it takes. */
export async function download(kind, query) {
  const path = `export/${kind}?${new URLSearchParams(query)}`;
  const href = URL.createObjectURL(
    await request(path, { method: "POST", signal: null }, (response) => response.blob()),
  );
  element("a", { href, download: `${kind}.csv` }).click();
  setTimeout(URL.revokeObjectURL, REMEMBER_MS, href);
}

async function attempt(fields, secret) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(secret)}` };
  try {
    return await request("command", { method: "POST", headers, body: JSON.stringify(fields) });
  } catch (error) {
    if (wantsPassword(error)) secret = "";
    throw error;
  } finally {
    password = secret;
    clearTimeout(forget);
    forget = setTimeout(() => (password = ""), REMEMBER_MS);
  }
}

const wantsPassword = (error) => [401, 429].includes(error.status);

/** Ask the agent for a change, and the operator for the password if the agent wants one. */
export async function command(fields) {
  let answer = attempt(fields, password);
  const unlocked = () => answer.catch((error) => wantsPassword(error) && Promise.reject(error));
  await unlocked().catch(() =>
    ask({
      title: t("Password"),
      fields: [{ title: t("Password"), name: "secret", type: "password", required: true }],
      verb: t("Continue"),
      act: ({ secret }) => {
        answer = attempt(fields, secret);
        return unlocked();
      },
    }),
  );
  return answer;
}
