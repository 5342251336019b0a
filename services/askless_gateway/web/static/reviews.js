// Sending items to review, and taking that back.

import { apiOf, call, runJob } from "./api.js";
import { command, dialogCommand } from "./commands.js";
import { $ } from "./dom.js";
import { count, money } from "./formats.js";

const review = async (request) => (await runJob(`${apiOf()}/reviews`, request)).result;

const shortfall = ({ cost, money_left }) =>
  cost > money_left ? ` The budget has only ${money(money_left)} left, so some will wait.` : "";

/** Returns a note on what was sent. */
export async function sendToReview(request) {
  const sent = await review(request);
  return `Sent ${count(sent.added, "item")} to review.${shortfall(sent)}`;
}

dialogCommand(
  "review",
  (_, where) => sendToReview(where),
  async (_, where) => {
    const trial = await review({ ...where, dry_run: true });
    const cost = `Reviewing ${count(trial.added, "item")} costs ${money(trial.cost)}.`;
    $("#review-outlook").textContent = cost + shortfall(trial);
  },
);

command("cancel-reviews", async () => {
  await call("DELETE", `${apiOf()}/reviews`);
  return "No item waits for review now.";
});
