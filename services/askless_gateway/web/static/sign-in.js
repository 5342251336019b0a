// Trades a link or a key for a session.

import { signIn } from "./api.js";
import { $, onSubmit, say } from "./dom.js";

const form = $("#sign-in");
const wanted = location.pathname === "/sign-in" ? null : location.pathname;

async function enter(secret) {
  try {
    location.replace(await signIn(secret));
  } catch (error) {
    if (error.status !== 401) throw error;
    throw new Error("That link has been used already, or the link or key is no longer valid.");
  }
}

async function followLink() {
  const secret = location.hash;
  if (wanted || !secret) return;
  history.replaceState(null, "", location.pathname);
  [form.hidden, $("#signing-in").hidden] = [true, false];
  try {
    await enter(secret);
  } catch (error) {
    [form.hidden, $("#signing-in").hidden] = [false, true];
    say($(".error", form), error.message);
  }
}

if (wanted) $("#already").pathname = wanted;
onSubmit(form, (fields) => enter(fields.secret.value));
addEventListener("hashchange", followLink);
followLink();
