// Try: identify, enrol and verify, from a photo or the camera.
import { onCollection } from "../lib/api.js";
import { field, fill, form, h, heading, submit } from "../lib/dom.js";
import { loaded } from "../lib/loading.js";
import { note } from "../lib/place.js";
import { can } from "../lib/session.js";
import { canExplain } from "../settings/profiles.js";
import { Desk } from "./desk.js";
import { enrol } from "./enrol.js";
import { verify } from "./verify.js";

const MODES = {
  identify: { label: "Identify", needs: "match" },
  enrol: {
    label: "Enrol",
    needs: "enroll",
    help: "A name or a staff number. Use it again to add more photos.",
    ask: enrol,
  },
  verify: {
    label: "Verify",
    needs: "match",
    help: "Checks the largest face against this one person.",
    ask: verify,
  },
};
const FIRST_STEPS = [
  "Add photos of one person, or start the camera",
  "Type a name and press Enrol",
  "Identify them in another photo",
];

const STORED = "No photo is stored unless you enrol it";

/** Only an admin key can tell whether the collection keeps near misses. */
const whatIsStored = (mayKeepMisses) =>
  mayKeepMisses ? `${STORED}, but the history may keep the face of a near miss.` : `${STORED}.`;

const welcome = () =>
  h(
    "section.welcome",
    h("h2", "Nobody is enrolled yet"),
    h(
      "ol",
      FIRST_STEPS.map((step) => h("li", step)),
    ),
  );

export function tryView(viewSignal, place) {
  const title = heading("Try it", can("admin") ? "\u00a0" : whatIsStored(true));
  const banner = h("div");
  const question = h("div");
  const desk = new Desk(viewSignal, pickedMode);
  const allowed = Object.keys(MODES).filter((mode) => can(MODES[mode].needs));
  const radios = {};
  let picked = allowed.includes(place.mode);

  function setMode(mode) {
    const { label, help, ask } = MODES[mode];
    radios[mode].checked = true;
    fill(question, ask && form(() => desk.ask(ask), field("Name", desk.personInput, help), submit(label)));
    desk.naming = !ask;
    // Whoever is identified next need not be the last person named.
    if (desk.naming) desk.personInput.value = "";
    desk.restart();
  }

  function pickedMode(mode) {
    picked = true;
    setMode(mode);
    note({ mode, name: desk.personInput.value });
    radios[mode].focus();
  }

  const choices = allowed.map((mode) => {
    radios[mode] = h("input.visually-hidden", {
      type: "radio",
      name: "mode",
      onchange: () => pickedMode(mode),
    });
    return h("label", radios[mode], MODES[mode].label);
  });

  async function greet(signal) {
    const collection = await onCollection("GET", "", { signal });
    desk.keepsFaces = collection.keep_faces;
    desk.explains = canExplain(collection.profile);
    fill(title.lastChild, whatIsStored(collection.keep_faces && collection.keep_misses_hours > 0));
    fill(banner, collection.person_count === 0 && welcome());
    if (!picked && collection.person_count === 0) setMode("enrol");
    picked = true;
  }

  desk.personInput.value = place.name ?? "";
  desk.personInput.onchange = () => viewSignal.aborted || note({ name: desk.personInput.value });
  setMode(picked ? place.mode : "identify");

  const modes = h("div.segments", { role: "radiogroup", "aria-label": "What to do" }, choices);
  const answers = [desk.preview, desk.result, desk.receipt];
  return [
    title,
    can("admin") && loaded(viewSignal, banner, greet, null).element,
    h(
      "div.workbench",
      desk.stage.element,
      h("section.card.stack", { "aria-label": "Result" }, modes, question, answers),
    ),
    desk.explained,
  ];
}
