// Stored faces. They need the key header, so each is fetched as it scrolls into view and shown from a blob.
import { inCollection } from "./api.js";
import { fill, h, icon } from "./dom.js";

const AT_ONCE = 4;
const queue = [];
let underWay = 0;

async function load({ frame, path }) {
  const url = URL.createObjectURL(await inCollection("GET", path));
  const image = h("img", { src: url, alt: "" });
  // Once decoded the picture needs no URL, so no face outlives its element.
  await image.decode().finally(() => URL.revokeObjectURL(url));
  fill(frame, image);
}

function pump() {
  while (underWay < AT_ONCE && queue.length) {
    const job = queue.shift();
    if (!job.frame.isConnected) continue;
    underWay++;
    load(job)
      .catch((error) => {
        // Otherwise it was erased meanwhile, or stored without a crop, and the silhouette stays.
        if (error.isOutage) addEventListener("recovered", () => enqueue(job), { once: true });
      })
      .finally(() => {
        underWay--;
        pump();
      });
  }
}

function enqueue(job) {
  queue.push(job);
  pump();
}

/** Stored faces side by side. Each pair is a sample's id and a caption. */
export const faces = (...pairs) =>
  h(
    "div.faces",
    pairs.map(([sampleId, caption]) => h("figure", thumbnail(sampleId), h("figcaption.clipped", caption))),
  );

export const thumbnail = (sampleId) => storedFace(sampleId && `samples/${sampleId}/face`);

/** The face that the API has at `path`. Without one, a silhouette. */
export function storedFace(path) {
  const frame = h("span.thumbnail", icon("person"));
  if (!path) return frame;
  const watcher = new IntersectionObserver(
    (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      watcher.disconnect();
      enqueue({ frame, path });
    },
    { rootMargin: "200px" },
  );
  watcher.observe(frame);
  return frame;
}
