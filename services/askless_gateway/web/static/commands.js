// The dashboard's buttons. `data-do` names a command, and `data-subject` says what it is about.

import { $, attempt, onSubmit, say, showChosen } from "./dom.js";
import { keepLive } from "./live.js";

const commands = new Map();
const refresh = keepLive();

/** Shows what has changed, and says so if there is a note. */
export async function report(note) {
  await refresh();
  say($("#done"), note);
}

/** `work` gets the subject, and may return a note on what it did. */
export function command(name, work) {
  commands.set(name, async (subject) => report(await work(subject)));
}

/**
 * A command that first asks in the dialog of the same id, whose fields start with the subject's
 * values. `prepare` may fill in more. Returns a function that opens the dialog for a subject.
 */
export function dialogCommand(name, work, prepare = () => {}) {
  const [dialog, form] = [$(`#${name}`), $(`#${name} form`)];
  const showFields = showChosen(form);
  let subject;
  async function open(about = {}) {
    subject = about;
    form.reset();
    for (const field of form.elements) {
      const property = field.type === "checkbox" ? "checked" : "value";
      if (field.name in subject) field[property] = subject[field.name];
    }
    for (const place of form.querySelectorAll("[data-show]")) {
      place.textContent = subject[place.dataset.show];
    }
    await prepare(form.elements, subject);
    showFields();
    say($(".error", form), "");
    dialog.showModal();
    document.activeElement.select?.();
  }
  onSubmit(form, async (fields) => {
    const note = await work(fields, subject);
    dialog.close();
    await report(note);
  });
  commands.set(name, open);
  return open;
}

// The buttons are replaced as the state changes, so the document listens for them.
document.addEventListener("click", ({ target }) => {
  if (!target.dataset.do) return;
  say($("#done"), "");
  attempt(target, $("#command-error"), async () => {
    await commands.get(target.dataset.do)(JSON.parse(target.dataset.subject ?? "{}"));
  }).then(() => $("#command-error").scrollIntoView({ block: "nearest" }));
});
