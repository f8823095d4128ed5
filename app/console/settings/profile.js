// The collection's profile and classic's parameters, and the rebuild that follows a change of them.
import { nullOn, onCollection } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { closeDialogs, confirmChange } from "../lib/dialogs.js";
import { actions, button, card, field, fill, form, h, options, submit } from "../lib/dom.js";
import { Draft, edits } from "../lib/drafts.js";
import { number } from "../lib/format.js";
import { region } from "../lib/loading.js";

export const PROFILES = {
  robust: "robust (recommended)",
  classic: "classic (as in OpenCV)",
  neural: "neural (needs a model)",
};
// Each has a label, a largest value and a default.
const PARAMETERS = {
  radius: ["Radius", 16, 1],
  neighbors: ["Neighbours", 16, 8],
  grid_x: ["Cells across", 64, 8],
  grid_y: ["Cells down", 64, 8],
};
const METRICS = {
  chi_square: "Chi-square",
  euclidean: "Euclidean",
  normalized_euclidean: "Normalised Euclidean",
  absolute: "Absolute",
};

/** Returns { element, show, isRebuilding }. */
export function profileCard() {
  const drafts = { profile: new Draft("Profile", h("select", options(PROFILES))) };
  for (const [key, [label, max]] of Object.entries(PARAMETERS))
    drafts[key] = new Draft(label, h("input", { type: "number", min: 1, max, required: true }));
  drafts.metric = new Draft("Metric", h("select", options(METRICS)));
  const [choice, ...parameters] = Object.values(drafts).map((draft) => draft.element);
  const classic = h("fieldset.filters", parameters);
  const [proceed, lead] = [submit("Switch", ""), h("span")];
  let [collection, switching] = [null, false];

  const patch = (json, etag) => onCollection("PATCH", "", { json, etag, patient: true });

  function ask() {
    const [json, { name, etag }, profile] = [edits(drafts), collection, drafts.profile.control.value];
    const question = {
      title: `Switch to ${profile}${json.profile ? "" : " with these parameters"}?`,
      detail:
        "Every stored photo is described again, which takes a while in a large collection. " +
        "Distances change, so a fixed threshold is removed.",
      label: "Switch profile",
      doing: `Switching ${name} to ${profile}`,
      done: (switched) =>
        switched ? `${name} now uses ${profile}` : `The switch to ${profile} was called off`,
    };
    confirmChange(question, () => {
      closeDialogs(); // the page shows the progress, and may be left meanwhile
      switching = true;
      return patch(json, etag)
        .catch(nullOn("superseded"))
        .finally(() => (switching = false));
    });
  }

  const progress = region((rebuild) => {
    if (!rebuild) return null;
    const { profile, done, total } = rebuild;
    const label = `Switching to ${profile}: ${number(done)} of ${number(total)} photos`;
    // Asking for the profile in use calls the rebuild off.
    const stop = () =>
      change({ doing: "Stopping", done: "Stopped" }, () =>
        patch({ profile: collection.profile }, collection.etag),
      );
    return [
      field(label, h("progress", { value: done, max: total })),
      actions(button("Stop switching", stop)),
    ];
  });

  const settings = form(ask, choice, classic, actions(proceed));
  settings.oninput = () => {
    classic.hidden = classic.disabled = drafts.profile.control.value !== "classic";
    proceed.disabled = !collection.keep_faces || !Object.keys(edits(drafts)).length;
  };

  function show(stored) {
    collection = stored;
    for (const [key, draft] of Object.entries(drafts))
      draft.show(stored[key] ?? PARAMETERS[key]?.[2] ?? "chi_square");
    const fixed = !stored.keep_faces && " No pictures of faces are kept here, so it cannot be switched.";
    fill(lead, `How a face is turned into numbers. In use: ${stored.profile}.`, fixed);
    progress.show(stored.rebuild);
    settings.hidden = Boolean(stored.rebuild);
    settings.oninput();
  }

  const isRebuilding = () => switching || collection?.rebuild;
  return { element: card("Profile", lead, progress.element, settings), show, isRebuilding };
}
