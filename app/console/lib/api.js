// The public API. Every URL is relative, so the console works under any path prefix.
import { session } from "./session.js";

const READ_RETRIES = 2;
const LONGEST_RETRY_SECONDS = 5;

export class ApiError extends Error {
  constructor(problem, retryAfter = null) {
    super(problem.detail);
    Object.assign(this, { problem, retryAfter, code: problem.code, status: problem.status });
  }
}

export const sleep = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));

// A header holds bytes, and the server reads them as UTF-8.
const headerText = (text) => String.fromCharCode(...new TextEncoder().encode(text));

async function refusal(response) {
  const { status } = response;
  const problem = await response.json().catch(() => null);
  const fromProxy = {
    status,
    code: status === 413 ? "too_large" : "unexpected",
    detail: `A proxy answered with HTTP ${status}.`,
  };
  return new ApiError(
    problem?.code ? problem : fromProxy,
    Number(response.headers.get("Retry-After")) || null,
  );
}

async function send(method, url, { json, body, signal }) {
  const { key } = session;
  const headers = {
    ...(key && { "X-API-Key": headerText(key) }),
    ...(json && { "Content-Type": "application/json" }),
  };
  const response = await fetch(url, {
    method,
    headers,
    body: json ? JSON.stringify(json) : body,
    signal,
  }).catch(() => {
    signal?.throwIfAborted();
    throw new ApiError({ code: "unreachable", detail: "Check that the service is running, and try again." });
  });
  if (response.ok) {
    if (response.status === 204) return null;
    return response.headers.get("Content-Type")?.startsWith("image/") ? response.blob() : response.json();
  }
  const error = await refusal(response);
  if (error.status === 401 && key === session.key) dispatchEvent(new Event("unauthenticated"));
  throw error;
}

export async function request(method, path, { query, ...options } = {}) {
  const url = query ? `${path}?${new URLSearchParams(query)}` : path;
  for (let retries = method === "GET" ? READ_RETRIES : 0; ; retries--) {
    try {
      return await send(method, url, options);
    } catch (error) {
      if (!retries || !error.retryAfter || error.retryAfter > LONGEST_RETRY_SECONDS) throw error;
      await sleep(error.retryAfter);
    }
  }
}

/** A request about the chosen collection's people or samples. */
export const inCollection = (method, path, { query, ...options } = {}) =>
  request(method, path, { ...options, query: { collection: session.collection, ...query } });

/** A request to the chosen collection's own routes. */
export const onCollection = (method, suffix = "", options = {}) =>
  request(method, `collections/${session.collection}${suffix}`, options);

export const personPath = (personId) => `people/${encodeURIComponent(personId)}`;

export function sendPicture(route, picture, options = {}, signal = undefined) {
  const body = new FormData();
  const box = options.box && ["x", "y", "width", "height"].map((side) => options.box[side]).join();
  const fields = picture.cropped ? { ...options, box: null, detect: false } : { ...options, box };
  for (const [name, value] of Object.entries(fields)) body.append(name, value ?? "");
  body.append("image", picture.blob, "photo");
  return inCollection("POST", route, { body, signal });
}

export async function collectionNames() {
  const names = [];
  for (let cursor = ""; cursor !== null;) {
    const page = await request("GET", "collections", { query: { cursor } });
    names.push(...page.items.map((collection) => collection.name));
    cursor = page.next_cursor;
  }
  return names;
}
