// Choosing a threshold, with its error rates in view.
import { onCollection } from "../lib/api.js";
import { confirmThen } from "../lib/dialogs.js";
import { actions, button, fill, h } from "../lib/dom.js";
import { count, distance, percent } from "../lib/format.js";
import { announce, emptyState, notice, reporting } from "../lib/notices.js";
import { plot } from "./plot.js";
import { facesNeeded, ratesAt } from "./rates.js";

const measured = (rate) => (rate === null ? "Unknown" : percent(rate));

function inForce({ threshold, identify_threshold: identify, verify_threshold: verify }) {
  if (threshold !== null) return `Fixed at ${distance(threshold)}. It will not tighten as the gallery grows.`;
  return `Automatic: ${distance(identify)} to identify, ${distance(verify)} to verify.`;
}

function tiles(rates, calibration, target) {
  const tile = (tone, title, rate, meaning) =>
    h(`div.tile.${tone}`, h("dt", title), h("dd.rate", measured(rate)), h("dd.muted", meaning));
  const trusted = rates.strangers !== null && calibration.samples_used >= facesNeeded(target);
  const tone = rates.strangers > target ? "bad" : trusted ? "good" : "warn";
  return h(
    "dl.tiles",
    tile(
      tone,
      "Strangers named",
      rates.strangers,
      `Not enrolled, yet taken for someone. Target: ${percent(target)} at most.`,
    ),
    tile(
      "",
      "Own photos missed",
      rates.missed,
      `Of ${count(calibration.genuine_pairs, "pair")} of photos of one person.`,
    ),
    tile(
      "",
      "Impostors verified",
      rates.impostors,
      `Of ${count(calibration.impostor_pairs, "pair")} of different people.`,
    ),
  );
}

function tooFew({ samples_used: faces }, target) {
  const detail =
    `These rates come from ${count(faces, "photo")}, too few to check a rate of ${percent(target)}. ` +
    "Even at 0%, real strangers may be named, so the automatic threshold is safer.";
  return faces < facesNeeded(target) && notice("warn", "A rough guide only", detail);
}

/** `onChanged` gets the collection after its threshold has changed. */
export function thresholdCard(collection, calibration, onChanged) {
  const { table } = calibration;
  const { identify_threshold: present, identify_target: target } = collection;
  const errors = h("div");
  const store = async (threshold) => {
    const changed = await onCollection("PATCH", "", { json: { threshold } });
    announce(inForce(changed));
    return changed;
  };
  const storeNow = reporting(errors, async (threshold) => onChanged(await store(threshold)));
  const automatic = collection.threshold !== null && button("Go back to automatic", () => storeNow(null));
  const card = (...content) =>
    h(
      "section.card.stack",
      h("div", h("h2", "Threshold"), h("p.muted", inForce(collection))),
      content,
      errors,
    );
  if (!table.length) {
    const advice = "Enrol at least two people, with two photos each, to see how well they are told apart.";
    return card(emptyState("person", "Nothing to measure yet", advice), automatic && actions(automatic));
  }

  const end = Math.max(table.at(-1).threshold, present);
  const drawing = plot(table, end, present);
  const readings = h("div");
  const slider = h("input", {
    type: "range",
    min: 0,
    max: end,
    step: "any",
    value: present,
    "aria-label": "Threshold",
  });
  const chosen = () => Math.min(Number(distance(slider.valueAsNumber)), collection.max_distance);

  async function apply() {
    const threshold = chosen();
    const { strangers } = ratesAt(table, threshold);
    if (threshold <= Number(distance(present)) && !(strangers > target)) return storeNow(threshold);
    const evidence = strangers
      ? `On this gallery it names ${percent(strangers)} of strangers`
      : "A looser threshold names more strangers";
    const question = {
      title: `Apply ${distance(threshold)}?`,
      detail: `${evidence}, and each of them is taken for someone else. The target is ${percent(target)} at most.`,
      label: "Apply anyway",
    };
    let changed;
    await confirmThen(question, async () => (changed = await store(threshold)));
    if (changed) onChanged(changed);
  }

  const applyButton = button("", apply, "primary");
  function update() {
    const threshold = chosen();
    const rates = ratesAt(table, threshold);
    drawing.moveTo(threshold);
    fill(
      readings,
      h("small.muted", `With a threshold of ${distance(threshold)} for both identify and verify:`),
      tiles(rates, calibration, target),
    );
    fill(applyButton, `Apply ${distance(threshold)}`);
    slider.ariaValueText = `${distance(threshold)}: strangers named ${measured(rates.strangers)}, own photos missed ${measured(rates.missed)}`;
  }
  slider.oninput = update;
  update();

  const ends = h(
    "div.spread.muted",
    h("small", "Stricter: more people missed"),
    h("small", "Looser: more strangers named"),
  );
  return card(
    readings,
    h("div", drawing.element, slider, ends),
    tooFew(calibration, target),
    actions(applyButton, automatic),
  );
}
