// Enrolment, where each refusal leads to a next step.
import { sendPicture } from "../lib/api.js";
import { button, name } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { notice } from "../lib/notices.js";
import { can } from "../lib/session.js";

const PHOTOS_ADVISED = 3;
const OVERRIDDEN = {
  low_quality: "The picture is poor.",
  face_already_enrolled: "The face is also enrolled under another name.",
  face_mismatch: "It does not look like this person's other photos.",
};

const overridden = (warning) => OVERRIDDEN[warning.split(":")[0]] ?? warning;

export async function enrol(desk, picture, options) {
  const signal = desk.question();
  try {
    // Not abortable: the photo may be stored all the same, and the gallery's count must follow.
    const reply = await sendPicture("enroll", picture, options);
    desk.onEnrolled();
    if (!signal.aborted) showEnrolled(desk, picture, reply);
  } catch (error) {
    if (signal.aborted) return;
    const guide = GUIDES[error.code];
    if (!guide) throw error;
    await desk.hold(picture); // the next step is about this frame, not a later one
    const retry = (changes) => () => desk.attempt(() => enrol(desk, picture, { ...options, ...changes }));
    const force = (label) => can("admin") && button(label, retry({ force: true }), "small");
    desk.say(await guide({ desk, picture, options, signal, problem: error.problem, retry, force }));
  }
}

function showEnrolled(
  desk,
  picture,
  { person_id: personId, sample_count: photos, samples: [sample], warnings },
) {
  desk.personInput.value = personId;
  if (!desk.stage.isLive && sample.box)
    desk.stage.mark(picture, [{ box: sample.box, tone: "good", label: personId }]);
  const more = photos < PHOTOS_ADVISED ? " Three, from the camera that will be used, is a good start." : "";
  desk.say(
    notice(
      sample.created ? "good" : "info",
      sample.created ? ["Enrolled ", name(personId)] : "This photo was already stored",
      [name(personId), ` has ${count(photos, "photo")}.${more}`],
      button("Try identifying", () => desk.switchTo("identify"), "small"),
    ),
    // Force skips every check, not only the one that the user was asked about.
    warnings.length > 0 && notice("warn", "Stored in spite of a check", warnings.map(overridden).join(" ")),
  );
}

const GUIDES = {
  multiple_faces({ desk, picture, options, problem, retry }) {
    const picks = problem.boxes.map((box, index) => ({
      box,
      tone: "info",
      label: `Face ${index + 1}`,
      onPick: retry({ box }),
    }));
    desk.stage.mark(picture, picks);
    const buttons = picks.map((pick) => button(pick.label, pick.onPick, "small"));
    return notice(
      "warn",
      ["Which face is ", name(options.person_id), "?"],
      `The photo shows ${picks.length} faces. Pick one.`,
      buttons,
    );
  },

  async low_quality({ picture, options, signal, problem, force }) {
    // The refusal's own text is for programmers; /detect has the same advice in plain words.
    const { faces } = await sendPicture("detect", picture, { box: options.box }, signal);
    const forcible = !problem.reasons.includes("featureless");
    return notice(
      "warn",
      "Take a better photo",
      faces[0]?.quality.advice.join(" "),
      forcible && force("Enrol it anyway"),
    );
  },

  face_already_enrolled({ problem: { person_id: owner }, retry, force }) {
    if (!owner)
      return notice(
        "warn",
        "This face is already enrolled",
        "It is stored under another name. Ask an administrator.",
      );
    return notice(
      "warn",
      ["This face is already enrolled as ", name(owner)],
      "With one face under two names, the service cannot tell which to give.",
      button(["Add the photo to ", name(owner)], retry({ person_id: owner }), "small"),
      force("It is someone else: enrol anyway"),
    );
  },

  face_mismatch({ desk, options, force }) {
    return notice(
      "warn",
      ["This does not look like ", name(options.person_id)],
      "A wrong photo lets someone else pass as this person. Check the name.",
      button("Change the name", () => desk.personInput.focus(), "small"),
      force("It is them: enrol anyway"),
    );
  },
};
