// Choosing a file of transactions, seeing how it is read, and putting that right.

import { apiOf, postFile, project as pageProject, runJob } from "./api.js";
import { $, el, latestOnly, say } from "./dom.js";
import { amount, count } from "./formats.js";
import { describe, withoutFlags } from "./wording.js";

const PREVIEW_ROWS = 5;
const WHOSE = pageProject ? { project: pageProject } : {}; // A new project has no name yet.
const NAMES_ONLY = { text: ["1"], amount: "none", direction: "none", date: "none", id: "none", account: "none" };

export class FileStep {
  file = null;
  /** The inspection's result, while the file can be read. */
  summary = null;
  #upload = null;
  #fields = [...$("#reading").querySelectorAll("[data-option]")];
  #text = [];
  /** The text's columns that the reader chooses by itself, in its order. */
  #automaticText = [];
  /** Null until the user ticks or unticks one, so that a project's remembered ones apply. */
  #features = null;
  #columns = [];
  #reading = null;

  constructor(onRead = () => {}) {
    this.onRead = onRead;
    const drop = $("#drop");
    $("#file").addEventListener("change", ({ target }) => {
      this.#choose(target.files[0]);
      target.value = ""; // so that the same file, put right, can be chosen again
    });
    drop.addEventListener("dragleave", () => drop.classList.remove("over"));
    drop.addEventListener("dragover", (event) => {
      event.preventDefault();
      drop.classList.add("over");
    });
    drop.addEventListener("drop", (event) => {
      event.preventDefault();
      drop.classList.remove("over");
      this.#choose(event.dataTransfer.files[0]);
    });
    $("#reading").addEventListener("change", ({ target }) => {
      if (target.closest("#text-columns")) this.#chooseText(ticked("#text-columns"));
      if (target.closest("#feature-columns")) this.#features = ticked("#feature-columns");
      this.#inspect();
    });
  }

  /** The summary, once the latest change has been tried. */
  async read() {
    await this.#reading;
    if (this.summary) return this.summary;
    throw new Error(this.file ? "The file cannot be read yet; see above." : "Choose a file first.");
  }

