// The liveness check: guides a turn of the head before the camera, and sends it as one burst.
import { nullOn, sendPicture, sleep } from "../lib/api.js";
import { notice, waiting } from "../lib/notices.js";
import { showIdentities } from "./identify.js";
import { noFace } from "./verdicts.js";
import { showVerification } from "./verify.js";

const STEPS = [
  ["Look at the camera", 3],
  ["Turn your head a little to the left", 4],
  ["Now turn it a little to the right", 5],
];
const SECONDS_A_FRAME = 0.45;

export async function checkLiveness(desk) {
  const { stage, mode, personInput } = desk;
  if (!stage.hasCamera) return desk.say(notice("info", "Start the camera first", "A photo cannot turn its head."));
  if (mode === "verify" && !personInput.reportValidity()) return;
  await desk.attempt(null, async (signal) => {
    stage.hold(null);
    const frames = [];
    for (const [prompt, count] of STEPS) {
      desk.say(notice("info", prompt, "Move slowly, and keep both eyes in view."));
      for (let taken = 0; taken < count; taken++) {
        await sleep(SECONDS_A_FRAME);
        signal.throwIfAborted();
        frames.push(await stage.frame());
      }
    }
    signal.throwIfAborted();
    desk.say(waiting("Checking…"));
    const options = { liveness: true, ...(mode === "verify" && { person_id: personInput.value }) };
    const reply = await sendPicture(mode, frames, options, signal).catch(nullOn("no_face"));
    // The camera stops on the frame that was judged, so the verdict is never beside another face.
    const picture = frames[reply?.frame ?? 0];
    stage.hold(picture);
    if (!reply) desk.say(noFace(picture));
    else if (mode === "verify") showVerification(desk, picture, reply);
    else showIdentities(desk, picture, [reply]);
  });
}
