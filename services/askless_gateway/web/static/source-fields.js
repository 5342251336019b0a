// Reading the fields that describe a source, in a new project or in one that runs.

import { postFile } from "./api.js";

export const stem = (file) => file.name.replace(/\..*/, "");

export const lookupPrice = (fields) =>
  fields.rules.value === "service" ? Number(fields.rule_price.value) : 0;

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
    return { name: "service", spec, price: lookupPrice(fields) };
  }
  return null;
}
