// Stored faces. They need the key header, so each is fetched as it scrolls into view and shown from a blob.
import { inCollection } from "./api.js";
import { fill, h, icon, name } from "./dom.js";

async function load(frame, path) {
  try {
    const image = h("img", { src: URL.createObjectURL(await inCollection("GET", path)), alt: "" });
    // Once decoded the picture needs no URL, so no face outlives its element.
    await image.decode().finally(() => URL.revokeObjectURL(image.src));
    fill(frame, image);
  } catch (error) {
    // Otherwise it was erased meanwhile, or stored without a crop, and the silhouette stays.
    if (error.isOutage) addEventListener("recovered", () => load(frame, path), { once: true });
  }
}

export const captioned = (face, caption) => h("figure", face, h("figcaption.clipped", name(caption)));

export const thumbnail = (sampleId) => storedFace(sampleId && `samples/${sampleId}/face`);

/** The face that the API has at `path`. Without one, a silhouette. */
export function storedFace(path) {
  const frame = h("span.thumbnail", icon("person"));
  if (!path) return frame;
  const watcher = new IntersectionObserver((entries) => {
    if (!entries.some((entry) => entry.isIntersecting)) return;
    watcher.disconnect();
    load(frame, path);
  });
  watcher.observe(frame);
  return frame;
}
