// A result lasts only as long as its subject: the picture, name or search that it is about.
import { refill } from "./dom.js";

export const FOREVER = new AbortController().signal;

/**
 * Each call of the result starts a new subject and gives its signal. The one before is aborted, so that its slow
 * reply is dropped, and `regions` are emptied, so that its answer and its buttons are gone.
 */
export function latestOnly(parentSignal, ...regions) {
  let current = new AbortController();
  return () => {
    current.abort();
    current = new AbortController();
    for (const region of regions) refill(region);
    return AbortSignal.any([parentSignal, current.signal]);
  };
}
