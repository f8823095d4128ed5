// The boxes and labels that lie over a picture. Picking by keyboard goes through the result's own buttons.
import { fill, h, name } from "../lib/dom.js";
import { share } from "../lib/format.js";

// A box that ends lower than this has no room for a label beneath it.
const LOW = 0.88;

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

function drawn(picture, { box, number, label, tone, onPick }) {
  const left = picture.mirrored ? picture.width - box.x - box.width : box.x;
  const style = {
    left: share(left, picture.width),
    top: share(box.y, picture.height),
    width: share(box.width, picture.width),
    height: share(box.height, picture.height),
  };
  const classes = [tone, onPick && "pickable", box.y + box.height > LOW * picture.height && "low"];
  return h(
    `div.box.${classes.filter(Boolean).join(".")}`,
    { style, onclick: onPick || null },
    Boolean(number || label) && h("span", number && h("b", number), label && name(label)),
  );
}

export class Boxes {
  element = h("div.boxes", { "aria-hidden": "true" });

  constructor() {
    new ResizeObserver(() => this.#arrange()).observe(this.element);
  }

  /** Each mark is { box, tone }, and may have `label`, `onPick` and, among several, `number`. */
  draw(picture, marks) {
    fill(this.element, picture?.width ? marks.map((mark) => drawn(picture, mark)) : []);
    this.#arrange();
  }

  /** Moves labels in from the picture's edges, and falls back on numbers if any two then collide. */
  #arrange() {
    const labels = [...this.element.querySelectorAll("span")];
    const reset = () => labels.forEach((label) => (label.style.marginLeft = null));
    this.element.classList.remove("crowded");
    reset();
    const frame = this.element.getBoundingClientRect();
    const places = labels.map((label) => {
      const { left, right } = label.getBoundingClientRect();
      label.style.marginLeft = `${Math.max(0, frame.left - left) - Math.max(0, right - frame.right)}px`;
      return label.getBoundingClientRect();
    });
    if (!places.some((place, index) => places.slice(0, index).some((other) => overlap(place, other)))) return;
    this.element.classList.add("crowded");
    reset();
  }
}
