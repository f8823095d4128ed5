// People: the gallery, a page at a time.
import { inCollection, onCollection } from "../lib/api.js";
import { button, fill, h, heading, name, refill } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { latestOnly } from "../lib/latest.js";
import { announce, emptyState, reporting, waiting } from "../lib/notices.js";
import { thumbnail } from "../lib/thumbnails.js";
import { openPerson } from "./person.js";

const PAGE_SIZE = 24;
const TYPING_PAUSE_MS = 200;

export function peopleView(signal) {
  const title = heading("People", "\u00a0");
  const list = h("div", waiting("Loading…"));
  const place = h("span.muted");
  const previous = button("Previous", () => turnTo(cursors.slice(0, -1)));
  const next = button("Next", () => turnTo([...cursors, nextCursor]));
  const pager = h("nav.pager", { "aria-label": "Pages", hidden: true }, previous, place, next);
  const search = h("input", {
    type: "search",
    placeholder: "Search by name",
    "aria-label": "Search by name",
    maxlength: 128,
  });
  const nextLoad = latestOnly(signal);
  // The cursor of every page up to the one shown, since the API pages forwards only.
  let cursors = [""];
  let nextCursor = null;
  let typing;

  const load = reporting(list, async (wanted) => {
    const query = { q: search.value, limit: PAGE_SIZE, cursor: wanted.at(-1) };
    const page = await inCollection("GET", "people", { query, signal: nextLoad() });
    if (!page.items.length && wanted.length > 1) return load(wanted.slice(0, -1)); // its last person was erased
    [cursors, nextCursor] = [wanted, page.next_cursor];
    refill(list, page.items.length ? h("ul.people", page.items.map(card)) : nobody(query.q));
    const before = (cursors.length - 1) * PAGE_SIZE;
    fill(place, `${number(before + 1)} to ${number(before + page.items.length)}`);
    previous.disabled = cursors.length === 1;
    next.disabled = nextCursor === null;
    pager.hidden = previous.disabled && next.disabled;
    announce(page.items.length ? `Showing people ${place.textContent}` : "Nobody found");
  });

  const countEveryone = reporting(title.lastChild, async () => {
    const { person_count: people, sample_count: photos } = await onCollection("GET", "", { signal });
    fill(title.lastChild, `${count(people, "person", "people")} · ${count(photos, "photo")}`);
  });

  async function turnTo(wanted) {
    await load(wanted);
    list.querySelector("button")?.focus();
  }

  const refresh = () => Promise.all([load(cursors), countEveryone()]);

  function card(person) {
    const label = [
      h("strong", name(person.person_id)),
      h("small.muted", count(person.sample_count, "photo")),
    ];
    return h(
      "li",
      button(
        [thumbnail(person.face_sample_id), label],
        () => openPerson(person.person_id, refresh),
        "person",
      ),
    );
  }

  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(() => load([""]), TYPING_PAUSE_MS);
  };
  refresh();
  return [h("div.spread.wrapping", title, search), list, pager];
}

function nobody(search) {
  if (search) return h("div.card", emptyState("person", "Nobody found", "No name holds that text."));
  const start = h("a.button.primary", { href: "#try" }, "Enrol the first person");
  return h(
    "div.card",
    emptyState("person", "Nobody is enrolled yet", "It takes one photo and a name.", start),
  );
}
