// Making two names one person.
import { ApiError, inCollection, personPath } from "../lib/api.js";
import { changeDialog } from "../lib/dialogs.js";
import { field, fill, h, name } from "../lib/dom.js";
import { moment } from "../lib/format.js";
import { failure, onRefusal, report } from "../lib/notices.js";
import { thumbnail } from "../lib/thumbnails.js";
import { asText } from "./details.js";

const isEmpty = (value) => [undefined, "null", '""', "[]", "{}"].includes(JSON.stringify(value));

/** Both records, and what the service makes of them. A row in which they clash is marked. */
function comparison(...pair) {
  const row = (label, values, result, words = String) => {
    const clash = !values.some(isEmpty) && asText(values[0]) !== asText(values[1]);
    const cells = [...values, result].map((value) => h("td", words(value)));
    return h(clash && label !== "Photos" ? "tr.warn" : "tr", h("th", label), cells);
  };
  const [photos, active, expiries] = ["sample_count", "active", "expires_at"].map((key) =>
    pair.map((person) => person[key]),
  );
  const expiry = expiries.every(Boolean) && Math.max(...expiries.map(Date.parse));
  const details = pair.map((person) => new Map(Object.entries(person.metadata)));
  const detail = (key) => {
    const values = details.map((own) => own.get(key));
    const result = values.find((value) => !isEmpty(value));
    return row(key, values, result, (value) => (isEmpty(value) ? "" : asText(value)));
  };
  const heads = pair.map((person) => h("th", thumbnail(person.face_sample_id), name(person.person_id)));
  return [
    h("tr", h("td"), heads, h("th", "Result")),
    row("Photos", photos, photos[0] + photos[1]),
    row("Status", active, active.every(Boolean), (value) => (value ? "Active" : "Suspended")),
    row("Expiry", expiries, expiry, (value) => (value ? moment(value) : "Never")),
    [...new Set(details.flatMap((own) => [...own.keys()]))].map(detail),
  ];
}

/** Looks both people up, and shows them before the merge. `onMerged` gets the name that is kept. */
export async function askToMerge(names, onMerged = () => {}) {
  let pair;
  try {
    pair = await Promise.all(names.map((personId) => inCollection("GET", personPath(personId))));
    if (pair[0].person_id === pair[1].person_id) throw new ApiError({ detail: "Type their other name." });
  } catch (error) {
    return onRefusal(error, () => report(failure(error)));
  }
  const options = pair.map((person) => h("option", person.person_id));
  const choice = h("select", { onchange: () => fill(table, comparison(...chosen())) }, options);
  const chosen = () => (choice.selectedIndex ? pair.toReversed() : pair);
  const table = h("table", comparison(...pair));
  const question = {
    title: "Merge these two?",
    content: [
      field("Name to keep", choice),
      table,
      h("p", "If they are two people, each can then pass as the other. This cannot be undone."),
    ],
    label: "Merge for good",
    dangerous: true,
    doing: "Merging",
    done: ([kept, other]) => ["Merged ", name(other.person_id), " into ", name(kept.person_id)],
  };
  changeDialog(question, async () => {
    const [{ person_id: kept, etag }, other] = chosen();
    const json = { from: other.person_id, from_etag: other.etag };
    await inCollection("POST", `${personPath(kept)}/merge`, { json, etag });
    onMerged(kept);
    return chosen();
  });
}
