// The live view: the verdict, the curve and the trend, the counts, and the state of sensor and broker.

import { drawChart, drawTrend } from "../common/chart.js";
import { checkBars } from "../common/checks.js";
import { settle } from "../common/dialog.js";
import { $, element, facts, ofKind, scrolling } from "../common/dom.js";
import { t } from "../common/language.js";
import { clock, contextName, newtons, number, sentence, signedPercent } from "../common/words.js";
import { agent } from "../agent.js";
import { banner, bannerWord, cures, lowHeadroom } from "./banner.js";
import { briefLimit, modelName } from "./detection.js";
import { dueSoon, nextCheck } from "./due.js";

// Each state has a shape and a word besides its colour.
const TARGET = "M50 12a38 38 0 1 0 .1 0M50 50v.1";
const SIGNS = {
  ok: "M10 54 38 82 90 20",
  nok: "M16 16 84 84M84 16 16 84",
  undecided: "M28 30C30 4 74 4 73 31 72 48 50 46 50 64M50 90v.1",
  held: "M32 14V86M68 14V86",
  shift: "M10 28H50V72H90",
  done: "M18 18H82V82H18Z",
  challenge: "M50 10 90 50 50 90 10 50Z",
  teach: TARGET,
  confirm: TARGET,
  ready: "M26 14 84 50 26 86Z",
  lost: "M50 10V62M50 90v.1",
};
const DOTS = 32;
// The trend is drawn at least this many crimps wide, so that the first few do not swing across all of it.
const SHORTEST_TREND = 25;

export const canBeAcknowledged = ({ needs }) => ["acknowledge", "engineer"].includes(needs);
export const holdsCrimps = (hold) => canBeAcknowledged(hold) && hold.seqs.length > 0;

function note(status) {
  if (cures(status.holds)) return cures(status.holds);
  if (status.teach_doubts.length) return status.teach_doubts.map(sentence).join(" · ");
  const warnings = [
    ...dueSoon(status),
    status.worn && t("The force has drifted to its limit. Check the tool, then teach again."),
    status.challenges.some((result) => result.low_headroom) && lowHeadroom(),
  ];
  return warnings.filter(Boolean).join(" · ");
}

function lamp(id, name, state) {
  $(id).textContent = name;
  $(id).dataset.state = agent.lost ? "none" : state;
}

/** Fonts differ between panels, and the word must leave room for the reasons in each. */
function widthInEms(word) {
  const pen = new OffscreenCanvas(1, 1).getContext("2d");
  pen.font = `bold 100px ${getComputedStyle($("word")).fontFamily}`;
  return pen.measureText(word).width / 100;
}

let shown, shownHold;

export function showStatus() {
  const { status, lost } = agent;
  const { kind, headline, lines, further, suspects } = banner(agent);
  // The same status comes four times a second, and drawing it again would only warm the panel.
  const showing = JSON.stringify([status, kind, headline, lines, document.documentElement.lang]);
  if (showing === shown) return;
  shown = showing;

  const word = bannerWord(kind, status);
  ofKind(kind, $("banner"));
  ofKind(kind, $("brief")).textContent = $("word").textContent = word;
  $("word").style.setProperty("--ems", widthInEms(word));
  $("sign").setAttribute("d", SIGNS[kind]);
  $("headline").textContent = headline ?? "";
  $("reasons").replaceChildren(...lines.map((line) => element("div", {}, line)));
  $("further").textContent = `+${further}`;
  $("further").hidden = !further;
  $("suspects").hidden = !suspects?.length;
  $("suspects").hash = `history?number=${suspects?.[0]}-${suspects?.at(-1)}`;
  $("stop-challenge").hidden = lost || !status.challenge;
  for (const check of ["measure", "challenge"]) $(check).hidden = lost || nextCheck(status) !== check;
  document.title = `${word} · ${status?.station ?? "crimpwatch"}`;
  document.body.classList.toggle("lost", lost);
  for (const button of $("actions").children) button.disabled = lost;
  const brokerWorks = status?.broker === "connected" && !status.refused;
  lamp("sensor", t("Sensor"), status?.sensor_fault ? "down" : "up");
  lamp("broker", t("Broker"), status?.broker === "none" ? "none" : brokerWorks ? "up" : "down");
  $("note").textContent = lost ? "" : note(status);
  $("note").hidden = !$("note").textContent;
  showTrend();
  if (lost) return;

  $("job").textContent = status.job;
  $("station").textContent = status.station;
  $("pilot").hidden = !status.pilot;
  $("simulated").hidden = !status.simulated;
  showButtons(status);
  showFigures(status);
}

