// Where the rules are wrong. It takes a pass over every item, so it follows the page as a job.

import { apiOf, downloadFileOf, getMarkup, pagesOf, runJob } from "./api.js";
import { $, attempt, el } from "./dom.js";

const modelVersion = () => $("#state").dataset.model;
let checked = { version: "", job: null };

export const checkRules = () => runJob(`${apiOf()}/rule-errors`, { format: "csv" });

function load() {
  checked.version = modelVersion();
  const table = $("#rule-errors-table");
  if (!checked.job) table.replaceChildren(el("p", { className: "empty loading" }, "Checking"));
  return attempt($("#check-rules"), $("#rule-errors .error"), async () => {
    try {
      const job = await checkRules();
      const part = await getMarkup(`${pagesOf()}/rule-errors?job=${job.id}`);
      table.replaceChildren(...part.body.childNodes);
      checked.job = job;
      $("#rule-errors-csv").hidden = false;
    } catch (error) {
      $(".loading", table)?.remove();
      checked.version = "failed";
      throw error;
    } finally {
      followModel();
    }
  });
}

/** Checks the first model unasked, and offers to check each later one. */
export function followModel() {
  if (!$("#rule-errors") || !modelVersion()) return;
  if (!checked.version) load();
  $("#check-rules").hidden = checked.version === modelVersion();
}

$("#check-rules")?.addEventListener("click", load);
$("#rule-errors-csv")?.addEventListener("click", () => downloadFileOf(checked.job));
