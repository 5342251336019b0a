// Calls to the gateway, as this page's session.

import { $, el } from "./dom.js";

const TOKEN = $("meta[name=csrf-token]")?.content ?? "";

export const project = $("main")?.dataset.project;
export const pagesOf = (name = project) => `/projects/${encodeURIComponent(name)}`;
export const apiOf = (name = project) => `/v1${pagesOf(name)}`;

class Problem extends Error {
  /** `status` is 0 if no reply came. */
  constructor(status, message, invalid = []) {
    super(message);
    this.status = status;
    this.invalid = invalid;
    this.passing = status === 0 || status === 408 || status === 429 || status >= 500;
  }
}

async function send(method, path, body, options = {}) {
  const isFile = body instanceof Blob;
  const type = isFile ? "application/octet-stream" : "application/json";
  let reply, text;
  try {
    reply = await fetch(path, {
      ...options,
      method,
      headers: { "X-CSRF-Token": TOKEN, "Content-Type": type, ...options.headers },
      body: isFile ? body : JSON.stringify(body),
    });
    text = await reply.text();
  } catch {
    throw new Problem(0, "askless cannot be reached. Check that it is running, and try again.");
  }
  if (reply.ok) return text;
  const isOurs = reply.headers.get("Content-Type") === "application/problem+json";
  const failure = { detail: `The request failed (${reply.status}).` };
  const { detail, invalid } = isOurs ? JSON.parse(text) : failure;
  if (TOKEN && (reply.status === 401 || detail.includes("X-CSRF-Token"))) {
    throw new Problem(reply.status, "This page's session has ended. Reload it, or sign in again.");
  }
  throw new Problem(reply.status, detail, invalid);
}

export async function call(method, path, body, options) {
  return JSON.parse((await send(method, path, body, options)) || "null");
}

export const post = (path, body = {}, options = {}) => call("POST", path, body, options);

/** Options for a call that is better tried again than waited for. */
export const inTime = () => ({ signal: AbortSignal.timeout(15000) });

export async function postFile(path, file, query = {}) {
  try {
    await file.slice(0, 1).arrayBuffer(); // A browser refuses a file that has changed on disk.
  } catch {
    throw new Problem(400, `${file.name} has changed since it was chosen. Choose it again.`);
  }
  return post(`${path}?${new URLSearchParams({ name: file.name, ...query })}`, file);
}

/** Markup that the server has rendered, and so escaped. */
export async function getMarkup(path) {
  return new DOMParser().parseFromString(await send("GET", path), "text/html");
}

/** Starts a job, and returns it when it is done. */
export const runJob = async (path, body, method = "POST") => finished(await call(method, path, body ?? {}));

export async function finished(job) {
  while (job.state !== "done") {
    if (job.state === "failed") throw new Error(job.error);
    job = await call("GET", `/v1/jobs/${job.id}?wait=20`);
  }
  return job;
}

export const download = (href) => el("a", { href, download: "" }).click();

export const downloadFileOf = (job, query = {}) =>
  download(`/v1/jobs/${job.id}/file?${new URLSearchParams({ project, ...query })}`);
