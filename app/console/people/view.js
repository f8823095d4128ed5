// People: the gallery a page at a time, or the one person whom the address names.
import { inCollection, onCollection } from "../lib/api.js";
import { fill, h, heading, link, name, options } from "../lib/dom.js";
import { count, headcount } from "../lib/format.js";
import { loaded, region } from "../lib/loading.js";
import { announce, emptyState } from "../lib/notices.js";
import { pager } from "../lib/pager.js";
import { here, href, note } from "../lib/place.js";
import { thumbnail } from "../lib/thumbnails.js";
import { personView } from "./person.js";

const PAGE_SIZE = 24;
const TYPING_PAUSE_MS = 200;
const ORDERS = { name: "By name", enrolled: "By enrolment" };

// Where the list was scrolled to when somebody was opened from it.
let left;

export const peopleView = (signal, place) => (place.person ? personView : listView)(signal, place);

function listView(viewSignal, place) {
  const title = heading("People", "\u00a0");
  const search = h("input", {
    type: "search",
    value: place.q,
    placeholder: "Search by name",
    "aria-label": "Search by name",
    maxlength: 128,
  });
  const order = h("select", { "aria-label": "Order" }, options(ORDERS, place.sort));
  const list = region(([people, { q }]) => (people.length ? h("ul.people", people.map(card)) : nobody(q)));
  const pages = pager(PAGE_SIZE, async () => {
    await reload();
    list.element.querySelector("a")?.focus();
  });

  const { element, reload, ready } = loaded(viewSignal, [list.element, pages.element], async (signal) => {
    const query = { q: search.value, sort: order.value };
    const [people, collection] = await Promise.all([
      pages.load((page) => inCollection("GET", "people", { query: { ...query, ...page }, signal })),
      onCollection("GET", "", { signal }),
    ]);
    signal.throwIfAborted();
    list.show([people, here()]);
    fill(title.lastChild, headcount(collection));
    announce(people.length ? `Showing ${count(people.length, "person", "people")}` : "Nobody found");
  });

  list.element.onclick = () => (left = { address: location.hash, top: scrollY });
  ready.then(() => left?.address === location.hash && scrollTo(0, left.top));

  let typing;
  function find() {
    if (viewSignal.aborted) return;
    // Starting a search is a step that Back undoes. Each further letter is not.
    note({ q: search.value, sort: order.value, pages: null }, { step: !here().q });
    reload();
  }
  search.oninput = () => {
    clearTimeout(typing);
    typing = setTimeout(find, TYPING_PAUSE_MS);
  };
  order.onchange = find;
  return [h("div.spread.wrapping", title, h("div.finder", search, order)), element];
}

function card({ person_id: person, sample_count: photos, face_sample_id: face, active }) {
  const label = [
    thumbnail(face),
    h("strong", name(person)),
    h("small.muted", count(photos, "photo"), !active && " · suspended"),
  ];
  return h("li", link(label, href({ ...here(), person }), "button.person"));
}

function nobody(search) {
  if (search)
    return h("div.card", emptyState("person", "Nobody found", "No name or details hold those words."));
  const start = link("Enrol the first person", href({ view: "try", mode: "enrol" }), "button.primary");
  return h(
    "div.card",
    emptyState("person", "Nobody is enrolled yet", "It takes one photo and a name.", start),
  );
}
