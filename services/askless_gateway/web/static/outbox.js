// Answers on their way to the server. They wait in localStorage, so that neither a lost
// connection nor a reload loses one: a task's opaque id and a class's name, never its text.
// One that the server refuses stays there too, until the person has seen it.

import { apiOf, inTime, post, project } from "./api.js";

const BATCH = 100;
const RETRY_MS = 2000;

/** One entry for each task, so that tabs cannot overwrite each other's. */
class Shelf {
  constructor(...names) {
    this.prefix = `askless/1/${names.join("/")}/`;
  }

  get = (task) => localStorage.getItem(this.prefix + task);
  set = (task, value) => localStorage.setItem(this.prefix + task, value);

  entries() {
    const own = Object.keys(localStorage).filter((key) => key.startsWith(this.prefix));
    return own.map((key) => [key.slice(this.prefix.length), localStorage.getItem(key)]);
  }

  /** Keeps an entry that has changed since it was read. */
  remove(entries) {
    for (const [task, value] of entries) {
      if (this.get(task) === value) localStorage.removeItem(this.prefix + task);
    }
  }
}

export class Outbox {
  /** Why the last attempt failed, if it did. */
  problem = null;
  #sending = null;
  #retry;
  #words = new Map();

  constructor(annotator, { onChange, onRefused }) {
    this.answers = new Shelf(project, annotator, "answer");
    this.releases = new Shelf(project, annotator, "release");
    this.lost = new Shelf(project, annotator, "lost");
    Object.assign(this, { onChange, onRefused });
    addEventListener("online", () => this.flush());
  }

  get size() {
    return this.answers.entries().length;
  }

  has = (task) => this.answers.get(task) !== null;

  /** Only the last word on a task is sent. It counts those before it, so none overtakes it. */
  answer(task, answer, item = null) {
    const replaces = this.#words.get(task) ?? 0;
    this.#words.set(task, replaces + 1);
    const note = { item, at: Date.now() }; // to name the answer by, should it be lost
    this.answers.set(task, JSON.stringify({ task, ...answer, replaces, note }));
    this.flush();
  }

  release(tasks) {
    for (const task of tasks) this.releases.set(task, "");
  }

  flush() {
    this.#sending ??= this.#sendAll().finally(() => (this.#sending = null));
    return this.#sending;
  }

  /** The page is closing and hears no reply. What does not arrive is sent on the next visit. */
  lastCall() {
    this.#sendAnswers({ keepalive: true }).catch(() => {});
    // A release that overtook the undo before it would leave the task leased.
    if (!this.releases.entries().some(([task]) => this.has(task))) {
      this.#sendReleases({ keepalive: true }).catch(() => {});
    }
  }

  async #sendAll() {
    clearTimeout(this.#retry);
    try {
      while (this.size || this.releases.entries().length) {
        await (this.size ? this.#sendAnswers(inTime()) : this.#sendReleases(inTime()));
      }
      this.problem = null;
    } catch (error) {
      this.problem = error;
      if (error.passing) this.#retry = setTimeout(() => this.flush(), RETRY_MS);
    }
    this.onChange();
  }

  async #sendAnswers(options) {
    const entries = this.answers.entries().slice(0, BATCH);
    if (!entries.length) return;
    const kept = entries.map(([, answer]) => JSON.parse(answer));
    const answers = kept.map(({ note, ...answer }) => answer);
    const { results } = await post(`${apiOf()}/answers`, { answers }, options);
    const refused = results.filter((r) => ["invalid", "conflict", "not_found"].includes(r.status));
    for (const { task, detail } of refused) {
      this.lost.set(task, JSON.stringify({ ...kept.find((own) => own.task === task), detail }));
    }
    this.answers.remove(entries);
    if (refused.length) this.onRefused(refused);
  }

  async #sendReleases(options) {
    const entries = this.releases.entries().slice(0, BATCH);
    if (!entries.length) return;
    await post(`${apiOf()}/leases/release`, { tasks: entries.map(([task]) => task) }, options);
    this.releases.remove(entries);
  }
}
