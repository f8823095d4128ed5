// Verification. The camera stops on the frame that was judged, so the verdict is never beside another face.
import { nullOn, sendPicture } from "../lib/api.js";
import { notice } from "../lib/notices.js";
import { can } from "../lib/session.js";
import { thumbnail } from "../lib/thumbnails.js";
import { distanceChart, headline, noFace, qualityAdvice, verifyVerdict } from "./verdicts.js";

export async function verify(desk) {
  if (desk.stage.isLive) await desk.stage.freeze();
  const picture = desk.stage.still;
  if (!picture) return desk.say(notice("info", "Add a picture first", "Choose a photo or start the camera."));
  await desk.attempt("Checking…", async (signal) => {
    const options = { person_id: desk.personInput.value };
    const reply = await sendPicture("verify", picture, options, signal).catch(nullOn("no_face"));
    if (!reply) return desk.say(noFace(picture, () => verify(desk)));
    showVerification(desk, picture, reply);
  });
  desk.result.scrollIntoView({ block: "nearest" });
}

export function showVerification(desk, picture, reply) {
  const verdict = verifyVerdict(reply);
  desk.stage.mark(picture, [
    { box: reply.box, tone: verdict.tone, label: reply.match ? reply.person_id : "No match" },
  ]);
  const row = {
    label: reply.person_id,
    distance: reply.distance,
    face: can("admin") && thumbnail(reply.sample_id),
    action: desk.explainButton(picture, reply.person_id, reply, verdict),
  };
  desk.say(
    headline(verdict),
    qualityAdvice(reply.quality),
    reply.distance !== null && distanceChart([row], reply.threshold),
  );
}
