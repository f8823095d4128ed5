// Who is calling. The key is kept for this tab alone.
function stored(name, value) {
  try {
    if (value === undefined) return sessionStorage.getItem(name);
    if (value === null) sessionStorage.removeItem(name);
    else sessionStorage.setItem(name, value);
  } catch {
    // Storage is blocked, so the value lasts until the page is reloaded.
  }
  return null;
}

// Services under different prefixes of one host must not be sent each other's keys.
const KEY = `lbph-key:${location.pathname}`;

export const session = { key: stored(KEY), info: null };

export function keepKey(key) {
  session.key = key;
  stored(KEY, key);
}

export const forgetKey = () => keepKey(null);

const ROLES = ["monitor", "match", "enroll", "admin"];

/** Whether the key has this role or a higher one. The server enforces it; this only hides what would fail. */
export const can = (role) => ROLES.indexOf(session.info?.caller.role) >= ROLES.indexOf(role);
