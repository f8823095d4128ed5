// Choosing and creating collections, in the masthead.
import { collectionNames, request } from "./lib/api.js";
import { changeDialog } from "./lib/dialogs.js";
import { button, field, fill, h, icon, labelled, options } from "./lib/dom.js";
import { latestOnly } from "./lib/latest.js";
import { notice, onRefusal, report } from "./lib/notices.js";
import { COLLECTION_NAME, go, here } from "./lib/place.js";
import { can, session } from "./lib/session.js";
import { PROFILES } from "./settings/profile.js";

const NAME_RULE =
  "Use 1 to 64 letters from A to Z, digits, dots, dashes or underscores, and start with a letter or a digit.";

const choose = (collection) => go({ view: here().view, collection });
const picker = (control) => h("label.picker", h("span.muted", "Collection"), control);

/** It shows the collection that the address names, until `signal` fires. */
export function collectionPicker(signal) {
  const bound = session.info.caller.collection;
  if (bound) return h("p.picker", h("span.muted", "Collection"), bound);
  if (!can("admin")) return picker(typedCollection(signal));
  const add = labelled("New collection", button(icon("plus"), newCollection, "square"));
  add.title = add.ariaLabel;
  return [picker(listedCollections(signal)), add];
}

/** For a key that cannot list collections. */
function typedCollection(signal) {
  const input = h("input", { value: here().collection, size: 10, autocapitalize: "off" });
  const showInUse = () => (input.value = here().collection);
  input.onchange = () => {
    const typed = input.value.trim();
    if (COLLECTION_NAME.test(typed)) return choose(typed);
    report(notice("bad", `Still in ${showInUse()}: that is no collection's name`, NAME_RULE));
  };
  addEventListener("hashchange", showInUse, { signal });
  return input;
}

function listedCollections(signal) {
  const select = h("select", { onchange: () => choose(select.value) });
  const nextListing = latestOnly(signal);
  let names = [];

  function draw() {
    const inUse = here().collection;
    const listed = [...new Set([...names, inUse])];
    // Replacing the options would close a list that is open.
    if (String(listed) !== String([...select.options].map((option) => option.value)))
      fill(
        select,
        listed.map((name) => h("option", name)),
      );
    select.value = inUse;
  }

  async function refresh() {
    draw();
    try {
      names = await collectionNames(nextListing());
      draw();
    } catch (error) {
      onRefusal(error, () => {}); // the view tells of an outage, and its end refreshes the list
    }
  }

  for (const type of ["hashchange", "changed", "recovered", "focus"])
    addEventListener(type, refresh, { signal });
  select.onfocus = refresh;
  refresh();
  return select;
}

function newCollection() {
  const input = h("input", { required: true, pattern: COLLECTION_NAME.source, autocapitalize: "off" });
  input.onchange = () => (input.value = input.value.trim());
  const profile = h("select", options(PROFILES));
  const question = {
    title: "New collection",
    content: [
      h("p.muted", "A separate gallery, with its own people and threshold."),
      field("Name", input, NAME_RULE),
      field("Profile", profile),
    ],
    label: "Create",
    doing: "Creating the collection",
    done: ({ name }) => `Created ${name}`,
  };
  changeDialog(question, async () => {
    const json = { name: input.value, profile: profile.value };
    const made = await request("POST", "collections", { json });
    if (input.isConnected) choose(made.name);
    return made;
  });
}
