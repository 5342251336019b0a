// The answers that could not be saved, by name, until the person dismisses them.

import { $, el } from "./dom.js";
import { count, saying } from "./formats.js";

const time = new Intl.DateTimeFormat("en-GB", { dateStyle: "medium", timeStyle: "medium" }).format;

export class LostAnswers {
  /** By task. Texts are never stored, so after a reload an answer goes by its item's id. */
  texts = new Map();
  #shown = [];

  constructor(shelf, onDismiss) {
    this.shelf = shelf;
    $("#dismiss").addEventListener("click", () => {
      shelf.remove(this.#shown);
      onDismiss();
    });
  }

  get size() {
    return this.#shown.length;
  }

  render() {
    const entries = this.shelf.entries();
    if (JSON.stringify(entries) === JSON.stringify(this.#shown)) return;
    this.#shown = entries;
    const answers = entries.map(([, answer]) => ({ note: {}, ...JSON.parse(answer) }));
    answers.sort((a, b) => a.note.at - b.note.at);
    $("#lost").hidden = !answers.length;
    $("#lost-title").textContent = `${count(answers.length, "answer")} could not be saved.`;
    $("#lost ul").replaceChildren(...answers.map((answer) => el("li", {}, this.#name(answer))));
  }

  #name(answer) {
    const { item, at } = answer.note;
    const about = [this.texts.get(answer.task), item && `id ${item}`, at && `given ${time(at)}`];
    return `${saying(answer)} (${about.filter(Boolean).join(", ")}). ${answer.detail}`;
  }
}
