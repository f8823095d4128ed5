// Choosing and creating collections, in the masthead.
import { request } from "./lib/api.js";
import { openDialog } from "./lib/dialogs.js";
import { button, field, fill, form, h, icon, submit } from "./lib/dom.js";
import { reporting } from "./lib/notices.js";
import { can, chooseCollection, session } from "./lib/session.js";

const NAME = { required: true, pattern: "[A-Za-z0-9][A-Za-z0-9_.\\-]{0,63}", autocapitalize: "off" };

export function collectionPicker(onChange) {
  const choose = (name) => {
    chooseCollection(name);
    onChange();
  };
  const labelled = (control) => h("label.picker", h("span.muted", "Collection"), control);
  if (session.info.caller.collection) return h("p.picker", h("span.muted", "Collection"), session.collection);
  if (!can("admin")) {
    // Such a key cannot list collections.
    const input = h("input", { ...NAME, value: session.collection, size: 10 });
    input.onchange = () => input.reportValidity() && choose(input.value);
    return labelled(input);
  }
  const option = (name) => h("option", { value: name, selected: name === session.collection }, name);
  const select = h("select", { onchange: () => choose(select.value) }, session.collections.map(option));
  const created = (name) => {
    session.collections.push(name);
    choose(name);
    fill(select, session.collections.map(option));
  };
  const add = button(icon("plus"), () => newCollection(created), "square");
  add.title = add.ariaLabel = "New collection";
  return [labelled(select), add];
}

function newCollection(onCreated) {
  const name = h("input", { ...NAME, autofocus: true });
  const profile = h(
    "select",
    h("option", { value: "robust" }, "Robust (recommended)"),
    h("option", { value: "classic" }, "Classic (the same numbers as OpenCV)"),
  );
  const errors = h("div");
  const create = reporting(errors, async () => {
    const made = await request("POST", "collections", { json: { name: name.value, profile: profile.value } });
    dialog.close();
    onCreated(made.name);
  });
  const dialog = openDialog(
    "New collection",
    h("p.muted", "A separate gallery, with its own people and threshold."),
    form(
      create,
      field("Name", name, "Letters, digits, dots, dashes and underscores."),
      field("Profile", profile),
      errors,
      submit("Create"),
    ),
  );
}
