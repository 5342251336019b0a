// Errors in the page's own words. The API names fields and options as programs know them.

const GROUPS = { text: "Text columns", feature: "Further columns to learn from" };

const quoted = (text) => `“${text.trim()}”`;
const labelOf = (field) => quoted(field.labels[0].firstChild.textContent);

/** `within` is the form whose fields the error may be about. */
export function describe(error, within, onField) {
  if (!error.invalid?.length) return withoutFlags(error.message, within, onField);
  const sentences = error.invalid.map(({ field, cause }) => {
    const name = CSS.escape(field);
    const own = within.querySelector(`[name=${name}], [data-field~=${name}], [data-option=${name}]`);
    return `${own?.labels?.length ? labelOf(own) : quoted(field.replaceAll("_", " "))}: ${cause}.`;
  });
  return sentences.join(" ");
}

/** Messages name the command line's options and their values; here the same settings are fields. */
export function withoutFlags(message, within, onField = () => {}) {
  return message.replace(/--([a-z]+(?:-[a-z]+)*)(?: (\w[\w-]*))?/g, (whole, flag, next = "") => {
    const field = within.querySelector(`[data-option=${flag.replaceAll("-", "_")}]`);
    if (!field && !(flag in GROUPS)) return whole;
    if (field) onField(field);
    const label = field ? labelOf(field) : quoted(GROUPS[flag]);
    const choice = [...(field?.options ?? [])].find(({ value }) => value && value === next);
    if (choice && (!field.matches("[data-column]") || next === "none")) {
      return `${label} set to ${quoted(choice.text)}`;
    }
    if (field?.matches("input") && /\d/.test(next)) return `${label} set to ${next}`;
    return /^[A-Z]*$/.test(next) ? label : `${label} ${next}`; // Capitals stand for any value.
  });
}
