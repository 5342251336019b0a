// Adding, changing and removing sources.

import { apiOf, call, post } from "./api.js";
import { dialogCommand } from "./commands.js";
import "./rule-errors.js";
import { lookupPrice, monthlyCap, readSource } from "./source-fields.js";

const PATH = `${apiOf()}/rule-systems`;

const writeCodes = (codes) => Object.entries(codes).map((pair) => pair.join(" = ")).join("\n");

function readCodes(text) {
  const lines = text.split("\n").filter((line) => line.trim());
  const pairs = lines.map((line) => /^(.+?)=(.*)$/.exec(line)?.slice(1).map((part) => part.trim()));
  if (pairs.includes(undefined)) throw new Error("Write each code as: code = class.");
  return Object.fromEntries(pairs);
}

/** Null if it stays. The page never gets a source's secrets or keywords, so it cannot resend them. */
async function changedSpec(fields, old) {
  const given = (await readSource(fields))?.spec;
  if (!given && old.model) throw new Error("Give its address, its model and where it runs.");
  const isNew = ([key, value]) => key !== "monthly_cap" && value !== null && value !== old[key];
  const differs = given && Object.entries(given).some(isNew);
  if (!differs && fields.codes.value === writeCodes(old.codes)) return null;
  if (!given) throw new Error("To change its codes, give its column, table or address again.");
  if ((old.has_auth_secret || old.has_api_key) && !(given.auth_secret || given.api_key)) {
    const secret = old.model ? "API key" : "Authorization header";
    throw new Error(`To change its address, codes or other settings, give the ${secret} again.`);
  }
  if (old.has_ca_certificate || old.has_client_certificate) {
    throw new Error("This source has certificates, so it is changed with its settings file.");
  }
  const kept = Object.entries(old).filter(([key]) => !key.startsWith("has_"));
  const base = given.kind === old.kind ? Object.fromEntries(kept) : {};
  return { ...base, ...given, codes: readCodes(fields.codes.value) };
}

dialogCommand("add-source", async (fields) => {
  const source = await readSource(fields);
  if (!source && fields.rules.value === "language_model") {
    throw new Error("Give its address, its model and where it runs first.");
  }
  if (!source) throw new Error("Give its column, its table or its address first.");
  source.name = fields.name.value.trim() || source.name;
  source.spec.codes = readCodes(fields.codes.value);
  await post(PATH, source);
  return `Added ${source.name}.`;
});

dialogCommand(
  "change-source",
  async (fields, { id, name, spec }) => {
    await call("PATCH", `${PATH}/${id}`, {
      spec: await changedSpec(fields, spec),
      version: fields.version.value,
      price: spec.url ? lookupPrice(fields) : null,
      monthly_cap: spec.url ? monthlyCap(fields) : null,
    });
    return `Changed ${name}.`;
  },
  (fields, { price, spec }) => {
    fields.rules.value = spec.url && !spec.model ? "service" : spec.kind;
    fields.rule_column.value = spec.column ?? "";
    fields.rule_url.value = fields.model_url.value = spec.url ?? "";
    fields.rule_price.value = fields.model_price.value = price;
    for (const name of ["model", "in_house", "examples", "monthly_cap"]) {
      fields[name].value = spec[name] ?? fields[name].value;
    }
    fields.version.value = spec.version;
    fields.codes.value = writeCodes(spec.codes);
  },
);

dialogCommand("remove-source", async (_, { id, name }) => {
  await call("DELETE", `${PATH}/${id}`);
  return `Removed ${name}.`;
});
