// The form that changes a person's name, details and expiry.
import { inCollection, personPath } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { actions, card, fill, form, h, name, submit } from "../lib/dom.js";
import { Draft, edits } from "../lib/drafts.js";
import { detailRows } from "./details.js";

export const patchPerson = ({ person_id: personId, etag }, json) =>
  inCollection("PATCH", personPath(personId), { json, etag });

/** A moment as a date-and-time field takes it, which is in the browser's time zone. */
function localText(text) {
  const date = new Date(text);
  return new Date(date - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

/** `onSaved` gets the person's name, which may be new. Returns { element, show }. */
export function recordCard(onSaved) {
  const drafts = {
    person_id: new Draft("Name", h("input", { required: true, autocomplete: "off" })),
    expires_at: new Draft(
      "Expiry",
      h("input", { type: "datetime-local", max: "9999-01-01T00:00" }),
      "The person is erased at this time, by your clock. Leave it empty to keep them.",
    ),
  };
  const details = detailRows();
  const errors = h("div");
  let person;

  function show(stored, saved = false) {
    person = stored;
    if (saved) drafts.person_id.reset();
    drafts.person_id.show(person.person_id);
    drafts.expires_at.show(person.expires_at && localText(person.expires_at));
    details.show(person.metadata, saved);
  }

  async function save() {
    const json = { ...edits(drafts), metadata: details.edited() };
    if ("expires_at" in json) json.expires_at = json.expires_at ? new Date(json.expires_at) : null;
    show(await patchPerson(person, json), true);
    onSaved(person.person_id);
  }

  const words = { doing: "Saving the record", done: () => ["Saved ", name(person.person_id)], errors };
  const fields = [drafts.person_id.element, details.element, drafts.expires_at.element];
  const element = form(() => change(words, save), fields, actions(submit("Save record", "")), errors);
  element.oninput = () => fill(errors);
  return { element: card("Record", null, element), show };
}
