// Telling the user what happened, on the screen and through a screen reader.
import { actions, button, h, icon, labelled, refill } from "./dom.js";
import { inWords } from "./wording.js";

const GOOD_NEWS_MS = 8000;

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

/** A refusal in the page's words, with `retry` on offer if it could help. An outage's notice ends with it. */
export function failure(error, retry) {
  const again = () => retry && error.mayPass && button("Try again", retry, "small");
  const element = h("div", notice("bad", ...inWords(error), again()));
  const recovered = () =>
    refill(element, notice("info", "The service is back", "The last request was not confirmed.", again()));
  if (error.isOutage) addEventListener("recovered", recovered, { once: true });
  return element;
}

/** Shows news at the window's edge, where it is seen from any view. Returns its element. */
export function report(...content) {
  const news = document.getElementById("news");
  const dismiss = labelled(
    "Dismiss",
    button(icon("close"), () => item.remove(), "square.quiet"),
  );
  const item = h("li", h("div", content), dismiss);
  for (const old of news.querySelectorAll("li:has(.notice)")) old.remove();
  news.append(item);
  if (item.querySelector(".notice.good")) setTimeout(() => item.remove(), GOOD_NEWS_MS);
  return item;
}

export const waiting = (text) => h("p.waiting", text);

export const emptyState = (symbol, title, detail, ...buttons) =>
  h(
    "div.empty",
    icon(symbol),
    h("strong", title),
    h("p.muted", detail),
    buttons.length > 0 && actions(buttons),
  );

/** Only a refusal is the user's to see. A refused key has its own prompt, and a bug belongs in the browser's log. */
export function onRefusal(error, show) {
  if (error.name === "AbortError" || error.status === 401) return;
  if (!error.problem) throw error;
  show(error);
}
