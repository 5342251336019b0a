// What every page does: signing out, and opening and closing dialogs.

import { post } from "./api.js";
import { $ } from "./dom.js";

/** What must be sent while the session still lasts. One that gives false stops the sign-out. */
export const beforeSignOut = [];

$("#sign-out")?.addEventListener("click", async () => {
  try {
    if ((await Promise.all(beforeSignOut.map((finish) => finish()))).includes(false)) return;
    await post("/sign-out");
  } catch (error) {
    if (error.status !== 401) return alert(`You are not signed out. ${error.message}`);
  }
  location.assign("/sign-in");
});

document.addEventListener("click", ({ target }) => {
  if (target.matches("[data-close]")) target.closest("dialog").close();
  if (target.matches("[data-open]")) $(`#${target.dataset.open}`).showModal();
  // Or choosing the same file again, once it is put right, would go unnoticed.
  if (target.matches("[type=file]")) target.value = "";
});

// A page that the Back button brings out of memory would show what a session no longer may see.
addEventListener("pageshow", (event) => event.persisted && location.reload());
