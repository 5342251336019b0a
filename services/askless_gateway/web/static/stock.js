// The tasks that this page holds: fetched ahead, renewed while someone works, and given back.

import { apiOf, inTime, post } from "./api.js";

const BATCH = 8;
const LONGEST_WAIT_SECONDS = 2;
const IDLE_MS = 10 * 60 * 1000;

export class Stock {
  tasks = [];
  /** "loading", "away" after a while with no work, or the server's state. */
  state = "loading";
  reason = null;
  /** Who at a vendor does the work. */
  worker = null;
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
    if (this.state === "away" || (this.tasks.length > BATCH && !this.problem)) return;
    this.#asking = true;
    let wait = 0;
    try {
      await this.outbox.flush(); // What comes next may depend on these answers.
      // Leases may have run out during an outage, and must not come a second time.
      if (this.problem) await this.#renew();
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
    const { worker } = this;
    const name = `askless/1/lease${apiOf()}/${worker ?? ""}`;
    const fresh = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const key = sessionStorage.getItem(name) ?? fresh;
    sessionStorage.setItem(name, key);
    // No long poll: the server would go on to lease tasks to a page that has closed.
    const options = { headers: { "Idempotency-Key": key }, ...inTime() };
    const leases = await post(`${apiOf()}/leases`, { count: BATCH, worker }, options);
    sessionStorage.removeItem(name);
    if (this.state === "away" || worker !== this.worker) {
      this.outbox.release(leases.tasks.map(({ id }) => id));
      this.outbox.flush();
      return 0;
    }
    this.tasks.push(...leases.tasks);
    Object.assign(this, { state: leases.state, reason: leases.reason });
    if (!leases.tasks.length) return Math.min(leases.retry_after ?? 3, LONGEST_WAIT_SECONDS);
    this.onLeases(leases);
    return 0;
  }

  async #keep() {
    if (this.tasks.length && Date.now() - this.#lastActive > IDLE_MS) {
      this.giveBack();
      this.onChange();
      await this.outbox.flush();
    }
    // If this fails, a late answer still counts as long as nobody else has its task.
    await this.#renew().catch(() => {});
  }

  async #renew() {
    const tasks = this.tasks.map(({ id }) => id).filter((id) => !this.outbox.has(id));
    if (!tasks.length) return;
    const { results } = await post(`${apiOf()}/leases/renew`, { tasks }, inTime());
    const lost = results.filter(({ status }) => status !== "renewed");
    if (lost.length) this.onLost(lost);
  }
}
