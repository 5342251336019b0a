// Trying a prediction, and seeing what it rests on.

import { apiOf, post } from "./api.js";
import { $, el, onSubmit } from "./dom.js";
import { count, percent } from "./formats.js";

const STATES = {
  abstained: "abstained",
  remembered: "nothing now; its earlier label counted",
  not_needed: "not asked; it could not change the label",
  left_out: "left out",
  cap: "not asked; its monthly cap is reached",
  private: "not asked; the text may not leave the bank",
  late: "too slow",
  failed: "failed",
};

function line(name, says, share) {
  const cells = [el("td", {}, says), el("td", { className: "number" }, percent(share))];
  return el("tr", {}, el("th", { scope: "row" }, name), ...cells);
}

function verdict({ label, confidence, source, corrected_item: item, explanation }, version) {
  if (source === "person") return `${label}, by an expert's correction of item ${item}.`;
  const { known_merchant: known, answers_for: backing, answers_against: against } = explanation;
  const sure = `${label}, ${percent(Math.min(confidence, 0.99))} sure, by version ${version}.`;
  if (!known) return `${sure} The merchant is new to it.`;
  if (backing === null) return sure;
  return `${sure} About this merchant it has ${count(backing, "answer")} for that, and ${against} against.`;
}

onSubmit($("#try form"), async ({ text, amount, model_version: version }) => {
  const item = { text: text.value, amount: amount.value === "" ? null : Number(amount.value) };
  const request = { items: [item], explain: true, model_version: Number(version.value) || null };
  const reply = await post(`${apiOf()}/predictions`, request);
  const [prediction] = reply.predictions;
  const { votes, fields } = prediction.explanation;
  $("#predicted").textContent = [verdict(prediction, reply.model_version), ...reply.warnings].join(" ");
  $("#grounds tbody").replaceChildren(
    ...fields.map(({ name, share }) => line(name, "", share)),
    ...votes.map(({ name, label, state, share }) => line(`Rules: ${name}`, label ?? STATES[state], share)),
  );
  $("#grounds").hidden = !$("#grounds tbody").children.length;
});
