// The picture of /explain: the aligned face, its LBP codes, and each cell's share of the distance.
import { h, name } from "../lib/dom.js";
import { distance, percent } from "../lib/format.js";

const PLACES = [
  ["top left", "top", "top right"],
  ["left", "centre", "right"],
  ["bottom left", "bottom", "bottom right"],
];
const STRONGEST_TINT = 0.75;
const TINT_CONTRAST = 1.8;
const NEGLIGIBLE = 0.0005;

/** Says where the hottest cell is, for those who cannot see the map. */
function summary({ shares, distance: total }) {
  if (total < NEGLIGIBLE) return "This is the same as an enrolled photo: nothing differs.";
  const [rows, columns] = [shares.length, shares[0].length];
  const largest = Math.max(...shares.flat());
  const index = shares.flat().indexOf(largest);
  const third = (position, size) => Math.floor((3 * (position + 0.5)) / size);
  const place = PLACES[third(Math.floor(index / columns), rows)][third(index % columns, columns)];
  return `The cells add up to the distance, ${distance(total)}. The largest share, ${percent(largest / total)}, is at the ${place}.`;
}

function heatMap({ shares, face }) {
  const sizes = shares.flat().map(Math.abs);
  // Every cell adds something, so the tint starts at the weakest; from zero, the whole face would glow.
  const weakest = Math.min(...sizes);
  const range = Math.max(Math.max(...sizes) - weakest, NEGLIGIBLE);
  const cell = (value) =>
    h(`i.${value < 0 ? "closer" : "apart"}`, {
      title: value.toPrecision(2),
      style: { opacity: STRONGEST_TINT * ((Math.abs(value) - weakest) / range) ** TINT_CONTRAST },
    });
  const grid = h(
    "div.cells",
    { style: { gridTemplateColumns: `repeat(${shares[0].length}, 1fr)` } },
    shares.flat().map(cell),
  );
  return h(
    "div.heat",
    { role: "img", "aria-label": "Heat map of each cell's share" },
    h("img", { src: face, alt: "" }),
    grid,
  );
}

export function explanation(reply) {
  const figure = (picture, title, caption) =>
    h("figure", picture, h("figcaption", h("strong", title), h("small.muted", caption)));
  // Under the learned distance, a cell can also pull two faces together.
  const anyCloser = reply.shares.flat().some((value) => value < 0);
  return h(
    "section.card.explanation",
    h(
      "div.stack",
      h("h2", { tabindex: -1 }, "How this face differs from ", name(reply.person_id)),
      h("p.muted", summary(reply)),
      h(
        "div.actions",
        h("span.key", h("i.apart"), "Adds distance"),
        anyCloser && h("span.key", h("i.closer"), "Takes distance away"),
      ),
    ),
    figure(h("img", { src: reply.face, alt: "The aligned face" }), "Aligned face", "Levelled and cropped"),
    figure(
      h("img.codes", { src: reply.pattern, alt: "The face's LBP codes" }),
      "LBP image",
      "The texture that is compared",
    ),
    figure(heatMap(reply), "Heat map", "Stronger colour, larger share"),
  );
}
