// The webcam, and why it may not start.
import { pictureOf } from "./pictures.js";

const WIDEST_FRAME = 960;
const REASONS = {
  NotAllowedError:
    "The browser was not allowed to use the camera. Allow it in the site settings beside the address bar, then try again.",
  NotFoundError: "No camera was found. Plug one in, or choose a photo instead.",
  NotReadableError: "Another program is using the camera. Close it, then try again.",
};
const INSECURE =
  "Browsers allow the camera only on localhost or over HTTPS. Open the console at such an address, or choose a photo instead.";

/** Rejects with a message for the user. */
export async function openCamera() {
  if (!isSecureContext || !navigator.mediaDevices) throw new Error(INSECURE);
  try {
    return await navigator.mediaDevices.getUserMedia({
      video: { facingMode: "user", width: 960, height: 720 },
    });
  } catch (error) {
    throw new Error(REASONS[error.name] ?? "The camera did not start. Choose a photo instead.");
  }
}

/** The present frame as a picture. It is shown mirrored, as people expect, and sent as it is. */
export async function capture(video) {
  const scale = Math.min(1, WIDEST_FRAME / video.videoWidth);
  const [width, height] = [video.videoWidth, video.videoHeight].map((side) =>
    Math.max(1, Math.round(side * scale)),
  );
  const canvas = new OffscreenCanvas(width, height);
  canvas.getContext("2d").drawImage(video, 0, 0, width, height);
  const picture = await pictureOf(await canvas.convertToBlob({ type: "image/jpeg", quality: 0.9 }));
  picture.image?.classList.add("mirrored");
  return { ...picture, mirrored: true };
}
