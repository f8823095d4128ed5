// A person's details, as rows of key and value.
import { ApiError, parseJson } from "../lib/api.js";
import { actions, button, h, icon, labelled } from "../lib/dom.js";
import { Draft } from "../lib/drafts.js";

export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));

/** What is typed is text, so that 007 keeps its zeros, unless it replaces a number, a list or the like. */
function valueOf({ value, stored }) {
  if (!value.edited && stored !== undefined) return stored;
  try {
    if (typeof (stored ?? "") !== "string") return parseJson(value.control.value);
  } catch {
    // It is text from now on.
  }
  return value.control.value;
}

export function detailRows() {
  const list = h("div.stack");
  let rows = [];
  const isEdited = (row) => row.key.edited || row.value.edited;
  const keyOf = (row) => row.key.control.value;

  function add(storedKey) {
    const [key, value] = ["Key", "Value"].map((label) => new Draft(label, h("input")));
    const clear = () => (key.control.value = value.control.value = "");
    const remove = labelled("Remove this detail", button(icon("close"), clear, "square.quiet"));
    const row = {
      storedKey,
      key,
      value,
      element: h("div.beside.detail", key.element, value.element, remove),
    };
    rows.push(row);
    list.append(row.element);
    return row;
  }

  /** Edited rows keep what was typed, unless it has just been `saved`. */
  function show(metadata, saved) {
    const stored = new Map(Object.entries(metadata));
    const stays = (row) => !saved && (stored.has(row.storedKey) || isEdited(row));
    for (const row of rows) if (!stays(row)) row.element.remove();
    rows = rows.filter(stays);
    for (const key of stored.keys()) if (!rows.some((row) => row.storedKey === key)) add(key).key.show(key);
    for (const row of rows) {
      row.stored = stored.get(row.storedKey);
      row.value.show(asText(row.stored));
    }
  }

  /** The details as the rows show them, or undefined if none is edited. */
  function edited() {
    const kept = rows.filter((row) => keyOf(row) || row.value.control.value);
    const twice = (row) => kept.some((other) => other !== row && keyOf(other) === keyOf(row));
    const faulty = kept.find((row) => isEdited(row) && (!keyOf(row) || twice(row)));
    if (faulty) throw new ApiError({ detail: "Give each detail a key of its own." });
    if (rows.some(isEdited)) return Object.fromEntries(kept.map((row) => [keyOf(row), valueOf(row)]));
  }

  const more = button("Add a detail", () => add().key.control.focus(), "small");
  const lead = h("small.muted", "Details, such as a team, are given with each match.");
  return { element: h("div.stack", list, actions(more, lead)), show, edited };
}
