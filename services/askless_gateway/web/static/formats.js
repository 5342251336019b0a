// Numbers in words, written as the server writes them.

const number = (options) => new Intl.NumberFormat("en", options).format;

export const money = number({ maximumFractionDigits: 6 });
export const percent = number({ style: "percent" });
export const finePercent = number({ style: "percent", minimumFractionDigits: 1 });

const cents = number({ minimumFractionDigits: 2, maximumFractionDigits: 4 });
export const amount = (value) => (value == null ? "" : cents(value));

export const count = (value, noun, plural = `${noun}s`) =>
  `${money(value)} ${value === 1 ? noun : plural}`;

const KINDS = { skip: "Skipped", cannot_tell: "Cannot tell", undo: "Undo" };
export const saying = (answer) => answer.label ?? KINDS[answer.kind];

/** A percentage as typed, as a share with no rounding error. */
export const share = (typed) => (typed ? Number(`${typed}e-2`) : null);
