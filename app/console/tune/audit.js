// The audit's findings, each with a way to act on it.
import { onCollection } from "../lib/api.js";
import { actions, button, h, name, refill } from "../lib/dom.js";
import { count, distance } from "../lib/format.js";
import { notice, reporting, waiting } from "../lib/notices.js";
import { thumbnail } from "../lib/thumbnails.js";
import { eraseSample, openPerson } from "../people/person.js";

const SAMPLES_A_REQUEST = 2000;
const FINDINGS_A_PAGE = 10;

/** `onChanged` runs when the gallery may have been changed from here. */
export function auditCard(collection, signal, onChanged) {
  const body = h("div.stack", waiting("Checking the gallery…"));
  const errors = h("div");
  const findings = [];
  let [checked, cursor, shown] = [0, "", FINDINGS_A_PAGE];

  const person = (personId) => button(name(personId), () => openPerson(personId, onChanged), "link");
  const finding = (picture, words, evidence, action) =>
    h("li", picture, h("div", h("p", words), h("small.muted", evidence)), action);

  const duplicate = (pair) =>
    finding(
      thumbnail(null),
      [person(pair.person_id), " and ", person(pair.other_person_id), " may be one person"],
      `Their nearest photos are ${distance(pair.distance)} apart. Erase one of the two if so.`,
    );

  const suspect = (sample) =>
    finding(
      thumbnail(collection.keep_faces && sample.sample_id),
      [
        "A photo of ",
        person(sample.person_id),
        sample.other_person_id ? [" looks like ", person(sample.other_person_id)] : " is unlike their others",
      ],
      `It is ${distance(sample.distance)} from their nearest other photo.`,
      button(
        "Erase photo",
        async () => (await eraseSample(sample.person_id, sample.sample_id)) && onChanged(),
        "small",
      ),
    );

  function show() {
    const showMore = () => {
      shown += FINDINGS_A_PAGE;
      show();
    };
    const progress = `Checked ${count(checked, "photo")}${cursor === null ? "" : " so far"}.`;
    const more = [
      findings.length > shown && button("Show more", showMore),
      cursor !== null && button("Check more photos", check),
    ].filter(Boolean);
    refill(
      body,
      findings.length
        ? [
            h("p", `${count(findings.length, "finding")}. ${progress}`),
            h("ul.findings", findings.slice(0, shown)),
          ]
        : notice("good", "Nothing suspect", progress),
      more.length > 0 && actions(more),
    );
  }

  const check = reporting(errors, async () => {
    const query = { cursor, limit: SAMPLES_A_REQUEST };
    const report = await onCollection("GET", "/audit", { query, signal }).finally(() =>
      body.querySelector(".waiting")?.remove(),
    );
    findings.push(...report.duplicates.map(duplicate), ...report.suspect_samples.map(suspect));
    checked += report.samples_checked;
    cursor = report.next_cursor;
    show();
  });

  check();
  const about = h("p.muted", "People enrolled twice, and photos filed under the wrong name.");
  return h("section.card.stack", h("div", h("h2", "Audit"), about), body, errors);
}
