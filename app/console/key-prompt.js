import { field, form, h, heading, submit } from "./lib/dom.js";
import { notice } from "./lib/notices.js";
import { keepKey } from "./lib/session.js";

export function keyPrompt(refused, onKey) {
  const input = h("input", { type: "password", required: true, "data-focus": true, autocomplete: "off" });
  const useKey = () => {
    keepKey(input.value.trim());
    return onKey();
  };
  return h(
    "section.card.stack.key-prompt",
    heading("Enter an API key", "It is kept in this tab only, until you close it."),
    refused && notice("bad", "That key was refused", "It is unknown or revoked."),
    form(useKey, field("API key", input), submit("Continue")),
    h("p.muted", "No key yet? Make one on the server:"),
    h("code", "lbph keys create --role admin"),
  );
}
