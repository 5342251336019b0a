// The commands at the top of every section of the dashboard.

import { apiOf, call, download, downloadFileOf, pagesOf, post, runJob } from "./api.js";
import { command, dialogCommand } from "./commands.js";
import { $, attempt } from "./dom.js";
import "./invitations.js";

async function start() {
  await post(`${apiOf()}/start`);
}

command("start", start);

command("pause", async () => {
  await post(`${apiOf()}/pause`);
});

command("no-encoder", async () => {
  await call("PATCH", apiOf(), { encoder: "none" });
  await start();
});

// The annotator's session is kept beside the admin's, so the dashboard stays open to them.
command("label", async () => {
  await post(`${pagesOf()}/label-myself`);
  location.assign(`${pagesOf()}/label`);
  await new Promise(() => {}); // The button stays busy until the page has gone.
});

dialogCommand(
  "budget",
  async ({ budget, per }) => {
    const period = per.value === "total" ? null : per.value;
    await call("PATCH", apiOf(), { budget: Number(budget.value), per: period });
  },
  ({ per }, { monthly }) => (per.value = monthly ? "month" : "total"),
);

async function exportAs(kind) {
  if (kind === "report") {
    const { hasRules, model } = $("#state").dataset;
    const job = hasRules && model ? await runJob(`${apiOf()}/rule-errors`) : null;
    const audited = model && (await call("GET", `${apiOf()}/status`)).accuracy;
    const scores = audited ? await runJob(`${apiOf()}/evaluations`) : null;
    download(`${pagesOf()}/report.html?job=${job?.id ?? ""}&evaluation=${scores?.id ?? ""}`);
  } else if (kind === "answers" || kind === "rule-fixes") {
    const job = await runJob(`${apiOf()}/${kind === "answers" ? "answer-exports" : kind}`);
    downloadFileOf(job, { for_excel: true });
  } else if (kind === "model") {
    downloadFileOf(await runJob(`${apiOf()}/model-exports`));
  } else {
    const format = kind.replace("marked-", "");
    downloadFileOf(await runJob(`${apiOf()}/exports`, { format }), { for_excel: kind !== format });
  }
}

$("#export").addEventListener("click", ({ target }) => {
  const kind = target.dataset.export;
  if (kind) attempt(target, $("#export .error"), () => exportAs(kind));
});
