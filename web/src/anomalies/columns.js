// The titles and remarks that the tables of several anomaly views have.
import { hint, term } from "ranklens/dom.js";
import { count } from "ranklens/format.js";

export const pathTitle = () => term("CS", "path");

/**
 * Says so if a list is cut.
 * @param {number} shown
 * @param {number} all
 * @param {string} which such as "first"
 */
export const cutHint = (shown, all, which) =>
  hint(all > shown && `The ${which} ${count(shown)} of ${count(all)} are listed.`);
