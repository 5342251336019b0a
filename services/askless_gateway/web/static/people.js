// Changing, switching off and removing people, and their links and keys.

import { apiOf, call, post, project } from "./api.js";
import { command, dialogCommand } from "./commands.js";
import { showInvitation } from "./invitations.js";

const pathOf = (name) => `${apiOf()}/annotators/${encodeURIComponent(name)}`;

async function keyIdOf(name) {
  const wanted = { name, role: "annotator", project };
  const { keys } = await call("GET", "/v1/keys");
  const key = keys.findLast((key) => Object.entries(wanted).every(([k, v]) => key[k] === v));
  return (key ?? (await post("/v1/keys", { ...wanted, annotator: name }))).id;
}

command("new-link", async ({ id, name }) => showInvitation(id ?? (await keyIdOf(name)), { name }));

command("switch-person", async ({ name, active }) => {
  await call("PATCH", pathOf(name), { active });
  return active ? `${name} gets tasks again.` : `${name} is switched off; others get their tasks.`;
});

dialogCommand("change-person", async ({ price, expert }, { name }) => {
  await call("PATCH", pathOf(name), { price: Number(price.value), expert: expert.checked });
  return `Changed ${name}.`;
});

dialogCommand(
  "share-when",
  async ({ share_when }) => {
    const lines = share_when.value.split("\n").map((line) => line.trim());
    await call("PATCH", apiOf(), { share_when: lines.filter(Boolean) });
    return "Saved what may leave the bank.";
  },
  async ({ share_when }) => {
    share_when.value = (await call("GET", apiOf())).share_when.join("\n");
  },
);

dialogCommand("revoke-links", async (_, { name }) => {
  await call("DELETE", `${pathOf(name)}/links`);
  return `${name} is signed out, and their links no longer work.`;
});

dialogCommand("remove-person", async (_, { name }) => {
  await call("DELETE", pathOf(name));
  return `Removed ${name}.`;
});

dialogCommand("revoke-key", async (_, { id, name }) => {
  await call("DELETE", `/v1/keys/${id}`);
  return `Revoked the key of ${name}.`;
});
