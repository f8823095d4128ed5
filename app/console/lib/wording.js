// Refusals in the page's words. The API's own speak to programmers, of fields and options.
const WORDS = {
  unreachable: ["The service does not answer", "Check that it is running. This page keeps checking."],
  forbidden: ["This key may not do that"],
  person_not_found: ["Nobody has that name", "Names must match exactly, capitals included."],
  collection_not_found: ["There is no such collection", "Choose another at the top of the page."],
  sample_not_found: ["There is no such photo", "It may have been erased meanwhile."],
  event_not_found: ["That face is no longer kept", "It has expired, or has been added or erased meanwhile."],
  already_exists: ["That name is taken", "Choose another."],
  person_suspended: ["This person is suspended", "An administrator can reinstate them on their page."],
  superseded: ["That change was called off"],
  not_empty: ["The collection is no longer empty", "Somebody has just been enrolled in it."],
  no_face: ["No face found", "Face the camera, upright and in even light, and come closer."],
  too_large: ["That is too large"],
  invalid_image: ["That file is not a readable photo"],
  too_many_attempts: ["Too many failed attempts"],
  model_unavailable: ["This profile's model is missing"],
  wipe_pending: ["Erased, but not yet wiped from the disk"],
  overloaded: ["The service is busy"],
  database_unavailable: ["The database is busy or unavailable"],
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

/** [title, detail] for an ApiError. A broken rule is stated as the service states it, under the field's label. */
export function inWords({ code, message }) {
  const [title = "That did not work", detail] = WORDS[code] ?? [];
  return [title, detail ?? message.replace(FIELD_AT_FAULT, (_, field) => `${FIELDS[field]} `)];
}
