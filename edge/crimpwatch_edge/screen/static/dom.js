// Building the page. Text goes in as text nodes only, so nothing that a user typed is ever markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child != null));
  return node;
}

/** Mark a node with a verdict's kind, which gives it its colour. */
export function ofKind(kind, node) {
  node.dataset.kind = kind;
  return node;
}

/** A list of names and values, without those that have no value. */
export function facts(pairs) {
  return pairs
    .filter(([, value]) => value != null && value !== "")
    .flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)]);
}

let toastTimer;

export function toast(text) {
  $("toast").textContent = text;
  $("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => ($("toast").hidden = true), 2500 + 40 * text.length);
}
