// Every change to what is stored has a pending state, a visible result and a refreshed view.
import { fill, h } from "./dom.js";
import { failure, notice, onRefusal, report, waiting } from "./notices.js";

/** `doing` is copied, since an element among its words can be in one place only. */
export const underWay = (doing) => waiting(h("span", doing, "…").cloneNode(true));

/** Has every view load afresh, whatever `request` comes to: a change whose reply is lost may still be made. */
export const refreshingAfter = (request) => request.finally(() => dispatchEvent(new Event("changed")));

/**
 * Runs `action`, and resolves to whether it succeeded. `doing` names it meanwhile, and `done`, which may be a
 * function of the action's result, afterwards. A refusal is shown in `errors` while that is still on the page.
 */
export async function change({ doing, done, errors }, action) {
  const pending = report(underWay(doing));
  if (errors) fill(errors);
  try {
    const result = await refreshingAfter(action());
    report(notice("good", typeof done === "function" ? done(result) : done));
    return true;
  } catch (error) {
    onRefusal(error, () => {
      // A dialog's question is about what was stored before, so it must be asked afresh.
      if (error.code === "precondition_failed") errors?.closest("dialog")?.close();
      if (errors?.parentElement.checkVisibility())
        fill(errors, failure(error)).scrollIntoView({ block: "nearest" });
      else report(h("small.muted", doing), failure(error));
    });
    return false;
  } finally {
    pending.remove();
  }
}
