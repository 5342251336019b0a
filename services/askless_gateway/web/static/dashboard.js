// The dashboard's commands.

import { labelMyself, openInvitation } from "./annotators.js";
import { apiOf, call, download, downloadFileOf, pagesOf, post, runJob } from "./api.js";
import { $, attempt, onSubmit } from "./dom.js";
import { keepLive } from "./live.js";
import { checkRules, followModel } from "./rule-errors.js";
import "./search.js";

const refresh = keepLive(followModel);
const start = () => post(`${apiOf()}/start`);

const COMMANDS = {
  start,
  pause: () => post(`${apiOf()}/pause`),
  label: labelMyself,
  invite: openInvitation,
  budget() {
    $("#budget input").value = Number($("#state").dataset.budget);
    $("#budget .error").hidden = true;
    $("#budget").showModal();
    $("#budget input").select();
  },
  async "no-encoder"() {
    await call("PATCH", apiOf(), { encoder: "none" });
    await start();
  },
};

async function exportAs(kind) {
  if (kind === "report") {
    const job = $("#rule-errors") && $("#state").dataset.model ? await checkRules() : null;
    download(`${pagesOf()}/report.html?job=${job?.id ?? ""}`);
  } else if (kind === "model") {
    downloadFileOf(await runJob(`${apiOf()}/model-exports`));
  } else {
    downloadFileOf(await runJob(`${apiOf()}/exports`, { format: kind }));
  }
}

// The buttons are replaced as the state changes, so the document listens for them.
document.addEventListener("click", ({ target }) => {
  if (target.dataset.do) {
    attempt(target, $("#command-error"), async () => {
      await COMMANDS[target.dataset.do]();
      if (target.dataset.do !== "label") await refresh();
    });
  } else if (target.dataset.export) {
    attempt(target, $("#export .error"), () => exportAs(target.dataset.export));
  }
});

onSubmit($("#budget form"), async (fields) => {
  await call("PATCH", apiOf(), { budget: Number(fields.budget.value) });
  $("#budget").close();
  await refresh();
});

followModel();
