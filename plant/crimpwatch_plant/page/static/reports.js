// Saving a report: one file to print or to keep, in this browser's language and time zone.

import { ask } from "./common/dialog.js";
import { element, onTap } from "./common/dom.js";
import { language, t } from "./common/language.js";
import { download } from "./common/request.js";

/** Resolves to a function that tells whether the report is complete. */
async function save(scope, kind = "html") {
  const reader = { language: language(), time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone };
  const name = ["report", ...Object.values(scope).filter(Boolean)].join(" ");
  const { headers } = await download(`report.${kind}`, { ...scope, ...reader }, `${name}.${kind}`);
  // The file says so too, but it may be passed on unopened.
  const [first, ...doubts] = decodeURIComponent(headers.get("Crimpwatch-Completeness")).split("\n");
  return () => ask({ title: t("Report"), body: [element("p", {}, element("b", {}, first)), ...doubts] });
}

export const reportLink = (text, scope) =>
  onTap(element("button", { className: "link", title: t("Report") }, text), async () => {
    const tell = await save(scope);
    tell();
  });

export async function askReport() {
  let tell;
  await ask({
    title: t("Report"),
    fields: [
      { title: t("Order"), name: "order" },
      { title: t("Job"), name: "job" },
      { title: t("Lot"), name: "lot" },
      { title: t("Part"), name: "part" },
      { title: t("Press"), name: "station" },
      { title: t("Tool"), name: "tool" },
      { title: t("From"), name: "since", type: "datetime-local" },
      { title: t("Until"), name: "until", type: "datetime-local" },
      {
        title: t("File"),
        name: "kind",
        options: [
          [t("Report to print"), "html"],
          [t("Each crimp, as CSV"), "csv"],
        ],
      },
    ],
    verb: t("Save"),
    act: async ({ kind, ...scope }) => (tell = await save(scope, kind)),
  });
  tell?.();
}
