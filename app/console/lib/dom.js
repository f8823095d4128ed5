// Building elements. Strings only ever become text nodes, so nobody's name is read as HTML.
const ICONS = {
  camera:
    "M3 8.5A1.5 1.5 0 0 1 4.5 7h2.7l1.6-2.5h6.4L16.8 7h2.7A1.5 1.5 0 0 1 21 8.5V18a1.5 1.5 0 0 1-1.5 1.5h-15A1.5 1.5 0 0 1 3 18zM15.5 13a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0",
  photo: "M4 4h16v16H4zM4 16l4.5-4.5L17 20M14 17l2.5-2.5L20 18M15 8.5h.01",
  face: "M3 8V5a2 2 0 0 1 2-2h3M16 3h3a2 2 0 0 1 2 2v3M21 16v3a2 2 0 0 1-2 2h-3M8 21H5a2 2 0 0 1-2-2v-3M9 9.5v1M15 9.5v1M9 15q3 2.5 6 0",
  person: "M16 8.5a4 4 0 1 1-8 0 4 4 0 0 1 8 0M4.5 20.5a7.8 7.8 0 0 1 15 0",
  plus: "M12 5v14M5 12h14",
  close: "M6 6l12 12M18 6 6 18",
  good: "M5 12.5l4.5 4.5L19 7.5",
  warn: "M12 6v8M12 18h.01",
  bad: "M7 7l10 10M17 7 7 17",
  info: "M12 11v7M12 6.5h.01",
};
let lastId = 0;

const isPresent = (value) => value !== null && value !== undefined && value !== false;
export const uniqueId = () => `id-${++lastId}`;

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return element;
}

function build(namespace, selector, content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS(namespace, tag);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const className of classes.filter(Boolean)) element.classList.add(className);
  for (const [name, value] of Object.entries(attributes).filter(([, given]) => isPresent(given))) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The Content-Security-Policy forbids style attributes, but not the style object.
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, content);
}

/** h("p.muted", { title: "optional attributes" }, "text", child, [more, children]) */
export const h = (selector, ...content) => build("http://www.w3.org/1999/xhtml", selector, content);
export const svg = (selector, ...content) => build("http://www.w3.org/2000/svg", selector, content);

export const icon = (name) =>
  svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));

/** A name may run right to left, and must not reorder the words around it. */
export const name = (personId) => h("bdi", personId);

export const heading = (title, lead) =>
  h("div.heading", h("h1", { tabindex: -1 }, title), lead && h("p.muted", lead));

export const link = (label, href, kind = "") => h(`a.${kind}`, { href }, label);

export const card = (title, lead, ...content) =>
  h("section.card.stack", h("div", h("h2", title), lead && h("p.muted", lead)), content);

/** A list's options, from their labels by value. */
export const options = (labels, chosen) =>
  Object.entries(labels).map(([value, label]) => h("option", { value, selected: value === chosen }, label));

export const actions = (...buttons) => h("div.actions", buttons);

/** Runs `action` once at a time. The control is not disabled meanwhile, which would drop the focus. */
async function whileBusy(control, action) {
  if (control.ariaBusy === "true") return;
  control.ariaBusy = "true";
  try {
    await action();
  } finally {
    control.ariaBusy = null;
  }
}

// The first click of a double click changes the page, so the second would press whatever came in its place.
addEventListener(
  "click",
  (event) => {
    if (event.detail < 2 || !event.target.closest("button, a, .pickable")) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

export function button(label, action, kind = "") {
  const control = h(`button.${kind}`, { type: "button", onclick: () => whileBusy(control, action) }, label);
  return control;
}

/** Gives a control a fuller name than its text, for those who do not see what lies beside it. */
export const labelled = (ariaLabel, control) => Object.assign(control, { ariaLabel });

export const submit = (label, kind = "primary") => h(`button.${kind}`, { type: "submit" }, label);

export function form(action, ...content) {
  const element = h("form.stack", content);
  element.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(element.querySelector("[type=submit]"), action);
  };
  return element;
}

export function field(label, control, help) {
  control.id = uniqueId();
  const note = help && h("small.muted", { id: uniqueId() }, help);
  if (note) control.setAttribute("aria-describedby", note.id);
  return h("div.field", h("label", { for: control.id }, label), control, note);
}

/** Replaces a region's content without leaving a keyboard user's focus nowhere. */
export function refill(region, ...children) {
  const hadFocus = region.contains(document.activeElement);
  fill(region, children);
  if (hadFocus && !region.contains(document.activeElement)) {
    region.tabIndex = -1;
    region.focus({ preventScroll: true });
  }
}
