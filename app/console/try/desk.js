// What the three modes share: the stage, the cards, the name, and the answer, which ends when its subject does.
import { sendPicture } from "../lib/api.js";
import { button, fill, h, labelled, refill } from "../lib/dom.js";
import { latestOnly } from "../lib/latest.js";
import { nameInput } from "../lib/names.js";
import { announce, emptyState, failure, notice, onRefusal, waiting } from "../lib/notices.js";
import { can } from "../lib/session.js";
import { explanation } from "./explanation.js";
import { showIdentities } from "./identify.js";
import { facesIn, followCamera } from "./live.js";
import { Stage } from "./stage.js";
import { noFace, qualityAdvice } from "./verdicts.js";

export class Desk {
  personInput = nameInput();
  result = h("div.stack.result");
  explained = h("div");
  explains = can("admin");
  mode;
  #asked = false;
  #nextAnswer;
  #nextExplanation;

  constructor(signal, tray, switchTo) {
    Object.assign(this, { tray, switchTo });
    this.#nextAnswer = latestOnly(signal, this.result);
    this.#nextExplanation = latestOnly(signal, this.explained);
    this.stage = new Stage(signal, (pictures) => {
      tray.replaceFresh(...pictures);
      this.look();
    });
    tray.replaceFresh();
    tray.onShow = (picture) => {
      this.stage.hold(picture);
      this.look();
    };
    this.personInput.oninput = () => this.#asked && this.look();
  }

  say(...content) {
    refill(this.result, content);
    this.#nextExplanation();
    const parts = [...this.result.querySelectorAll(".notice :is(strong, p)")];
    announce(parts.map((part) => part.textContent).join(". "));
  }

  /** Sends the fresh cards, or the camera's frame, under the typed name unless a card has its own. */
  async enrol() {
    const { stage, tray, personInput } = this;
    const personId = personInput.value;
    if (stage.isLive) tray.replaceFresh(await stage.frame());
    if (!tray.fresh.length)
      return this.say(notice("info", "No new photo to enrol", "Add one, or use a photo's own name field."));
    const cards = tray.fresh;
    for (const card of cards) card.input.value ||= personId;
    await Promise.all(cards.map((card) => card.enrol()));
    cards.find((card) => card.state === "open")?.element.scrollIntoView({ block: "nearest" });
  }

  /** Makes one face the only one that Enrol will send. */
  enrolOnly(picture, box) {
    for (const card of this.tray.fresh) card.reopen();
    const card = this.tray.pick(picture, box);
    [card.state, card.input.value] = ["fresh", ""];
    this.switchTo("enrol");
  }

  /** Runs `action(signal)` in place of the last answer. The signal fires when the picture, mode or name changes. */
  async attempt(doing, action, asked = true) {
    const signal = this.#nextAnswer();
    this.#asked = asked;
    this.#instead(doing && waiting(doing));
    try {
      await action(signal);
    } catch (error) {
      const retry = () => this.attempt(doing, action, asked);
      onRefusal(error, () => this.say(failure(error, retry)));
      if (error.isOutage && !asked) addEventListener("recovered", retry, { signal });
    }
  }

  /** It explains the threshold and verdict on screen, since /explain itself judges as /verify does. */
  explainButton(picture, personId, { box, threshold }, verdict) {
    if (!this.explains) return null;
    const explain = async () => {
      try {
        const options = { person_id: personId, box };
        const reply = await sendPicture("explain", picture, options, this.#nextExplanation());
        fill(this.explained, explanation({ ...reply, threshold }, verdict));
        this.explained.querySelector("h2").focus({ preventScroll: true });
      } catch (error) {
        onRefusal(error, () => fill(this.explained, failure(error, explain)));
      }
      this.explained.scrollIntoView({ block: "nearest" });
    };
    return labelled(`Explain the distance to ${personId}`, button("Explain", explain, "small"));
  }

  /** Starts afresh on whatever the stage shows. */
  look() {
    const { stage } = this;
    const naming = this.mode === "identify";
    const onFaces = (picture, faces) =>
      naming && faces.length ? showIdentities(this, picture, faces) : this.#showFound(picture, faces);
    const watch = async (signal) => {
      const onStale = () => this.#instead(waiting("The service is slow to answer…"));
      const onError = (error) => this.#instead(failure(error));
      if (stage.isLive) return followCamera({ stage, naming, signal, onFaces, onStale, onError });
      if (stage.still) return onFaces(stage.still, await facesIn(stage.still, naming, signal));
      const hint = "Add a photo or start the camera, and the answer appears here.";
      this.say(naming && emptyState("person", "Who is this?", hint));
    };
    return this.attempt(naming && "Looking for faces…", watch, false);
  }

  #instead(content) {
    this.stage.mark(null, []);
    this.say(content);
  }

  #showFound(picture, faces) {
    const { stage, tray } = this;
    // A photo's card tells how its enrolment goes, which may find a face that lies on its side.
    const carded = this.mode === "enrol" && !stage.isLive;
    const mark = ({ box, quality }, index) => ({
      box,
      tone: quality.acceptable ? "info" : "warn",
      ...(carded && faces.length > 1 && { number: index + 1, onPick: () => tray.pick(picture, box) }),
    });
    stage.mark(picture, faces.map(mark));
    const retry = !stage.isLive && (() => this.look());
    if (!carded) this.say(faces.length ? qualityAdvice(faces[0].quality) : noFace(picture, retry));
  }
}
