// Who is calling. The key is kept for this tab alone.
// Services under different prefixes of one host must not be sent each other's keys.
const KEY = `lbph-key:${location.pathname}`;

function storage() {
  try {
    return sessionStorage;
  } catch {
    return {}; // it is blocked, so the key lasts until the page is reloaded
  }
}

export const session = { key: storage()[KEY], info: null };

export const keepKey = (key) => (session.key = storage()[KEY] = key);

const INCLUDED = { admin: ["enroll", "match", "report"], enroll: ["match"] };
const ownRole = () => session.info?.caller.role;
/** Whether the key has this role or a wider one. The server enforces it; this only hides what would fail. */
export const can = (role) => role === ownRole() || Boolean(INCLUDED[ownRole()]?.includes(role));
