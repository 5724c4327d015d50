// All that a user has chosen lives in the address, so that Back and sharing work.

/** @typedef {Record<string, string>} State */
/** @typedef {Record<string, string | number | null | undefined>} Change */

/** The keys that narrow the anomaly views, with their labels. */
export const SELECTION = { bin: "bin", function: "function", path: "path", container: "on" };

/** @returns {State} */
export function current() {
  return Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
}

/**
 * The keys that have a value, each with that as text.
 * @param {Change} change
 */
export const entriesOf = (change) =>
  Object.entries(change).flatMap(([key, value]) => (value == null ? [] : [[key, `${value}`]]));

/**
 * The address after a change, in which null removes a key.
 * @param {Change} change
 */
export const address = (change) => `#${new URLSearchParams(entriesOf({ ...current(), ...change }))}`;

/**
 * The change that removes all keys but some.
 * @param {string[]} kept
 * @returns {Change}
 */
export const keepingOnly = (kept) =>
  Object.fromEntries(Object.keys(current()).flatMap((key) => (kept.includes(key) ? [] : [[key, null]])));

/** @param {Change} change */
export function go(change) {
  location.hash = address(change);
}

/**
 * Notes a change that the page has already drawn.
 * @param {Change} change
 */
export function remember(change) {
  history.replaceState(null, "", address(change));
}

/**
 * The address of the timeline around a call.
 * @param {{start: number, duration: number}} call
 * @param {number} container
 */
export const around = (call, container) => ({
  page: "timeline",
  from: call.start - 2 * call.duration,
  to: call.start + 3 * call.duration,
  lane: container,
});

/** @param {State} state */
export const hasSelection = (state) => Object.keys(SELECTION).some((key) => state[key]);

/** Removes the whole selection, when spread into a change. */
export const UNSELECTED = { bin: null, function: null, path: null, container: null, on: null, anomaly: null };

/**
 * The selection, as the parameters of a question.
 * @param {State} state
 * @returns {Change}
 */
export function selection(state) {
  const { bin, path, container } = state;
  return { bins: bin && state.bins, bin, function: state.function, path, container };
}
