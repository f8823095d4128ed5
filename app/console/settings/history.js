// How long the collection keeps its events, and the faces of near misses.
import { onCollection } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { confirmChange } from "../lib/dialogs.js";
import { actions, card, field, fill, form, h, submit } from "../lib/dom.js";
import { count } from "../lib/format.js";

const period = (value, max) => h("input", { type: "number", value, min: 0, max, step: 1, required: true });

/** What a change would erase, in words, or nothing. */
function loss(before, { history_days: days, keep_misses_hours: hours }) {
  if (!days) return before.days > 0 && "All events";
  const events = days < before.days && `Events older than ${count(days, "day")}`;
  if (hours >= before.hours) return events;
  const faces = hours ? `near misses' faces older than ${count(hours, "hour")}` : "near misses' faces";
  return events ? `${events} and all ${faces}` : `All ${faces}`;
}

export function historyCard({ days, hours, keepsFaces }) {
  const [daysInput, hoursInput] = [period(days, 36_500), period(hours, 876_000)];
  const errors = h("div");

  function save() {
    const json = {
      history_days: daysInput.valueAsNumber,
      keep_misses_hours: hoursInput.disabled ? 0 : hoursInput.valueAsNumber,
    };
    const words = {
      doing: "Saving the history's settings",
      done: json.history_days ? `History is kept for ${count(json.history_days, "day")}` : "History is off",
    };
    const send = () => onCollection("PATCH", "", { json });
    const erased = loss({ days, hours }, json);
    if (!erased) return change({ ...words, errors }, send);
    const detail = `${erased} are erased for good.`;
    confirmChange({ ...words, title: "Keep less history?", detail, label: "Erase and save" }, send);
  }

  const settings = form(
    save,
    field(
      "Days to keep events",
      daysInput,
      "0 turns history off. Tell people that their visits are recorded.",
    ),
    field(
      "Hours to keep near misses",
      hoursInput,
      keepsFaces
        ? "A face that only just failed is kept this long, so that you can add it to a person. 0 keeps none."
        : "This collection keeps no pictures of faces, so near misses are only counted.",
    ),
    actions(submit("Save history", "")),
    errors,
  );
  settings.oninput = () => {
    hoursInput.disabled = !daysInput.valueAsNumber;
    fill(errors);
  };
  hoursInput.disabled = !days;
  return card("History", "Who came and when, and who read or changed a record.", settings);
}
