// The audit's findings, each with its faces and a way to act on it.
import { onCollection } from "../lib/api.js";
import { actions, button, card, h, name } from "../lib/dom.js";
import { count, distance } from "../lib/format.js";
import { loaded, region } from "../lib/loading.js";
import { notice } from "../lib/notices.js";
import { here, note } from "../lib/place.js";
import { faces } from "../lib/thumbnails.js";
import { askToMerge } from "../people/merge.js";
import { eraseSample, personLink } from "../people/person.js";

const SAMPLES_A_STEP = 2000;
const MOST_SAMPLES = 100_000;
const FINDINGS_A_STEP = 10;

const finding = (pictures, words, evidence, action) =>
  h("li", pictures, h("div.words", h("p", words), h("small.muted", evidence)), action);

const duplicate = (pair) =>
  finding(
    faces([pair.sample_id, name(pair.person_id)], [pair.other_sample_id, name(pair.other_person_id)]),
    [personLink(pair.person_id), " and ", personLink(pair.other_person_id), " may be one person"],
    `Most of their photos match, and these two are ${distance(pair.distance)} apart. ` +
      "Look at all the photos of both before you merge them.",
    button(
      "Merge",
      () =>
        askToMerge([
          [pair.other_person_id, pair.other_sample_id],
          [pair.person_id, pair.sample_id],
        ]),
      "small",
    ),
  );

function suspect(sample) {
  const other = sample.other_person_id;
  const pictures = [
    [sample.sample_id, "This photo"],
    [sample.own_sample_id, name(sample.person_id)],
    other && [sample.other_sample_id, name(other)],
  ];
  return finding(
    faces(...pictures.filter(Boolean)),
    [
      "A photo of ",
      personLink(sample.person_id),
      other ? [" looks like ", personLink(other)] : " is unlike their others",
    ],
    `It is ${distance(sample.distance)} from their own photos` +
      (other ? `, and ${distance(sample.other_distance)} from the other person's.` : "."),
    button("Erase photo", () => eraseSample(sample.person_id, sample.sample_id), "small"),
  );
}

export function auditCard(viewSignal) {
  // How far the user has gone is in the address, so that they come back to it from a person's page.
  const listed = () => Number(here().findings) || FINDINGS_A_STEP;
  const limit = () => Number(here().checked) || SAMPLES_A_STEP;

  const body = region(([audit, shown]) => {
    const findings = [
      ...audit.duplicates.map((pair) => () => duplicate(pair)),
      ...audit.suspect_samples.map((sample) => () => suspect(sample)),
    ];
    const unfinished = audit.next_cursor !== null;
    const progress = `Checked ${count(audit.samples_checked, "photo")}${unfinished ? " so far" : ""}.`;
    const showMore = () => {
      note({ findings: shown + FINDINGS_A_STEP });
      body.show([audit, listed()]);
    };
    const checkMore = () => {
      note({ checked: Math.min(2 * limit(), MOST_SAMPLES) });
      return reload();
    };
    const more = [
      findings.length > shown && button("Show more", showMore),
      unfinished && limit() < MOST_SAMPLES && button("Check more photos", checkMore),
    ].filter(Boolean);
    return [
      findings.length
        ? [
            h("p", `${count(findings.length, "finding")}. ${progress}`),
            h(
              "ul.findings",
              findings.slice(0, shown).map((draw) => draw()),
            ),
          ]
        : notice("good", "Nothing suspect", progress),
      more.length > 0 && actions(more),
    ];
  });

  const load = async (signal) =>
    body.show([
      await onCollection("GET", "/audit", { query: { limit: limit() }, signal, patient: true }),
      listed(),
    ]);
  const { element, reload } = loaded(viewSignal, body.element, load, "Checking the gallery…");
  return card("Audit", "People enrolled twice, and photos filed under the wrong name.", element);
}
