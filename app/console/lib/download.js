// Saving a reply as a file. A plain link would not carry the key.
import { h } from "./dom.js";
import { failure, onRefusal, report } from "./notices.js";

const HANDOVER_MS = 10_000;

/** Saves the blob that `fetchFile()` resolves to under `fileName`, or reports why not. */
export async function download(fileName, fetchFile) {
  try {
    const url = URL.createObjectURL(await fetchFile());
    h("a", { href: url, download: fileName }).click();
    setTimeout(() => URL.revokeObjectURL(url), HANDOVER_MS);
  } catch (error) {
    onRefusal(error, () => report(failure(error)));
  }
}
