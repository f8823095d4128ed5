// Following the camera, one request at a time.
import { sendPicture, sleep } from "../lib/api.js";
import { onRefusal } from "../lib/notices.js";

const PAUSE_SECONDS = 0.15;
const PAUSE_AFTER_ERROR_SECONDS = 2;

/** The faces in a picture, largest first: with `naming` as /identify gives them, else as /detect does. */
export async function facesIn(picture, naming, signal) {
  if (!naming) return (await sendPicture("detect", picture, {}, signal)).faces;
  try {
    const largest = await sendPicture("identify", picture, {}, signal);
    return [largest, ...largest.other_faces];
  } catch (error) {
    if (error.code === "no_face") return [];
    throw error;
  }
}

/** The next frame is taken only after the last one's reply, so a slow server gets fewer, never a backlog. */
export async function followCamera({ stage, naming, signal, onFaces, onError }) {
  let occupied = false;
  while (!signal.aborted) {
    let pause = PAUSE_SECONDS;
    try {
      if (!document.hidden) {
        const picture = await stage.picture();
        // /identify refuses an empty frame, so an empty room is watched with /detect.
        const named = naming && occupied;
        const faces = await facesIn(picture, named, signal);
        occupied = faces.length > 0;
        if (naming && !named && occupied) continue;
        if (!signal.aborted) onFaces(picture, faces);
      }
    } catch (error) {
      onRefusal(error, onError);
      pause = error.retryAfter ?? PAUSE_AFTER_ERROR_SECONDS;
    }
    await sleep(pause);
  }
}
