// The section on items: the search, and removing an import or reading it again.

import { apiOf, runJob } from "./api.js";
import { dialogCommand } from "./commands.js";
import { $, el } from "./dom.js";
import { count } from "./formats.js";
import "./search.js";

const within = (selector) => [...$("#reread").querySelectorAll(selector)];

dialogCommand("remove-import", async (_, { id, name }) => {
  const { result } = await runJob(`${apiOf()}/imports/${id}`, {}, "DELETE");
  return `Removed ${name}, with ${count(result.erased, "item")}.`;
});

dialogCommand(
  "reread",
  async (_, { id, name }) => {
    const chosen = within("[data-option]").filter(({ value }) => value);
    const options = Object.fromEntries(chosen.map(({ dataset, value }) => [dataset.option, value]));
    options.text = within("input:checked").map(({ value }) => value);
    const { result } = await runJob(`${apiOf()}/imports/${id}/reread`, { options });
    return `Read ${name} again, with the text from ${result.files[0].used.text.join(", ")}.`;
  },
  (_, { columns }) => {
    const box = (value) => el("label", {}, el("input", { type: "checkbox", value }), value);
    $("#text-columns").replaceChildren(...columns.map(box));
    for (const select of within("[data-column]")) {
      const own = columns.map((name) => new Option(name, name));
      select.replaceChildren(new Option("As it was", ""), new Option("None", "none"), ...own);
    }
  },
);
