// Signs in, and shows the view that the address names.
import { collectionPicker } from "./collections.js";
import { keyPrompt } from "./key-prompt.js";
import { collectionNames, request } from "./lib/api.js";
import { closeDialogs } from "./lib/dialogs.js";
import { button, fill, h, heading } from "./lib/dom.js";
import { failure, notice } from "./lib/notices.js";
import { can, chooseCollection, forgetKey, session } from "./lib/session.js";
import { peopleView } from "./people/view.js";
import { tryView } from "./try/view.js";
import { tuneView } from "./tune/view.js";

const VIEWS = [
  { hash: "#try", title: "Try", needs: "match", build: tryView },
  { hash: "#people", title: "People", needs: "admin", build: peopleView },
  { hash: "#tune", title: "Tune", needs: "admin", build: tuneView },
];
const part = (id) => document.getElementById(id);
let shown = new AbortController();

/** A view is built with a signal that fires when it is left, to stop its camera and its requests. */
function show(title, build, { focus = true } = {}) {
  shown.abort();
  closeDialogs();
  shown = new AbortController();
  document.title = `${title} · lbph-service`;
  fill(part("view"), build(shown.signal));
  const first = part("view").querySelector("[data-focus]") ?? part("view").querySelector("h1");
  if (focus) first.focus({ preventScroll: true });
}

function route(options) {
  if (!session.info) return;
  const allowed = VIEWS.filter((view) => can(view.needs));
  const current = allowed.find((view) => view.hash === location.hash) ?? allowed[0];
  fill(
    part("views"),
    allowed.map((view) =>
      h("a", { href: view.hash, "aria-current": view === current && "page" }, view.title),
    ),
  );
  if (current) show(current.title, current.build, options);
  else show("No access", monitorOnly);
}

function monitorOnly() {
  const advice = notice(
    "info",
    "This key only reads metrics",
    "Use a match, enroll or admin key for the console.",
  );
  return [heading("Nothing to show"), advice];
}

function clearChrome() {
  session.info = null;
  for (const id of ["views", "collections", "account"]) fill(part(id));
}

function askForKey(refused) {
  clearChrome();
  show("API key", () => keyPrompt(refused, start));
}

async function signIn() {
  session.info = await request("GET", "info");
  const bound = session.info.caller.collection;
  if (bound) return chooseCollection(bound);
  if (!can("admin")) return;
  session.collections = await collectionNames();
  if (!session.collections.includes(session.collection)) chooseCollection("default");
}

async function start() {
  try {
    await signIn();
  } catch (error) {
    if (error.status === 401) return; // the listener below has asked for a key
    clearChrome();
    return show("Unavailable", () => [
      heading("The service is unavailable"),
      failure(error, button("Try again", start)),
    ]);
  }
  const { version, detector, caller } = session.info;
  fill(part("about"), `Version ${version} · ${detector} detector`);
  const leave = () => {
    forgetKey();
    askForKey(false);
  };
  fill(part("account"), session.key && [`${caller.role} key · `, button("Forget key", leave, "link")]);
  fill(part("collections"), can("match") && collectionPicker(() => route({ focus: false })));
  route({ focus: Boolean(session.key) });
}

addEventListener("hashchange", () => route());
addEventListener("unauthenticated", () => {
  const refused = Boolean(session.key);
  forgetKey();
  askForKey(refused);
});
start();
