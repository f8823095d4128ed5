// Turning the pages of a list. The API pages forwards only, so the address keeps the cursor of each page so far.
import { button, fill, h } from "./dom.js";
import { number } from "./format.js";
import { here, note } from "./place.js";

const SEPARATOR = "*";
const trail = () => here().pages?.split(SEPARATOR) ?? [];

/** `onTurned` runs once the address names another page. Returns { element, load }. */
export function pager(size, onTurned) {
  let nextCursor = null;
  const turnTo = (cursors) => {
    note({ pages: cursors.join(SEPARATOR) }, { step: true });
    return onTurned();
  };
  let shown = [];
  const previous = button("Previous", () => turnTo(shown.slice(0, -1)));
  const next = button("Next", () => turnTo([...shown, nextCursor]));
  const range = h("span.muted");
  const element = h("nav.pager", { "aria-label": "Pages" }, previous, range, next);

  /** Resolves to the items of the page in the address. `fetchPage` takes { limit, cursor }. */
  async function load(fetchPage) {
    const cursors = trail();
    const page = await fetchPage({ limit: size, cursor: cursors.at(-1) ?? "" });
    if (!page.items.length && cursors.length) {
      // The page's last item has been erased.
      note({ pages: cursors.slice(0, -1).join(SEPARATOR) });
      return load(fetchPage);
    }
    [shown, nextCursor] = [cursors, page.next_cursor];
    const before = cursors.length * size;
    fill(range, `${number(before + 1)} to ${number(before + page.items.length)}`);
    previous.disabled = !cursors.length;
    next.disabled = nextCursor === null;
    element.hidden = previous.disabled && next.disabled;
    return page.items;
  }

  return { element, load };
}
