// Inviting someone, and showing their link.

import { apiOf, post, project } from "./api.js";
import { dialogCommand } from "./commands.js";
import { $ } from "./dom.js";
import { percent } from "./formats.js";

function describeShare({ shareable, shareable_tasks: tasks }) {
  if (shareable == null) return "";
  const forecast = tasks == null ? "" : `, and so about ${percent(tasks)} of the tasks`;
  const advice = (tasks ?? shareable) < 0.5 ? " To share more, declare businesses under People." : "";
  return ` They may see ${percent(shareable)} of the items${forecast}.${advice}`;
}

/** `key` and the shares are for a vendor. */
export async function showInvitation(keyId, { name, key = "", ...shares }) {
  const link = await post(`/v1/keys/${keyId}/links`);
  const how = link.expires_at
    ? `Send this link to ${name}. It works once, until ${link.expires_at.slice(0, 10)}.`
    : `Links are switched off. At this address, ${name} can sign in with a work account.`;
  $("#invitation-note").textContent = how + describeShare(shares);
  $("#invitation-local").hidden = !link.this_machine_only;
  $("#invitation-link").value = link.url;
  $("#invitation-key").value = key;
  $("#invitation-api").hidden = !key;
  for (const button of document.querySelectorAll("[data-copy]")) button.textContent = "Copy";
  $("#invite").close();
  $("#invitation").showModal();
  $("#invitation-link").select();
}

dialogCommand("invite", async (fields) => {
  const [name, kind] = [fields.name.value.trim(), fields.kind.value];
  if (kind === "viewer") {
    return showInvitation((await post("/v1/keys", { name, role: kind, project })).id, { name });
  }
  const external = kind === "vendor";
  const added = await post(`${apiOf()}/annotators`, {
    name,
    price: Number(fields.price.value),
    expert: kind === "expert",
    external,
    show_all_texts: external && fields.show_all_texts.checked,
  }).catch((error) => {
    error.message = error.message
      .replace("--account COLUMN", "the holder's account")
      .replace("with `askless configure --share-when`", "under People")
      .replace("--show-all-texts", "“Show every text”");
    throw error;
  });
  return showInvitation(added.key_id, external ? added : { name });
});

for (const button of document.querySelectorAll("[data-copy]")) {
  button.addEventListener("click", async () => {
    const field = $(`#${button.dataset.copy}`);
    field.select();
    if (!navigator.clipboard) return; // Plain http has none; the text is selected instead.
    await navigator.clipboard.writeText(field.value);
    button.textContent = "Copied";
  });
}
