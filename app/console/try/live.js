// Following the camera, one request at a time.
import { nullOn, sendPicture, sleep } from "../lib/api.js";
import { onRefusal } from "../lib/notices.js";

const PAUSE_SECONDS = 0.15;
const PAUSE_AFTER_ERROR_SECONDS = 2;
// By then somebody else may stand before the camera.
const STALE_MS = 2000;
const MOST_FACES = 100;

/** The faces in a picture, largest first: with `naming` as /identify gives them, else as /detect does. */
export async function facesIn(picture, naming, signal) {
  if (!naming) return (await sendPicture("detect", picture, {}, signal)).faces;
  const largest = await sendPicture("identify", picture, { max_faces: MOST_FACES }, signal).catch(
    nullOn("no_face"),
  );
  return largest ? [largest, ...largest.other_faces] : [];
}

/**
 * The next frame is taken only after the last one's reply, so a slow server gets fewer, never a backlog.
 * When a reply is overdue, `onStale` withdraws the last one, and the late one is dropped.
 */
export async function followCamera({ stage, naming, signal, onFaces, onStale, onError }) {
  while (!signal.aborted) {
    let pause = PAUSE_SECONDS;
    let stale = false;
    const overdue = setTimeout(() => {
      stale = true;
      if (!signal.aborted) onStale();
    }, STALE_MS);
    try {
      if (!document.hidden) {
        const picture = await stage.frame();
        const faces = await facesIn(picture, naming, signal);
        if (!stale) onFaces(picture, faces);
      }
    } catch (error) {
      onRefusal(error, onError);
      pause = error.retryAfter ?? PAUSE_AFTER_ERROR_SECONDS;
    } finally {
      clearTimeout(overdue);
    }
    await sleep(pause);
  }
}
