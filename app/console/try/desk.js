// What the three modes share: the stage, the result, the explanation, and which question is the latest.
import { sendPicture } from "../lib/api.js";
import { button, fill, h, refill } from "../lib/dom.js";
import { latestOnly } from "../lib/latest.js";
import { announce, emptyState, failure, notice, onRefusal, reporting, waiting } from "../lib/notices.js";
import { can } from "../lib/session.js";
import { explanation } from "./explanation.js";
import { showIdentities } from "./identify.js";
import { facesIn, followCamera } from "./live.js";
import { Stage } from "./stage.js";
import { qualityAdvice } from "./verdicts.js";

const spoken = (region) =>
  [...region.querySelectorAll(".notice :is(strong, p)")].map((part) => part.textContent).join(". ");

export class Desk {
  personInput = h("input", {
    required: true,
    autocomplete: "off",
    autocapitalize: "off",
    spellcheck: "false",
  });
  /** What the picture is like before anything is asked about it. */
  preview = h("div");
  result = h("div.stack.result");
  explained = h("div");
  keepsFaces = true;
  naming = false;
  #nextLook;
  #nextExplanation;

  constructor(signal, { switchTo, onEnrolled }) {
    Object.assign(this, { switchTo, onEnrolled });
    /** A signal for an enrolment or a verification, which a new picture or mode makes stale. */
    this.question = latestOnly(signal);
    this.#nextLook = latestOnly(signal);
    this.#nextExplanation = latestOnly(signal);
    this.stage = new Stage(signal, () => this.look());
  }

  say(...content) {
    refill(this.result, content);
    this.#nextExplanation();
    fill(this.explained);
    if (!this.stage.isLive) this.#stopLooking();
    announce(spoken(this.result));
  }

  /** Starts afresh on whatever the stage shows. */
  async look() {
    const signal = this.#nextLook();
    const { stage, naming } = this;
    this.question();
    this.#nextExplanation();
    [this.preview, this.explained].forEach((region) => refill(region));
    stage.mark(null, []);
    announce(""); // or the same answer for a new picture would not be read out
    const picture = stage.isLive ? null : await stage.picture();
    const idle = !stage.isLive && !picture;
    const hint = emptyState(
      "person",
      "Who is this?",
      "Add a photo or start the camera, and the answer appears here.",
    );
    refill(this.result, naming && (idle ? hint : waiting("Looking for faces…")));
    if (idle || signal.aborted) return;

    const onFaces = (seen, faces) =>
      naming && faces.length ? showIdentities(this, seen, faces) : this.#showFound(seen, faces);
    const onError = (error) => {
      stage.mark(null, []);
      fill(naming ? this.result : this.preview, failure(error));
    };
    if (stage.isLive) return followCamera({ stage, naming, signal, onFaces, onError });
    await facesIn(picture, naming, signal).then(
      (faces) => onFaces(picture, faces),
      (error) => onRefusal(error, onError),
    );
  }

  /** Stops the camera on this frame. */
  async hold(picture) {
    if (!this.stage.isLive) return;
    this.#stopLooking();
    await this.stage.hold(picture);
  }

  async attempt(action) {
    try {
      await action();
    } catch (error) {
      onRefusal(error, () => this.say(error.code === "no_face" ? this.#noFace() : failure(error)));
    }
  }

  explainButton(picture, personId, box) {
    if (!can("admin")) return null;
    const explain = reporting(this.explained, async () => {
      const reply = await sendPicture(
        "explain",
        picture,
        { person_id: personId, box },
        this.#nextExplanation(),
      );
      fill(this.explained, explanation(reply)).querySelector("h2").focus({ preventScroll: true });
      this.explained.scrollIntoView({ block: "nearest" });
    });
    return Object.assign(button("Explain", explain, "small"), {
      ariaLabel: `Explain the distance to ${personId}`,
    });
  }

  #stopLooking() {
    this.#nextLook();
    fill(this.preview);
  }

  #showFound(picture, faces) {
    this.stage.mark(
      picture,
      faces.map(({ box, quality }) => ({ box, tone: quality.acceptable ? "info" : "warn" })),
    );
    const words = faces.length ? qualityAdvice(faces[0].quality) : this.#noFace();
    if (this.naming) return this.say(words);
    fill(this.preview, words);
    announce(spoken(this.preview));
  }

  #noFace() {
    const asCrop = async () => {
      (await this.stage.picture()).cropped = true;
      await this.look();
    };
    const advice = "Face the camera, upright and in even light, and come closer.";
    return notice(
      "info",
      "No face found",
      advice,
      !this.stage.isLive && button("The photo is already a face crop", asCrop, "small"),
    );
  }
}
