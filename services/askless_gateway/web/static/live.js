// Keeps the `data-live` parts of a page up to date, without taking the reader's place away.

import { getMarkup } from "./api.js";
import { $, latestOnly, say } from "./dom.js";

const EVERY_MS = 3000;
const FOCUSABLE = "a, button, summary, [tabindex]";

const parts = (page) => [...page.querySelectorAll("[data-live]")];

/** Returns a function that refreshes the page at once. Each time, "refreshed" is sent. */
export function keepLive() {
  const known = new Map(parts(document).map((part) => [part.id, part.outerHTML]));
  const refresh = latestOnly(
    () => getMarkup(location.pathname + location.search),
    (page) => {
      say($("#stale"), "");
      for (const part of parts(page)) {
        if (known.get(part.id) === part.outerHTML) continue;
        known.set(part.id, part.outerHTML);
        replace(document.getElementById(part.id), part);
      }
      dispatchEvent(new Event("refreshed"));
    },
    (error) => say($("#stale"), `These figures may be out of date. ${error.message}`),
  );
  async function tick() {
    if (!document.hidden) await refresh();
    setTimeout(tick, EVERY_MS);
  }
  setTimeout(tick, EVERY_MS / 3);
  return refresh;
}

function replace(old, fresh) {
  const focused = [...old.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  for (const details of fresh.querySelectorAll("details")) {
    details.open = Boolean(document.getElementById(details.id)?.open);
  }
  old.replaceWith(fresh);
  fresh.querySelectorAll(FOCUSABLE)[focused]?.focus({ preventScroll: true });
}
