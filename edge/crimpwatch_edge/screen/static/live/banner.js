// What the banner says: the one thing that matters most now, and what to do about it.

import { t } from "../common/language.js";
import { crimpNumbers, defectName, holdText, number, sentence, stateWord } from "../common/words.js";

const REJECTS = ["nok", "undecided"];
const AWAITED = ["measurement_due", "challenge_failed", "challenge_due"];

/** By what a hold `needs`. Where there is no entry, the hold's own words say it. */
const CURES = {
  repair: () => t("Repair this first."),
  acknowledge: () => t("Check the parts, then acknowledge."),
  engineer: () => t("An engineer must acknowledge this."),
  measure: () => t("Measure the latest crimp. If the press needs adjusting, teach again."),
};

export function cure({ code, needs, seqs }) {
  if (code === "reject" && seqs.length)
    return t("Take out No. {numbers}, then acknowledge.", { numbers: crimpNumbers(seqs) });
  if (code === "challenge_failed" && needs === "challenge")
    return t("Find the cause and repeat the challenge, or have an engineer waive it.");
  return CURES[needs]?.() ?? "";
}

/** What to do first, and in any case which parts to take out. */
export function cures(holds) {
  const [first] = byUrgency(holds);
  const reject = holds.find(({ code }) => code === "reject");
  const needed = reject && first.needs === "acknowledge" ? [reject] : [first, reject];
  return needed.filter(Boolean).map(cure).filter(Boolean).join(" ");
}

export const CHALLENGES = {
  empty: () => t("Crimp with unstripped wire in the insulation barrel only."),
  missing_strand: () => t("Cut off one strand, then crimp the wire."),
  insulation: () => t("Crimp with insulation caught in the wire barrel."),
};

export const lowHeadroom = () => t("Too little headroom: missing strands may go unseen.");

export function challengeResult({ made, caught, headroom_percent, low_headroom }) {
  const headroom =
    headroom_percent == null ? [] : [t("Headroom {percent}%", { percent: number(headroom_percent) })];
  const warning = low_headroom ? [lowHeadroom()] : [];
  return [t("{caught} of {made} caught", { caught, made }), ...headroom, ...warning].join(" · ");
}

const reasonsOf = ({ findings, said }) => findings.map(({ code }, i) => ({ code, said: said[i] }));

/** One reason can be read at a glance: that of the check which decided. The history has them all. */
function rejectBanner(kind, defect, [first]) {
  return { kind, headline: defect && defectName(defect), lines: first ? [sentence(first)] : [] };
}

function shiftBanner({ values, seqs }) {
  const headline = t("Suspect: No. {first} to {last}", { first: values.first_seq, last: values.last_seq });
  return { kind: "shift", headline, lines: (values.readings ?? [values.reason]).map(sentence), suspects: seqs };
}

function holdBanner(hold) {
  if (hold.code === "reject")
    return rejectBanner(hold.values.verdict ?? "nok", hold.values.defect, hold.values.reasons ?? []);
  if (hold.code === "unconfirmed")
    return {
      kind: "confirm",
      headline: t("Check the teach crimps"),
      lines: [t("Confirm if they are good. If not, teach again.")],
    };
  if (hold.code === "batch_complete") return { kind: "done", lines: [holdText(hold)] };
  if (["shift", "drift", "measured_outside"].includes(hold.code)) return shiftBanner(hold);
  if (["measurement_due", "challenge_due"].includes(hold.code))
    return { kind: "confirm", lines: [holdText(hold)] };
  return { kind: "held", lines: [holdText(hold)] };
}

/** A fault comes before a reject, since it must be repaired first, and a step of the routine comes last. */
const rank = ({ code }) => ["reject", ...AWAITED, "batch_complete", "unconfirmed"].indexOf(code);

export const byUrgency = (holds) => holds.toSorted((a, b) => rank(a) - rank(b));

/** Rejected only for a confirmation or a check that has come since, or of a challenge that was cancelled. */
const isSettled = ({ challenge, findings }) =>
  challenge || ["unconfirmed", ...AWAITED].includes(findings[0]?.code);

/** A station that drives no press holds nothing. */
export const bannerWord = (kind, status) => (kind === "held" && !status.outputs ? t("FAULT") : stateWord(kind));

/** `ok` comes last: only when nothing else is the matter. */
export function banner({ lost, status, crimp, countsAtCrimp }) {
  if (lost)
    return {
      kind: "lost",
      headline: t("Not connected to the agent"),
      lines: [t("Do not trust this screen.")],
    };
  // A crimp from before the agent's start, or from before a release, says nothing of the press as it is now.
  const message = crimp && !crimp.earlier && crimp.message.seq > status.released_seq ? crimp.message : null;
  const rejected =
    REJECTS.includes(message?.verdict) &&
    !isSettled(message) &&
    rejectBanner(message.verdict, message.defect, reasonsOf(message));
  const [hold, ...further] = byUrgency(status.holds);
  // A press that does not obey runs on past its order, and may make rejects there too.
  if (rejected && hold?.code === "batch_complete") return { ...rejected, further: status.holds.length };
  if (hold) return { ...holdBanner(hold), further: further.length };
  if (!["ready", "teaching"].includes(status.state))
    return { kind: "held", lines: [t("The agent has stopped.")] };
  if (status.challenge) {
    const { kind, made, count } = status.challenge;
    return { kind: "challenge", headline: `${made} / ${count}`, lines: [CHALLENGES[kind]()] };
  }
  const result = status.challenges.find(({ seqs }) => seqs.includes(message?.seq));
  if (result)
    return { kind: "challenge", headline: defectName(result.kind), lines: [challengeResult(result)] };
  if (rejected) return rejected;
  if (status.reference === "teaching") {
    const headline = `${status.taught} / ${status.teach_crimps}`;
    return { kind: "teach", headline, lines: [t("Make good crimps, and check each one.")] };
  }
  if (message?.verdict !== "ok") return { kind: "ready", headline: t("Waiting for a crimp"), lines: [] };
  // A verdict comes once it is on disk. If the disk is slow, the counts tell of a reject first.
  const unseen = REJECTS.find((kind) => status.counts[kind] > (countsAtCrimp[kind] ?? 0));
  return { kind: unseen ?? "ok", lines: [] };
}
