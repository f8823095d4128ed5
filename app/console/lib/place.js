// Where the user is, kept in the address so that Back, Forward, a reload and a bookmark all lead there.
// A place is { view, collection } and whatever else its view needs: #people?collection=door&q=ann.
export const DEFAULT_COLLECTION = "default";
export const COLLECTION_NAME = /^[A-Za-z0-9][\w.\-]{0,63}$/;

export function here() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
  const { collection = "", ...rest } = Object.fromEntries(new URLSearchParams(query));
  return { ...rest, view, collection: COLLECTION_NAME.test(collection) ? collection : DEFAULT_COLLECTION };
}

/** The link to a place, which is in the present collection unless it names another. Empty parts are left out. */
export function href({ view, collection = here().collection, ...rest }) {
  const parts = Object.entries({ collection: collection !== DEFAULT_COLLECTION && collection, ...rest });
  const query = String(new URLSearchParams(parts.filter(([, value]) => value)));
  return `#${view}${query && "?"}${query}`;
}

const write = (place, replace) => history[replace ? "replaceState" : "pushState"](null, "", href(place));

/** Shows another place. With `replace`, Back skips the present one. */
export function go(place, { replace = false } = {}) {
  write(place, replace);
  dispatchEvent(new Event("hashchange"));
}

/** Records a move that the view has made by itself. With `step`, Back undoes it. */
export const note = (changes, { step = false } = {}) => write({ ...here(), ...changes }, !step);
