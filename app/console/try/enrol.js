// Enrolment, a photo at a time, so that each is checked against those before it. Each doubt is put to the user.
import { nullOn, sendPicture } from "../lib/api.js";
import { refreshingAfter } from "../lib/changes.js";
import { button, h, name, refill } from "../lib/dom.js";
import { failure, notice, report } from "../lib/notices.js";
import { can } from "../lib/session.js";
import { DOUBTS } from "./doubts.js";
import { receipts, storedNotice } from "./receipt.js";
import { isCloseEnough } from "./verdicts.js";

export function enrol(desk, { personId, pictures }) {
  refill(desk.receipt);
  return enrolPhoto(desk, { personId, pictures, stored: [] }, 0);
}

/**
 * Enrols the job's photo at `index`, and then the rest. `answers` are the user's about this photo alone: the
 * `box` picked, another `personId`, and the checks that are `waived`.
 */
function enrolPhoto(desk, job, index, answers = { waived: [] }) {
  const { pictures, stored } = job;
  const picture = pictures[index];
  if (!picture) return desk.say(!stored.length && notice("info", "Nothing was stored"));
  const photo = { picture, personId: stored[0]?.person_id ?? job.personId, ...answers };
  const several = pictures.length > 1;
  const position = `Photo ${index + 1} of ${pictures.length}`;
  const next = () => enrolPhoto(desk, job, index + 1);

  return desk.attempt(several ? `${position}…` : "Enrolling…", async (signal) => {
    if (!desk.stage.isLive) await desk.hold(picture, signal);
    const retry = (more) => () => enrolPhoto(desk, job, index, { ...answers, ...more });
    const outcome = await checkAndStore(photo, signal).catch((error) => {
      if (!error.problem || error.mayPass || !(several || error.code in DOUBTS)) throw error;
      return { doubt: error.code, evidence: error.problem, error };
    });
    if (outcome.doubt) {
      await desk.hold(picture, signal); // the next step is about this frame, not a later one
      const skip = several && button("Skip this photo", next, "small");
      const waive = (label, check) => button(label, retry({ waived: [...answers.waived, check] }), "small");
      const words = DOUBTS[outcome.doubt]?.({ desk, ...photo, ...outcome, retry, waive, skip });
      return desk.say(several && h("p.muted", position), words ?? [failure(outcome.error), skip]);
    }
    stored.push(outcome);
    desk.personInput.value = stored[0].person_id;
    const [{ box }] = outcome.samples;
    if (!desk.stage.isLive && box)
      desk.stage.mark(picture, [{ box, tone: "good", label: outcome.person_id }]);
    refill(desk.receipt, receipts(desk, stored));
    await next();
  });
}

/** Resolves to { doubt, evidence }, or to the reply of /enroll with `isNew`, whether it made the person. */
async function checkAndStore({ picture, personId, box, waived }, signal) {
  // The service would take the larger of two unequal faces without asking.
  const { faces } = await sendPicture("detect", picture, { box }, signal);
  if (faces.length !== 1)
    return {
      doubt: faces.length ? "multiple_faces" : "no_face",
      evidence: { boxes: faces.map((face) => face.box) },
    };
  const [{ quality }] = faces;
  if (!quality.acceptable && !waived.includes("low_quality"))
    return { doubt: "low_quality", evidence: quality };

  // It refuses only a face that is plainly somebody else's, so one that merely fails to verify is asked about here.
  const options = { person_id: personId, box };
  const known = await sendPicture("verify", picture, options, signal).catch(nullOn("person_not_found"));
  if (known?.sample_id && !isCloseEnough(known) && !waived.includes("face_mismatch"))
    return { doubt: "unverified", evidence: known };

  const reply = await store(picture, { ...options, force: can("admin") ? waived.join() : null }, signal);
  return { ...reply, isNew: !known };
}

/** The request cannot be called back, so if the user has moved on by its end, they are told how it went. */
async function store(picture, options, signal) {
  const request = refreshingAfter(sendPicture("enroll", picture, options));
  const lateNews = await request.then(
    (reply) => storedNotice([reply]),
    (error) => [h("small.muted", "Enrolling ", name(options.person_id)), failure(error)],
  );
  if (signal.aborted) report(lateNews);
  signal.throwIfAborted();
  return request;
}
