// Signs in, and shows the view that the address names.
import { collectionPicker } from "./collections.js";
import { sheetView } from "./history/sheet.js";
import { historyView } from "./history/view.js";
import { keyPrompt } from "./key-prompt.js";
import { request } from "./lib/api.js";
import { closeDialogs } from "./lib/dialogs.js";
import { button, fill, h, heading } from "./lib/dom.js";
import { FOREVER, latestOnly } from "./lib/latest.js";
import { failure, onRefusal } from "./lib/notices.js";
import { here, href, note } from "./lib/place.js";
import { can, keepKey, session } from "./lib/session.js";
import { peopleView } from "./people/view.js";
import { settingsView } from "./settings/view.js";
import { trays } from "./try/tray.js";
import { tryView } from "./try/view.js";
import { tuneView } from "./tune/view.js";

// `build` takes a signal that fires when the view is left, to stop its camera and its requests, and the place.
const VIEWS = [
  { view: "try", title: "Try", needs: "match", build: tryView },
  { view: "people", title: "People", needs: "admin", build: peopleView },
  { view: "attendance", title: "Attendance", needs: "report", build: sheetView },
  { view: "history", title: "History", needs: "admin", build: historyView },
  { view: "tune", title: "Tune", needs: "admin", build: tuneView },
  { view: "settings", title: "Settings", needs: "admin", build: settingsView },
];
const part = (id) => document.getElementById(id);
const nextView = latestOnly(FOREVER, part("names"));
const nextCaller = latestOnly(FOREVER, ...["views", "collections", "account", "news"].map(part));

function show(title, build, { focus = true } = {}) {
  const signal = nextView();
  closeDialogs();
  document.title = `${title} · lbph-service`;
  fill(part("view"), build(signal, here()));
  const first = part("view").querySelector("[data-focus]") ?? part("view").querySelector("h1");
  scrollTo(0, 0);
  if (focus) first.focus({ preventScroll: true });
}

function route(options) {
  if (!session.info) return;
  const allowed = VIEWS.filter(({ needs }) => can(needs));
  if (!allowed.length) return show("No access", monitorOnly);
  const current = allowed.find(({ view }) => view === here().view) ?? allowed[0];
  note({ view: current.view, collection: session.info.caller.collection ?? here().collection });
  const tab = ({ view, title }) =>
    h("a", { href: href({ view }), "aria-current": view === current.view && "page" }, title);
  fill(part("views"), allowed.map(tab));
  show(current.title, current.build, options);
}

const monitorOnly = () => heading("This key only reads metrics", "Use a match, enroll, report or admin key here.");

function askForKey(refused) {
  keepKey("");
  session.info = null;
  nextCaller();
  for (const tray of trays.values()) tray.cards.clear();
  trays.clear();
  show("API key", () => keyPrompt(refused, start));
}

function showUnavailable(error) {
  show("Unavailable", (signal) => {
    addEventListener("recovered", start, { signal });
    return [heading("The service is unavailable"), failure(error, start)];
  });
}

async function start() {
  const signal = nextCaller();
  try {
    session.info = await request("GET", "info", { signal });
  } catch (error) {
    return onRefusal(error, showUnavailable);
  }
  const { version, detector, caller } = session.info;
  fill(part("about"), `Version ${version} · ${detector} detector`);
  const leave = button("Forget key", () => askForKey(false), "link");
  fill(part("account"), session.key && [`${caller.role} key · `, leave]);
  route({ focus: Boolean(session.key) });
  fill(part("collections"), can("match") && collectionPicker(signal));
}

// Whoever is stepping through the collections with the arrow keys keeps the focus.
addEventListener("hashchange", () => route({ focus: !document.activeElement.closest(".picker") }));
addEventListener("unauthenticated", () => askForKey(Boolean(session.key)));
start();
