// Reads the fields of a link, which tiles give as a list.

/** @typedef {import("ranklens/timeline/tiles.js").Link} Link */
/** @typedef {typeof SEND | typeof RECEIVE} Side */

/** The two ends of a link. They are also the places of their calls among those of a message. */
export const SEND = 0;
export const RECEIVE = 1;

/** @type {(link: Link, side: Side) => number} */
export const timeAt = (link, side) => link[side];

/** @type {(link: Link, side: Side) => number} */
export const containerAt = (link, side) => (side === SEND ? link[2] : link[3]);

/** @param {Link} link */
export const numberOf = (link) => link[6];

/** @param {Link} link */
export const isFlow = (link) => link[7] === "flow";
