// Fields that follow what is stored until the user edits them, and then keep what was typed.
import { field, fill, h } from "./dom.js";

export class Draft {
  #stored;
  #news = h("div", { role: "status" });

  constructor(label, control, help) {
    this.control = control;
    this.#stored = control.value;
    this.element = field(label, control, help);
    control.after(this.#news);
  }

  get edited() {
    return this.control.value !== this.#stored;
  }

  /** Takes in the stored value. If it is new and the field is edited, it is shown under the field. */
  show(value) {
    const text = String(value ?? "");
    if (!this.edited || text === this.control.value) return this.reset(text);
    if (text !== this.#stored)
      fill(this.#news, h("small.outcome.warn", `Changed meanwhile to: ${text || "nothing"}`));
    this.#stored = text;
  }

  reset(text = this.#stored) {
    this.control.value = text;
    this.#stored = this.control.value;
    fill(this.#news);
  }
}

/** The values of those `drafts` that are edited, under the same keys. */
export const edits = (drafts) =>
  Object.fromEntries(
    Object.entries(drafts)
      .filter(([, draft]) => draft.edited && !draft.control.matches(":disabled"))
      .map(([key, { control }]) => [key, control.type === "number" ? control.valueAsNumber : control.value]),
  );
