// Pinning, comparing and rolling back model versions.

import { apiOf, call, post, runJob } from "./api.js";
import { command } from "./commands.js";
import { finePercent } from "./formats.js";

const PATH = `${apiOf()}/models`;

function inUse({ models }) {
  const pinned = models.find((model) => model.pinned);
  return `Predictions and exports use ${pinned ? `version ${pinned.version}` : "the latest version"}.`;
}

command("pin", async (pin) => inUse(await call("PUT", `${PATH}/pin`, pin)));

command("roll-back", async () => inUse(await post(`${PATH}/rollback`)));

command("compare", async ({ version }) => {
  const versions = new Set([version, (await call("GET", apiOf())).model.version]);
  for (const one of versions) await runJob(`${PATH}/${one}/measurements`);
  const both = (await call("GET", PATH)).models.filter((model) => versions.has(model.version));
  if (!both.every(({ accuracy }) => accuracy)) {
    throw new Error("The audit has no answers yet, so there is nothing to compare by.");
  }
  const figure = ({ version, accuracy: { low, high } }) =>
    `Version ${version} is ${finePercent(low)} to ${finePercent(high)} right.`;
  return both.map(figure).join(" ");
});
