// The picture of /explain: the verdict, both faces, the LBP codes, and each cell's share of the distance.
import { h, name } from "../lib/dom.js";
import { distance } from "../lib/format.js";
import { notice } from "../lib/notices.js";
import { thumbnail } from "../lib/thumbnails.js";
import { verifyVerdict } from "./verdicts.js";

const HEIGHTS = ["top", "middle", "bottom"];
const SIDES = ["on the left", "in the centre", "on the right"];
// A cell's allowance is its even part of the threshold. One that holds this many allowances is fully tinted.
const FULL_TINT = 3;
const STRONGEST_OPACITY = 0.85;
const NEGLIGIBLE = 0.0005;

/** Says where the hottest cell is, for those who cannot see the map. */
function summary({ shares, distance: total }) {
  if (total < NEGLIGIBLE) return "This is the same as an enrolled photo: nothing differs.";
  const [rows, columns] = [shares.length, shares[0].length];
  const index = shares.flat().indexOf(Math.max(...shares.flat()));
  const third = (position, size) => Math.floor((3 * (position + 0.5)) / size);
  const [height, side] = [third(Math.floor(index / columns), rows), third(index % columns, columns)];
  const mirrored = shares.every((row) => String(row) === String(row.toReversed()));
  const across = mirrored && side !== 1 ? "towards the sides" : SIDES[side];
  const folded = mirrored ? " The two halves of a face are measured together, so the map is symmetric." : "";
  return `The cells add up to the distance. The largest share is at the ${HEIGHTS[height]} of the map, ${across}.${folded}`;
}

function heatMap({ shares, face, threshold }) {
  const full = (FULL_TINT * threshold) / shares.flat().length;
  const cell = (value) =>
    h("i", {
      title: value.toPrecision(2),
      style: { opacity: STRONGEST_OPACITY * Math.min(1, value / full) },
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

/** `storedFace` is the id of the sample that was compared, if its picture is kept. */
export function explanation(reply, storedFace) {
  const figure = (picture, title, caption) =>
    h("figure", picture, h("figcaption", h("strong", title), h("small.muted", caption)));
  const { tone, title } = verifyVerdict(reply);
  const measured = `The distance is ${distance(reply.distance)}. Checked against this person alone, the threshold is ${distance(reply.threshold)}.`;
  return h(
    "section.card.explanation",
    h(
      "div.stack",
      h("h2", { tabindex: -1 }, "How this face compares with ", name(reply.person_id)),
      notice(tone, title, measured),
      h("p.muted", summary(reply)),
    ),
    figure(thumbnail(storedFace), "Enrolled face", storedFace ? "Their nearest photo" : "No picture is kept"),
    figure(h("img", { src: reply.face, alt: "The aligned face" }), "This face", "Levelled and cropped"),
    figure(
      h("img.codes", { src: reply.pattern, alt: "The face's LBP codes" }),
      "LBP image",
      "This face's texture",
    ),
    figure(
      [heatMap(reply), h("div.scale")],
      "Heat map",
      `From no distance to ${FULL_TINT} times a cell's even part of the threshold`,
    ),
  );
}
