// How a call and a message are written in the page's address.

/** @typedef {import("ranklens/timeline/scene.js").Stretch} Stretch */
/** @typedef {import("ranklens/timeline/tiles.js").Link} Link */

/** Removes what is marked, when spread into a change. */
export const UNMARKED = { call: null, about: null, message: null };

/**
 * The name tells a call from a caller that has the same times.
 * @param {Stretch} stretch
 */
export const callAddress = ({ container, start, end, name, about }) => ({
  call: [container, start, end, ...(name === undefined ? [] : [name])].join(),
  about,
  message: null,
});

/** @param {Link} link */
export const messageAddress = (link) => ({ ...UNMARKED, message: link.join() });

/**
 * @param {import("ranklens/state.js").State} state
 * @param {number} containers how many there are
 * @returns {Stretch | null}
 */
export function parseCall({ call, about }, containers) {
  const parts = call?.split(",") ?? [];
  const [container, start, end] = parts.slice(0, 3).map(Number);
  const name = parts.length > 3 ? parts.slice(3).join() : undefined;
  return isId(container, containers) && start <= end ? { container, start, end, name, about } : null;
}

/**
 * @param {string | undefined} text
 * @param {number} containers how many there are
 * @returns {Link | null}
 */
export function parseMessage(text, containers) {
  const parts = text?.split(",") ?? [];
  const [start, end, sender, receiver, bytes, tag, number] = parts.map((part) => (part ? Number(part) : NaN));
  if (!isId(sender, containers) || !isId(receiver, containers) || Number.isNaN(start + end + number)) return null;
  const known = (/** @type {number} */ value) => (Number.isNaN(value) ? null : value);
  return [start, end, sender, receiver, known(bytes), known(tag), number, /** @type {Link[7]} */ (parts[7])];
}

/**
 * @param {string | undefined} text
 * @returns {[number, number] | null}
 */
export function parseRange(text) {
  const [from, to] = text?.split(",").map(Number) ?? [];
  return from < to ? [from, to] : null;
}

/** @param {string | undefined} text */
export const parseIds = (text) => new Set(text ? text.split(",").map(Number) : []);

/** @type {(id: number, count: number) => boolean} */
const isId = (id, count) => Number.isInteger(id) && id >= 0 && id < count;
