// Replies in plain words, and distances drawn against their threshold.
import { button, h, name } from "../lib/dom.js";
import { distance, share } from "../lib/format.js";
import { notice } from "../lib/notices.js";
import { plain } from "../lib/wording.js";
import { isDark } from "./pictures.js";

const verdict = (tone, title, detail) => ({ tone, title, detail });
const TOO_POOR = verdict("warn", "Too poor to judge", "A face like this never matches anyone.");
const SUSPENDED = "The face is close enough, but somebody who is suspended never matches.";
const LIVE = "The face matches, and the head turned both ways.";
const notLive = ({ hint }) => verdict("warn", "Not shown to be live", hint);

/** The verdict on a face from /identify. */
export function identityVerdict(face) {
  if (face.live) return verdict("good", face.person_id, LIVE);
  if (face.match) return verdict("good", face.person_id, "A match: the distance is under the threshold.");
  if (face.reason === "not_live") return notLive(face);
  if (!face.quality.judgeable) return TOO_POOR;
  if (face.reason === "ambiguous")
    return verdict("warn", "Not sure", "Two people are too alike to name either.");
  if (face.distance === null) return verdict("info", "Unknown", "Nobody is enrolled yet.");
  if (face.reason === "suspended") return verdict("warn", "Not named", SUSPENDED);
  return verdict("info", "Unknown", plain(face.hint ?? "Nobody enrolled is close enough."));
}

export function verifyVerdict(reply) {
  const who = reply.person_id;
  if (reply.match)
    return verdict("good", `Yes, this is ${who}`, reply.live ? LIVE : "The distance is under the threshold.");
  if (reply.reason === "not_live") return notLive(reply);
  if (!reply.quality.judgeable) return TOO_POOR;
  if (reply.distance === null) return verdict("bad", "This person has no photos");
  if (reply.reason === "suspended") return verdict("warn", "This person is suspended", SUSPENDED);
  return verdict("bad", `Not a match for ${who}`, plain(reply.hint ?? "The distance is over the threshold."));
}

export function headline({ tone, title, detail }, nextStep) {
  const element = notice(tone, name(title), detail, nextStep);
  element.classList.add("verdict");
  element.removeAttribute("role"); // the view announces it
  return element;
}

export const qualityAdvice = (quality) =>
  quality.advice.length > 0 && notice("warn", "The picture could be better", plain(quality.advice.join(" ")));

/** With `retry`, the user may say that the picture is a face already. */
export function noFace(picture, retry) {
  const advice = isDark(picture)
    ? "The picture is too dark. Add light, or turn towards it."
    : "Face the camera, upright and in even light, and come closer.";
  const asCrop = () => {
    picture.cropped = true;
    return retry();
  };
  return notice(
    "info",
    "No face found",
    advice,
    retry && button("The photo is already a face crop", asCrop, "small"),
  );
}

/** Each row is { label, distance, face, action }. All share one scale, so the threshold is one line. */
export function distanceChart(rows, threshold) {
  const end = Math.max(threshold * 1.6, ...rows.map((row) => row.distance * 1.08)) || 1;
  const passing = { style: { width: share(threshold, end) } };
  const drawn = (row) => {
    const under = row.distance < threshold;
    const words = `${under ? "Under" : "Not under"} the threshold of ${distance(threshold)}`;
    const dot = h(`i.${under ? "good" : ""}`, { style: { left: share(row.distance, end) } });
    return h(
      "li",
      row.face,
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
    h(
      "div.spread",
      h("strong", "Distance"),
      h("span.key", h("i.zone"), `Match under ${distance(threshold)}`),
    ),
    h("ol", rows.map(drawn)),
    h("small.muted", "Lower is closer."),
  );
}
