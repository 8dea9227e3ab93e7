// What the screen says, in the chosen language. English is the key, and stands where there is no translation.

import * as zh from "./zh.js";

export const WORDS = {
  ok: "OK",
  nok: "REJECT",
  undecided: "NOT JUDGED",
  teach: "TEACH",
  confirm: "CHECK",
  held: "HELD",
  ready: "READY",
  lost: "OFFLINE",
};
export const CONTEXT = new Map([
  ["order", "Order"],
  ["wire_lot", "Wire reel lot"],
  ["terminal_lot", "Terminal reel lot"],
  ["operator", "Operator"],
]);
const DEFECTS = new Map([
  ["ok", "Good crimp"],
  ["missing_strand", "Missing strand"],
  ["insulation", "Insulation in crimp"],
  ["no_wire", "No wire"],
  ["no_terminal", "No terminal"],
  ["too_deep", "Too deep"],
  ["too_shallow", "Too shallow"],
  ["deformed", "Deformed"],
  ["oxidised", "Oxidised"],
]);
export const CLASSES = [...DEFECTS.keys()];

let chinese = false;

export function setLanguage(wish) {
  chinese = (wish === "auto" ? navigator.language : wish).startsWith("zh");
  document.documentElement.lang = chinese ? "zh-Hans" : "en";
  for (const node of document.querySelectorAll("[data-t]"))
    node.textContent = t((node.dataset.t ||= node.textContent));
}

export const otherLanguage = () => (chinese ? { code: "en", name: "English" } : { code: "zh", name: "中文" });

const translated = (table, key) => (chinese && Object.hasOwn(table, key) ? table[key] : null);

/** `value` takes the place of {} in the text. */
export const t = (text, value) => (translated(zh.TEXTS, text) ?? text).replace("{}", () => value ?? "{}");

const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const zoneName = (zone) => translated(zh.ZONES, zone) ?? zone;
export const contextName = (key) => (CONTEXT.has(key) ? t(CONTEXT.get(key)) : key);
export const holdText = ({ code, text }) => translated(zh.HOLDS, code) ?? sentence(text);

export function defectName(name) {
  if (name === "unknown") return t("Unknown defect");
  return DEFECTS.has(name) ? t(DEFECTS.get(name)) : name;
}

/** A verdict's reasons: the agent's own words, or Chinese built from the codes. */
export function reasons(message) {
  return message.findings.map(({ code, feature, percent }, i) => {
    // A model's last word on a reject is the defect that it resembles, or else `shape` for none that it knows.
    const likeNothing = code === "shape" && message.model && i === message.findings.length - 1;
    const unmeasured = feature && percent == null;
    const pattern = translated(zh.REASONS, likeNothing ? "like_nothing" : unmeasured ? `far_${code}` : code);
    const parts = {
      feature: translated(zh.FEATURES, feature),
      percent: percent == null ? null : Math.abs(percent).toFixed(1),
      defect: message.defect && defectName(message.defect),
    };
    const slot = /\{(\w+)\}/g;
    const complete = pattern && [...pattern.matchAll(slot)].every(([, name]) => parts[name] != null);
    return complete ? pattern.replace(slot, (_, name) => parts[name]) : sentence(message.reasons[i]);
  });
}

export const number = (value, options) =>
  value.toLocaleString("en", { maximumFractionDigits: 1, ...options });

const two = (value) => String(value).padStart(2, "0");

export function clock(time) {
  const date = new Date(time);
  return [date.getHours(), date.getMinutes(), date.getSeconds()].map(two).join(":");
}

export function day(time) {
  const date = new Date(time);
  return [date.getFullYear(), date.getMonth() + 1, date.getDate()].map(two).join("-");
}
