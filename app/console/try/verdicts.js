// Replies in plain words, and distances drawn against their threshold.
import { h, name } from "../lib/dom.js";
import { distance, share } from "../lib/format.js";
import { notice } from "../lib/notices.js";
import { thumbnail } from "../lib/thumbnails.js";

const TOO_POOR = {
  tone: "warn",
  title: "Too poor to judge",
  detail: "A face like this never matches anyone.",
};

const SUSPENDED = "The face is close enough, but somebody who is suspended never matches.";

/** Whether a reply's face is the person's, which under a suspension is still no match. */
export const isCloseEnough = (reply) =>
  reply.quality.judgeable && reply.distance !== null && reply.distance < reply.threshold;

/** { tone, title, detail } for a face from /identify. */
export function identityVerdict(face) {
  if (face.match)
    return { tone: "good", title: face.person_id, detail: "A match: the distance is under the threshold." };
  if (!face.quality.judgeable) return TOO_POOR;
  if (face.outcome === "ambiguous") {
    return {
      tone: "warn",
      title: "Not sure",
      detail: "Two people are too alike to tell apart, so nobody is named.",
    };
  }
  if (isCloseEnough(face)) return { tone: "warn", title: "Not named", detail: SUSPENDED };
  const detail =
    face.distance === null ? "Nobody is enrolled yet." : (face.hint ?? "Nobody enrolled is close enough.");
  return { tone: "info", title: "Unknown", detail };
}

/** The same for a reply of /verify or /explain. */
export function verifyVerdict(reply) {
  if (reply.match)
    return {
      tone: "good",
      title: ["Yes, this is ", name(reply.person_id)],
      detail: "The distance is under the threshold.",
    };
  if (!reply.quality.judgeable) return TOO_POOR;
  if (isCloseEnough(reply))
    return { tone: "warn", title: [name(reply.person_id), " is suspended"], detail: SUSPENDED };
  const detail =
    reply.distance === null
      ? "This person has no photos."
      : (reply.hint ?? "The distance is not under the threshold.");
  return { tone: "bad", title: ["Not a match for ", name(reply.person_id)], detail };
}

export function headline({ tone, title, detail }, nextStep) {
  const element = notice(tone, name(title), detail, nextStep);
  element.classList.add("verdict");
  element.removeAttribute("role"); // the view announces it
  return element;
}

export const qualityAdvice = (quality) =>
  quality.advice.length > 0 && notice("warn", "The picture could be better", quality.advice.join(" "));

/** Each row is { label, distance, sampleId, action }. All share one scale, so the threshold is one line. */
export function distanceChart(rows, threshold) {
  const end = Math.max(threshold * 1.6, ...rows.map((row) => row.distance * 1.08)) || 1;
  const passing = { style: { width: share(threshold, end) } };
  const drawn = (row) => {
    const under = row.distance < threshold;
    const words = `${under ? "Under" : "Not under"} the threshold of ${distance(threshold)}`;
    const dot = h(`i.${under ? "good" : ""}`, { style: { left: share(row.distance, end) } });
    return h(
      "li",
      row.sampleId !== undefined && thumbnail(row.sampleId),
      h(
        "div.reading",
        h("div.spread", h("span.clipped", name(row.label)), h("span.figure", distance(row.distance))),
        h("div.meter", { role: "img", "aria-label": words }, h("b", passing), dot),
      ),
      row.action,
    );
  };
  return h(
    "div.distances",
    h("div.spread", h("h2", "Distance"), h("span.key", h("i.zone"), `Match under ${distance(threshold)}`)),
    h("ol", rows.map(drawn)),
    h("small.muted", "Lower is closer."),
  );
}
