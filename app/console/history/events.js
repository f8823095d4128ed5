// Events as a list, in the page's words.
import { button, h, labelled, name } from "../lib/dom.js";
import { count, distance, moment } from "../lib/format.js";
import { personLink } from "../lib/names.js";
import { askToEnrol, missedFace } from "./near-miss.js";

const DEEDS = {
  enroll: (who) => ["Enrolled a photo of ", who],
  change: (who) => ["Changed the record of ", who],
  merge: (who) => ["Merged another name into ", who],
  erase: () => "Erased somebody",
  erase_sample: (who) => ["Erased a photo of ", who],
  export: (who) => (who ? ["Downloaded the data of ", who] : "Exported the collection"),
  read: (who) => ["Read the record of ", who],
  read_face: (who) => ["Looked at a photo filed under ", who],
  change_collection: () => "Changed the collection's settings",
};

/** [tone, label, words] */
function verdict({ action, outcome, reason, person_id: person, nearest_person_id: nearest }) {
  const who = person && personLink(person);
  if (!outcome) return ["info", "Records", DEEDS[action](who)];
  if (outcome === "match") return ["good", action === "verify" ? "Verified" : "Named", who];
  if (reason) return ["bad", reason === "suspended" ? "Suspended" : "Not live", who];
  if (outcome === "ambiguous") return ["warn", "Unclear", "Too like two people to name"];
  const [tone, label] = nearest ? ["warn", "Near miss"] : ["bad", "Refused"];
  if (action === "verify") return [tone, label, ["Claimed to be ", who]];
  return [tone, label, nearest ? ["Not named; nearest to ", personLink(nearest)] : "An unknown face"];
}

function row(event) {
  const [tone, label, words] = verdict(event);
  const particulars = [
    h("time", { datetime: event.time }, moment(event.time)),
    event.source && name(event.source),
    !event.outcome && event.key_id && `key ${event.key_id}`,
    event.count > 1 && count(event.count, event.outcome ? "frame" : "time"),
    event.distance !== null && `distance ${distance(event.distance)}`,
  ].filter(Boolean);
  const add = button("Add to a person", () => askToEnrol(event), "small");
  return h(
    "li",
    h(`span.outcome.${tone}`, label),
    h(
      "div",
      h("p", words),
      h(
        "small.muted",
        particulars.map((part, index) => [index > 0 && " · ", h("span", part)]),
      ),
    ),
    event.has_face &&
      h(
        "div.kept.actions",
        missedFace(event),
        labelled(`Add to a person: the face of ${moment(event.time)}`, add),
      ),
  );
}

export const eventList = (events) => h("ol.events", { "aria-label": "Events" }, events.map(row));
