// History: the collection's events a page at a time, under the filters in the address.
import { ApiError, inCollection, onCollection } from "../lib/api.js";
import { actions, button, field, fill, h, heading, link, options } from "../lib/dom.js";
import { download } from "../lib/download.js";
import { count } from "../lib/format.js";
import { loaded, region } from "../lib/loading.js";
import { nameInput } from "../lib/names.js";
import { announce, emptyState } from "../lib/notices.js";
import { pager } from "../lib/pager.js";
import { href, note } from "../lib/place.js";
import { eventList } from "./events.js";

const PAGE_SIZE = 25;
const UNFINISHED = "unfinished";
const KINDS = {
  "": ["Visits", { outcome: "match" }],
  all: ["Everything", {}],
  refusals: ["Refusals", { outcome: "no_match" }],
  misses: ["Kept near misses", { has_face: true }],
  unclear: ["Unclear faces", { outcome: "ambiguous" }],
  enrolments: ["Enrolments", { action: "enroll" }],
  changes: ["Changed records", { action: "change" }],
  merges: ["Merges", { action: "merge" }],
  erasures: ["Erased people", { action: "erase" }],
  erased: ["Erased photos", { action: "erase_sample" }],
  reads: ["Records read", { action: "read" }],
  looks: ["Photos looked at", { action: "read_face" }],
  exports: ["Exports", { action: "export" }],
  settings: ["Changed settings", { action: "change_collection" }],
};

/** The start of a day, or of one so many days later, by the browser's clock. */
function midnight(day, later = 0) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + later);
  return date.toJSON();
}

function queryOf({ show, name, source, from, to }) {
  if ([from, to].includes(UNFINISHED)) throw new ApiError({ code: "unfinished_date" });
  const query = {
    ...KINDS[show][1],
    person_id: name,
    source,
    since: from && midnight(from),
    until: to && midnight(to, 1),
  };
  return Object.fromEntries(Object.entries(query).filter(([, value]) => value));
}

function nothing({ days, hours }, { show, ...rest }) {
  const settings = link("Open the settings", href({ view: "settings" }), "button.primary");
  if (!days) return emptyState("info", "History is off", "Turn it on to see who came, and when.", settings);
  if (show === "misses" && !hours)
    return emptyState("info", "Near misses are not kept", "Keep them to see who was refused.", settings);
  if (show || Object.values(rest).some(Boolean))
    return emptyState("info", "No events found", "Names and sources must match exactly, capitals included.");
  return emptyState("info", "No visits yet", "Each face that is named or verified will be listed here.");
}

export function historyView(viewSignal, place) {
  const title = heading("History", "\u00a0");
  const text = (value) => ({ type: "search", value, maxlength: 128, required: false });
  const day = (value) => h("input", { type: "date", value, min: "1970-01-02", max: "9998-12-31" });
  const labels = Object.fromEntries(Object.entries(KINDS).map(([kind, [label]]) => [kind, label]));
  const controls = {
    show: h("select", options(labels, place.show)),
    name: nameInput(text(place.name)),
    source: h("input", text(place.source)),
    from: day(place.from),
    to: day(place.to),
  };
  const valueOf = (control) => (control.validity.valid ? control.value.trim() : UNFINISHED);
  const chosen = () =>
    Object.fromEntries(Object.entries(controls).map(([part, control]) => [part, valueOf(control)]));
  let applied = chosen();

  const list = region(([events, kept, filters]) =>
    h("div.card", events.length ? eventList(events) : nothing(kept, filters)),
  );
  const pages = pager(PAGE_SIZE, async () => {
    await reload();
    list.element.tabIndex = -1;
    list.element.focus();
  });
  const csv = () =>
    inCollection("GET", "events", { query: { ...queryOf(applied), format: "csv" }, patient: true });
  const tools = actions(
    button("Refresh", () => reload()),
    button("Download CSV", () => download(`events-${place.collection}.csv`, csv)),
  );
  const filters = h(
    "search.filters",
    { "aria-label": "Filters" },
    ["Show", "Name", "Source", "From", "To"].map((label) => field(label, controls[label.toLowerCase()])),
  );

  const { element, reload } = loaded(viewSignal, [list.element, pages.element], async (signal) => {
    const query = queryOf(applied);
    const [events, { history_days: days, keep_misses_hours: hours }] = await Promise.all([
      pages.load((page) => inCollection("GET", "events", { query: { ...query, ...page }, signal })),
      onCollection("GET", "", { signal }),
    ]);
    signal.throwIfAborted();
    list.show([events, { days, hours }, applied]);
    filters.hidden = tools.hidden = !days;
    fill(title.lastChild, days ? `Kept for ${count(days, "day")}, newest first.` : "\u00a0");
    announce(events.length ? `Showing ${count(events.length, "event")}` : "No events");
  });

  function apply() {
    if (viewSignal.aborted || JSON.stringify(chosen()) === JSON.stringify(applied)) return;
    applied = chosen();
    note({ ...applied, pages: null }, { step: true });
    reload();
  }
  filters.onchange = apply;
  // Clearing a search field fires no change.
  filters.oninput = ({ target }) => target.value || apply();
  return [h("div.spread.wrapping", title, tools), filters, element];
}
