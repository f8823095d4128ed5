import { sendPicture } from "../lib/api.js";
import { can } from "../lib/session.js";
import { distanceChart, headline, qualityAdvice, verifyVerdict } from "./verdicts.js";

export async function verify(desk, picture, personId) {
  const reply = await sendPicture("verify", picture, { person_id: personId }, desk.question());
  const verdict = verifyVerdict(reply);
  if (!desk.stage.isLive) {
    desk.stage.mark(picture, [
      { box: reply.box, tone: verdict.tone, label: reply.match ? reply.person_id : "No match" },
    ]);
  }
  const row = {
    label: reply.person_id,
    distance: reply.distance,
    ...(can("admin") && desk.keepsFaces && { sampleId: reply.sample_id }),
    action: desk.explainButton(picture, reply.person_id, reply.box),
  };
  desk.say(
    headline(verdict),
    qualityAdvice(reply.quality),
    reply.distance !== null && distanceChart([row], reply.threshold),
  );
}
