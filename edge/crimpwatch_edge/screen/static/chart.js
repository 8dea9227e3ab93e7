// One curve over its reference band, with the zones of the stroke.

import { element, ofKind } from "./dom.js";
import { t, zoneName } from "./words.js";

function svg(tag, attributes) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

/** `crimp` has a `message`, and may have a `curve` (`raw` if it is not aligned) and a `band` of a low and a high curve. */
export function drawChart(host, crimp, zones) {
  const lines = [crimp?.curve, ...(crimp?.band ?? [])].filter((line) => line?.length > 1);
  if (!lines.length) {
    host.replaceChildren(element("p", { className: "empty" }, crimp ? t("This crimp has no curve.") : ""));
    return;
  }
  const last = lines[0].length - 1;
  const bottom = Math.min(...lines.flat());
  const span = Math.max(...lines.flat()) - bottom || 1;
  // The top of the chart is left to the zones' names.
  const points = (line) => line.map((force, x) => `${x},${(98 - (86 * (force - bottom)) / span).toFixed(2)}`);

  const picture = svg("svg", { viewBox: `0 0 ${last} 100`, preserveAspectRatio: "none" });
  const key = element("div", { className: "key" });
  if (crimp.band) {
    const [low, high] = crimp.band.map(points);
    picture.append(svg("path", { class: "band", d: `M${[...high, ...low.reverse()].join(" ")}Z` }));
    key.append(element("div", { className: "of-band" }, t("Reference band")));
  }
  if (crimp.curve) {
    picture.append(svg("path", { class: "curve", d: `M${points(crimp.curve).join(" ")}` }));
    key.prepend(element("div", {}, t(crimp.raw ? "Raw signal" : "This crimp")));
  }
  const marks = Object.entries(crimp.raw ? {} : zones).map(([name, [first, end]]) => {
    const mark = element("div", { className: "zone" }, zoneName(name));
    mark.classList.toggle("offending", name === crimp.message.zone);
    mark.style.left = `${(100 * first) / last}%`;
    mark.style.width = `${(100 * (Math.min(end + 1, last) - first)) / last}%`;
    return mark;
  });
  ofKind(crimp.message.verdict, host).replaceChildren(...marks, picture, key);
}
