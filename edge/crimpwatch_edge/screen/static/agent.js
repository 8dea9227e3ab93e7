// What the agent last said, who is signed in, and the one way to send the agent a command.

import { choice, choices, insist, settle } from "./common/dialog.js";
import { $, element, onTap, report, toast } from "./common/dom.js";
import { nameOf, t } from "./common/language.js";
import { askPassword, attempt, logInWith, logOut, post } from "./common/request.js";

const LOCK_AFTER_MS = 15 * 60_000;
const CATCH_UP_MS = 2000;

/** `local` is true in a browser on the agent's own computer. */
export const agent = {
  lost: true,
  local: false,
  status: null,
  crimp: null,
  countsAtCrimp: {},
  recent: [],
  zones: {},
};

/** Resolved once the agent has spoken, or has failed to. Until then its users are not known. */
export const linkTried = {};
linkTried.promise = new Promise((resolve) => (linkTried.resolve = resolve));

// The PIN lives in this variable alone, and goes with each command.
let signedIn = null;
let loggedIn = false;
let lockTimer;
// The tabs of a browser share one login, which any that kept its PIN would open again.
const tabs = new BroadcastChannel("lock");

const users = () => agent.status?.users ?? [];

export const roleName = (role) => nameOf("role", role);

/**
 * Ask one of `people` for their PIN, and resolve to the name and PIN once `check` has accepted them.
 * `check` also gets the values of any further `fields`.
 */
async function askPin(title, people, check, fields = []) {
  let user = people.length === 1 ? people[0].name : null;
  let given;
  await insist({
    title,
    fields: [{ title: t("PIN"), name: "pin", type: "password", keys: "digits" }, ...fields],
    // The names come last, and a tap on one leads back to the PIN, so that no number of them hides it.
    below: ({ inputs: { pin } }) => {
      const buttons = people.map(({ name, role }) => choice(name, () => tapped(name), roleName(role)));
      function mark() {
        buttons.forEach((button, i) => (button.ariaPressed = people[i].name === user));
        pin.previousSibling.textContent = [t("PIN"), user].filter(Boolean).join(" · ");
      }
      function tapped(name) {
        user = name;
        mark();
        pin.focus();
        pin.click();
        pin.parentNode.scrollIntoView();
        settle();
      }
      mark();
      return [choices(...buttons)];
    },
    typing: people.length === 1,
    verb: t("Continue"),
    act: ({ pin, ...others }) => {
      if (!user || !/^\d{4,12}$/.test(pin)) throw new Error(t("Tap your name, and enter your PIN."));
      return check((given = { user, pin }), others);
    },
  });
  return given;
}

async function signIn() {
  signedIn = null; // A PIN that was refused is not sent again, or it would lock its user out.
  const places = [
    [t("By role: engineers at a desk"), ""],
    [t("At the press, as its operator"), "press"],
    [t("At a desk"), "desk"],
  ];
  const value = document.body.dataset.view === "history" ? "desk" : "";
  signedIn = await askPin(
    t("Sign in"),
    users(),
    (given, { at }) => post("command", { action: "sign_in", at: at || null, ...given }),
    [{ title: t("Where"), name: "at", options: places, value }],
  );
  touch();
}

// At the press's own panel a PIN opens the history too. Elsewhere a few digits would be too easy to guess.
logInWith(async () => {
  await linkTried.promise;
  if (!(agent.local && users().length)) await askPassword();
  else if (!signedIn) await signIn();
  // The login has lapsed under someone who is still signed in, as at a restart of the agent.
  else await post("command", { action: "sign_in", at: "desk", ...signedIn }).catch(signIn);
  loggedIn = true;
  touch();
});

/** Begin the wait for the lock again. */
function touch() {
  clearTimeout(lockTimer);
  if (signedIn || loggedIn) lockTimer = setTimeout(() => lock().catch(report), LOCK_AFTER_MS);
  showLock();
}

addEventListener("pointerdown", touch);

/** A login outlasts a reload, and must still be in sight of the lock button. */
export async function findLogin() {
  if ((await attempt("login")).logged_in) loggedIn = true;
  touch();
}

/** The PIN is forgotten at once. The login lasts until the agent has ended it, and the button says so. */
async function lock() {
  signedIn = null;
  loggedIn = true;
  location.hash = "live";
  for (const dialog of document.querySelectorAll("dialog[open]")) dialog.close();
  touch();
  await logOut();
  loggedIn = false;
  touch();
}

/** For a page that gives way to another press's. There its login would be out of sight of the lock button. */
export function lockAndLeave() {
  if (!signedIn && !loggedIn) return;
  tabs.postMessage(null);
  lock().catch(() => {}); // An agent that has died has no logins.
}

tabs.onmessage = () => lock().catch(report);

onTap($("lock"), () => {
  if (!signedIn && !loggedIn) return signIn();
  tabs.postMessage(null);
  return lock();
});

let shownLock;

export function showLock() {
  if (signedIn && !users().some(({ name }) => name === signedIn.user)) lock().catch(report);
  const open = signedIn || loggedIn;
  const [text, caption] = [open ? t("Lock") : t("Sign in"), signedIn?.user];
  $("lock").hidden = !open && !users().length;
  if (shownLock === (shownLock = `${text} ${caption}`)) return;
  $("lock").replaceChildren(text, caption ? element("small", {}, caption) : "");
}

/** A command that changes nothing, such as `jobs`. Resolves to the values of its answer. */
export const question = async (fields) => (await post("command", fields)).values;

/** An answer comes before its status. A dialog opened in between would be refused as out of date. */
async function statusOf(answer) {
  const deadline = performance.now() + CATCH_UP_MS;
  while (agent.status.last_event < answer?.last_event && performance.now() < deadline)
    await new Promise((resolve) => setTimeout(resolve, 10));
}

/**
 * A function that sends a command in the name of all that the screen shows now, and resolves to its values.
 * Take it when a dialog opens, and send one command: the agent refuses it if what it acts on has changed.
 * With `{ tell: true }`, the agent's answer is shown, which says what really changed.
 */
export function sender(deliver = (command) => post("command", command)) {
  const { seen } = agent.status;
  return async (fields, { tell } = {}) => {
    async function send(given) {
      const answer = await deliver({ ...fields, seen, ...given });
      await statusOf(answer);
      if (tell) toast(answer.said ?? answer.text);
      return answer?.values;
    }
    if (users().length && !signedIn) await signIn();
    const sent = signedIn;
    try {
      return await send(sent).catch(async (error) => {
        if (error.code !== "wrong_pin") throw error;
        // Their PIN was changed. If that ended the login, somebody has signed in again already.
        if (!signedIn || signedIn === sent) await signIn();
        return send(signedIn);
      });
    } catch (error) {
      if (error.code !== "engineer_needed") throw error;
    }
    // The engineer lends a PIN for this one command, and the operator stays signed in.
    let answer;
    const engineers = users().filter(({ role }) => role === "engineer");
    await askPin(t("This needs an engineer"), engineers, async (given) => {
      answer = send(given);
      await answer.catch(
        (error) => ["wrong_pin", "user_locked"].includes(error.code) && Promise.reject(error),
      );
    });
    return answer;
  };
}
