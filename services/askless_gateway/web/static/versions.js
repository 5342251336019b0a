// Pinning, evaluating and rolling back model versions.

import { apiOf, call, getMarkup, pagesOf, post, postFile, project, runJob } from "./api.js";
import { command, dialogCommand } from "./commands.js";
import { $, el } from "./dom.js";
import { finePercent } from "./formats.js";

const PATH = `${apiOf()}/models`;

function inUse({ models }) {
  const pinned = models.find((model) => model.pinned);
  return `Predictions and exports use ${pinned ? `version ${pinned.version}` : "the latest version"}.`;
}

async function evaluate(request) {
  const { id } = await runJob(`${apiOf()}/evaluations`, request);
  const part = await getMarkup(`${pagesOf()}/evaluation?job=${id}`);
  $("#scores").replaceChildren(...part.body.childNodes);
  $("#evaluation-report").href = `${pagesOf()}/report.html?evaluation=${id}`;
  $("#evaluation").hidden = false;
  $("#evaluation").scrollIntoView();
}

dialogCommand(
  "evaluate",
  async ({ versions, file, label, model_only }) => {
    const upload = file.files[0] && (await postFile("/v1/uploads", file.files[0], { project }));
    await evaluate({
      upload: upload?.id,
      options: { label: label.value },
      versions: [...versions.selectedOptions].map(({ value }) => Number(value)),
      model_only: model_only.checked,
    });
  },
  async ({ versions }) => {
    const { models } = await call("GET", PATH);
    const used = models.find((model) => model.pinned) ?? models[0];
    const option = ({ version }) => el("option", { value: version }, `Version ${version}`);
    versions.replaceChildren(...models.map(option));
    versions.value = used.version;
  },
);

command("pin", async (pin) => inUse(await call("PUT", `${PATH}/pin`, pin)));

command("roll-back", async () => inUse(await post(`${PATH}/rollback`)));

command("compare", async ({ version }) => {
  const versions = new Set([version, (await call("GET", apiOf())).model.version]);
  for (const one of versions) await runJob(`${PATH}/${one}/measurements`);
  const both = (await call("GET", PATH)).models.filter((model) => versions.has(model.version));
  if (!both.every(({ accuracy }) => accuracy)) {
    throw new Error("The audit has no answers yet, so there is nothing to compare by.");
  }
  await evaluate({ versions: [...versions] });
  const figure = ({ version, accuracy: { low, high } }) =>
    `Version ${version} is ${finePercent(low)} to ${finePercent(high)} right.`;
  return both.map(figure).join(" ");
});
