// Adding, renaming and merging classes. Each change sends "class-changed", with the class it left.

import { apiOf, call, post } from "./api.js";
import { dialogCommand } from "./commands.js";

const PATH = `${apiOf()}/classes`;

export const listClasses = async () => (await call("GET", PATH)).classes;

function changed(detail, note) {
  dispatchEvent(new CustomEvent("class-changed", { detail }));
  return note;
}

export const addClass = dialogCommand("add-class", async ({ name, description, parent }) => {
  const fields = { name: name.value, description: description.value, parent: parent.value || null };
  const added = await post(PATH, fields);
  return changed(added, `Added ${added.name}.`);
});

export const changeClass = dialogCommand("change-class", async (fields, old) => {
  const edited = (name) => (fields[name].value === (old[name] ?? "") ? null : fields[name].value);
  const change = { name: edited("name"), parent: edited("parent"), description: edited("description") };
  const saved = await call("PATCH", `${PATH}/${old.id}`, change);
  return changed(saved, `Saved ${saved.name}.`);
});

export const mergeClass = dialogCommand(
  "merge-class",
  async ({ into }, { id, name }) => {
    const kept = await post(`${PATH}/${id}/merge`, { into: Number(into.value) });
    return changed(kept, `Merged ${name} into ${kept.name}.`);
  },
  async ({ into }, merged) => {
    const others = (await listClasses()).filter(({ id }) => id !== merged.id);
    others.sort((a, b) => a.name.localeCompare(b.name));
    const options = others.map(({ id, name }) => new Option(name, id));
    into.replaceChildren(new Option("Choose a class", ""), ...options);
  },
);