function showButtons({ holds, seen, reference }) {
  // A finger that was on its way to the last hold's button must not lift this one.
  if (shownHold !== (shownHold = seen.hold)) settle($("actions"));
  $("acknowledge").disabled = !holds.some(canBeAcknowledged);
  $("as-good").disabled = $("as-scrap").hidden = !holds.some(holdsCrimps);
  $("teach").classList.toggle(
    "primary",
    holds.some(({ needs }) => needs === "teach"),
  );
  $("confirm").classList.toggle("primary", reference === "unconfirmed");
  $("confirm").disabled = reference !== "unconfirmed";
  $("change-order").classList.toggle(
    "primary",
    holds.some(({ needs }) => needs === "batch"),
  );
}

const rejectsOf = (counts) => (counts.nok ?? 0) + (counts.undecided ?? 0);

function showFigures(status) {
  const { batch, context, shadow, monitor } = status;
  const counts = (batch ?? status).counts;
  const [good, rejects] = [counts.ok ?? 0, rejectsOf(counts)];
  $("count-good").textContent = number(good);
  $("count-rejects").textContent = number(rejects);
  $("rate").textContent = good + rejects ? `${((100 * rejects) / (good + rejects)).toFixed(1)}%` : "–";
  $("drift").textContent = signedPercent(status.drift_percent);
  $("drift").className = status.worn ? "worn" : "";
  $("batch").hidden = !batch?.quantity;
  if (batch?.quantity) {
    $("batch-order").textContent = `${t("Order")} ${batch.order}`;
    $("batch-count").textContent = `${number(good)} / ${number(batch.quantity)}`;
    $("batch-bar").value = good / batch.quantity;
  }
  const differing = (opinion) => ({
    count: number(opinion.would_reject + opinion.would_pass),
    crimps: number(opinion.crimps),
  });
  const shownElsewhere = [batch?.quantity && "order", status.users.length && "operator"];
  const traced = Object.entries(context)
    .filter(([key]) => !shownElsewhere.includes(key))
    .sort();
  $("facts").replaceChildren(
    facts([
      [t("Passed, but not good"), batch?.withdrawn ? number(batch.withdrawn) : null],
      [t("Made while held"), batch?.held ? number(batch.held) : null],
      [t("Model"), modelName(status)],
      [t("Detection limit"), briefLimit(status.sensitivity)],
      [t("Shadow"), shadow && t("{model}: differs on {count}", { model: shadow.name, ...differing(shadow) })],
      [t("Other monitor"), monitor && t("differs on {count} of {crimps}", differing(monitor))],
      ...traced.map(([key, value]) => [contextName(key), value]),
    ]),
  );
}

export function showCrimp() {
  const { crimp, recent, zones } = agent;
  drawChart($("chart"), crimp, zones);
  $("checks").replaceChildren(...checkBars(crimp?.message));
  const { seq, time, peak_newtons: peak } = crimp?.message ?? {};
  const told = crimp ? [`${t("No.")} ${seq}`, clock(time), newtons(peak)] : [];
  $("last").textContent = told.filter(Boolean).join(" · ");
  $("recent").replaceChildren(...recent.slice(-DOTS).map(({ verdict }) => ofKind(verdict, element("i"))));
  showTrend();
}

function showTrend() {
  const measured = agent.recent.filter((crimp) => crimp.peak_percent != null);
  const { peak_percent: peak, work_percent: work } = agent.status?.tolerances ?? {};
  drawTrend($("trend"), measured, { peak, work }, Math.max(measured.length, SHORTEST_TREND));
  const other = $("live").dataset.plot === "curve" ? t("Trend") : t("Curve");
  // Replacing a button's text under a finger would lose the tap.
  if ($("other-plot").textContent !== other) $("other-plot").textContent = other;
}

$("other-plot").onclick = () => {
  $("live").dataset.plot = $("live").dataset.plot === "curve" ? "trend" : "curve";
  showTrend();
};
scrolling($("why"));
scrolling($("checks"));
scrolling($("figures"));
