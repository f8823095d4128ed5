// The audit's findings, each with its faces and a way to act on it.
import { onCollection } from "../lib/api.js";
import { actions, button, card, h } from "../lib/dom.js";
import { count, distance } from "../lib/format.js";
import { loaded, region } from "../lib/loading.js";
import { personLink } from "../lib/names.js";
import { notice } from "../lib/notices.js";
import { here, note } from "../lib/place.js";
import { captioned, thumbnail } from "../lib/thumbnails.js";
import { askToMerge } from "../people/merge.js";
import { eraseSample } from "../people/person.js";

const SAMPLES_A_STEP = 2000;
const MOST_SAMPLES = 100_000;

const face = (sampleId, caption) => captioned(thumbnail(sampleId), caption);
const merge = (...names) => button("Merge", () => askToMerge(names), "small");

const finding = (pictures, words, evidence, ...steps) =>
  h(
    "li",
    h("div.faces", pictures),
    h("div.words", h("p", words), h("small.muted", evidence)),
    actions(steps),
  );

const duplicate = (pair) =>
  finding(
    [face(pair.sample_id, pair.person_id), face(pair.other_sample_id, pair.other_person_id)],
    [personLink(pair.person_id), " and ", personLink(pair.other_person_id), " may be one person"],
    `Most of their photos match, and these two are ${distance(pair.distance)} apart. ` +
      "Look at all the photos of both before you merge them.",
    merge(pair.other_person_id, pair.person_id),
  );

function suspect(sample) {
  const other = sample.other_person_id;
  return finding(
    [
      face(sample.sample_id, "This photo"),
      face(sample.own_sample_id, sample.person_id),
      other && face(sample.other_sample_id, other),
    ],
    [
      "A photo of ",
      personLink(sample.person_id),
      other ? [" looks like ", personLink(other)] : " is unlike their others",
    ],
    `It is ${distance(sample.distance)} from their own photos` +
      (other
        ? `, and ${distance(sample.other_distance)} from the other's. If both are one person, merge them.`
        : "."),
    other && merge(other, sample.person_id),
    button("Erase photo", () => eraseSample(sample.person_id, sample.sample_id), "small"),
  );
}

export function auditCard(viewSignal) {
  // How far the user has gone is in the address, so that they come back to it from a person's page.
  const limit = () => Number(here().checked) || SAMPLES_A_STEP;

  function checkMore() {
    note({ checked: Math.min(2 * limit(), MOST_SAMPLES) });
    return reload();
  }

  const body = region((audit) => {
    const findings = [...audit.duplicates.map(duplicate), ...audit.suspect_samples.map(suspect)];
    const unfinished = audit.next_cursor !== null;
    const progress = `Checked ${count(audit.samples_checked, "photo")}${unfinished ? " so far" : ""}.`;
    return [
      findings.length
        ? [h("p", `${count(findings.length, "finding")}. ${progress}`), h("ul.findings", findings)]
        : notice("good", "Nothing suspect", progress),
      unfinished && limit() < MOST_SAMPLES && actions(button("Check more photos", checkMore)),
    ];
  });

  const load = async (signal) =>
    body.show(await onCollection("GET", "/audit", { query: { limit: limit() }, signal, patient: true }));
  const { element, reload } = loaded(viewSignal, body.element, load, "Checking the gallery…");
  return card("Audit", "People enrolled twice, and photos filed under the wrong name.", element);
}
