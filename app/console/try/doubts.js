// What can stand in the way of enrolling a photo, each with the steps that lead on.
import { button, name } from "../lib/dom.js";
import { distance } from "../lib/format.js";
import { notice } from "../lib/notices.js";
import { can } from "../lib/session.js";
import { faces } from "../lib/thumbnails.js";

const RISK = "A wrong photo lets someone else pass as this person.";

const changeName = (desk) => button("Change the name", () => desk.personInput.focus(), "small");

/** `retry(answers)` gives an action that tries again, and `waive(label, check)` a button that passes one check. */
export const DOUBTS = {
  no_face: ({ desk, retry, skip }) => desk.noFace(retry({}), skip),

  multiple_faces({ desk, picture, personId, evidence: { boxes }, retry, skip }) {
    const picks = boxes.map((box, index) => ({
      box,
      tone: "info",
      number: index + 1,
      onPick: retry({ box }),
    }));
    desk.stage.mark(picture, picks);
    return notice(
      "warn",
      ["Which face is ", name(personId), "?"],
      `The photo shows ${picks.length} faces. Pick one.`,
      picks.map((pick) => button(`Face ${pick.number}`, pick.onPick, "small")),
      skip,
    );
  },

  low_quality({ evidence: { advice, reasons }, waived, waive, skip }) {
    const waivable = can("admin") && !reasons.includes("featureless") && !waived.includes("low_quality");
    return notice(
      "warn",
      "Take a better photo",
      advice?.join(" "),
      waivable && waive("Enrol it anyway", "low_quality"),
      skip,
    );
  },

  unverified({ desk, picture, personId, evidence: reply, waive, skip }) {
    desk.stage.mark(picture, [{ box: reply.box, tone: "warn" }]);
    const why = reply.quality.judgeable
      ? `It does not match their photos: the distance is ${distance(reply.distance)}, and the threshold ${distance(reply.threshold)}.`
      : "It is too poor to be checked against their photos.";
    const stored = desk.faceOf(reply);
    return notice(
      "warn",
      ["Is this really ", name(personId), "?"],
      [`${why} ${RISK}`, stored && faces([stored, "As stored"])],
      changeName(desk),
      waive("It is them: add the photo", "face_mismatch"),
      skip,
    );
  },

  face_mismatch: ({ desk, personId, waive, skip }) =>
    notice(
      "warn",
      ["This does not look like ", name(personId)],
      can("admin") ? RISK : `${RISK} If it is them, ask an administrator.`,
      changeName(desk),
      can("admin") && waive("It is them: add the photo", "face_mismatch"),
      skip,
    ),

  face_already_enrolled({ evidence: { person_id: owner }, waived, retry, waive, skip }) {
    if (!owner)
      return notice(
        "warn",
        "This face is already enrolled",
        "It is stored under another name. Ask an administrator.",
        skip,
      );
    // That it is one person says nothing about whether it is another.
    const asOwner = retry({ personId: owner, waived: waived.filter((check) => check === "low_quality") });
    return notice(
      "warn",
      ["This face is already enrolled as ", name(owner)],
      "With one face under two names, the service cannot tell which to give.",
      button(["Add the photo to ", name(owner)], asOwner, "small"),
      waive("It is someone else: enrol anyway", "face_already_enrolled"),
      skip,
    );
  },
};
