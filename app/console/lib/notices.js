// Telling the user what happened, on the screen and through a screen reader.
import { actions, fill, h, icon, refill } from "./dom.js";

const TITLES = {
  unreachable: "The service does not answer",
  forbidden: "This key may not do that",
  person_not_found: "Nobody has that name",
  collection_not_found: "There is no such collection",
  already_exists: "That name is taken",
  too_large: "That is too large",
  invalid_image: "That file is not a readable photo",
  too_many_attempts: "Too many failed attempts",
  overloaded: "The service is busy",
  database_unavailable: "The database is busy or unavailable",
};

export function announce(text) {
  const announcer = document.getElementById("announcer");
  if (announcer.textContent !== text) announcer.textContent = text;
}

/** `tone` is good, warn, bad or info. */
export function notice(tone, title, detail, ...buttons) {
  const steps = buttons.flat().filter(Boolean);
  return h(
    `div.notice.${tone}`,
    { role: tone === "bad" && "alert" },
    h("span.badge", icon(tone)),
    h("div", h("strong", title), detail && h("p", detail), steps.length > 0 && actions(steps)),
  );
}

export const failure = (error, ...buttons) =>
  notice("bad", TITLES[error.code] ?? "That did not work", error.message, ...buttons);

export const waiting = (text) => h("p.waiting", text);

export const emptyState = (symbol, title, detail, ...buttons) =>
  h(
    "div.empty",
    icon(symbol),
    h("strong", title),
    h("p.muted", detail),
    buttons.length > 0 && actions(buttons),
  );

/** Only a refusal is the user's to see. An abandoned request is nobody's, and a bug belongs in the browser's log. */
export function onRefusal(error, show) {
  if (error.name === "AbortError") return;
  if (!error.problem) throw error;
  show(error);
}

/** `action`, with any refusal shown in `region` until the next try. */
export function reporting(region, action) {
  return async (...given) => {
    if (region.querySelector(".notice.bad")) fill(region);
    try {
      await action(...given);
    } catch (error) {
      onRefusal(error, () => refill(region, failure(error)));
    }
  };
}
