// Verification. The camera stops on the frame that was judged, so the verdict is never beside another face.
import { sendPicture } from "../lib/api.js";
import { can } from "../lib/session.js";
import { distanceChart, headline, qualityAdvice, verifyVerdict } from "./verdicts.js";

export const verify = (desk, { picture, personId }) =>
  desk.attempt("Checking…", async (signal) => {
    await desk.hold(picture, signal);
    const reply = await sendPicture("verify", picture, { person_id: personId }, signal);
    const verdict = verifyVerdict(reply);
    desk.stage.mark(picture, [
      { box: reply.box, tone: verdict.tone, label: reply.match ? reply.person_id : "No match" },
    ]);
    const row = {
      label: reply.person_id,
      distance: reply.distance,
      ...(can("admin") && { sampleId: desk.faceOf(reply) }),
      action: desk.explainButton(picture, reply.person_id, reply.box),
    };
    desk.say(
      headline(verdict),
      qualityAdvice(reply.quality),
      reply.distance !== null && distanceChart([row], reply.threshold),
    );
  });
