// Reading the fields that describe a source, in a new project or in one that runs.

import { postFile } from "./api.js";

export const stem = (file) => file.name.replace(/\..*/, "");

const PRICE_FIELDS = { service: "rule_price", language_model: "model_price" };

export const lookupPrice = (fields) => Number(fields[PRICE_FIELDS[fields.rules.value]]?.value ?? 0);

/** An empty field leaves the default, or what the source has. */
export const monthlyCap = ({ monthly_cap }) =>
  monthly_cap.value === "" ? undefined : Number(monthly_cap.value);

function readLanguageModel(fields) {
  const [url, model] = [fields.model_url.value.trim(), fields.model.value.trim()];
  if (!url || !model || !fields.in_house.value) return null;
  const spec = {
    kind: "language_model",
    url,
    model,
    in_house: fields.in_house.value === "true",
    api_key: fields.model_key.value || null,
    examples: Number(fields.examples.value),
    monthly_cap: monthlyCap(fields),
  };
  return { name: model, spec, price: lookupPrice(fields) };
}

/** Null while the person has yet to give it. */
export async function readSource(fields) {
  const [column, table] = [fields.rule_column.value, fields.rule_file.files[0]];
  const url = fields.rule_url.value.trim();
  const kind = fields.rules.value;
  if (kind === "column" && column) return { name: column, spec: { kind, column } };
  if (kind === "keywords" && table) {
    return { name: stem(table) || "keywords", spec: await postFile("/v1/keyword-tables", table) };
  }
  if (kind === "service" && url) {
    const auth_secret = fields.rule_secret.value || null;
    const spec = { kind: /^grpc/i.test(url) ? "grpc" : "http", url, auth_secret };
    spec.monthly_cap = monthlyCap(fields);
    return { name: "service", spec, price: lookupPrice(fields) };
  }
  return kind === "language_model" ? readLanguageModel(fields) : null;
}
