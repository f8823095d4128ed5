// Settings: the collection's profile and history, and deleting it.
import { onCollection, sleep } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { closeDialogs, confirmChange } from "../lib/dialogs.js";
import { actions, button, card, facts, field, form, h, heading, submit } from "../lib/dom.js";
import { headcount, moment, number } from "../lib/format.js";
import { loaded, region } from "../lib/loading.js";
import { DEFAULT_COLLECTION, go } from "../lib/place.js";
import { historyCard } from "./history.js";
import { profileNames, profileOptions } from "./profiles.js";

const POLL_SECONDS = 1;

const setProfile = (profile) => onCollection("PATCH", "", { json: { profile }, patient: true });

function progress({ name, profile: inUse, rebuild: { profile, done, total } }) {
  const label = `Switching to ${profile}: ${number(done)} of ${number(total)} photos`;
  // Asking for the profile in use calls the rebuild off.
  const stop = () => change({ doing: "Stopping", done: `${name} keeps ${inUse}` }, () => setProfile(inUse));
  return [field(label, h("progress", { value: done, max: total })), actions(button("Stop switching", stop))];
}

function summary(collection) {
  const { radius, neighbors, grid_x: columns, grid_y: rows, metric } = collection;
  const classic = radius && [
    ["Pattern", `Radius ${radius}, ${neighbors} neighbours`],
    ["Grid", `${columns} by ${rows}`],
    ["Metric", metric],
  ];
  return facts([
    ["Holds", headcount(collection)],
    ["Created", moment(collection.created_at)],
    ["Profile", collection.profile],
    ...(classic || []),
  ]);
}

function profileCard(collection, profiles, switchTo) {
  const select = h("select", profileOptions(profiles, collection.profile));
  const switchButton = submit("Switch", "");
  select.onchange = () => (switchButton.disabled = select.value === collection.profile);
  switchButton.disabled = true;

  function ask() {
    const profile = select.value;
    const question = {
      title: `Switch to ${profile}?`,
      detail:
        "Every stored photo is described again, which takes a while in a large collection. " +
        "Distances change, so a fixed threshold is removed.",
      label: "Switch profile",
      doing: `Switching ${collection.name} to ${profile}`,
      done: (switched) =>
        switched ? `${collection.name} now uses ${profile}` : `The switch to ${profile} was called off`,
    };
    confirmChange(question, () => switchTo(profile));
  }

  return card(
    "Profile",
    "How a face is turned into numbers.",
    summary(collection),
    collection.rebuild && progress(collection),
    collection.keep_faces
      ? !collection.rebuild && form(ask, h("div.beside", field("Switch to", select), switchButton))
      : h("p.muted", "This collection keeps no pictures of faces, so its profile cannot be switched."),
  );
}

function deletionCard(collection, signal) {
  const { name } = collection;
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
    // The service refuses if the user was told of nobody, and somebody has been enrolled since.
    await onCollection("DELETE", "", {
      query: { confirm: collection.person_count ? name : "" },
      patient: true,
    });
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

export function settingsView(viewSignal, place) {
  let [switching, rebuilding] = [false, false];

  /** Resolves to false if the rebuild was stopped, which is no failure. */
  async function switchTo(profile) {
    closeDialogs(); // the page shows the progress, and may be left meanwhile
    switching = true;
    try {
      await setProfile(profile);
      return true;
    } catch (error) {
      if (error.code === "superseded") return false;
      throw error;
    } finally {
      switching = false;
    }
  }

  // Each card is a region, so that a rebuild's progress does not wipe what is being typed in another.
  const profilePart = region(([collection, profiles]) => profileCard(collection, profiles, switchTo));
  const history = region(historyCard);
  const deletion = region((collection) => deletionCard(collection, viewSignal));
  const content = h("div.columns", profilePart.element, history.element, deletion.element);
  let profiles;
  const { element, reload } = loaded(viewSignal, content, async (signal) => {
    profiles ??= await profileNames(signal);
    const collection = await onCollection("GET", "", { signal });
    rebuilding = Boolean(collection.rebuild);
    profilePart.show([collection, profiles]);
    deletion.show(collection);
    const { history_days: days, keep_misses_hours: hours, keep_faces: keepsFaces } = collection;
    history.show({ days, hours, keepsFaces });
  });

  async function followRebuilds() {
    while (!viewSignal.aborted) {
      if (switching || rebuilding) await reload();
      await sleep(POLL_SECONDS);
    }
  }
  followRebuilds();
  return [heading("Settings", `Of the collection ${place.collection}.`), element];
}
