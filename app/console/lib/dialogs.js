// Modal dialogs. The browser's own element holds the focus, closes on Escape and gives the focus back.
import { change, underWay } from "./changes.js";
import { actions, button, fill, form, h, submit, uniqueId } from "./dom.js";

// A double tap is not always reported as one, so a dangerous button also waits this long.
const ARMING_MS = 400;

export const closeDialogs = () => document.querySelectorAll("dialog").forEach((dialog) => dialog.close());

/**
 * Asks for a change, and makes it as `change` does. A request cannot be called back, so once it is sent the
 * dialog cannot be cancelled until the reply has come. A refusal stays in the dialog to be read.
 */
export function changeDialog({ title, content, label, dangerous = false, doing, done }, action) {
  const heading = h("h2", { id: uniqueId() }, title);
  const [errors, progress] = [h("div"), h("div")];
  const proceed = submit(label, dangerous ? "danger" : "primary");
  const cancel = button("Cancel", () => dialog.close());

  function setPending(pending) {
    cancel.disabled = pending;
    dialog.setAttribute("closedby", pending ? "none" : "closerequest");
    fill(progress, pending && underWay(doing));
  }

  async function send() {
    setPending(true);
    if (await change({ doing, done, errors }, action)) dialog.close();
    else setPending(false);
  }

  const dialog = h(
    "dialog",
    {
      "aria-labelledby": heading.id,
      oncancel: (event) => cancel.disabled && event.preventDefault(),
      onclose: () => dialog.remove(),
    },
    form(send, heading, content, errors, progress, actions(proceed, cancel)),
  );
  if (dangerous) {
    cancel.autofocus = proceed.disabled = true;
    setTimeout(() => (proceed.disabled = false), ARMING_MS);
  }
  document.body.append(dialog);
  dialog.showModal();
}

/** A `changeDialog` for what is hard to take back. `detail` says what will happen. */
export const confirmChange = ({ detail, ...question }, action) =>
  changeDialog({ ...question, content: h("p", detail), dangerous: true }, action);
