// The key of a drawing. It is part of the picture, and so is saved with it.
import { svg } from "ranklens/dom.js";
import { theme } from "ranklens/palette.js";
import { LETTER_WIDTH } from "ranklens/shapes.js";

const SYMBOL_WIDTH = 28;
const ROW = 22;
const GAP = 8;

/** @typedef {[symbol: Node, meaning: string]} Entry the symbol lies right of the origin */

/**
 * @param {Entry[]} entries
 * @param {number} top
 * @param {number} width
 */
export function key(entries, top, width) {
  const { faint } = theme();
  let [x, row] = [GAP, 0];
  const placed = entries.map(([symbol, meaning]) => {
    const length = SYMBOL_WIDTH + 2 * GAP + LETTER_WIDTH * meaning.length;
    if (x > GAP && x + length > width) [x, row] = [GAP, row + 1];
    const transform = `translate(${x},${top + ROW * (row + 1)})`;
    x += length;
    return svg("g", { transform }, symbol, svg("text", { x: SYMBOL_WIDTH + GAP, y: 4, fill: faint }, meaning));
  });
  return { drawing: svg("g", { class: "key" }, ...placed), bottom: top + ROW * (row + 2) - GAP };
}

/** @param {Record<string, string | number>[]} looks each is laid over the one before */
export const patch = (...looks) =>
  svg("g", {}, ...looks.map((look) => svg("rect", { y: -7, width: SYMBOL_WIDTH, height: 14, rx: 3, ...look })));

/**
 * A level arrow.
 * @param {{from?: number, to?: number, y?: number, colour: string, width?: number, isDashed?: boolean}} arrow
 */
export function levelArrow({ from = 0, to = SYMBOL_WIDTH, y = 0, colour, width = 1.4, isDashed = false }) {
  const back = to >= from ? -8 : 8;
  const look = { stroke: colour, "stroke-width": width, "stroke-dasharray": isDashed ? "4 3" : null };
  return svg(
    "g",
    {},
    svg("line", { x1: from, x2: to + back / 2, y1: y, y2: y, ...look }),
    svg("path", { d: `M${to},${y}l${back},-4.5v9z`, fill: colour }),
  );
}
