// The service's refusal to enrol a photo, as a question whose answers change that photo's card alone.
import { button, name } from "../lib/dom.js";
import { failure, notice } from "../lib/notices.js";
import { can } from "../lib/session.js";
import { inWords, WAIVERS } from "../lib/wording.js";
import { cutOut } from "./pictures.js";
import { noFace } from "./verdicts.js";

export function question(card, error) {
  const { code, boxes, sample, reasons, person_id: owner } = error.problem;
  const personId = card.input.value;
  const answer = (label, settle) =>
    button(
      label,
      () => {
        settle();
        return card.enrol();
      },
      "small",
    );

  if (code === "no_face") return noFace(card.picture, () => card.enrol());
  if (code === "multiple_faces") {
    const face = (box, index) =>
      answer([cutOut(card.picture, box), `Face ${index + 1}`], () => card.pick(box));
    return notice("warn", ["Which face is ", name(personId), "?"], null, boxes.map(face));
  }
  if (code === "other_face_stored") {
    const erase = () => card.tray.erase(personId, sample.sample_id);
    const replace = button("Erase it, and enrol this face", () => card.enrol(erase), "small");
    const title = [name(personId), " has another face from this photo"];
    return notice("warn", title, cutOut(card.picture, sample.box), can("admin") && replace);
  }
  if (!(code in WAIVERS)) return failure(error, () => card.enrol());

  function toOwner() {
    card.input.value = owner;
    // That it is one person says nothing about whether it is another.
    card.waived = card.waived.filter((check) => check === "low_quality");
  }
  const [title, detail] = inWords(error);
  const waivable = can("admin") && !card.waived.includes(code) && !reasons?.includes("featureless");
  return notice(
    "warn",
    [title, owner && [" as ", name(owner)]],
    [detail, !can("admin") && !reasons && " Ask an administrator."],
    owner && answer(["Add the photo to ", name(owner)], toOwner),
    waivable && answer(WAIVERS[code], () => card.waived.push(code)),
  );
}
