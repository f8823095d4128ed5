// The forms that change a person's name, details and expiry.
import { inCollection, parseJson, personPath } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { actions, field, fill, form, h, name, ruled, submit } from "../lib/dom.js";
import { moment } from "../lib/format.js";

const DETAILS_RULE = 'Write a JSON object, such as {"team": "lab"}, or leave it empty.';

export const patchPerson = (personId, json) => inCollection("PATCH", personPath(personId), { json });

function changeForm(words, action, ...content) {
  const errors = h("div");
  const element = form(() => change({ ...words, errors }, action), content, errors);
  element.oninput = () => fill(errors);
  return element;
}

/** `onRenamed` gets the new name. */
export function nameForm(personId, onRenamed) {
  const input = h("input", { value: personId, required: true, autocomplete: "off" });
  async function rename() {
    const { person_id: stored } = await patchPerson(personId, { person_id: input.value });
    onRenamed(stored);
    return stored;
  }
  const words = {
    doing: ["Renaming ", name(personId)],
    done: (stored) => ["Renamed ", name(personId), " to ", name(stored)],
  };
  return changeForm(words, rename, h("div.beside", field("Name", input), submit("Rename", "")));
}

/** The object that the text spells, or null. */
function objectIn(text) {
  try {
    const json = text.trim() || "{}";
    return json.startsWith("{") ? parseJson(json) : null;
  } catch {
    return null;
  }
}

export function detailsForm(personId, metadata) {
  const stored = Object.keys(metadata).length ? JSON.stringify(metadata, null, 2) : "";
  const input = ruled(
    h("textarea", { rows: 4, spellcheck: "false" }, stored),
    (text) => !objectIn(text) && DETAILS_RULE,
  );
  return changeForm(
    { doing: ["Saving the details of ", name(personId)], done: ["Saved the details of ", name(personId)] },
    () => patchPerson(personId, { metadata: objectIn(input.value) }),
    field("Details", input, `They are given with each match. ${DETAILS_RULE}`),
    actions(submit("Save details", "")),
  );
}

/** A moment as a date-and-time field takes it, which is in the browser's time zone. */
function localText(text) {
  const date = new Date(text);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

export function expiryForm(personId, expires) {
  const input = h("input", {
    type: "datetime-local",
    value: expires && localText(expires),
    max: "9999-01-01T00:00",
  });
  const words = {
    doing: ["Saving the expiry of ", name(personId)],
    done: ({ expires_at: stored }) => [
      name(personId),
      stored ? ` will be erased on ${moment(stored)}` : " never expires",
    ],
  };
  return changeForm(
    words,
    () => patchPerson(personId, { expires_at: input.value ? new Date(input.value).toISOString() : null }),
    field("Expiry", input, "The person is erased at this time, by your clock. Leave it empty to keep them."),
    actions(submit("Save expiry", "")),
  );
}
