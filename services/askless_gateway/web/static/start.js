// The form that takes a new project from a file to its first tasks.

import { apiOf, call, pagesOf, post, postFile } from "./api.js";
import { $, el, latestOnly, onSubmit, say, showChosen } from "./dom.js";
import { FileStep } from "./file-step.js";
import { count, finePercent, money, share } from "./formats.js";
import { lookupPrice, readSource, stem } from "./source-fields.js";
import { describe } from "./wording.js";

const form = $("#start");
const fields = form.elements;
let suggestedName = "";

const file = new FileStep(({ columns }) => {
  const chosen = fields.rule_column.value;
  const options = columns.map((name) => new Option(name, name, false, name === chosen));
  fields.rule_column.replaceChildren(new Option("Choose a column", ""), ...options);
  if (fields.project.value === suggestedName) {
    suggestedName = (stem(file.file).match(/[\p{L}\p{N}]+/gu) ?? []).join("-").slice(0, 60);
    fields.project.value = suggestedName;
  }
});

/** Null while the person has yet to give them. */
async function readClasses() {
  if (fields.classes.value === "starter") return JSON.parse($("#class-step").dataset.starter);
  if (fields.classes.value === "typed") {
    const names = new Set(fields.class_text.value.split("\n").map((line) => line.trim()));
    names.delete("");
    return names.size ? [...names].map((name) => ({ name, description: "" })) : null;
  }
  if (!fields.class_file.files[0]) return null;
  const { classes } = await postFile("/v1/class-lists", fields.class_file.files[0]);
  return classes.map(({ name, description, parent }) => ({ name, description, parent: parent ?? "" }));
}

/** Null while the person has yet to give it. */
async function readRuleSystems() {
  const source = await readSource(fields);
  return fields.rules.value === "none" ? [] : source && [source];
}

function showClasses(classes, error) {
  say($("#class-error"), error?.message);
  $("#class-count").textContent = classes ? count(classes.length, "class", "classes") : "";
  const tag = ({ name, description }) => el("span", { title: description }, name);
  $("#class-preview").replaceChildren(...(classes ?? []).map(tag));
}

function showRules(systems, error) {
  const keywords = systems?.[0]?.spec.keywords;
  say($("#rule-error"), error?.message);
  $("#rule-count").textContent = keywords ? count(keywords.length, "keyword") : "";
}

function showOutlook(audit, error) {
  $("#outlook").classList.toggle("bad", Boolean(error));
  if (!audit?.rows) {
    return say($("#outlook"), error?.message ?? "This budget leaves no room for an audit.");
  }
  say(
    $("#outlook"),
    `A blind audit will measure the accuracy, with ${count(audit.rows, "item")} and ` +
      `${money(audit.cost)} of the budget. If 90% of the labels are right, its 95% interval ` +
      `will be ${finePercent(audit.low)} to ${finePercent(audit.high)}.`,
  );
}

const readOutlook = () =>
  post("/new/audit", {
    budget: Number(fields.budget.value),
    lookup_price: lookupPrice(fields),
    target_accuracy: share(fields.target.value),
  });

function preview(within, event, read, show) {
  const update = latestOnly(read, show, (error) =>
    show(null, { message: describe(error, form) }),
  );
  within.addEventListener(event, update);
  update();
}

async function create() {
  const [classes, rule_systems] = await Promise.all([readClasses(), readRuleSystems()]);
  if (!classes) throw new Error("Give the classes first.");
  if (classes.some(({ name }) => name.length > 200)) {
    throw new Error("A class's name can have 200 characters at most.");
  }
  if (!rule_systems) throw new Error("Give the rule system first, or choose None.");
  return post("/v1/projects", {
    name: fields.project.value.trim(),
    budget: Number(fields.budget.value),
    classes,
    rule_systems,
    guidelines: fields.guidelines.value,
    options: { target_accuracy: share(fields.target.value) },
  });
}

showChosen(form);
preview($("#class-step"), "input", readClasses, showClasses);
preview($("#rule-step"), "change", readRuleSystems, showRules);
preview($("#settings"), "input", readOutlook, showOutlook);

// Enter in a field must not create a project that is half described.
form.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && event.target.matches("input:not([type=file])")) {
    event.preventDefault();
    event.target.dispatchEvent(new Event("change", { bubbles: true }));
  }
});

onSubmit(form, async () => {
  await file.read();
  const { name } = await create();
  try {
    await file.importInto(name);
  } catch (error) {
    // An empty project would block its name. If askless is down, that error is the one to show.
    await call("DELETE", apiOf(name)).catch(() => {});
    throw error;
  }
  await post(`${apiOf(name)}/start`);
  location.assign(pagesOf(name));
});
