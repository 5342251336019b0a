// Inviting annotators, and labelling as one oneself.

import { apiOf, call, pagesOf, post, project, signIn } from "./api.js";
import { $, onSubmit, say, showChosen } from "./dom.js";
import { percent } from "./formats.js";

const [newcomer, known] = [$("#new-annotator"), $("#new-link")];
const showKind = showChosen(newcomer);

const listAnnotators = async () => (await call("GET", `${apiOf()}/annotators`)).annotators;
const linkFor = (keyId, options) => post(`/v1/keys/${keyId}/links`, options);

async function keyIdOf(name) {
  const wanted = { name, role: "annotator", project };
  const { keys } = await call("GET", "/v1/keys");
  const key = keys.findLast((key) => Object.entries(wanted).every(([k, v]) => key[k] === v));
  return (key ?? (await post("/v1/keys", { ...wanted, annotator: name }))).id;
}

/** The annotator's session is kept beside the admin's, so the dashboard stays open to them. */
export async function labelMyself() {
  const page = `${pagesOf()}/label`;
  if (!(await fetch(page)).ok) {
    // The first admin is the same person as the annotator that `askless label` makes.
    const { admin } = $("main").dataset;
    const name = admin === "admin" ? "me" : admin;
    if (!(await listAnnotators()).some((annotator) => annotator.name === name)) {
      await post(`${apiOf()}/annotators`, { name, expert: true });
    }
    await signIn((await linkFor(await keyIdOf(name))).url);
  }
  location.assign(page);
}

export async function openInvitation() {
  const active = (await listAnnotators()).filter((annotator) => annotator.active);
  known.elements.annotator.replaceChildren(...active.map(({ name }) => new Option(name, name)));
  newcomer.reset();
  showKind();
  for (const form of [newcomer, known]) say($(".error", form), "");
  [newcomer.hidden, known.hidden, $("#invitation").hidden] = [false, !active.length, true];
  $("#invite").showModal();
}

function showInvitation(link, { name, external, key, shareable }) {
  const share = shareable == null ? "" : ` They may see ${percent(shareable)} of the items.`;
  $("#invitation-note").textContent =
    `Send this link to ${name}. It works once, until ${link.expires_at.slice(0, 10)}.${share}`;
  $("#invitation-link").value = link.url;
  $("#invitation-key").value = external ? key : "";
  $("#invitation-api").hidden = !external;
  for (const button of document.querySelectorAll("[data-copy]")) button.textContent = "Copy";
  [newcomer.hidden, known.hidden, $("#invitation").hidden] = [true, true, false];
  $("#invitation-link").select();
}

onSubmit(newcomer, async (fields) => {
  const external = fields.kind.value === "vendor";
  const added = await post(`${apiOf()}/annotators`, {
    name: fields.annotator.value.trim(),
    price: Number(fields.price.value),
    expert: fields.kind.value === "expert",
    external,
    show_all_texts: external && fields.show_all_texts.checked,
  }).catch((error) => {
    const worded = error.message.replace("--account COLUMN", "the holder's account");
    throw new Error(worded.replace("--show-all-texts", "“Show every text”"));
  });
  showInvitation(await linkFor(added.key_id), added);
});

onSubmit(known, async ({ annotator: { value: name } }) => {
  // Whoever found the lost link may have opened it already.
  showInvitation(await linkFor(await keyIdOf(name), { end_sessions: true }), { name });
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
