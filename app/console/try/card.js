// One photo on its way into the gallery, with its own face, name, state and Undo.
import { ApiError, sendPicture } from "../lib/api.js";
import { refreshingAfter } from "../lib/changes.js";
import { button, fill, form, h, icon, labelled, name, refill, submit } from "../lib/dom.js";
import { nameInput, personLink } from "../lib/names.js";
import { announce, failure, notice, onRefusal, report, waiting } from "../lib/notices.js";
import { can } from "../lib/session.js";
import { question } from "./doubts.js";
import { cutOut, sameFace } from "./pictures.js";

export class Card {
  /** "fresh" waits for the view's Enrol button, and "open" for the card's own. Then "busy" and "stored". */
  state;
  sample = null;
  /** The face that the user has picked, and the checks that they have overruled for it under this name. */
  box = null;
  waived = [];
  input = nameInput({ "aria-label": "Whose face", placeholder: "Whose face?" });
  #form = form(() => this.enrol(), h("div.beside", this.input, submit("Enrol this one", "")));
  #status = h("div");
  #body = h("div.stack");
  #face = button("", () => this.tray.onShow(this.picture), "link");
  #remove = button(icon("close"), () => this.remove(), "square.quiet");

  constructor(tray, picture, number) {
    Object.assign(this, { tray, picture, title: `Photo ${number}` });
    this.element = h(
      "li.photo",
      { "aria-label": this.title },
      labelled(`Show photo ${number}`, fill(this.#face, cutOut(picture))),
      h("span.muted.clipped", this.title, picture.blob.name && [" · ", name(picture.blob.name)]),
      labelled(`Skip photo ${number}`, this.#remove),
      this.#body,
    );
    this.input.addEventListener("input", () => this.#forgetAnswers());
    this.#show("fresh");
  }

  #show(state, ...content) {
    this.state = state;
    this.#remove.hidden = ["busy", "stored"].includes(state);
    refill(this.#body, fill(this.#status, content), !this.#remove.hidden && this.#form);
  }

  #forgetAnswers() {
    this.waived = [];
    refill(this.#status);
  }

  remove() {
    this.tray.cards.delete(this);
    this.element.remove();
  }

  reopen(why) {
    [this.sample, this.waived] = [null, []];
    this.#show("open", notice("info", "Not stored", why));
  }

  pick(box) {
    this.box = box;
    this.#forgetAnswers();
    fill(this.#face, cutOut(this.picture, box));
  }

  /** `first` is done in the same turn, before the photo is sent. */
  async enrol(first = () => {}) {
    this.#show("busy", waiting("Enrolling…"));
    try {
      await refreshingAfter(this.tray.inTurn(() => this.#store(first)));
    } catch (error) {
      onRefusal(error, () => this.#show("open", question(this, error)));
    }
    announce(`${this.title}: ${this.#status.textContent}`);
    if (this.element.isConnected) this.#status.scrollIntoView({ block: "nearest" });
    else if (this.state !== "busy")
      report(notice(this.sample ? "good" : "warn", `${this.title} is ${this.sample ? "" : "not "}stored`));
  }

  async #store(first) {
    const { tray, picture, box, input } = this;
    if (!tray.cards.has(this)) return;
    await first();
    const options = { collection: tray.collection, box };
    // Of two unequal faces the service would take the larger, which may not be the one that is meant.
    const boxes = box ? [] : (await sendPicture("detect", picture, options)).faces.map((face) => face.box);
    if (boxes.length > 1) throw new ApiError({ code: "multiple_faces", boxes });
    const isNew = can("admin") && !(await tray.person(input.value));
    const force = this.waived.join();
    const reply = await sendPicture("enroll", picture, { ...options, person_id: input.value, force });
    const [sample] = reply.samples;
    // The service knows a photo by its bytes, whichever face is picked.
    if (!sample.created && box && sample.box && !sameFace(box, sample.box))
      throw new ApiError({ code: "other_face_stored", sample });
    [input.value, this.sample] = [reply.person_id, sample];
    if (isNew) tray.created.add(reply.person_id);
    fill(this.#face, cutOut(picture, !picture.cropped && sample.box ? sample.box : null));
    this.#showStored();
  }

  #showStored(trouble) {
    const personId = this.input.value;
    const who = can("admin") ? personLink(personId) : name(personId);
    const undo = can("admin") && button("Undo", () => this.#undo(personId), "small");
    const words = this.sample.created
      ? notice("good", ["Enrolled ", who], this.waived.length > 0 && "Stored in spite of a check.", undo)
      : notice("info", [who, " already has this photo"]);
    this.#show("stored", words, trouble);
  }

  async #undo(personId) {
    const { tray, sample } = this;
    this.#show("busy", waiting("Undoing…"));
    try {
      await refreshingAfter(tray.inTurn(() => tray.erase(personId, sample.sample_id)));
    } catch (error) {
      onRefusal(error, () => (this.sample ? this.#showStored(failure(error)) : report(failure(error))));
    }
  }
}
