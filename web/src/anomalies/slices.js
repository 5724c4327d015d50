// The slices of the sunburst, and labels that fit into them.
import { FONT, plain } from "ranklens/figure.js";
import { count, counted, describeSums, duration, percent, shorten } from "ranklens/format.js";
import { mix, series } from "ranklens/palette.js";

/** Plotly makes the labels smaller if that lets more of them fit. */
export const [LABEL_SIZE, SMALLEST_LABEL] = [11, 10];

const LEVELS = ["bin", "function", "path"];
const COLOUR_OF_REST = "#b8bec7";
/** Plotly draws nothing if rounding makes the parts exceed their whole, so their values are whole numbers. */
const UNITS_IN_WHOLE = 1e9;
const [FEWEST_LETTERS, MOST_LETTERS] = [7, 60];
const [LINE_HEIGHT, MOST_LINES] = [1.3 * LABEL_SIZE, 3];
/** Between the words of a name, however it is spelt. */
const BREAKS = /(?<=[ _.]|::)(?=\w)|(?<=[a-z]{2})(?=[A-Z][a-z])/;
/** Plotly keeps labels off the edges of their slices. */
const USABLE = 0.84;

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
 * How many lines of which length a slice has room for: one across its radius, or several along it.
 * @param {Slice} slice
 * @param {Slice} centre
 * @param {number} radius of the whole chart
 */
function roomsIn(slice, centre, radius) {
  const thickness = radius / (1 + LEVELS.length - centre.names.length);
  const ring = slice.names.length - centre.names.length;
  if (ring <= 0) return [{ lines: MOST_LINES, length: 2 * thickness * USABLE }];
  const [inner, outer] = [ring * thickness, (ring + 1) * thickness];
  const angle = Math.min(Math.PI / 2, (2 * Math.PI * slice.value) / centre.value);
  const breadth = 2 * inner * Math.tan(angle / 2);
  const chord = 2 * Math.sqrt(outer ** 2 - ((inner + outer + LINE_HEIGHT) / 2) ** 2);
  const lines = Math.max(1, Math.min(MOST_LINES, Math.floor((USABLE * breadth) / LINE_HEIGHT)));
  return [
    { lines: 1, length: USABLE * Math.min(breadth, chord) },
    { lines, length: USABLE * thickness },
  ];
}

/**
 * @param {string} text
 * @param {(line: string) => boolean} fits
 */
function wrap(text, fits) {
  const lines = [""];
  for (const word of text.split(BREAKS)) {
    const last = lines.length - 1;
    if (lines[last] === "" || fits(lines[last] + word)) lines[last] += word;
    else lines.push(word);
  }
  return lines;
}

/**
 * Plotly hides a label that does not fit, so a name is wrapped, and shortened until it does.
 * @param {string} name
 * @param {{lines: number, length: number}[]} rooms
 * @param {CanvasRenderingContext2D} pen
 */
function fitted(name, rooms, pen) {
  for (let letters = Math.min(name.length, MOST_LETTERS); letters > FEWEST_LETTERS; letters--) {
    for (const room of rooms) {
      const fits = (/** @type {string} */ line) => pen.measureText(line.trimEnd()).width <= room.length;
      const lines = wrap(shorten(name, letters), fits);
      if (lines.length <= room.lines && lines.every(fits)) return lines;
    }
  }
  return [shorten(name, FEWEST_LETTERS)];
}

/**
 * @param {Slice[]} slices
 * @param {Slice} centre
 * @param {number} radius
 */
export function labelsOf(slices, centre, radius) {
  const pen = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));
  pen.font = `${SMALLEST_LABEL}px ${FONT}`;
  return slices.map((slice) => {
    const { part } = slice;
    if (!slice.parent) return plain(counted(part.count, "anomaly", "anomalies"), duration(part.severity));
    return plain(...fitted(nameOf(part), roomsIn(slice, centre, radius), pen));
  });
}
