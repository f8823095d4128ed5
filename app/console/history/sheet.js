// Attendance: who came on each day of the collection's time zone, or who did not.
import { ApiError, inCollection } from "../lib/api.js";
import { actions, button, field, h, heading, name, options } from "../lib/dom.js";
import { download } from "../lib/download.js";
import { count } from "../lib/format.js";
import { loaded, region } from "../lib/loading.js";
import { nameInput, personLink } from "../lib/names.js";
import { announce, emptyState } from "../lib/notices.js";
import { note } from "../lib/place.js";
import { can } from "../lib/session.js";
import { asText } from "../people/details.js";

const MOST_ROWS = 500;
const DAY_MS = 86_400_000;
const LABELS = { absent: "Show", name: "Name", source: "Source", from: "From", to: "To" };

const daysAfter = (day, days) => new Date(+new Date(day) + days * DAY_MS).toJSON().slice(0, 10);
// The service writes times in the collection's zone, which the browser's must not replace.
const clock = (time) => time?.slice(11, 16);

function row({ date, person_id: person, first_time: first, last_time: last, visits, metadata }) {
  const who = [
    can("admin") ? personLink(person) : name(person),
    h("div.muted.clipped", name(Object.values(metadata).map(asText).join(" · "))),
  ];
  const cells = [date, who, clock(first), clock(last), visits].map((cell) => h("td", cell));
  return h("tr", cells);
}

function table({ items, next_cursor: more }) {
  if (!items.length) return emptyState("info", "Nobody to list", "Try other days, or fewer filters.");
  const titles = ["Day", "Name", "First", "Last", "Visits"].map((title) => h("th", { scope: "col" }, title));
  const newest = items.toSorted((a, b) => b.date.localeCompare(a.date)).slice(0, MOST_ROWS);
  return [
    h("table.sheet", { "aria-label": "Attendance" }, h("thead", h("tr", titles)), h("tbody", newest.map(row))),
    (more || items.length > MOST_ROWS) && h("p.muted", `These are ${MOST_ROWS} rows. The CSV has them all.`),
  ];
}

export function sheetView(viewSignal, place) {
  const text = (value) => ({ type: "search", value, maxlength: 128, required: false });
  const day = (value) => h("input", { type: "date", value, min: "1970-01-02", max: "9998-12-31" });
  const controls = {
    absent: h("select", options({ "": "Who came", true: "Who did not" }, place.absent)),
    name: nameInput(text(place.name)),
    source: h("input", text(place.source)),
    from: day(place.from ?? daysAfter(Date.now(), -7)),
    to: day(place.to),
  };
  const chosen = () =>
    Object.fromEntries(Object.entries(controls).map(([part, { value }]) => [part, value.trim()]));

  function fetchSheet(format, rest) {
    const { absent, name: person, source, from, to } = chosen();
    if (![controls.from, controls.to].every((date) => date.validity.valid))
      throw new ApiError({ code: "unfinished_date" });
    if (to && to < from) throw new ApiError({ detail: "The last day comes before the first." });
    const query = { absent, person_id: person, source, since: from, until: to && daysAfter(to, 1), format };
    const given = Object.fromEntries(Object.entries(query).filter(([, value]) => value));
    return inCollection("GET", "attendance", { query: given, ...rest });
  }

  const sheet = region((page) => h("div.card.stack", table(page)));
  const { element, reload } = loaded(viewSignal, sheet.element, async (signal) => {
    const page = await fetchSheet("json", { signal });
    sheet.show(page);
    announce(`The sheet has ${count(page.items.length, "row")}`);
  });
  const fields = Object.entries(LABELS).map(([part, label]) => field(label, controls[part]));
  const filters = h("search.filters", { "aria-label": "Filters" }, fields);
  filters.onchange = () => {
    if (viewSignal.aborted) return;
    note(chosen(), { step: true });
    reload();
  };
  // Clearing a search field fires no change.
  filters.oninput = ({ target }) => target.type === "search" && !target.value && filters.onchange();
  const csv = () => fetchSheet("csv", { patient: true });
  const tools = actions(
    button("Refresh", () => reload()),
    button("Download CSV", () => download(`attendance-${place.collection}.csv`, csv)),
  );
  const title = heading("Attendance", "Days and times are those of the collection's time zone.");
  return [h("div.spread.wrapping", title, tools), filters, element];
}
