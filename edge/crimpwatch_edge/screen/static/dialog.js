// The one kind of dialog: a title, some fields, and an action that may be refused.

import { element } from "./dom.js";
import { t } from "./words.js";

/**
 * Show a form, and resolve to whether its action was done.
 *
 * `fields` are input properties with a `title`; `choices` are [text, value] pairs that fill the last
 * field at a tap; `act` gets the values by name, and what it throws is shown while the form stays open.
 */
export function ask({ title, body = [], fields = [], choices = [], verb, act }) {
  const inputs = fields.map(({ title, ...properties }) =>
    element("input", { autocomplete: "off", ...properties }),
  );
  const problem = element("p", { className: "problem", role: "alert" });
  const submit = element("button", { className: "primary" }, verb);
  const cancel = element(
    "button",
    { type: "button", onclick: () => dialog.close() },
    t(act ? "Cancel" : "Close"),
  );
  const chips = choices.map(([text, value]) =>
    element("button", { type: "button", onclick: () => (inputs.at(-1).value = value) }, text),
  );
  const labels = inputs.map((input, i) => element("label", {}, element("span", {}, fields[i].title), input));
  const form = element(
    "form",
    {},
    element("h2", {}, title),
    ...body.map((part) => (typeof part === "string" ? element("p", {}, part) : part)),
    element("div", { className: "fields" }, ...labels),
    element("div", { className: "choices" }, ...chips),
    problem,
    element("div", { className: "actions" }, act ? submit : null, cancel),
  );
  const dialog = element("dialog", {}, form);

  form.onsubmit = async (event) => {
    event.preventDefault();
    submit.disabled = true;
    problem.textContent = "";
    try {
      await act(Object.fromEntries(new FormData(form)));
      dialog.close("done");
    } catch (error) {
      problem.textContent = error.message;
    } finally {
      submit.disabled = false;
    }
  };
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
  });
}
