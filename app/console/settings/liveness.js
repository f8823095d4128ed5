// Whether every match in the collection needs a turning head.
import { onCollection } from "../lib/api.js";
import { change } from "../lib/changes.js";
import { actions, button, card } from "../lib/dom.js";

export function livenessCard({ require_liveness: required, etag }) {
  const words = { doing: "Saving", done: `Liveness is ${required ? "no longer " : ""}required` };
  const toggle = () =>
    change(words, () => onCollection("PATCH", "", { json: { require_liveness: !required }, etag }));
  return card(
    "Liveness",
    `${required ? "On: a match needs" : "Off. With it, a match needs"} a head that turns left and right. ` +
      "That stops one picture, on paper or on a screen, but not a video or a mask.",
    actions(button(required ? "Stop requiring liveness" : "Require liveness", toggle)),
  );
}
