// A project's settings, and erasure.

import { apiOf, call, finished, pagesOf, post, project, runJob } from "./api.js";
import { dialogCommand, report } from "./commands.js";
import { $, onSubmit, say } from "./dom.js";
import { count, share } from "./formats.js";

onSubmit($("#project-settings"), async (fields) => {
  await call("PATCH", apiOf(), {
    guidelines: fields.guidelines.value,
    target_accuracy: share(fields.target.value),
    lease_seconds: Number(fields.lease_seconds.value),
  });
  await report("Saved.");
});

const elsewhere = (projects = []) =>
  projects.length ? `Copied rows may remain in ${projects.join(", ")}: erase them there too.` : "";

dialogCommand("copy-project", async ({ name, budget }) => {
  const copy = await post(`${apiOf()}/copies`, { name: name.value.trim(), budget: Number(budget.value) });
  await finished(copy.job);
  location.assign(pagesOf(copy.name));
});

dialogCommand("erase", async ({ account }) => {
  const { result } = await runJob(`${apiOf()}/erasures`, { account: account.value });
  return `Erased ${count(result.erased, "item")}. ${elsewhere(result.also_in)}`.trim();
});

dialogCommand("readmit", async ({ account }) => {
  await post(`${apiOf()}/readmissions`, { account: account.value });
  return "Later imports take that account's rows again.";
});

dialogCommand(
  "delete-project",
  async ({ confirmation }) => {
    if (confirmation.value.trim() !== project) throw new Error("That is not the project's name.");
    await runJob(apiOf(), {}, "DELETE");
    location.assign("/");
  },
  async () => say($("#relatives"), elsewhere((await call("GET", `${apiOf()}/relatives`)).projects)),
);
