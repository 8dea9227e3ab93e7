// Joins the parts: the link to the agent, the views, and the language.

import { $, report } from "./common/dom.js";
import { offerLanguages } from "./common/language.js";
import { agent, findLogin, linkTried, showLock } from "./agent.js";
import { connect } from "./link.js";
import { showCrimp, showStatus } from "./live/view.js";
import { list, openHistory, readPage, showHistory } from "./history/view.js";
import { showPresses } from "./presses.js";
import { watchSignal } from "./signal/view.js";
import "./live/buttons.js";
import "./history/buttons.js";

function draw() {
  showStatus();
  showCrimp();
  showLock();
  showPresses();
  showHistory();
}

offerLanguages($("language"), () => {
  draw();
  if (list) readPage();
});
draw();

function route() {
  const view = ["history", "signal"].find((name) => location.hash.startsWith(`#${name}`)) ?? "live";
  document.body.dataset.view = view;
  if (view === "history") openHistory();
  if (view === "signal") watchSignal();
}

addEventListener("hashchange", route);
route();
findLogin().catch(report);

connect(
  (frame) => {
    Object.assign(agent, frame, { lost: false });
    linkTried.resolve();
    if ("crimp" in frame) {
      agent.countsAtCrimp = frame.status.counts;
      showCrimp();
    }
    showStatus();
    showLock();
    showPresses(frame.presses);
    if ("zones" in frame) showHistory(); // Its crimps may have come before the first frame.
  },
  () => {
    agent.lost = true;
    linkTried.resolve();
    showStatus();
    showPresses();
  },
);
