// Signing in by link, key or single sign-on, and going on to the page that was asked for.

import { post } from "./api.js";
import { $, attempt, onSubmit, say } from "./dom.js";

const WANTED = "askless/1/wanted";
const ROLES = { admin: "an admin", annotator: "an annotator", viewer: "a viewer" };
const errorBox = $("#sign-in-error");
let link = null;

function show(part) {
  for (const id of ["ways", "confirm-link", "signing-in"]) $(`#${id}`).hidden = id !== part;
}

/** The page that was asked for, if it is open to whoever has signed in. */
async function goOn(home) {
  const wanted = sessionStorage.getItem(WANTED);
  sessionStorage.removeItem(WANTED);
  location.replace(wanted && (await fetch(wanted)).ok ? wanted : home);
}

async function sendSecret(path, linkOrKey) {
  try {
    return await post(path, { secret: linkOrKey.split("#").pop().trim() });
  } catch (error) {
    if (error.status !== 401 && !error.invalid.length) throw error;
    throw new Error("That link has been used already, or the link or key is no longer valid.");
  }
}

const enter = async (secret) => goOn((await sendSecret("/sign-in", secret)).next);

/** Nothing is spent until the person confirms, so a mail scanner does no harm. */
async function offerLink(secret) {
  const { name, role, project } = await sendSecret("/sign-in/preview", secret);
  const what = `${ROLES[role] ?? "the back office"} of ${project || "all projects"}`;
  say($("#whose-link"), `This link signs you in as ${name}, ${what}.`);
  link = secret;
  show("confirm-link");
  $("#confirm-link button").focus();
}

async function confirm() {
  try {
    await enter(link);
  } catch (error) {
    show("ways");
    throw error;
  }
}

async function finishSignOn(reply) {
  const [code, state] = [reply.get("code"), reply.get("state")];
  if (!code || !state) throw new Error("Your identity provider did not sign you in.");
  await post("/sign-in/callback", { code, state });
  await goOn("/");
}

async function arrive() {
  const { pathname, search, hash, href } = location;
  const isReply = pathname === "/sign-in/callback";
  if (!isReply && pathname !== "/sign-in") {
    $("#already").href = href.split("#")[0];
    return pathname !== "/" && sessionStorage.setItem(WANTED, href);
  }
  if (!isReply && !hash) return;
  history.replaceState(null, "", "/sign-in");
  say(errorBox, "");
  show("signing-in");
  try {
    await (isReply ? finishSignOn(new URLSearchParams(search)) : offerLink(hash));
  } catch (error) {
    show("ways");
    say(errorBox, error.message);
  }
}

if ($("#sign-in")) onSubmit($("#sign-in"), (fields) => enter(fields.secret.value), errorBox);
onSubmit($("#confirm-link"), confirm, errorBox);
$("#single-sign-on")?.addEventListener("click", ({ target }) => {
  attempt(target, errorBox, async () => location.assign((await post("/sign-in/start")).url));
});
addEventListener("hashchange", arrive);
arrive();
