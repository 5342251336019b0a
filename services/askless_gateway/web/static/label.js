// The labelling page: one task at a time, from the keyboard.

import { $, el, say } from "./dom.js";
import { amount, count } from "./formats.js";
import { Outbox } from "./outbox.js";
import { beforeSignOut } from "./page.js";
import { Picker } from "./picker.js";
import { Stock } from "./stock.js";

const KIND_NAMES = { skip: "Skipped", cannot_tell: "Cannot tell" };
const FIELD_NAMES = new Map([["date", "Date"], ["id", "Id"]]);
const NO_TASK = {
  loading: ["Loading", ""],
  working: ["Loading", ""],
  waiting: ["Waiting for tasks", "This page carries on by itself."],
  paused: ["The project is paused", "This page carries on when the project is resumed."],
  finished: ["All done", "The project has finished, and needs no more answers. Thank you."],
  away: ["Still there?", "Your tasks were handed back, so that nobody has to wait for them."],
};

const { annotator, leaseSeconds } = $("main").dataset;
const done = [];
let shown = null;
let refused = 0;

const picker = new Picker({
  onPick: (label) => answer({ kind: "class", label }),
  confirmButton: $("#confirm"),
  pickOnClick: true,
});
const outbox = new Outbox(annotator, { onChange: render, onRefused });
const stock = new Stock(outbox, Number(leaseSeconds), { onChange: render, onLeases, onLost });

function answer(given) {
  if (!shown) return;
  outbox.answer(shown.id, given);
  done.push({ task: stock.take(), said: given.label ?? KIND_NAMES[given.kind] });
  acted(`${done.at(-1).said}: ${shown.text}`);
}

function undo() {
  if (!done.length) return;
  const { task, said } = done.pop();
  outbox.answer(task.id, { kind: "undo" });
  stock.putBack(task);
  acted(`Took back: ${said}`);
}

function acted(text) {
  $("#last").textContent = text;
  say($("#refused"), "");
  render();
}

function onLeases({ classes, guidelines }) {
  picker.setClasses(classes);
  $("#guidelines p").textContent = guidelines;
  $("#guidelines").hidden = !guidelines;
}

function onRefused(results) {
  const ids = results.map(({ task }) => task);
  done.splice(0, Infinity, ...done.filter(({ task }) => !ids.includes(task.id)));
  refused += ids.length;
  say($("#refused"), `${count(ids.length, "answer")} could not be saved. ${results[0].detail}`);
  stock.drop(ids);
}

function onLost(results) {
  const current = results.find(({ task }) => task === shown?.id);
  if (current) say($("#refused"), `This is a new task. ${current.detail}`);
  stock.drop(results.map(({ task }) => task));
  render();
}

function render() {
  const task = stock.tasks[0] ?? null;
  $("#task").hidden = $("#skip").disabled = $("#cannot-tell").disabled = !task;
  $("#no-task").hidden = Boolean(task);
  $("#undo").disabled = !done.length;
  if (task !== shown) showTask(task);
  if (!task) showWhyNone();

  const [problem, unsent] = [outbox.problem ?? stock.problem, outbox.size];
  const cause = problem?.passing ? "You are offline, or askless is down." : problem?.message;
  const kept = `${count(unsent, "answer is", "answers are")} kept in this browser, to send later.`;
  say($("#offline"), problem && (unsent ? `${cause} ${kept}` : cause));
  const unsaved = [unsent && `${unsent} to send`, refused && `${refused} not saved`];
  const fate = unsaved.filter(Boolean).join(", ") || "all saved";
  const tally = `${count(done.length, "task")} done, ${fate}`;
  $("#tally").textContent = done.length || refused ? tally : "";
}

function showTask(task) {
  shown = task;
  picker.reset();
  if (!task) return;
  const { amount: sum, ...fields } = task.fields;
  $("#text").textContent = task.text;
  $("#text").classList.toggle("long", task.text.length > 70);
  $("#amount").textContent = amount(sum);
  $("#fields").replaceChildren(
    ...Object.entries({ date: null, ...fields })
      .filter(([, value]) => value !== null)
      .map(([name, value]) =>
        el("div", {}, el("dt", {}, FIELD_NAMES.get(name) ?? name), el("dd", {}, value)),
      ),
  );
  picker.input.focus();
}

function showWhyNone() {
  const { state, problem, reason } = stock;
  const again = problem?.passing ? "This page carries on by itself when it is back." : "";
  const [title, detail] = problem ? ["No tasks can be fetched", again] : NO_TASK[state];
  const busy = !problem && ["loading", "working", "waiting"].includes(state);
  say($("#no-task-title"), title);
  $("#no-task-title").classList.toggle("loading", busy);
  say($("#no-task-detail"), state === "waiting" && !problem ? `${reason} ${detail}` : detail);
  $("#carry-on").hidden = state !== "away";
  if (state === "away") $("#carry-on").focus();
}

const skip = () => answer({ kind: "skip" });
const cannotTell = () => answer({ kind: "cannot_tell" });
const SHORTCUTS = { ArrowLeft: undo, ArrowRight: skip, "?": cannotTell };

document.addEventListener("keydown", (event) => {
  const command = event.ctrlKey || event.metaKey;
  const plain = !command && !event.altKey;
  const shortcut = plain ? SHORTCUTS[event.key] : command && event.key === "z" && undo;
  // While there is text in the filter, these keys edit it.
  if (shortcut && !picker.input.value && !event.isComposing) {
    event.preventDefault();
    if (!event.repeat) shortcut();
  } else if (plain && /^\S$/u.test(event.key)) {
    picker.input.focus();
  }
});

$("#undo").addEventListener("click", undo);
$("#skip").addEventListener("click", (event) => event.detail < 2 && skip());
$("#cannot-tell").addEventListener("click", (event) => event.detail < 2 && cannotTell());
$("#carry-on").addEventListener("click", () => {
  stock.start();
  render();
});

addEventListener("pagehide", () => {
  stock.giveBack();
  outbox.lastCall();
});
beforeSignOut.push(() => {
  stock.giveBack();
  return outbox.flush();
});

stock.start();