  async importInto(project) {
    const options = this.#options();
    try {
      const job = await this.#withUpload((upload) =>
        runJob(`${apiOf(project)}/imports`, { uploads: [upload], options }),
      );
      return job.result.files[0];
    } catch (error) {
      throw new Error(inOurWords(error));
    }
  }

  #choose(file) {
    if (!file) return;
    [this.file, this.#upload, this.#text, this.#features] = [file, null, [], null];
    this.#automaticText = [];
    for (const field of this.#fields) field.value = "";
    $("#file-name").textContent = file.name;
    $("#drop").classList.add("chosen");
    $("#reading").hidden = true;
    this.#inspect();
  }

  /** The reader's own choice keeps its order, and is left to the reader if nothing changes it. */
  #chooseText(names) {
    const kept = this.#automaticText.filter((name) => names.includes(name));
    const added = names.filter((name) => !kept.includes(name));
    const isAutomatic = kept.length === this.#automaticText.length && !added.length;
    this.#text = isAutomatic ? [] : [...kept, ...added];
  }

  #options() {
    const given = this.#fields.filter((field) => field.value);
    const options = given.map((field) => [field.dataset.option, valueOf(field)]);
    const feature = this.#features?.length === 0 ? ["none"] : (this.#features ?? []);
    return { text: this.#text, feature, ...Object.fromEntries(options) };
  }

  /** An upload lasts an hour or one import; after that the file is sent again. */
  async #withUpload(use) {
    const isOld = Boolean(this.#upload);
    try {
      this.#upload ??= postFile("/v1/uploads", this.file, WHOSE);
      return await use((await this.#upload).id);
    } catch (error) {
      if (error.status === undefined) throw error; // The job ran, so the upload is sound.
      this.#upload = null;
      if (isOld && error.status === 404) return this.#withUpload(use);
      throw error;
    }
  }

  #inspect() {
    this.summary = null;
    $("#file-state").textContent = "Reading";
    $("#file-state").classList.add("loading");
    this.#reading = this.#inspectLatest(this.#options());
  }

  #inspectLatest = latestOnly(
    async (options) => {
      const inspect = async (options) =>
        (await this.#withUpload((upload) => runJob("/v1/inspections", { upload, options, ...WHOSE })))
          .result;
      try {
        return { summary: await inspect(options) };
      } catch (error) {
        // To put it right, one needs the columns' names.
        const { header, sheet, encoding, separator } = options;
        const names = await inspect({ ...NAMES_ONLY, header, sheet, encoding, separator }).catch(
          (earlier) => Promise.reject(earlier.message.includes("--header") ? earlier : error),
        );
        return { error, columns: names.columns };
      }
    },
    (outcome) => this.#show(outcome),
    (error) => this.#show({ error }),
  );

  #show({ summary = null, error, columns = summary?.columns ?? [] }) {
    this.summary = summary;
    if (summary && !this.#text.length) this.#automaticText = summary.used.text;
    $("#reading").hidden = false;
    $("#preview").hidden = !summary;
    $("#file-state").classList.remove("loading");
    $("#file-state").textContent = summary ? summarise(summary) : "Not read yet";
    this.#showColumns(columns, summary?.used);
    if (summary) this.#showFeatures(summary);
    say($("#file-error"), error && inOurWords(error));
    const notes = summary ? [...summary.notes, ...leftOut(summary)] : [];
    const items = notes.map((note) => el("li", {}, withoutFlags(note, $("#reading"))));
    $("#file-notes").replaceChildren(...items);
    $("#preview tbody").replaceChildren(...(summary?.rows ?? []).slice(0, PREVIEW_ROWS).map(row));
    if (summary) this.onRead(summary);
  }

  #showColumns(columns, used) {
    const selects = this.#fields.filter((field) => field.matches("[data-column]"));
    if (JSON.stringify(columns) !== JSON.stringify(this.#columns)) {
      this.#columns = columns;
      $("#text-columns").replaceChildren(...columns.map((name) => chip(name)));
      for (const select of selects) {
        const chosen = select.value;
        select.length = select.options[1]?.value === "none" ? 2 : 1;
        select.append(...columns.map((name) => new Option(name, name, false, name === chosen)));
      }
    }
    for (const box of $("#text-columns").querySelectorAll("input")) {
      box.checked = (used?.text ?? this.#text).includes(box.value);
    }
    for (const select of selects) {
      const found = used && !select.value && (used[select.dataset.option]?.[0] ?? "none");
      select.options[0].text = found ? `Automatic: ${found}` : "Automatic";
    }
  }

  #showFeatures({ columns, feature_candidates, used: { feature = [] } }) {
    const offered = columns.filter((name) => [...feature, ...feature_candidates].includes(name));
    $("#features").hidden = !offered.length;
    const shown = [...$("#feature-columns").querySelectorAll("input")];
    // Boxes that stay keep the keyboard's focus.
    if (JSON.stringify(shown.map((box) => box.value)) !== JSON.stringify(offered)) {
      $("#feature-columns").replaceChildren(...offered.map((name) => chip(name)));
    }
    for (const box of $("#feature-columns").querySelectorAll("input")) {
      box.checked = feature.includes(box.value);
    }
  }
}

/** Also unfolds the fields that the error speaks of. */
function inOurWords(error) {
  return describe(error, $("#reading"), (field) => {
    if ($("#more-reading").contains(field)) $("#more-reading").open = true;
  });
}

const chip = (value) => el("label", {}, el("input", { type: "checkbox", value }), value);
const ticked = (group) => [...$(group).querySelectorAll(":checked")].map((box) => box.value);
const valueOf = (field) => (field.matches("[data-list]") ? field.value.split(",") : field.value);

function summarise({ taken, left_out_total, format, encoding }) {
  const left = left_out_total ? `, and ${count(left_out_total, "row")} left out` : "";
  const kind = [format, encoding].filter(Boolean).join(", ");
  return `${count(taken, "transaction")}${left} · ${kind}`;
}

function leftOut({ left_out, left_out_total }) {
  const lines = left_out.map(({ line, reason }) => `Line ${line} is left out: ${reason}`);
  const more = left_out_total - left_out.length;
  return more ? [...lines, `And ${count(more, "more row")}.`] : lines;
}

const row = (item) =>
  el(
    "tr",
    {},
    el("td", { className: "nowrap" }, item.date ?? "–"),
    el("td", {}, item.text),
    el("td", {}, item.account ?? "–"),
    el("td", { className: "number" }, amount(item.amount) || "–"),
  );
