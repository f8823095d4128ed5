// Refusals in the page's words. The API's own speak to programmers, of fields and options.
import { h } from "./dom.js";

const WORDS = {
  unreachable: ["The service does not answer", "Check that it is running. This page keeps checking."],
  forbidden: ["This key may not do that"],
  person_not_found: ["Nobody has that name", "Names must match exactly, capitals included."],
  collection_not_found: ["There is no such collection", "Choose another at the top of the page."],
  sample_not_found: ["There is no such photo", "It may have been erased meanwhile."],
  event_not_found: ["That face is no longer kept", "It has expired, or has been added or erased meanwhile."],
  already_exists: ["That name is taken", "Choose another."],
  person_suspended: ["This person is suspended", "An administrator can reinstate them on their page."],
  precondition_failed: [
    "This was changed meanwhile, so nothing was done",
    "The page now shows what is stored, and keeps what you typed. Check it, and try again.",
  ],
  low_quality: ["Take a better photo"],
  face_mismatch: [
    "This does not look like their other photos",
    "A wrong photo lets someone else pass as them.",
  ],
  face_already_enrolled: [
    "This face is already enrolled",
    "With two names, the service cannot tell which to give.",
  ],
  unfinished_date: ["Finish the date", "Write its year with four digits."],
  too_large: ["That is too large"],
  invalid_image: ["That file is not a readable photo"],
  too_many_attempts: ["Too many failed attempts"],
  model_unavailable: ["This profile's model is missing"],
  wipe_pending: ["Erased, but not yet wiped from the disk"],
  overloaded: ["The service is busy"],
  database_unavailable: ["The database is busy or unavailable"],
};
/** The refusals that an administrator may overrule, and the words that do it. */
export const WAIVERS = {
  low_quality: "Enrol it anyway",
  face_mismatch: "It is them: add the photo",
  face_already_enrolled: "It is someone else: enrol anyway",
};
const FIELDS = {
  person_id: "The name",
  name: "The name",
  source: "The source",
  q: "The search",
  metadata: "The details",
  expires_at: "The expiry",
  threshold: "The threshold",
  cursor: "The page in the address",
};
const FIELD_AT_FAULT = new RegExp(`(?<=^|; )(${Object.keys(FIELDS).join("|")}):? `, "g");

const API_TALK = /[a-z]=\w|enrol \(/;

/** The service's own text, less its sentences about the API's options, and with its commands set as code. */
export const plain = (text) =>
  text
    .replace("with history_days", "in the settings")
    .replace("grid_x", "cells across")
    .replace("grid_y", "cells down")
    .split(/(?<=\.) /)
    .filter((sentence) => !API_TALK.test(sentence))
    .join(" ")
    .split("`")
    .map((part, index) => (index % 2 ? h("code", part) : part));

/** [title, detail] for an ApiError. A broken rule is stated as the service states it, under the field's label. */
export function inWords({ code, message }) {
  const [title = "That did not work", detail] = WORDS[code] ?? [];
  return [title, detail ?? plain(message.replace(FIELD_AT_FAULT, (_, field) => `${FIELDS[field]} `))];
}
