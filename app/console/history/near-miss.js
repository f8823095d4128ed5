// Adding a kept near miss to a person. It may be a stranger's face, so no name is filled in beforehand.
import { inCollection, personPath } from "../lib/api.js";
import { changeDialog } from "../lib/dialogs.js";
import { field, fill, h, name } from "../lib/dom.js";
import { FOREVER, latestOnly } from "../lib/latest.js";
import { nameInput } from "../lib/names.js";
import { captioned, storedFace, thumbnail } from "../lib/thumbnails.js";
import { WAIVERS } from "../lib/wording.js";

export const missedFace = (event) => storedFace(`events/${event.event_id}/face`);

export function askToEnrol(event) {
  const input = nameInput();
  const [stored, waivers] = [h("div"), h("div.stack")];
  const lookUp = (personId, signal) => inCollection("GET", personPath(personId), { signal });

  function offerWaiver(code) {
    if (code in WAIVERS && !waivers.querySelector(`[value=${code}]`))
      waivers.append(h("label.actions", h("input", { type: "checkbox", value: code }), WAIVERS[code]));
  }

  // The service takes a near miss only with this waiver, which is offered once both faces are side by side.
  const nextComparison = latestOnly(FOREVER, stored);
  async function compare(personId) {
    const person = await lookUp(personId, nextComparison()).catch(() => null); // adding tells of a wrong name
    if (person) fill(stored, captioned(thumbnail(person.face_sample_id), personId));
    if (person && personId === input.value.trim()) offerWaiver("face_mismatch");
  }
  input.oninput = () => fill(waivers);
  input.onchange = () => compare(input.value.trim() || event.nearest_person_id);

  async function enrol() {
    const force = [...waivers.querySelectorAll(":checked")].map((box) => box.value);
    const { person_id: personId } = await lookUp(input.value); // or a misspelt name would become a new person
    const json = { person_id: personId, force };
    return inCollection("POST", `events/${event.event_id}/enroll`, { json }).catch((error) => {
      if (error.code === "face_mismatch") compare(input.value.trim());
      else offerWaiver(error.code);
      throw error;
    });
  }

  const faces = h("div.faces.large", captioned(missedFace(event), "Refused"), stored);
  const warning = h("p", "It may be a stranger's. A wrong photo lets someone else pass as this person.");
  const question = {
    title: "Whose face is this?",
    content: [faces, warning, field("Name", input), waivers],
    label: "Add photo",
    doing: "Adding the photo",
    done: ({ person_id: personId }) => ["Added the photo to ", name(personId)],
  };
  changeDialog(question, enrol);
  compare(event.nearest_person_id);
}
