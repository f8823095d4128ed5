// What the history says of one person, for their page.
import { inCollection } from "../lib/api.js";
import { actions, card, link } from "../lib/dom.js";
import { count, moment } from "../lib/format.js";
import { href } from "../lib/place.js";
import { eventList } from "./events.js";

const SHOWN = 5;

/** Resolves to what `visitsCard` draws. Reads and changes are left out, or opening the page would fill it. */
export async function visitsOf(
  { person_id: personId, last_matched_at: matched, miss_count: misses },
  signal,
) {
  if (misses === null) return null;
  const latest = (outcome) =>
    inCollection("GET", "events", { query: { person_id: personId, outcome, limit: SHOWN }, signal });
  const pages = await Promise.all(["match", "no_match"].map(latest));
  const events = pages.flatMap((page) => page.items).sort((a, b) => new Date(b.time) - new Date(a.time));
  return { personId, matched, misses, events: events.slice(0, SHOWN) };
}

export function visitsCard(visits) {
  if (!visits)
    return card("Visits", [
      "History is off. Turn it on in ",
      link("the settings", href({ view: "settings" })),
      ".",
    ]);
  const { personId, matched, misses, events } = visits;
  return card(
    "Visits",
    `${matched ? `Last matched ${moment(matched)}` : "No match is on record"}. Missed ${count(misses, "time")}.`,
    events.length > 0 && eventList(events),
    actions(link("All their events", href({ view: "history", show: "all", name: personId }), "button")),
  );
}
