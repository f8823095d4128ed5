// Adding a kept near miss to a person. It may be a stranger's face, so no name is filled in beforehand.
import { inCollection, personPath } from "../lib/api.js";
import { changeDialog } from "../lib/dialogs.js";
import { field, fill, h, name } from "../lib/dom.js";
import { FOREVER, latestOnly } from "../lib/latest.js";
import { nameInput } from "../lib/names.js";
import { onRefusal } from "../lib/notices.js";
import { captioned, storedFace, thumbnail } from "../lib/thumbnails.js";
import { WAIVERS } from "../lib/wording.js";

export const missedFace = (event) => storedFace(`events/${event.event_id}/face`);

export function askToEnrol(event) {
  const input = nameInput();
  const [stored, waivers] = [h("div"), h("div.stack")];
  const lookUp = (personId, signal) => inCollection("GET", personPath(personId), { signal });

  const nextComparison = latestOnly(FOREVER, stored);
  const compare = (personId) =>
    lookUp(personId, nextComparison()).then(
      (person) => fill(stored, captioned(thumbnail(person.face_sample_id), personId)),
      (error) => onRefusal(error, () => {}), // a wrong name is told of when the photo is added
    );
  input.oninput = () => fill(waivers);
  input.onchange = () => compare(input.value.trim() || event.nearest_person_id);

  function offerWaiver(error) {
    const { code } = error;
    if (code in WAIVERS && !waivers.querySelector(`[value=${code}]`))
      waivers.append(h("label.actions", h("input", { type: "checkbox", value: code }), WAIVERS[code]));
    throw error;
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
      h("div.faces.large", captioned(missedFace(event), "Refused"), stored),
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
