// Try: identify, enrol and verify, from a photo or the camera.
import { onCollection } from "../lib/api.js";
import { field, fill, form, h, heading, submit } from "../lib/dom.js";
import { notice, reporting } from "../lib/notices.js";
import { can } from "../lib/session.js";
import { Desk } from "./desk.js";
import { enrol } from "./enrol.js";
import { verify } from "./verify.js";

const MODES = {
  identify: { label: "Identify", needs: "match" },
  enrol: {
    label: "Enrol",
    needs: "enroll",
    help: "A name or a staff number. Use it again to add more photos.",
    ask: (desk, picture, personId) => enrol(desk, picture, { person_id: personId }),
  },
  verify: {
    label: "Verify",
    needs: "match",
    help: "Checks the largest face against this one person.",
    ask: verify,
  },
};
const FIRST_STEPS = [
  "Add a photo of one face, or start the camera",
  "Type a name and press Enrol",
  "Identify them in another photo",
];

const welcome = () =>
  h(
    "section.welcome",
    h("h2", "Nobody is enrolled yet"),
    h(
      "ol",
      FIRST_STEPS.map((step) => h("li", step)),
    ),
  );

export function tryView(signal) {
  const banner = h("div");
  const question = h("div");
  const desk = new Desk(signal, { switchTo: pickedMode, onEnrolled: () => fill(banner) });
  const radios = {};
  let picked = false;

  function setMode(mode) {
    const { label, help, ask } = MODES[mode];
    const send = () =>
      desk.attempt(async () => {
        const picture = await desk.stage.picture();
        if (picture) await ask(desk, picture, desk.personInput.value);
        else desk.say(notice("info", "Add a picture first", "Choose a photo or start the camera."));
      });
    radios[mode].checked = true;
    fill(question, ask && form(send, field("Name", desk.personInput, help), submit(label)));
    desk.naming = !ask;
    desk.look();
  }

  function pickedMode(mode) {
    picked = true;
    setMode(mode);
    radios[mode].focus();
  }

  const choices = Object.entries(MODES)
    .filter(([, { needs }]) => can(needs))
    .map(([mode, { label }]) => {
      radios[mode] = h("input.visually-hidden", {
        type: "radio",
        name: "mode",
        onchange: () => pickedMode(mode),
      });
      return h("label", radios[mode], label);
    });

  const greet = reporting(banner, async () => {
    const collection = await onCollection("GET", "", { signal });
    desk.keepsFaces = collection.keep_faces;
    if (collection.person_count > 0) return;
    fill(banner, welcome());
    if (!picked) setMode("enrol");
  });
  setMode("identify");
  if (can("admin")) greet();

  const modes = h("div.segments", { role: "radiogroup", "aria-label": "What to do" }, choices);
  return [
    heading("Try it", "Nothing is stored unless you enrol it."),
    banner,
    h(
      "div.workbench",
      desk.stage.element,
      h("section.card.stack", { "aria-label": "Result" }, modes, question, desk.preview, desk.result),
    ),
    desk.explained,
  ];
}
