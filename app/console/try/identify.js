// The result of /identify.
import { button, h } from "../lib/dom.js";
import { notice } from "../lib/notices.js";
import { can } from "../lib/session.js";
import { thumbnail } from "../lib/thumbnails.js";
import { distanceChart, headline, identityVerdict, qualityAdvice } from "./verdicts.js";

/** Shows one of a picture's faces in full. Live results change too often to hold buttons or thumbnails. */
export function showIdentities(desk, picture, faces, chosen = 0) {
  const still = !desk.stage.isLive;
  const several = faces.length > 1;
  const verdicts = faces.map(identityVerdict);
  const pick = (index) => still && several && (() => showIdentities(desk, picture, faces, index));
  const label = (index) => `${index + 1} · ${verdicts[index].title}`;
  desk.stage.mark(
    picture,
    faces.map(({ box }, index) => ({
      box,
      number: several && index + 1,
      label: verdicts[index].title,
      tone: verdicts[index].tone,
      onPick: pick(index),
    })),
  );

  const face = faces[chosen];
  const chip = (_, index) =>
    still
      ? Object.assign(button(label(index), pick(index), "small"), { ariaPressed: index === chosen })
      : h("span.outcome.info", label(index));
  const verdictOn = (rank) =>
    rank ? { tone: "info", title: "Not named, since somebody else is closer" } : verdicts[chosen];
  const rows = face.candidates.map((candidate, rank) => ({
    label: candidate.person_id,
    distance: candidate.distance,
    face: still && thumbnail(candidate.sample_id),
    action: still && desk.explainButton(picture, candidate.person_id, face, verdictOn(rank)),
  }));
  // Only an admin key is told who the candidates are.
  if (!rows.length && face.distance !== null)
    rows.push({ label: face.person_id ?? "Nearest person", distance: face.distance });
  const enrollable = still && face.reason === "unknown" && face.quality.acceptable && can("enroll");
  const [{ face_count: found }] = faces;
  const [largest, were] = several ? [`${faces.length} largest`, "were"] : ["largest", "was"];
  desk.say(
    found > faces.length && notice("warn", `Only the ${largest} of ${found} faces ${were} identified`),
    several && h("div.actions", { role: "group", "aria-label": "Faces" }, faces.map(chip)),
    headline(
      verdicts[chosen],
      enrollable && button("Enrol this face", () => desk.enrolOnly(picture, face.box), "small"),
    ),
    qualityAdvice(face.quality),
    rows.length > 0 && distanceChart(rows, face.threshold),
    !still &&
      desk.explains &&
      rows.length > 0 &&
      h("small.muted", "Freeze the picture to have a distance explained."),
  );
}
