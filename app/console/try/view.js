// Try: identify, enrol and verify, from a photo or the camera.
import { onCollection } from "../lib/api.js";
import { actions, button, field, fill, form, h, heading, submit } from "../lib/dom.js";
import { loaded } from "../lib/loading.js";
import { notice } from "../lib/notices.js";
import { note } from "../lib/place.js";
import { can } from "../lib/session.js";
import { Desk } from "./desk.js";
import { checkLiveness } from "./liveness.js";
import { Tray, trays } from "./tray.js";
import { verify } from "./verify.js";

const MODES = {
  identify: { label: "Identify", needs: "match" },
  enrol: {
    label: "Enrol",
    needs: "enroll",
    help: "A name or a staff number, for the new photos. Three of a person are a good start.",
    ask: (desk) => desk.enrol(),
  },
  verify: {
    label: "Verify",
    needs: "match",
    help: "Checks the largest face against this one person.",
    ask: verify,
  },
};
const FIRST_STEPS =
  "Add photos of one person or start the camera, type a name and press Enrol. Then identify them in another photo.";
const STORED = "No photo is stored unless you enrol it";

/** Only an admin key can tell whether the collection keeps near misses. */
const whatIsStored = (mayKeepMisses) =>
  mayKeepMisses ? `${STORED}, but the history may keep the face of a near miss.` : `${STORED}.`;

export function tryView(viewSignal, place) {
  const title = heading("Try it", can("admin") ? "\u00a0" : whatIsStored(true));
  const [banner, question] = [h("div"), h("div")];
  const tray = trays.get(place.collection) ?? new Tray(place.collection);
  const desk = new Desk(viewSignal, tray, pickedMode);
  const allowed = Object.keys(MODES).filter((mode) => can(MODES[mode].needs));
  const radios = {};
  let picked = allowed.includes(place.mode);
  let rechecked = false;

  function setMode(mode) {
    const { label, help, ask } = MODES[mode];
    radios[mode].checked = true;
    const liveness = mode !== "enrol" && button("Check liveness", () => checkLiveness(desk));
    const buttons = actions(ask && submit(label), liveness);
    fill(question, ask ? form(() => ask(desk), field("Name", desk.personInput, help), buttons) : buttons);
    desk.mode = tray.element.dataset.mode = mode;
    // Whoever is identified next need not be the last person named.
    if (!ask) desk.personInput.value = "";
    desk.look();
  }

  function pickedMode(mode) {
    picked = true;
    setMode(mode);
    note({ mode, name: desk.personInput.value });
    radios[mode].focus();
  }

  const choices = allowed.map((mode) => {
    radios[mode] = h("input.visually-hidden", { type: "radio", name: "mode" });
    radios[mode].onchange = () => pickedMode(mode);
    return h("label", radios[mode], MODES[mode].label);
  });

  async function greet(signal) {
    const collection = await onCollection("GET", "", { signal });
    desk.explains = collection.profile !== "neural"; // which has no cells to split a distance among
    fill(title.lastChild, whatIsStored(collection.keep_faces && collection.keep_misses_hours > 0));
    fill(banner, collection.person_count === 0 && notice("info", "Nobody is enrolled yet", FIRST_STEPS));
    if (!picked && collection.person_count === 0) setMode("enrol");
    picked = true;
    if (!rechecked) await tray.inTurn(() => tray.recheck());
    rechecked = true;
  }

  desk.personInput.value = place.name ?? "";
  desk.personInput.onchange = () => viewSignal.aborted || note({ name: desk.personInput.value });
  setMode(picked ? place.mode : "identify");

  const modes = h("div.segments", { role: "radiogroup", "aria-label": "What to do" }, choices);
  const panel = h(
    "section.card.stack",
    { "aria-label": "Result" },
    modes,
    question,
    desk.result,
    tray.element,
  );
  return [
    title,
    can("admin") && loaded(viewSignal, banner, greet, null).element,
    h("div.workbench", desk.stage.element, panel),
    desk.explained,
  ];
}
