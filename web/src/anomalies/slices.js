// The slices of the sunburst, and labels that fit into them.
import { FONT, plain } from "ranklens/figure.js";
import { count, counted, describeSums, duration, percent, shorten } from "ranklens/format.js";
import { mix, series } from "ranklens/palette.js";

export const LABEL_SIZE = 11;

const LEVELS = ["bin", "function", "path"];
const COLOUR_OF_REST = "#b8bec7";
/** Plotly draws nothing if rounding makes the parts exceed their whole, so their values are whole numbers. */
const UNITS_IN_WHOLE = 1e9;
const [FEWEST_LETTERS, MOST_LETTERS] = [7, 40];
/** Plotly keeps labels off the edges of their slices. */
const USABLE = 0.85;

/** @typedef {import("ranklens/anomalies/answers.js").Part} Part */
/**
 * @typedef {object} Slice
 * @property {Part} part
 * @property {string[]} names of the bin, the function and the path, as far as they apply
 * @property {Slice | null} parent
 * @property {number} value
 * @property {string} colour
 */

/**
 * The slices of a part and of all below it, its own first.
 * @param {Part} part
 * @param {string} colour
 * @param {Slice | null} parent
 * @param {number} whole the severity of all
 * @returns {Slice[]}
 */
export function slicesOf(part, colour, parent = null, whole = part.severity) {
  /** @type {Slice} */
  const slice = { part, names: parent ? [...parent.names, part.name ?? ""] : [], parent, value: 0, colour };
  const below = (part.parts ?? []).map((child, index) => {
    const own = parent ? mix(colour, "#ffffff", index % 2 ? 0.38 : 0.24) : series(index);
    return slicesOf(child, child.others ? COLOUR_OF_REST : own, slice, whole);
  });
  const ofChildren = below.reduce((sum, [child]) => sum + child.value, 0);
  slice.value = ofChildren || Math.ceil((UNITS_IN_WHOLE * part.severity) / whole || 1);
  return [slice, ...below.flat()];
}

/** @param {Part} part */
const nameOf = (part) => (part.others ? `${count(part.others)} others` : (part.name ?? "all"));

/**
 * @param {Slice} slice
 * @param {number} whole the severity of all
 */
export function hoverOf({ part, names }, whole) {
  const level = part.others ? undefined : LEVELS[names.length - 1];
  return plain(
    [level, shorten(nameOf(part), 80)].filter(Boolean).join(" "),
    level === "bin" && `calls of ${duration(part.from ?? null)} to ${duration(part.to ?? null)}`,
    describeSums(part),
    `${percent(part.severity / whole)} of all`,
  );
}

/**
 * The length of the longest line of text that a slice has room for, along its radius or across it.
 * @param {Slice} slice
 * @param {Slice} centre
 * @param {number} radius of the whole chart
 */
function roomIn(slice, centre, radius) {
  const thickness = radius / (1 + LEVELS.length - centre.names.length);
  const ring = slice.names.length - centre.names.length;
  if (ring <= 0) return 2 * thickness * USABLE;
  const [inner, outer] = [ring * thickness + LABEL_SIZE, (ring + 1) * thickness];
  const middle = (inner + outer) / 2;
  const angle = Math.min(Math.PI / 2, (2 * Math.PI * slice.value) / centre.value);
  const across = Math.min(2 * inner * Math.tan(angle / 2), 2 * Math.sqrt(outer ** 2 - middle ** 2));
  return USABLE * Math.max(thickness, across);
}

/**
 * Plotly hides a label that does not fit, so each name is shortened until it does.
 * @param {Slice[]} slices
 * @param {Slice} centre
 * @param {number} radius
 */
export function labelsOf(slices, centre, radius) {
  const pen = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
  pen.font = `${LABEL_SIZE}px ${FONT}`;
  return slices.map((slice) => {
    const { part } = slice;
    if (!slice.parent) return plain(counted(part.count, "anomaly", "anomalies"), duration(part.severity));
    const [name, room] = [nameOf(part), roomIn(slice, centre, radius)];
    let letters = MOST_LETTERS;
    while (letters > FEWEST_LETTERS && pen.measureText(shorten(name, letters)).width > room) letters -= 1;
    return plain(shorten(name, letters));
  });
}
