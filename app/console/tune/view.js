// Tune: how well the collection tells its people apart.
import { onCollection } from "../lib/api.js";
import { h, heading, refill } from "../lib/dom.js";
import { latestOnly } from "../lib/latest.js";
import { reporting, waiting } from "../lib/notices.js";
import { auditCard } from "./audit.js";
import { thresholdCard } from "./threshold.js";

export function tuneView(viewSignal) {
  const threshold = h("div", h("div.card", waiting("Comparing the gallery's photos with each other…")));
  const audit = h("div");
  const nextLoad = latestOnly(viewSignal);

  const load = reporting(threshold, async () => {
    const signal = nextLoad();
    const [collection, calibration] = await Promise.all([
      onCollection("GET", "", { signal }),
      onCollection("POST", "/calibrate", { signal }),
    ]);
    const show = (current) => refill(threshold, thresholdCard(current, calibration, show));
    show(collection);
    refill(audit, collection.sample_count > 0 && auditCard(collection, signal, load));
  });

  load();
  return [heading("Tune", "Error rates measured on this collection's own photos."), threshold, audit];
}
