// Settings: the collection's profile and history, and deleting it.
import { onCollection, sleep } from "../lib/api.js";
import { confirmChange } from "../lib/dialogs.js";
import { actions, button, card, fill, h, heading } from "../lib/dom.js";
import { headcount, moment } from "../lib/format.js";
import { loaded, region } from "../lib/loading.js";
import { DEFAULT_COLLECTION, go } from "../lib/place.js";
import { historyCard } from "./history.js";
import { livenessCard } from "./liveness.js";
import { profileCard } from "./profile.js";

const POLL_SECONDS = 1;

function deletionCard(collection, signal) {
  const { name, etag } = collection;
  const [verb, doing, done] =
    name === DEFAULT_COLLECTION ? ["Empty", "Emptying", "Emptied"] : ["Delete", "Deleting", "Deleted"];
  const question = {
    title: `${verb} ${name}?`,
    detail: `This erases ${headcount(collection)}${collection.history_days ? ", and the history," : ""} for good.`,
    label: `${verb} for good`,
    doing: `${doing} ${name}`,
    done: `${done} ${name}`,
  };
  async function erase() {
    await onCollection("DELETE", "", { query: { confirm: name }, etag, patient: true });
    if (!signal.aborted) go({ view: "people", collection: DEFAULT_COLLECTION }, { replace: true });
  }
  return card(
    `${verb} this collection`,
    name === DEFAULT_COLLECTION
      ? "Everyone in it is erased. The default collection itself always stays."
      : "Everyone in it is erased, and keys that are bound to it are revoked.",
    actions(button(`${verb} collection`, () => confirmChange(question, erase), "wary")),
  );
}

export function settingsView(viewSignal) {
  const title = heading("Settings", "\u00a0");
  const profile = profileCard();
  const deletion = region((collection) => deletionCard(collection, viewSignal));
  const cards = [profile, historyCard(), region(livenessCard), deletion];
  const content = h(
    "div.columns",
    cards.map(({ element }) => element),
  );
  const { element, reload } = loaded(viewSignal, content, async (signal) => {
    const collection = await onCollection("GET", "", { signal });
    const { name, created_at: created } = collection;
    fill(
      title.lastChild,
      `Of ${name}, which was created ${moment(created)} and holds ${headcount(collection)}.`,
    );
    for (const { show } of cards) show(collection);
  });

  async function followRebuilds() {
    while (!viewSignal.aborted) {
      if (profile.isRebuilding()) await reload();
      await sleep(POLL_SECONDS);
    }
  }
  followRebuilds();
  return [title, element];
}
