// The tasks that this page holds: fetched ahead, renewed while someone works, and given back.

import { apiOf, post } from "./api.js";

const BATCH = 8;
const LONGEST_WAIT_SECONDS = 5;
const TIMEOUT_MS = 15000;
const IDLE_MS = 10 * 60 * 1000;

export class Stock {
  tasks = [];
  /** "loading", "away" after a while with no work, or the server's state. */
  state = "loading";
  reason = null;
  /** Why the last request for tasks failed, if it did. */
  problem = null;
  #asking = false;
  #timer = null;
  #lastActive = Date.now();

  constructor(outbox, leaseSeconds, { onChange, onLeases, onLost }) {
    Object.assign(this, { outbox, onChange, onLeases, onLost });
    setInterval(() => this.#keep(), Math.min(leaseSeconds / 3, 60) * 1000);
    addEventListener("online", () => this.#fill());
  }

  start() {
    this.state = "loading";
    this.#lastActive = Date.now();
    this.#fill();
  }

  take() {
    const task = this.tasks.shift();
    this.#lastActive = Date.now();
    if (!this.#timer || !this.tasks.length) this.#fill();
    return task;
  }

  putBack(task) {
    this.tasks.unshift(task);
    this.#lastActive = Date.now();
    if (this.state === "away") this.start();
  }

  drop(ids) {
    this.tasks = this.tasks.filter(({ id }) => !ids.includes(id));
    this.#fill();
  }

  giveBack() {
    this.outbox.release(this.tasks.map(({ id }) => id));
    this.tasks = [];
    this.state = "away";
  }

  async #fill() {
    if (this.#asking) return;
    clearTimeout(this.#timer);
    this.#timer = null;
    if (this.state === "away" || this.tasks.length > BATCH) return;
    this.#asking = true;
    let wait = 0;
    try {
      await this.outbox.flush(); // What comes next may depend on these answers.
      wait = await this.#lease();
      this.problem = null;
    } catch (error) {
      this.problem = error;
      wait = error.passing ? 2 : 30;
    }
    this.#asking = false;
    if (wait) this.#timer = setTimeout(() => this.#fill(), wait * 1000);
    else this.#fill();
    this.onChange();
  }

  /** Returns the seconds to wait before asking again. */
  async #lease() {
    // The key outlasts a lost reply and a reload, so neither strands a batch of tasks.
    const name = `askless/1/lease${apiOf()}`;
    const key = sessionStorage.getItem(name) ?? crypto.getRandomValues(new Uint32Array(4)).join("-");
    sessionStorage.setItem(name, key);
    // No long poll: the server would go on to lease tasks to a page that has closed.
    const options = { headers: { "Idempotency-Key": key }, signal: AbortSignal.timeout(TIMEOUT_MS) };
    const leases = await post(`${apiOf()}/leases`, { count: BATCH }, options);
    sessionStorage.removeItem(name);
    this.tasks.push(...leases.tasks);
    if (this.state === "away") {
      this.giveBack();
      this.outbox.flush();
      return 0;
    }
    Object.assign(this, { state: leases.state, reason: leases.reason });
    if (!leases.tasks.length) return Math.min(leases.retry_after ?? 3, LONGEST_WAIT_SECONDS);
    this.onLeases(leases);
    return 0;
  }

  async #keep() {
    if (!this.tasks.length) return;
    if (Date.now() - this.#lastActive > IDLE_MS) {
      this.giveBack();
      await this.outbox.flush();
      return;
    }
    const tasks = this.tasks.map(({ id }) => id).filter((id) => !this.outbox.has(id));
    // If this fails the leases may run out, but a late answer still counts while nobody else has it.
    const reply = await post(`${apiOf()}/leases/renew`, { tasks }).catch(() => ({ results: [] }));
    const lost = reply.results.filter(({ status }) => status !== "renewed");
    if (lost.length) this.onLost(lost);
  }
}
