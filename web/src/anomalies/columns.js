// The titles and cells that the tables of several anomaly views have.
import { hint, term } from "ranklens/dom.js";
import { count } from "ranklens/format.js";

export const pathTitle = () => term("CS", "path");

/** @param {string} word of the glossary */
export const numberTitle = (word) => [">", term(word)];

/**
 * Says so if a list is cut.
 * @param {number} shown
 * @param {number} all
 * @param {string} which such as "first"
 */
export const cutHint = (shown, all, which) =>
  hint(all > shown && `The ${which} ${count(shown)} of ${count(all)} are listed.`);
