// A picture is { blob, image, width, height, mirrored, cropped }. It has no image if the browser cannot show it.
import { h, icon } from "../lib/dom.js";
import { upright } from "./upright.js";

const FACE_SIDE = 128;
const FACE_MARGIN = 1.3;
const DARK_LEVEL = 40;

export async function pictureOf(blob) {
  const image = h("img", { src: URL.createObjectURL(await upright(blob)), alt: "The photo" });
  await new Promise((resolve) => (image.onload = image.onerror = resolve));
  URL.revokeObjectURL(image.src);
  const { naturalWidth: width, naturalHeight: height } = image;
  return { blob, image: width ? image : null, width, height };
}

/** A thumbnail of the face in `box`, or of the whole picture. */
export function cutOut(picture, box) {
  if (!picture.image) return h("span.thumbnail", icon("photo"));
  const { x = 0, y = 0, width, height } = box ?? picture;
  const side = Math.max(width, height) * (box ? FACE_MARGIN : 1);
  const square = [x + (width - side) / 2, y + (height - side) / 2, side, side];
  const canvas = h("canvas.thumbnail", { width: FACE_SIDE, height: FACE_SIDE });
  canvas.classList.toggle("mirrored", Boolean(picture.mirrored));
  canvas.getContext("2d").drawImage(picture.image, ...square, 0, 0, FACE_SIDE, FACE_SIDE);
  return canvas;
}

export function isDark({ image }) {
  if (!image) return false;
  const context = new OffscreenCanvas(FACE_SIDE, FACE_SIDE).getContext("2d");
  context.drawImage(image, 0, 0, FACE_SIDE, FACE_SIDE);
  const greens = context.getImageData(0, 0, FACE_SIDE, FACE_SIDE).data.filter((_, index) => index % 4 === 1);
  return greens.sort()[greens.length / 2] < DARK_LEVEL;
}

/** Whether two boxes lie on one face. Two searches of a photo seldom give quite the same box. */
export const sameFace = (a, b) => Math.hypot(a.x - b.x, a.y - b.y) < a.width / 2;
