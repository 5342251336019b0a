// Where the rules are wrong. It takes a pass over every item, so it follows the page as a job.

import { apiOf, downloadFileOf, getMarkup, pagesOf, runJob } from "./api.js";
import { $, attempt, say } from "./dom.js";

// An open page keeps the services busy for a fifth of the time at most.
const REST_FOR_EACH_MS = 4;

const [errorBox, csvButton] = [$("#rule-errors .error"), $("#rule-errors-csv")];
const check = () => runJob(`${apiOf()}/rule-errors`);
let shownVersion = "";
let notBefore = 0;

async function followModel() {
  const { hasRules, model } = $("#state").dataset;
  $("#rule-errors").hidden = !hasRules;
  if (!hasRules || !model || model === shownVersion) return;
  say($("#rule-errors-state"), `Checking with version ${model}`);
  if (Date.now() < notBefore) return;
  const began = Date.now();
  notBefore = Infinity;
  try {
    const part = await getMarkup(`${pagesOf()}/rule-errors?job=${(await check()).id}`);
    $("#rule-errors-table").replaceChildren(...part.body.childNodes);
    say($("#rule-errors-state"), `By version ${model}`);
    say(errorBox, "");
    [shownVersion, csvButton.hidden] = [model, false];
  } catch (error) {
    say(errorBox, error.message);
  }
  notBefore = Date.now() + (Date.now() - began) * REST_FOR_EACH_MS;
}

csvButton.addEventListener("click", () => {
  attempt(csvButton, errorBox, async () => downloadFileOf(await check(), { for_excel: true }));
});
addEventListener("refreshed", followModel);
followModel();
