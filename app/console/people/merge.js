// Making two names one person.
import { inCollection, personPath } from "../lib/api.js";
import { changeDialog } from "../lib/dialogs.js";
import { field, form, fill, h, name, submit } from "../lib/dom.js";
import { failure, notice, onRefusal } from "../lib/notices.js";
import { faces } from "../lib/thumbnails.js";

/** Each of `pair` is a person's name and the id of a sample to show. `onMerged` gets the name that is kept. */
export function askToMerge(pair, onMerged = () => {}) {
  const names = pair.map(([personId]) => personId);
  const choice = h(
    "select",
    names.map((personId) => h("option", personId)),
  );
  const question = {
    title: "Merge these two?",
    content: [
      faces(...pair.map(([personId, sampleId]) => [sampleId, name(personId)])),
      h(
        "p",
        "One name gets the photos of both, and the other ceases to exist. If they are two people, each can " +
          "then pass as the other. This cannot be undone.",
      ),
      field("Name to keep", choice),
    ],
    label: "Merge for good",
    dangerous: true,
    doing: "Merging",
    done: ([kept, from]) => ["Merged ", name(from), " into ", name(kept)],
  };
  changeDialog(question, async () => {
    const [kept, from] = choice.selectedIndex ? names.toReversed() : names;
    await inCollection("POST", `${personPath(kept)}/merge`, { json: { from } });
    onMerged(kept);
    return [kept, from];
  });
}

/** Looks up another person by name, so that both faces are seen before the merge. */
export function mergeForm(personId, signal, onMerged) {
  const input = h("input", { required: true, autocomplete: "off" });
  const errors = h("div");
  async function lookUp() {
    fill(errors);
    try {
      const both = await Promise.all(
        [personId, input.value].map((id) => inCollection("GET", personPath(id), { signal })),
      );
      const [own, other] = both.map((person) => [person.person_id, person.face_sample_id]);
      if (own[0] === other[0]) fill(errors, notice("bad", "That is this person", "Type their other name."));
      else askToMerge([own, other], onMerged);
    } catch (error) {
      onRefusal(error, () => fill(errors, failure(error)).scrollIntoView({ block: "nearest" }));
    }
  }
  input.oninput = () => fill(errors);
  return form(lookUp, h("div.beside", field("Also enrolled as", input), submit("Merge", "")), errors);
}
