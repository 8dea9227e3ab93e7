// With several presses on one computer, a tile for each. A tap on another's opens that press's own page,
// so a page never holds a button, a dialog, a scan or a PIN of any press but its own.

import { $, element, ofKind } from "./common/dom.js";
import { t } from "./common/language.js";
import { stateWord } from "./common/words.js";
import { agent, lockAndLeave } from "./agent.js";
import { connect } from "./link.js";
import { banner, bannerWord } from "./live/banner.js";

let tiles = [];

/** While the page of the press in `next` is on its way, this one takes no tap that was meant for it. */
function waitFor(next) {
  for (const tile of tiles) tile.button.ariaBusy = tile === next ? "true" : null;
  for (const part of document.querySelectorAll("header, main")) part.inert = Boolean(next);
}

function stay() {
  if (tiles.some(({ button }) => button.ariaBusy)) window.stop();
  waitFor(null);
}

function leaveFor(tile) {
  waitFor(tile);
  lockAndLeave();
  // A browser keeps the choice of a language for each port.
  const query = localStorage.language ? `?${new URLSearchParams({ language: localStorage.language })}` : "";
  location.replace(`${tile.origin}/${query}`);
}

function tileOf({ name, own, origin }) {
  const button = element("button", { className: "verdict", ariaCurrent: own ? "true" : null });
  const tile = { name, own, origin, button, press: own ? agent : { lost: true } };
  button.onclick = () => (own ? stay() : leaveFor(tile));
  // With the focus, it would take the Enter that ends a scan for a tap.
  button.onmousedown = (event) => event.preventDefault();
  if (origin)
    connect(
      (frame) => {
        Object.assign(tile.press, frame, { lost: false });
        if ("crimp" in frame) tile.press.countsAtCrimp = frame.status.counts;
        show(tile);
      },
      () => {
        tile.press.lost = true;
        // Its page would end as the browser's own error, which shows neither press.
        if (button.ariaBusy) stay();
        show(tile);
      },
      origin,
    );
  return tile;
}

function show(tile) {
  const { press, button, own } = tile;
  const { kind, headline, lines } = banner(press);
  const last = !press.lost && press.crimp?.message;
  const texts = {
    name: press.status?.station ?? tile.name,
    last: last ? `${t("No.")} ${last.seq} ${stateWord(last.verdict)}` : "",
    why: headline || lines[0] || "",
    word: bannerWord(kind, press.status),
  };
  ofKind(kind, button).disabled = press.lost && !own;
  // Replacing a button's children under a finger would lose the tap.
  if (!button.children.length)
    button.append(...Object.keys(texts).map((className) => element("span", { className })));
  for (const part of button.children)
    if (part.textContent !== texts[part.className]) part.textContent = texts[part.className];
}

/** `presses` come with each first frame of this page's own agent. */
export function showPresses(presses = []) {
  if (presses.length && !tiles.length) {
    tiles = presses.map(tileOf);
    $("presses").append(...tiles.map(({ button }) => button));
    document.body.classList.add("several");
    document.body.style.setProperty("--press", JSON.stringify(agent.status.station));
  }
  tiles.forEach(show);
}
