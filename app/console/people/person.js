// One person's page: their photos, their visits, their record, and erasing them.
import { visitsCard, visitsOf } from "../history/visits.js";
import { inCollection, personPath } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { confirmChange } from "../lib/dialogs.js";
import {
  actions,
  button,
  card,
  field,
  fill,
  form,
  h,
  heading,
  labelled,
  link,
  name,
  submit,
} from "../lib/dom.js";
import { download } from "../lib/download.js";
import { count, moment } from "../lib/format.js";
import { loaded, region } from "../lib/loading.js";
import { nameInput } from "../lib/names.js";
import { notice } from "../lib/notices.js";
import { go, href, note } from "../lib/place.js";
import { thumbnail } from "../lib/thumbnails.js";
import { askToMerge } from "./merge.js";
import { patchPerson, recordCard } from "./record.js";

export function eraseSample(personId, sampleId) {
  const question = {
    title: "Erase this photo?",
    detail: [
      thumbnail(sampleId),
      name(personId),
      " stays enrolled with any other photos. This cannot be undone.",
    ],
    label: "Erase photo",
    doing: ["Erasing a photo of ", name(personId)],
    done: ["Erased a photo of ", name(personId)],
  };
  confirmChange(question, () => inCollection("DELETE", `samples/${sampleId}`));
}

function erasePerson({ person_id: personId, sample_count: photos, etag }, onErased) {
  const question = {
    title: ["Erase ", name(personId), "?"],
    detail: `This removes the name, the details, the history and ${count(photos, "photo")} for good.`,
    label: "Erase for good",
    doing: ["Erasing ", name(personId)],
    done: ["Erased ", name(personId)],
  };
  confirmChange(question, () => inCollection("DELETE", personPath(personId), { etag }).then(onErased));
}

function photosCard({ person_id: personId, created_at: enrolled, samples }) {
  const photo = (sample, index) =>
    h(
      "li",
      { title: moment(sample.created_at) },
      thumbnail(sample.has_face && sample.sample_id),
      labelled(
        `Erase photo ${index + 1}`,
        button("Erase", () => eraseSample(personId, sample.sample_id), "small.quiet"),
      ),
    );
  return card(
    count(samples.length, "photo"),
    `Enrolled ${moment(enrolled)}.`,
    samples.length
      ? h("ul.samples", samples.map(photo))
      : h("p", "Without a photo, this person never matches."),
    actions(link("Add photos", href({ view: "try", mode: "enrol", name: personId }), "button")),
  );
}

function personActions(person, onErased) {
  const { person_id: personId, active } = person;
  const words = active
    ? { doing: ["Suspending ", name(personId)], done: ["Suspended ", name(personId)] }
    : { doing: ["Reinstating ", name(personId)], done: ["Reinstated ", name(personId)] };
  const archive = () => inCollection("GET", `${personPath(personId)}/export`, { patient: true });
  return actions(
    button(active ? "Suspend" : "Reinstate", () =>
      change(words, () => patchPerson(person, { active: !active })),
    ),
    button("Download their data", () => download(`person-${personId}.zip`, archive)),
    button("Erase person", () => erasePerson(person, onErased), "wary"),
  );
}

const suspension = ({ active }) =>
  !active &&
  notice("warn", "Suspended", "Their photos are kept, but they do not match until you reinstate them.");

export function personView(viewSignal, place) {
  let personId = place.person;
  const title = heading(name(personId));
  // The page follows a new name in place, so that nothing typed on it is lost.
  function becomes(person) {
    personId = person;
    fill(title.firstChild, name(person));
    if (!viewSignal.aborted) note({ person });
  }
  const leave = () => viewSignal.aborted || go({ ...place, person: null }, { replace: true });
  const [photos, visits, standing] = [photosCard, visitsCard, suspension].map(region);
  const tools = region((person) => personActions(person, leave));
  const record = recordCard(becomes);
  const other = nameInput();
  const merging = form(
    () => askToMerge([personId, other.value], becomes),
    h("div.beside", field("Also enrolled as", other), submit("Merge", "")),
  );
  const content = h(
    "div.columns",
    h("div.stack", photos.element, visits.element),
    h("div.stack", record.element, card("Manage", null, merging, tools.element)),
  );

  const { element } = loaded(viewSignal, [standing.element, content], async (signal) => {
    const person = await inCollection("GET", personPath(personId), { signal });
    visits.show(await visitsOf(person, signal));
    for (const part of [standing, photos, record, tools]) part.show(person);
  });
  const back = link("Back to the list", href({ ...place, person: null }));
  return [h("div.spread.wrapping", title, back), element];
}
