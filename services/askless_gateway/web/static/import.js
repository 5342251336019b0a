// Adding a file to a project that exists.

import { project } from "./api.js";
import { $, onSubmit, say } from "./dom.js";
import { FileStep } from "./file-step.js";
import { count, money } from "./formats.js";

const file = new FileStep(() => say($("#imported"), ""));

onSubmit($("#import"), async () => {
  say($("#imported"), "");
  await file.read();
  const { added, known, trusted, changed_total: changed } = await file.importInto(project);
  const parts = [
    `${count(added, "item")} added.`,
    known ? `${money(known)} already known.` : "",
    trusted ? `${count(trusted, "label")} taken as an expert's answers.` : "",
    changed ? `${count(changed, "known id")} came with other contents, and stayed as stored.` : "",
  ];
  say($("#imported"), parts.filter(Boolean).join(" "));
});
