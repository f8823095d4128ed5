// How long the collection keeps its events, and the faces of near misses.
import { onCollection } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { confirmChange } from "../lib/dialogs.js";
import { actions, card, fill, form, h, submit } from "../lib/dom.js";
import { Draft, edits } from "../lib/drafts.js";
import { count } from "../lib/format.js";

const period = (label, max, help) =>
  new Draft(label, h("input", { type: "number", min: 0, max, required: true }), help);

/** What a change would erase, in words, or nothing. */
function loss(before, { history_days: days, keep_misses_hours: hours }) {
  if (!days) return before.history_days > 0 && "All events";
  const events = days < before.history_days && `Events older than ${count(days, "day")}`;
  if (hours >= before.keep_misses_hours) return events;
  const faces = hours ? `near misses' faces older than ${count(hours, "hour")}` : "near misses' faces";
  return events ? `${events} and all ${faces}` : `All ${faces}`;
}

/** Returns { element, show }. */
export function historyCard() {
  const errors = h("div");
  const days = period(
    "Days to keep events",
    36_500,
    "0 turns history off. Tell people that their visits are recorded.",
  );
  const hours = period(
    "Hours to keep near misses",
    876_000,
    "If pictures are kept, a face that only just failed is kept this long. 0 keeps none.",
  );
  const zone = new Draft("Time zone", h("input", { required: true }), "Of the sheet, such as Europe/Paris.");
  const drafts = { history_days: days, keep_misses_hours: hours, timezone: zone };
  let collection;

  function save() {
    const [json, { etag }] = [edits(drafts), collection];
    const words = {
      doing: "Saving the history's settings",
      done: ({ history_days: kept }) =>
        kept ? `History is kept for ${count(kept, "day")}` : "History is off",
    };
    const send = () => onCollection("PATCH", "", { json, etag });
    const erased = loss(collection, { ...collection, ...json });
    if (!erased) return change({ ...words, errors }, send);
    const detail = `${erased} are erased for good.`;
    confirmChange({ ...words, title: "Keep less history?", detail, label: "Erase and save" }, send);
  }

  const fields = Object.values(drafts).map((draft) => draft.element);
  const settings = form(save, fields, actions(submit("Save history", "")), errors);
  const followDays = () => (hours.control.disabled = !days.control.valueAsNumber);
  settings.oninput = () => {
    followDays();
    fill(errors);
  };

  function show(stored) {
    collection = stored;
    for (const [setting, draft] of Object.entries(drafts)) draft.show(stored[setting]);
    followDays();
  }

  return { element: card("History", "Who came and when, and who read or changed a record.", settings), show };
}
