// People's names, as links and as fields.
import { inCollection } from "./api.js";
import { fill, h, link, name } from "./dom.js";
import { FOREVER, latestOnly } from "./latest.js";
import { href } from "./place.js";
import { can } from "./session.js";

const SUGGESTED = 10;
const nextSearch = latestOnly(FOREVER);

export const personLink = (person) => link(name(person), href({ view: "people", person }));

async function suggest({ target }) {
  if (!can("admin")) return;
  const query = { q: target.value, sort: "name", limit: SUGGESTED };
  // The field works without suggestions, so a failure needs no message.
  const page = await inCollection("GET", "people", { query, signal: nextSearch() }).catch(() => null);
  const options = page?.items.map((person) => h("option", { value: person.person_id }));
  if (page) fill(document.getElementById("names"), options);
}

/** A field that suggests the people who are enrolled. */
export const nameInput = (attributes) =>
  h("input", {
    required: true,
    list: "names",
    autocomplete: "off",
    autocapitalize: "off",
    onfocus: suggest,
    oninput: suggest,
    ...attributes,
  });
