// Same-person and different-person distances, the stranger rate, and the threshold among them.
import { h, svg } from "../lib/dom.js";
import { distance, share } from "../lib/format.js";
import { histogram } from "./rates.js";

const ROWS_A_BAR = 2;

function ticks(end) {
  const magnitude = 10 ** Math.floor(Math.log10(end / 6));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((size) => end / size <= 7);
  return Array.from({ length: Math.floor(end / step) + 1 }, (_, index) =>
    Number((index * step).toPrecision(3)),
  );
}

/** Returns the element, and a function that moves its threshold. The drawing stretches; its labels do not. */
export function plot(table, end, inForce, inForceName) {
  const bins = histogram(table, ROWS_A_BAR);
  const x = (value) => (100 * value) / end;
  // Pairs of different people far outnumber the rest, so each kind is scaled to its own peak.
  const bars = (kind) => {
    const peak = Math.max(...bins.map((bin) => bin[kind]), 1);
    const bar = (bin) => {
      const height = Math.max(1, (86 * bin[kind]) / peak); // a lone pair must stay visible
      return svg("rect", { x: x(bin.from), y: 100 - height, width: 0.86 * x(bin.to - bin.from), height });
    };
    return svg(`g.${kind}`, bins.filter((bin) => bin[kind] > 0).map(bar));
  };
  const named = table.filter((row) => row.stranger_rate !== null);
  const points = named.map((row) => `${x(row.threshold)},${99.5 - 90 * row.stranger_rate}`).join(" ");
  const label = h("span");
  const zone = h("div.matching", label);
  const key = (kind, text) => h("span.key", h(`i.${kind}`), text);
  const element = h(
    "figure.plot",
    h(
      "figcaption.actions",
      key("same", "Same person"),
      key("different", "Different people"),
      key("strangers", "Strangers named, 0 to 100%"),
      key("in-force", inForceName),
    ),
    h(
      "div.drawing",
      {
        role: "img",
        "aria-label":
          "Distances between photos of one person, and of different people. The slider reads out the error rates.",
      },
      svg(
        "svg",
        { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
        bars("same"),
        bars("different"),
        svg("polyline", { points }),
      ),
      h("div.present", { style: { left: share(inForce, end) } }),
      zone,
    ),
    h(
      "div.axis",
      { "aria-hidden": "true" },
      ticks(end).map((tick) => h("span", { style: { left: share(tick, end) } }, tick)),
    ),
    h("small.muted", "Distance between two photos: lower is more alike"),
  );
  const moveTo = (threshold) => {
    zone.style.width = share(Math.min(threshold, end), end);
    label.textContent = distance(threshold);
  };
  return { element, moveTo };
}
