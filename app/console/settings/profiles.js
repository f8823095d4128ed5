// The profiles that this service offers, as its schema lists them.
import { request } from "../lib/api.js";
import { h } from "../lib/dom.js";

const NOTES = {
  robust: "recommended",
  classic: "the same numbers as OpenCV",
  neural: "for changing light; needs a model",
};

/** A network has no grid of cells among which to split a distance. */
export const canExplain = (profile) => profile !== "neural";

export async function profileNames(signal) {
  const { schemas } = (await request("GET", "openapi.json", { signal })).components;
  const { profile } = schemas.Collection.properties;
  return (profile.$ref ? schemas[profile.$ref.split("/").at(-1)] : profile).enum;
}

export const profileOptions = (names, chosen) =>
  names.map((name) =>
    h("option", { value: name, selected: name === chosen }, name, name in NOTES && ` (${NOTES[name]})`),
  );
