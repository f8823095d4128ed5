/** Each call of the result gives a new signal and aborts the one before, so a slow reply never overwrites a newer one. */
export function latestOnly(parentSignal) {
  let current = new AbortController();
  parentSignal.addEventListener("abort", () => current.abort());
  return () => {
    current.abort();
    current = new AbortController();
    if (parentSignal.aborted) current.abort();
    return current.signal;
  };
}
