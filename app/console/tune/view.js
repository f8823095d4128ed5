// Tune: how well the collection tells its people apart.
import { onCollection } from "../lib/api.js";
import { heading } from "../lib/dom.js";
import { loaded, region } from "../lib/loading.js";
import { auditCard } from "./audit.js";
import { thresholdCard } from "./threshold.js";

export function tuneView(viewSignal) {
  const threshold = region(([collection, calibration]) => thresholdCard(collection, calibration));
  const load = async (signal) =>
    threshold.show(
      await Promise.all([
        onCollection("GET", "", { signal }),
        onCollection("POST", "/calibrate", { signal, patient: true }),
      ]),
    );
  return [
    heading("Tune", "Error rates measured on this collection's own photos."),
    loaded(viewSignal, threshold.element, load, "Comparing the gallery's photos with each other…").element,
    auditCard(viewSignal),
  ];
}
