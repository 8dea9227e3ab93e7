// Requests to the page's server. Each resolves to its answer, or throws an Error in the chosen language,
// which also has the refusal's `code` and `values`. Where a login is needed, the user is asked for it.

import { Cancelled, insist } from "./dialog.js";
import { element } from "./dom.js";
import { language, t } from "./language.js";
import { sentence } from "./words.js";

const PATIENCE_MS = 30_000;
const SAVING_MS = 60_000;
const NEWLINE = 10;

const refusal = (answer) => Object.assign(new Error(sentence(answer)), answer);

/** One attempt, with no login. */
export async function attempt(path, options, bodyOf = (response) => response.json()) {
  let response, answer;
  try {
    const headers = { "Accept-Language": language() };
    response = await fetch(`api/${path}`, { headers, signal: AbortSignal.timeout(PATIENCE_MS), ...options });
    answer = await (response.ok ? bodyOf(response) : response.json());
  } catch {
    throw options?.signal?.aborted
      ? new Cancelled()
      : new Error(t("There is no answer. Check the connection."));
  }
  if (!response.ok) throw refusal(answer);
  return answer;
}

export const askPassword = () =>
  insist({
    title: t("Password"),
    fields: [{ title: t("Password"), name: "secret", type: "password", required: true }],
    typing: true,
    verb: t("Continue"),
    act: ({ secret }) => attempt("login", { method: "POST", body: secret }),
  });

/** It is still sent if the page is left at once. */
export const logOut = () => attempt("login", { method: "DELETE", keepalive: true });

let logIn = askPassword;
let loggingIn = null; // Requests that are refused together wait for the same login.

/** For a page that has another way to log in than the password. */
export const logInWith = (way) => (logIn = way);

async function request(...parts) {
  try {
    return await attempt(...parts);
  } catch (error) {
    if (error.code !== "login_needed") throw error;
  }
  await (loggingIn ??= logIn().finally(() => (loggingIn = null)));
  return attempt(...parts);
}

export const read = (path, query = {}) => request(`${path}?${new URLSearchParams(query)}`);

export const upload = (path, body) => request(path, { method: "POST", body });

export const post = (path, fields) => upload(path, JSON.stringify(fields));

const progress = element("progress", { id: "download" });

/** How far the download has come, from 0 to 1. With null, that is not known. */
export const showProgress = (share) =>
  share === null ? progress.removeAttribute("value") : (progress.value = share);

/** The body of a CSV file that has so many `rows`, which are counted as they come. */
function counted(response, rows) {
  let lines = 0;
  const counter = new TransformStream({
    transform(bytes, onward) {
      for (let at = -1; (at = bytes.indexOf(NEWLINE, at + 1)) >= 0; ) lines++;
      showProgress(lines / (rows + 1));
      onward.enqueue(bytes);
    },
  });
  return new Response(response.body.pipeThrough(counter), response);
}

/** Save the answer as a file called `name`, however long it takes, unless `signal` aborts it. Gives its headers and size. */
export async function download(path, query, name, { method = "GET", signal = null, body, rows } = {}) {
  showProgress(null);
  (document.querySelector("dialog[open]:last-of-type") ?? document.body).append(progress);
  const [file, headers] = await request(
    `${path}?${new URLSearchParams(query)}`,
    { method, signal, body },
    async (got) => [await (rows ? counted(got, rows) : got).blob(), got.headers],
  ).finally(() => progress.remove());
  const href = URL.createObjectURL(file);
  element("a", { href, download: name }).click();
  setTimeout(URL.revokeObjectURL, SAVING_MS, href);
  return { headers, size: file.size };
}
