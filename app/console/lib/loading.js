// Keeping a view true to what is stored.
import { h, refill } from "./dom.js";
import { latestOnly } from "./latest.js";
import { failure, onRefusal, waiting } from "./notices.js";

/**
 * Shows `content`, which `load(signal)` fills: now, after every change, and when an outage ends.
 * Returns { element, reload, ready }. It all stops when `viewSignal` fires.
 */
export function loaded(viewSignal, content, load, patience = "Loading…") {
  const status = h("div", patience && waiting(patience));
  const body = h("div.stack", { hidden: true }, content);
  const nextLoad = latestOnly(viewSignal);
  let failed = false;

  async function reload() {
    const signal = nextLoad();
    body.ariaBusy = "true";
    try {
      await load(signal);
      failed = body.hidden = false;
      refill(status);
    } catch (error) {
      onRefusal(error, () => {
        failed = true;
        // An outage leaves what was being typed in view. Any other refusal means that the content is wrong.
        body.hidden ||= !error.isOutage;
        refill(status, failure(error, reload));
      });
    }
    if (!signal.aborted) body.ariaBusy = null;
  }

  addEventListener("changed", reload, { signal: viewSignal });
  addEventListener("recovered", () => failed && reload(), { signal: viewSignal });
  return { element: h("div.stack.loaded", status, body), reload, ready: reload() };
}

/** A region that `show(value)` draws only when the value is new, so that a reload keeps the focus and any typing. */
export function region(draw) {
  const element = h("div.stack");
  let drawn;
  const show = (value) => {
    const text = JSON.stringify(value);
    if (text !== drawn) refill(element, draw(value));
    drawn = text;
  };
  return { element, show };
}
