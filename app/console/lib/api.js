// The public API. Every URL is relative, so the console works under any path prefix.
import { here } from "./place.js";
import { session } from "./session.js";

const PATIENCE_SECONDS = 90;
const PROBE_SECONDS = 2;
const PROBE_PATIENCE_MS = 5000;
const OUTAGES = ["unreachable", "overloaded", "database_unavailable"];
const PROXY_CODES = { 413: "too_large", 502: "unreachable", 503: "unreachable", 504: "unreachable" };
let probing = false;

export class ApiError extends Error {
  constructor(problem, retryAfter = null) {
    super(problem.detail);
    Object.assign(this, { problem, retryAfter, code: problem.code, status: problem.status });
    /** Whether the service is away, so that a "recovered" event will follow. */
    this.isOutage = OUTAGES.includes(this.code);
    /** Whether the same request may succeed later. */
    this.mayPass = this.isOutage || this.status >= 500 || [408, 429].includes(this.status);
  }
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

// A header holds bytes, and the server reads them as UTF-8.
const headerText = (text) => String.fromCharCode(...new TextEncoder().encode(text));

/** JSON.parse, but a whole number that is too long for JavaScript, such as a badge's, keeps its digits. */
export const parseJson = (text) =>
  JSON.parse(text, (_, value, { source } = {}) =>
    source && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(source) : value,
  );

async function refusal(response) {
  const { status } = response;
  const problem = await response.json().catch(() => null);
  const fromProxy = {
    status,
    code: PROXY_CODES[status] ?? "unexpected",
    detail: `A proxy answered with HTTP ${status}.`,
  };
  return new ApiError(
    problem?.code ? problem : fromProxy,
    Number(response.headers.get("Retry-After")) || null,
  );
}

/** Asks until the service is ready again, and then fires "recovered". */
async function awaitRecovery(firstPause) {
  if (probing) return;
  probing = true;
  const isReady = () =>
    fetch("readyz", { signal: AbortSignal.timeout(PROBE_PATIENCE_MS) }).then(
      (response) => response.ok,
      () => false,
    );
  await sleep(firstPause);
  while (!(await isReady())) await sleep(PROBE_SECONDS);
  probing = false;
  dispatchEvent(new Event("recovered"));
}

async function exchange(url, options) {
  const response = await fetch(url, options);
  if (!response.ok) throw await refusal(response);
  if (response.status === 204) return null;
  const isJson = response.headers.get("Content-Type")?.includes("json");
  if (!isJson) return response.blob();
  // A proxy that compresses a reply marks its tag as weak, which If-Match would never accept.
  return { ...parseJson(await response.text()), etag: response.headers.get("ETag")?.replace("W/", "") };
}

/**
 * Resolves to the reply's JSON with its `etag`, or to a blob. The options are `query`, `json` or `body`, `signal`,
 * `patient`, which lifts the time limit, and the `etag` of what the page shows, which a change must still find.
 */
export async function request(method, path, { query, json, body, etag, signal, patient } = {}) {
  const url = query ? `${path}?${new URLSearchParams(query)}` : path;
  const { key } = session;
  const headers = {
    ...(key && { "X-API-Key": headerText(key) }),
    ...(etag && { "If-Match": etag }),
    ...(json && { "Content-Type": "application/json" }),
  };
  const limits = [signal, !patient && AbortSignal.timeout(PATIENCE_SECONDS * 1000)].filter(Boolean);
  const options = { method, headers, body: json ? JSON.stringify(json) : body };
  try {
    const reply = await exchange(url, { ...options, signal: AbortSignal.any(limits) });
    signal?.throwIfAborted();
    return reply;
  } catch (cause) {
    signal?.throwIfAborted();
    const error = cause instanceof ApiError ? cause : new ApiError({ code: "unreachable" });
    if (error.status === 401 && key === session.key) dispatchEvent(new Event("unauthenticated"));
    if (error.isOutage) awaitRecovery(error.retryAfter ?? PROBE_SECONDS);
    throw error;
  }
}

/** A request about the chosen collection's people or samples. */
export const inCollection = (method, path, { query, ...options } = {}) =>
  request(method, path, { ...options, query: { collection: here().collection, ...query } });

/** A request to the chosen collection's own routes. */
export const onCollection = (method, suffix = "", options = {}) =>
  request(method, `collections/${here().collection}${suffix}`, options);

/** A handler that turns one expected refusal into null. */
export const nullOn = (code) => (error) => {
  if (error.code !== code) throw error;
  return null;
};

export const personPath = (personId) => `people/${encodeURIComponent(personId)}`;

// These routes leave events, which must not be taken for a door's.
const RECORDED = ["identify", "verify", "explain"];

/** `picture` may be a list of a burst's frames. */
export function sendPicture(route, picture, { collection = here().collection, ...options }, signal) {
  const body = new FormData();
  const box = options.box && ["x", "y", "width", "height"].map((side) => options.box[side]).join();
  const fields = picture.cropped ? { ...options, box: null, detect: false } : { ...options, box };
  for (const [name, value] of Object.entries(fields)) body.append(name, value ?? "");
  if (RECORDED.includes(route)) body.append("source", "console");
  for (const { blob } of [picture].flat()) body.append("image", blob, "photo");
  return request("POST", route, { body, signal, query: { collection } });
}

export async function collectionNames(signal) {
  const names = [];
  for (let cursor = ""; cursor !== null;) {
    const page = await request("GET", "collections", { query: { cursor }, signal });
    names.push(...page.items.map((collection) => collection.name));
    cursor = page.next_cursor;
  }
  return names;
}
