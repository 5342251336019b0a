// Finding items, seeing why one has its label, and correcting it.

import { apiOf, call, post } from "./api.js";
import { addClass, changeClass, listClasses, mergeClass } from "./classes.js";
import { report } from "./commands.js";
import { $, attempt, el, onSubmit } from "./dom.js";
import { amount, count, percent, share } from "./formats.js";
import { Picker } from "./picker.js";
import { sendToReview } from "./reviews.js";

const SOURCES = { person: "an annotator", rule: "the rules", model: "the model" };
const NO_CLASS = { skip: "skipped it", cannot_tell: "could not tell", abstained: "abstained" };

const [dialog, errorBox] = [$("#why"), $("#search .error")];
const picker = new Picker({ onPick: correct, confirmButton: $("#correct"), onMark });
let [where, next, items, open] = [{}, null, [], null];
let [classes, marked] = [[], null];

const cell = (text, className = "") => el("td", { className }, text);
const sourceOf = (item) => SOURCES[item.source] ?? item.source;
const sureness = (share) => percent(share < 1 ? Math.min(share, 0.99) : 1);

function show(note = "") {
  $("#found tbody").replaceChildren(...items.map(row));
  $("#found").hidden = !items.length;
  $("#more-found").hidden = next === null;
  $("#review-found").hidden = !items.length || !Object.keys(where).length;
  $("#review-found").dataset.subject = JSON.stringify(where);
  const many = `${next === null ? "" : "The first "}${count(items.length, "item")}`;
  const found = `${many}. Choose one to see why it has its label, or to correct it.`;
  $("#search-state").textContent = note || (items.length ? found : "No item matches.");
}

async function findFrom(start) {
  const page = await post(`${apiOf()}/items/search`, { ...where, start, limit: 20 });
  [items, next] = [start ? [...items, ...page.items] : page.items, page.next];
  show();
}

async function findAgain() {
  const again = { items: items.slice(-200).map(({ item }) => item), limit: 200 };
  if (open && !again.items.includes(open.item)) again.items[0] = open.item;
  const fresh = (await post(`${apiOf()}/items/search`, again)).items;
  items = items.map((item) => fresh.find((other) => other.item === item.item) ?? item);
}

function row(item) {
  const button = el("button", { id: `item-${item.item}`, className: "link" }, item.text);
  button.addEventListener("click", () => attempt(button, errorBox, () => explain(item)));
  return el(
    "tr",
    {},
    el("th", { scope: "row" }, button),
    cell(item.id, "muted nowrap"),
    cell(item.date ?? "–", "nowrap"),
    cell(amount(item.amount) || "–", "number"),
    cell(item.label ?? "–"),
    cell(sourceOf(item), "muted nowrap"),
    cell(item.confidence === null ? "–" : sureness(item.confidence), "number"),
  );
}

function onMark(name) {
  marked = classes.find((one) => one.name === name);
  $("#rename-marked").hidden = $("#merge-marked").hidden = !marked;
}

async function offerClasses(typed) {
  classes = await listClasses();
  picker.setClasses(classes);
  picker.reset(typed);
}

async function explain(item) {
  await offerClasses();
  open = item;
  $("#why-text").textContent = item.text;
  $("#why-label").textContent = `Labelled ${item.label ?? "nothing"}, by ${sourceOf(item)}.`;
  const line = (who, what, where) =>
    el("tr", {}, el("th", { scope: "row" }, who), cell(what), cell(where, "muted"));
  const guesses = item.model_alone
    .filter(({ confidence }, place) => !place || confidence >= 0.01)
    .map(({ label, confidence }) => `${label} (${sureness(confidence)})`);
  $("#evidence").replaceChildren(
    ...item.evidence.map((said) =>
      line(
        said.source === "rule" ? `Rules: ${said.name}` : said.name,
        said.label ?? NO_CLASS[said.kind],
        said.same_item ? "this item" : `${count(said.count, "item")} like it`,
      ),
    ),
    line("The model alone", guesses.join(", "), ""),
  );
  $("#uncorrect").hidden = !item.corrected;
  $("#review-one").hidden = item.corrected || item.in_review;
  $(".error", dialog).hidden = true;
  dialog.showModal();
}

/** After a change to the open item, which speaks for its neighbours too. */
async function close(note) {
  await findAgain();
  dialog.close();
  show(note);
  $(`#item-${open.item}`).focus();
}

function correct(label) {
  attempt($("#correct"), $(".error", dialog), async () => {
    await call("PUT", `${apiOf()}/items/${open.item}/label`, { label, replaces: open.label });
    await close(`Corrected to ${label}. The model learns from it in the next round.`);
  });
}

async function offerFilters() {
  const known = await listClasses();
  const names = new Set([...known.map((one) => one.parent), ...known.map((one) => one.name)]);
  const select = $("#search [name=label]");
  const [chosen, any] = [select.value, select.options[0]];
  const options = [...names, "unclassifiable"].filter(Boolean).map((name) => new Option(name, name));
  select.replaceChildren(any, ...options);
  select.value = names.has(chosen) ? chosen : "";
}

onSubmit(
  $("#search form"),
  (fields) => {
    const given = {
      query: fields.query.value.trim(),
      label: fields.label.value,
      below: share(fields.below.value),
      source: fields.source.value,
      import_id: Number(fields.import_id.value),
    };
    where = Object.fromEntries(Object.entries(given).filter(([, value]) => value));
    return findFrom(0);
  },
  errorBox,
);
$("#more-found").addEventListener("click", ({ target }) => {
  attempt(target, errorBox, () => findFrom(next));
});

function inDialog(button, work) {
  button.addEventListener("click", () => attempt(button, $(".error", dialog), work));
}

inDialog($("#uncorrect"), async () => {
  await call("DELETE", `${apiOf()}/items/${open.item}/label`);
  await close("The correction is taken back.");
});
inDialog($("#review-one"), async () => {
  await close(await sendToReview({ items: [open.item] }));
  await report();
});
inDialog($("#new-class"), () => addClass({ name: marked ? "" : picker.input.value }));
inDialog($("#rename-marked"), () => changeClass(marked));
inDialog($("#merge-marked"), () => mergeClass(marked));
addEventListener("class-changed", ({ detail }) => {
  attempt($("#correct"), $(".error", dialog), async () => {
    await findAgain(); // The items' labels may have other names now.
    open = items.find(({ item }) => item === open.item);
    show();
    await Promise.all([offerClasses(detail.name), offerFilters()]);
    picker.input.focus();
  });
});

attempt($("#search [name=label]"), errorBox, offerFilters);
