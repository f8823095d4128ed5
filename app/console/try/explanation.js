// The picture of /explain: the verdict, both faces, the LBP codes, and each cell's share of the distance.
import { h, name } from "../lib/dom.js";
import { distance } from "../lib/format.js";
import { notice } from "../lib/notices.js";
import { thumbnail } from "../lib/thumbnails.js";

// The parts of an aligned face, and how far down each ends.
const PARTS = { "eyes and brows": 0.45, "nose and cheeks": 0.7, "mouth and chin": 1 };
// A cell's allowance is its even part of the threshold. One that holds this many allowances is fully tinted.
const FULL_TINT = 3;
const STRONGEST_OPACITY = 0.85;
const NEGLIGIBLE = 0.0005;

function summary({ shares, distance: total }) {
  if (total < NEGLIGIBLE) return "This is the same as an enrolled photo: nothing differs.";
  const partOf = (_, row) => Object.keys(PARTS).find((part) => (row + 0.5) / shares.length < PARTS[part]);
  const mean = ([, rows]) => rows.flat().reduce((sum, value) => sum + value) / rows.length;
  const ranked = [...Map.groupBy(shares, partOf)].sort((a, b) => mean(b) - mean(a));
  return `The faces differ most around the ${ranked.map(([part]) => part).join(", then the ")}.`;
}

function heatMap({ shares, face, threshold }) {
  const full = (FULL_TINT * threshold) / shares.flat().length;
  const cell = (value) => h("i", { style: { opacity: STRONGEST_OPACITY * Math.min(1, value / full) } });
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

export function explanation(reply, { tone, title }) {
  const figure = (picture, title, caption) =>
    h("figure", picture, h("figcaption", h("strong", title), h("small.muted", caption)));
  const measured = `The distance is ${distance(reply.distance)}, and the threshold ${distance(reply.threshold)}.`;
  return h(
    "section.card.explanation",
    h(
      "div.stack",
      h("h2", { tabindex: -1 }, "How this face compares with ", name(reply.person_id)),
      notice(tone, name(title), measured),
      h("p.muted", summary(reply)),
    ),
    figure(thumbnail(reply.sample_id), "Enrolled face", "Their nearest photo"),
    figure(h("img", { src: reply.face, alt: "The aligned face" }), "This face", "Levelled and cropped"),
    figure(
      h("img.codes", { src: reply.pattern, alt: "The face's LBP codes" }),
      "LBP image",
      "This face's texture",
    ),
    figure(heatMap(reply), "Heat map", "The more orange, the more they differ"),
  );
}
