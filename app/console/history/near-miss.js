// Adding a kept near miss to a person. It may be a stranger's face, so no name is filled in beforehand.
import { ApiError, inCollection, nullOn, personPath } from "../lib/api.js";
import { changeDialog } from "../lib/dialogs.js";
import { field, fill, h, name } from "../lib/dom.js";
import { onRefusal } from "../lib/notices.js";
import { storedFace, thumbnail } from "../lib/thumbnails.js";

// The doubts that an administrator may overrule here: the service's doubt, and the words that overrule it.
const DOUBTS = {
  low_quality: ["The picture is too poor to enrol.", "Add it despite its quality"],
  face_mismatch: ["This does not look like that person's photos.", "It is them: add it anyway"],
  face_already_enrolled: [
    "This face looks like somebody else who is enrolled.",
    "They only look alike: add it",
  ],
};

export const missedFace = (event) => storedFace(`events/${event.event_id}/face`);

const figure = (face, caption) => h("figure", face, h("figcaption.clipped", caption));

export function askToEnrol(event) {
  const input = h("input", { required: true, autocomplete: "off" });
  const [stored, waivers] = [h("div"), h("div.stack")];
  const lookUp = (personId) => inCollection("GET", personPath(personId));

  let compared;
  async function compareWith(personId) {
    compared = personId;
    const person = await lookUp(personId).catch(nullOn("person_not_found"));
    if (compared === personId)
      fill(stored, person && figure(thumbnail(person.face_sample_id), name(personId)));
  }
  const compare = (personId) => compareWith(personId).catch((error) => onRefusal(error, () => fill(stored)));
  input.oninput = () => fill(waivers);
  input.onchange = () => compare(input.value.trim() || event.nearest_person_id);

  function offerWaiver(error) {
    const [doubt, waiver] = DOUBTS[error.code] ?? [];
    if (!doubt) throw error;
    if (!waivers.querySelector(`[value=${error.code}]`))
      waivers.append(h("label.waiver", h("input", { type: "checkbox", value: error.code }), waiver));
    throw new ApiError({ ...error.problem, detail: doubt });
  }

  async function enrol() {
    const force = [...waivers.querySelectorAll(":checked")].map((box) => box.value);
    // A misspelt name would otherwise become a new person.
    const { person_id: personId } = await lookUp(input.value);
    const json = { person_id: personId, force };
    return inCollection("POST", `events/${event.event_id}/enroll`, { json }).catch(offerWaiver);
  }

  const question = {
    title: "Whose face is this?",
    content: [
      h("div.faces.large", figure(missedFace(event), "Refused"), stored),
      h("p", "It may be a stranger's. A wrong photo lets someone else pass as this person."),
      field("Name", input),
      waivers,
    ],
    label: "Add photo",
    doing: "Adding the photo",
    done: ({ person_id: personId }) => ["Added the photo to ", name(personId)],
  };
  changeDialog(question, enrol);
  compare(event.nearest_person_id);
}
