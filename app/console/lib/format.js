// Numbers and dates as people read them.
export const number = (value) => value.toLocaleString("en");

export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;

/** Distances end at 2 under one metric and in the hundreds under another. */
export const distance = (value) => value.toFixed(Math.abs(value) < 10 ? 3 : 1);

export const percent = (rate) =>
  rate.toLocaleString("en", { style: "percent", maximumSignificantDigits: rate < 0.1 ? 2 : 3 });

export const moment = (text) =>
  new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

/** For CSS lengths. */
export const share = (part, whole) => `${(100 * part) / whole}%`;

export const headcount = (collection) =>
  `${count(collection.person_count, "person", "people")} and ${count(collection.sample_count, "photo")}`;
