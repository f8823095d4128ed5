// Modal dialogs. The browser's own element holds the focus, closes on Escape and gives the focus back.
import { actions, button, h, icon, uniqueId } from "./dom.js";
import { reporting } from "./notices.js";

export function openDialog(title, ...content) {
  const label = h("h2", { id: uniqueId() }, title);
  const close = button(icon("close"), () => dialog.close(), "square.quiet");
  close.ariaLabel = "Close";
  const dialog = h(
    "dialog",
    { "aria-labelledby": label.id, onclose: () => dialog.remove() },
    h("div.stack", h("div.spread", label, close), content),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

/** Asks before `action`, and resolves to whether it was tried. A refusal stays in the dialog to be read. */
export function confirmThen({ title, detail, label }, action) {
  let tried = false;
  const errors = h("div");
  const proceed = reporting(errors, async () => {
    tried = true;
    await action();
    dialog.close();
  });
  const cancel = button("Cancel", () => dialog.close());
  cancel.autofocus = true;
  const dialog = openDialog(title, h("p", detail), errors, actions(button(label, proceed, "danger"), cancel));
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(tried)));
}
