// The labelling page: one task at a time, from the keyboard.

import { $, el, say } from "./dom.js";
import { amount, count, saying } from "./formats.js";
import { LostAnswers } from "./lost.js";
import { Outbox } from "./outbox.js";
import { beforeSignOut } from "./page.js";
import { Picker } from "./picker.js";
import { Stock } from "./stock.js";
import { askWorker, isAsking } from "./worker.js";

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

const picker = new Picker({
  onPick: (label) => answer({ kind: "class", label }),
  confirmButton: $("#confirm"),
  pickOnClick: true,
});
const outbox = new Outbox(annotator, { onChange: render, onRefused });
const lost = new LostAnswers(outbox.lost, () => {
  render();
  picker.input.focus();
});
const stock = new Stock(outbox, Number(leaseSeconds), { onChange: render, onLeases, onLost });

function answer(given) {
  if (!shown) return;
  outbox.answer(shown.id, given, shown.fields.id);
  lost.texts.set(shown.id, shown.text);
  done.push({ task: stock.take(), said: saying(given) });
  acted(`${done.at(-1).said}: ${shown.text}`);
}

function undo() {
  if (!done.length) return;
  const { task, said } = done.pop();
  outbox.answer(task.id, { kind: "undo" }, task.fields.id);
  stock.putBack(task);
  acted(`Took back: ${said}`);
}

function acted(text) {
  $("#last").textContent = text;
  say($("#replaced"), "");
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
  stock.drop(ids);
}

function onLost(results) {
  const current = results.find(({ task }) => task === shown?.id);
  if (current) say($("#replaced"), `This is a new task. ${current.detail}`);
  stock.drop(results.map(({ task }) => task));
  render();
}

function render() {
  const task = stock.tasks[0] ?? null;
  $("#task").hidden = $("#skip").disabled = $("#cannot-tell").disabled = !task;
  $("#no-task").hidden = Boolean(task) || isAsking();
  $("#undo").disabled = !done.length;
  if (task !== shown) showTask(task);
  if (!task) showWhyNone();
  lost.render();

  const [problem, unsent] = [outbox.problem ?? stock.problem, outbox.size];
  const cause = problem?.passing ? "You are offline, or askless is down." : problem?.message;
  const kept = `${count(unsent, "answer is", "answers are")} kept in this browser, to send later.`;
  say($("#offline"), problem && (unsent ? `${cause} ${kept}` : cause));
  const unsaved = [unsent && `${unsent} to send`, lost.size && `${lost.size} not saved`];
  const fate = unsaved.filter(Boolean).join(", ") || "all saved";
  const tally = `${count(done.length, "task")} done, ${fate}`;
  $("#tally").textContent = done.length || lost.size ? tally : "";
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
  $("#text").scrollTop = 0;
  picker.input.focus({ preventScroll: true });
  scrollTo(0, 0);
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
  if (event.defaultPrevented || isAsking()) return; // The picker or the name's field has it.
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
let hasBeenStopped = false;
beforeSignOut.push(async () => {
  stock.giveBack();
  await outbox.flush();
  if (!lost.size || hasBeenStopped) return true;
  hasBeenStopped = true;
  say($("#replaced"), "Some answers were not saved. Note them, then sign out again.");
  return false;
});

askWorker({
  onName(worker) {
    stock.worker = worker;
    stock.start();
    render();
  },
  onLeave() {
    done.length = 0; // Those answers are not the next person's to undo.
    stock.giveBack();
    outbox.flush();
    render();
  },
});
