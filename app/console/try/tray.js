// A collection's cards. They last until the page is reloaded, so Undo is still there after a look elsewhere.
import { inCollection, nullOn, personPath } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { can } from "../lib/session.js";
import { Card } from "./card.js";

export const trays = new Map();

export class Tray {
  element = h("ol.stack", { "aria-label": "Photos" });
  cards = new Set();
  /** The people whom these cards created, and who go again with their last photo. */
  created = new Set();
  #queue = Promise.resolve();
  #numbered = 0;

  constructor(collection) {
    this.collection = collection;
    trays.set(collection, this);
  }

  /** The cards that have been neither sent nor set aside. */
  get fresh() {
    return [...this.cards].filter((card) => card.state === "fresh");
  }

  add(...pictures) {
    const cards = pictures.map((picture) => new Card(this, picture, ++this.#numbered));
    for (const card of cards) this.cards.add(card);
    this.element.prepend(...cards.map((card) => card.element));
    return cards;
  }

  replaceFresh(...pictures) {
    for (const card of this.fresh) card.remove();
    this.add(...pictures);
  }

  /** Gives a face to the picture's card, or to a new one if that is stored. Returns the card. */
  pick(picture, box) {
    const free = (card) => card.picture === picture && ["fresh", "open"].includes(card.state);
    const card = [...this.cards].find(free) ?? this.add(picture)[0];
    card.pick(box);
    return card;
  }

  /** Runs one job at a time, so that the service checks each photo against those before it. */
  inTurn(job) {
    return (this.#queue = this.#queue.then(job, job));
  }

  /** The user may be in another collection by the time that a job has its turn. */
  #request(method, path, etag) {
    return inCollection(method, path, { etag, query: { collection: this.collection } });
  }

  person(personId) {
    return this.#request("GET", personPath(personId)).catch(nullOn("person_not_found"));
  }

  async erase(personId, sampleId) {
    await this.#request("DELETE", `samples/${sampleId}`).catch(nullOn("sample_not_found"));
    try {
      const person = this.created.has(personId) && (await this.person(personId));
      if (person?.sample_count === 0 && !Object.keys(person.metadata).length)
        await this.#request("DELETE", personPath(personId), person.etag);
    } finally {
      for (const card of this.cards) if (card.sample?.sample_id === sampleId) card.reopen("Undone.");
    }
  }

  /** Brings the stored cards up to date with what has been done on other pages. */
  async recheck() {
    const stored = [...this.cards].filter((card) => card.sample && can("admin"));
    for (const [personId, cards] of Map.groupBy(stored, (card) => card.input.value)) {
      const held = (await this.person(personId))?.samples.map((sample) => sample.sample_id);
      for (const card of cards)
        if (!held?.includes(card.sample.sample_id)) card.reopen("No longer stored under this name.");
    }
  }
}
