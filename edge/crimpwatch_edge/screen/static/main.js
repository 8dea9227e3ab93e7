// Joins the parts: the link to the agent, the two views, and the language.

import { $ } from "./dom.js";
import { connect } from "./link.js";
import { agent, showCrimp, showStatus } from "./live.js";
import { openHistory, showHistory } from "./history.js";
import { otherLanguage, setLanguage } from "./words.js";
import "./buttons.js";

function useLanguage(wish) {
  setLanguage(localStorage.language ?? wish);
  $("language").textContent = otherLanguage().name;
  showStatus();
  showCrimp();
  showHistory();
}

function route() {
  const past = location.hash === "#history";
  document.body.dataset.view = past ? "history" : "live";
  if (past) openHistory();
}

$("language").onclick = () => {
  localStorage.language = otherLanguage().code;
  useLanguage();
};
addEventListener("hashchange", route);
useLanguage("auto");
route();

connect(
  (frame) => {
    Object.assign(agent, frame, { lost: false });
    if (frame.language) useLanguage(frame.language);
    if ("crimp" in frame) {
      agent.countsAtCrimp = frame.status.counts;
      showCrimp();
    }
    showStatus();
  },
  () => {
    agent.lost = true;
    showStatus();
  },
);
