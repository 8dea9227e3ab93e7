// The reader's language. The server sends its catalogue, and words the agent's own remarks, under `said`.

import { report } from "./dom.js";

let words;

/** English `text` in the reader's language. Give it as a literal, so that `make words` finds it. */
export const t = (text, values = {}) =>
  (words.texts[text] ?? text).replace(/\{(\w+)\}/g, (_, name) => values[name]);

/** What a stored value is called, such as a defect or a zone. One that the table lacks stands for itself. */
export const nameOf = (table, key) =>
  Object.hasOwn(words.names[table], key) ? words.names[table][key] : key;

export const language = () => words.language;

/** With no `choice`, the server takes its configured language, or else the browser's. */
async function load(choice = "") {
  words = await (await fetch(`api/words?${new URLSearchParams({ choice })}`)).json();
  document.documentElement.lang = words.tag;
  for (const node of document.querySelectorAll("[data-t]"))
    node.textContent = t((node.dataset.t ||= node.textContent));
}

// The page of another press hands on the reader's choice. Left in the address, it would undo the next one.
const handedOn = new URLSearchParams(location.search).get("language");
if (handedOn) {
  localStorage.language = handedOn;
  history.replaceState(null, "", location.pathname + location.hash);
}
await load(localStorage.language);
document.body.classList.add("loaded");

/** Let the list `select` change the language, for this browser, and call `redraw` at each change. */
export function offerLanguages(select, redraw) {
  select.replaceChildren(...Object.entries(words.languages).map(([code, name]) => new Option(name, code)));
  select.value = language();
  select.onchange = () => load((localStorage.language = select.value)).then(redraw, report);
}
