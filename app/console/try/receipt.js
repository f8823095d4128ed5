// What an enrolment has stored, and taking it back.
import { inCollection, nullOn, personPath } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { button, name } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { notice } from "../lib/notices.js";
import { here } from "../lib/place.js";
import { can } from "../lib/session.js";
import { personLink } from "../people/person.js";

const PHOTOS_ADVISED = 3;
const OVERRIDDEN = {
  low_quality: "The picture is poor.",
  face_already_enrolled: "The face is also enrolled under another name.",
  face_mismatch: "It does not look like this person's other photos.",
};

const created = (replies) => replies.flatMap((reply) => reply.samples).filter((sample) => sample.created);

/** `replies` are those of /enroll about one person. */
export function storedNotice(replies, ...buttons) {
  const { person_id: personId, sample_count: photos } = replies.at(-1);
  const added = created(replies).length > 0;
  const more = photos < PHOTOS_ADVISED ? " Three, from the camera that will be used, is a good start." : "";
  return notice(
    added ? "good" : "info",
    added ? ["Enrolled ", name(personId)] : "This photo was already stored",
    [name(personId), ` has ${count(photos, "photo")}.${more}`],
    ...buttons,
  );
}

/** Erases the new photos. A person whom they made goes too, unless somebody has given them others since. */
async function undo(replies) {
  const [{ person_id: personId, isNew }] = replies;
  const inThisOne = { query: { collection: here().collection } }; // the user may move to another meanwhile
  for (const { sample_id: sampleId } of created(replies))
    await inCollection("DELETE", `samples/${sampleId}`, inThisOne).catch(nullOn("sample_not_found"));
  if (!isNew) return;
  const person = await inCollection("GET", personPath(personId), inThisOne).catch(nullOn("person_not_found"));
  if (person?.sample_count === 0) await inCollection("DELETE", personPath(personId), inThisOne);
}

/** A notice for each person among `stored`, which are replies of /enroll, and one for the checks overridden. */
export function receipts(desk, stored) {
  function receipt([personId, replies]) {
    const words = {
      doing: ["Undoing the enrolment of ", name(personId)],
      done: ["Undid the enrolment of ", name(personId)],
    };
    const takeBack = async () =>
      (await change(words, () => undo(replies))) && element.isConnected && desk.restart();
    const element = storedNotice(
      replies,
      button("Try identifying", () => desk.switchTo("identify"), "small"),
      can("admin") && personLink(personId, "See their page", "button.small"),
      can("admin") && created(replies).length > 0 && button("Undo", takeBack, "small"),
    );
    return element;
  }
  const checks = new Set(stored.flatMap((reply) => reply.warnings).map((warning) => warning.split(":")[0]));
  return [
    [...Map.groupBy(stored, (reply) => reply.person_id)].map(receipt),
    checks.size > 0 &&
      notice("warn", "Stored in spite of a check", [...checks].map((check) => OVERRIDDEN[check]).join(" ")),
  ];
}
