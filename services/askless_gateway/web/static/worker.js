// Which of a vendor's people is at this page.

import { project } from "./api.js";
import { $ } from "./dom.js";

const form = $("#worker");
const SHELF = `askless/1/${project}/${$("main").dataset.annotator}/worker`;

export const isAsking = () => Boolean(form && !form.hidden);

/** `onName` gets the name, or null where none is needed. `onLeave` comes before another name. */
export function askWorker({ onName, onLeave }) {
  if (!form) return onName(null);
  const [field, change] = [form.elements.worker, $("#change-worker")];
  function ask() {
    [form.hidden, change.hidden] = [false, true];
    field.select();
    field.focus();
    onLeave();
  }
  function begin(name) {
    [form.hidden, change.hidden] = [true, false];
    change.textContent = `${name} (change)`;
    onName(name);
  }
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    localStorage.setItem(SHELF, field.value.trim());
    begin(field.value.trim());
  });
  change.addEventListener("click", ask);
  field.value = localStorage.getItem(SHELF) ?? "";
  return field.value ? begin(field.value) : ask();
}
