// Tune: how well the collection tells its people apart.
import { onCollection } from "../lib/api.js";
import { heading } from "../lib/dom.js";
import { loaded } from "../lib/loading.js";
import { auditCard } from "./audit.js";
import { thresholdCard } from "./threshold.js";

export function tuneView(viewSignal) {
  const threshold = thresholdCard();
  // In this order, so that no rates are older than the tag under which a threshold is applied.
  const load = async (signal) =>
    threshold.show(
      await onCollection("GET", "", { signal }),
      await onCollection("POST", "/calibrate", { signal, patient: true }),
    );
  return [
    heading("Tune", "Error rates measured on this collection's own photos."),
    loaded(viewSignal, threshold.element, load, "Comparing the gallery's photos with each other…").element,
    auditCard(viewSignal),
  ];
}
