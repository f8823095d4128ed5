// Choosing a threshold, with its error rates in view.
import { onCollection } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { confirmChange } from "../lib/dialogs.js";
import { actions, button, card, fill, form, h, submit } from "../lib/dom.js";
import { Draft } from "../lib/drafts.js";
import { count, distance, percent } from "../lib/format.js";
import { region } from "../lib/loading.js";
import { emptyState, notice } from "../lib/notices.js";
import { plain } from "../lib/wording.js";
import { plot } from "./plot.js";
import { facesNeeded, ratesAt } from "./rates.js";

const MOSTLY = 0.5;

function measured({ least, most }) {
  if (most === null) return "Unknown";
  return percent(least) === percent(most) ? percent(most) : `${percent(least)} to ${percent(most)}`;
}

function inForce({ threshold_source: source, identify_threshold: identify, verify_threshold: verify }) {
  if (source === "automatic")
    return `Automatic: typically ${distance(identify)} to identify and ${distance(verify)} to verify.`;
  const where = source === "setting" ? " by the server's LBPH_THRESHOLD" : "";
  return `Fixed at ${distance(identify)}${where}. It will not tighten as the gallery grows.`;
}

function tiles(rates, calibration, target) {
  const tile = (tone, title, rate, meaning) =>
    h(`div.tile.${tone}`, h("dt", title), h("dd.rate", measured(rate)), h("dd.muted", meaning));
  const enough = calibration.samples_used >= facesNeeded(target) && !calibration.warnings.length;
  const trusted = rates.strangers.most !== null && enough;
  const tone = rates.strangers.most > target ? "bad" : trusted ? "good" : "warn";
  const { genuine_pairs: same, impostor_pairs: different } = calibration;
  const aim = `Not enrolled, yet taken for someone. Target: ${percent(target)} at most.`;
  return h(
    "dl.tiles",
    tile(tone, "Strangers named", rates.strangers, aim),
    tile("", "Own photos missed", rates.missed, `Of ${count(same, "pair")} of photos of one person.`),
    tile("", "Impostors verified", rates.impostors, `Of ${count(different, "pair")} of different people.`),
  );
}

function tooFew({ samples_used: faces }, target) {
  const detail =
    `These rates come from ${count(faces, "photo")}, too few to check a rate of ${percent(target)}. ` +
    "Even at 0%, real strangers may be named, so the automatic threshold is safer.";
  return faces < facesNeeded(target) && notice("warn", "A rough guide only", detail);
}

/** A warning of the service's, whose first words say what is wrong. */
function caveat(warning) {
  const [, title = warning, initial, rest] = warning.match(/^(.*?)[:.] (.)(.*)$/) ?? [];
  return notice("warn", title, initial && plain(initial.toUpperCase() + rest));
}

const store = ({ etag }, threshold) => onCollection("PATCH", "", { json: { threshold }, etag });

/** One value takes the place of both thresholds, so the user is told what it loosens and what it costs. */
function apply(threshold, collection, table) {
  const rates = table.length > 0 && ratesAt(table, threshold);
  const loosened = ["identify", "verify"].filter((use) => threshold > collection[`${use}_threshold`]);
  const concerns = [
    loosened.length > 0 &&
      `It is looser than the threshold now used to ${loosened.join(" and ")}, so it lets more strangers in.`,
    rates.strangers?.most > collection.identify_target &&
      `On this gallery it names ${measured(rates.strangers)} of strangers, and the target is ` +
        `${percent(collection.identify_target)} at most.`,
    rates.missed?.most > MOSTLY && `It misses ${measured(rates.missed)} of people's own photos.`,
    collection.threshold_source === "automatic" &&
      "Unlike the automatic threshold, it will not tighten where faces are alike.",
  ].filter(Boolean);
  const words = { doing: `Applying ${threshold}`, done: inForce };
  if (!concerns.length) return change(words, () => store(collection, threshold));
  const question = { title: `Apply ${threshold}?`, detail: concerns.join(" "), label: "Apply anyway" };
  confirmChange({ ...question, ...words }, () => store(collection, threshold));
}

/** The rates, the plot and a slider, all of which follow the number in `input`. */
function explorer(input, collection, calibration) {
  const { table } = calibration;
  const { identify_threshold: present, identify_target: target } = collection;
  const end = Math.max(table.at(-1).threshold, present);
  const drawing = plot(
    table,
    end,
    present,
    collection.threshold_source === "automatic" ? "Typical now" : "In force",
  );
  const readings = h("div");
  const slider = h("input", { type: "range", min: 0, max: end, step: "any", "aria-label": "Threshold" });

  function update() {
    const threshold = input.valueAsNumber;
    if (!(threshold >= 0)) return;
    const rates = ratesAt(table, threshold);
    slider.value = threshold;
    drawing.moveTo(threshold);
    fill(
      readings,
      h("small.muted", `With a threshold of ${threshold} for both identify and verify:`),
      tiles(rates, calibration, target),
    );
    slider.ariaValueText = `${threshold}: strangers named ${measured(rates.strangers)}, own photos missed ${measured(rates.missed)}`;
  }
  slider.oninput = () => {
    input.value = Math.min(Number(distance(slider.valueAsNumber)), collection.max_distance);
    update();
  };
  input.oninput = update;
  update();

  const ends = h(
    "div.spread.muted",
    h("small", "Stricter: more people missed"),
    h("small", "Looser: more strangers named"),
  );
  const doubts = [tooFew(calibration, target), calibration.warnings.map(caveat)];
  return [readings, h("div", drawing.element, slider, ends), doubts];
}

/** Returns { element, show }. */
export function thresholdCard() {
  let collection, table;
  const input = h("input", { type: "number", step: "any", min: 0.001, required: true });
  const typed = new Draft("Fixed threshold", input);
  const lead = h("span");
  const advice = "Enrol at least two people, with two photos each, to see how well they are told apart.";
  const rates = region(([, calibration]) =>
    table.length
      ? explorer(input, collection, calibration)
      : emptyState("person", "Nothing to measure yet", advice),
  );
  const unfix = button("Remove the fixed threshold", () =>
    change({ doing: "Removing the fixed threshold", done: inForce }, () => store(collection, null)),
  );
  const applying = form(
    () => apply(input.valueAsNumber, collection, table),
    h("div.beside.typed", typed.element, submit("Apply")),
  );

  function show(stored, calibration) {
    [collection, { table }] = [stored, calibration];
    fill(lead, `Under the ${stored.profile} profile. ${inForce(stored)}`);
    typed.show(stored.threshold ?? Number(distance(stored.identify_threshold)));
    rates.show([stored, calibration]);
    input.max = stored.max_distance;
    unfix.hidden = stored.threshold === null;
  }

  return { element: card("Threshold", lead, rates.element, applying, actions(unfix)), show };
}
