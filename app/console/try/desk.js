// What the three modes share: the stage, the name, and the answers, which end when either of those changes.
import { sendPicture } from "../lib/api.js";
import { button, fill, h, labelled, refill } from "../lib/dom.js";
import { latestOnly } from "../lib/latest.js";
import { announce, emptyState, failure, notice, onRefusal, waiting } from "../lib/notices.js";
import { can } from "../lib/session.js";
import { inWords } from "../lib/wording.js";
import { explanation } from "./explanation.js";
import { showIdentities } from "./identify.js";
import { facesIn, followCamera } from "./live.js";
import { Stage } from "./stage.js";
import { qualityAdvice } from "./verdicts.js";

const spoken = (...regions) =>
  regions
    .flatMap((region) => [...region.querySelectorAll(".notice :is(strong, p)")])
    .map((part) => part.textContent)
    .join(". ");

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
  /** What an enrolment has stored. It outlasts a change of name, which may be why the user wants it undone. */
  receipt = h("div.stack");
  explained = h("div");
  keepsFaces = true;
  explains = can("admin");
  naming = false;
  #asked = false;
  #nextLook;
  #nextQuestion;
  #nextExplanation;

  constructor(signal, switchTo) {
    this.switchTo = switchTo;
    this.#nextLook = latestOnly(signal, this.preview);
    this.#nextQuestion = latestOnly(signal, this.result);
    this.#nextExplanation = latestOnly(signal, this.explained);
    this.stage = new Stage(signal, () => this.restart());
    this.personInput.oninput = () => this.#asked && this.#look();
  }

  /** Starts afresh on whatever the stage shows. */
  restart() {
    refill(this.receipt);
    return this.#look();
  }

  say(...content) {
    refill(this.result, content);
    this.#nextExplanation();
    if (!this.stage.isLive) this.#nextLook();
    announce(spoken(this.result, this.receipt));
  }

  /** Puts the typed name and the stage's pictures to `question(desk, { personId, pictures, picture })`. */
  async ask(question) {
    const personId = this.personInput.value;
    const [pictures, picture] = [await this.stage.pictures(), await this.stage.picture()];
    if (picture) return question(this, { personId, pictures, picture });
    this.say(notice("info", "Add a picture first", "Choose a photo or start the camera."));
  }

  /** Runs `action(signal)` in place of the last answer. The signal fires when the picture, mode or name changes. */
  async attempt(doing, action) {
    const signal = this.#nextQuestion();
    this.#asked = true;
    this.stage.mark(null, []);
    this.say(waiting(doing));
    try {
      await action(signal);
    } catch (error) {
      const retry = () => this.attempt(doing, action);
      onRefusal(error, () => this.say(error.code === "no_face" ? this.noFace() : failure(error, retry)));
    }
  }

  /** Puts in view the picture that an answer is about, which stops the camera on its frame. */
  async hold(picture, signal) {
    signal.throwIfAborted();
    this.#nextLook();
    await this.stage.hold(picture);
    signal.throwIfAborted();
  }

  /** The id under which a reply's stored face can be fetched, or null. */
  faceOf({ sample_id: sampleId }) {
    return can("admin") && this.keepsFaces ? sampleId : null;
  }

  explainButton(picture, personId, box) {
    if (!this.explains) return null;
    const explain = async () => {
      try {
        const reply = await sendPicture(
          "explain",
          picture,
          { person_id: personId, box },
          this.#nextExplanation(),
        );
        fill(this.explained, explanation(reply, this.faceOf(reply)));
        this.explained.querySelector("h2").focus({ preventScroll: true });
      } catch (error) {
        onRefusal(error, () => fill(this.explained, failure(error, explain)));
      }
      this.explained.scrollIntoView({ block: "nearest" });
    };
    return labelled(`Explain the distance to ${personId}`, button("Explain", explain, "small"));
  }

  /** `onCropped` runs if the user says that the picture in view is a face already. */
  noFace(onCropped = () => this.#look(), ...buttons) {
    const asCrop = async () => {
      (await this.stage.picture()).cropped = true;
      await onCropped();
    };
    const offer = !this.stage.isLive && button("The photo is already a face crop", asCrop, "small");
    return notice("info", ...inWords({ code: "no_face" }), offer, ...buttons);
  }

  async #look() {
    const signal = this.#nextLook();
    const { stage, naming } = this;
    this.#asked = false;
    this.#nextQuestion();
    this.#nextExplanation();
    announce(""); // or the same answer for a new picture would not be read out
    const showInstead = (content) => {
      stage.mark(null, []);
      refill(naming ? this.result : this.preview, content);
    };
    const picture = stage.isLive ? null : await stage.picture();
    if (signal.aborted) return;
    if (!stage.isLive && !picture) {
      const hint = "Add a photo or start the camera, and the answer appears here.";
      return showInstead(naming && emptyState("person", "Who is this?", hint));
    }
    showInstead(naming && waiting("Looking for faces…"));

    const onFaces = (seen, faces) =>
      naming && faces.length ? showIdentities(this, seen, faces) : this.#showFound(seen, faces);
    if (stage.isLive) {
      const onStale = () => showInstead(waiting("The service is slow to answer…"));
      return followCamera({
        stage,
        naming,
        signal,
        onFaces,
        onStale,
        onError: (error) => showInstead(failure(error)),
      });
    }
    try {
      onFaces(picture, await facesIn(picture, naming, signal));
    } catch (error) {
      const again = () => this.#look();
      onRefusal(error, () => showInstead(failure(error, again)));
      if (error.isOutage) addEventListener("recovered", again, { signal });
    }
  }

  #showFound(picture, faces) {
    this.stage.mark(
      picture,
      faces.map(({ box, quality }) => ({ box, tone: quality.acceptable ? "info" : "warn" })),
    );
    const words = faces.length ? qualityAdvice(faces[0].quality) : this.noFace();
    if (this.naming) return this.say(words);
    fill(this.preview, words);
    if (words) announce(spoken(this.preview));
  }
}
