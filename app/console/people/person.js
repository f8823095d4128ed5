// One person, in a dialog: their photos and details, renaming and erasing.
import { inCollection, personPath } from "../lib/api.js";
import { confirmThen, openDialog } from "../lib/dialogs.js";
import { actions, button, field, fill, form, h, name, refill, submit } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { announce, reporting, waiting } from "../lib/notices.js";
import { thumbnail } from "../lib/thumbnails.js";

/** Resolves to whether the erasure was tried. */
export function eraseSample(personId, sampleId) {
  const question = {
    title: "Erase this photo?",
    detail: [name(personId), " stays enrolled with any other photos. This cannot be undone."],
    label: "Erase photo",
  };
  return confirmThen(question, () => inCollection("DELETE", `samples/${sampleId}`));
}

function facts({ created_at: enrolled, expires_at: expires, metadata }) {
  const fact = (term, value) => [h("dt.muted", term), h("dd", value)];
  return h(
    "dl.facts",
    fact("Enrolled", moment(enrolled)),
    fact("Expires", expires ? moment(expires) : "Never"),
    Object.keys(metadata).length > 0 && fact("Metadata", h("pre", JSON.stringify(metadata, null, 2))),
  );
}

/** `onChanged` runs when the dialog closes, if anything may have changed. */
export function openPerson(personId, onChanged) {
  const title = name(personId);
  const body = h("div.stack", waiting("Loading…"));
  const errors = h("div");
  const dialog = openDialog(title, body, errors);
  let changed = false;
  dialog.addEventListener("close", () => changed && onChanged());

  const load = reporting(body, async () => show(await inCollection("GET", personPath(personId))));

  const rename = reporting(errors, async (newId) => {
    const person = await inCollection("PATCH", personPath(personId), { json: { person_id: newId } });
    changed = true;
    show(person);
  });

  async function erase(person) {
    const question = {
      title: ["Erase ", name(personId), "?"],
      detail: `This removes the name, the details and ${count(person.sample_count, "photo")} for good.`,
      label: "Erase for good",
    };
    if (
      !(await confirmThen(question, () =>
        inCollection("DELETE", personPath(personId)).then(() => announce("Erased")),
      ))
    )
      return;
    changed = true;
    dialog.close();
  }

  function photo(sample, index) {
    const remove = async () => {
      if (!(await eraseSample(personId, sample.sample_id))) return;
      changed = true;
      await load();
    };
    const control = Object.assign(button("Erase", remove, "small.quiet"), {
      ariaLabel: `Erase photo ${index + 1}`,
    });
    return h(
      "li",
      { title: moment(sample.created_at) },
      thumbnail(sample.has_face && sample.sample_id),
      control,
    );
  }

  function show(person) {
    personId = person.person_id;
    fill(title, personId);
    const input = h("input", { value: personId, required: true, autocomplete: "off" });
    refill(
      body,
      person.samples.length
        ? h("ul.samples", person.samples.map(photo))
        : h("p.muted", "No photos, so this person never matches."),
      facts(person),
      form(() => rename(input.value), h("div.beside", field("Name", input), submit("Rename", ""))),
      actions(button("Erase person", () => erase(person), "wary")),
    );
  }

  load();
}
