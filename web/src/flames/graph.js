// Draws a flame graph: callers above their callees, each as wide as its weight.
import { svg } from "ranklens/dom.js";
import { picture } from "ranklens/figure.js";
import { shorten } from "ranklens/format.js";
import { key } from "ranklens/key.js";
import { inkOn, theme } from "ranklens/palette.js";
import { LETTER_WIDTH } from "ranklens/shapes.js";

/**
 * A call path.
 * @template Times
 * @typedef {object} Flame
 * @property {number} index
 * @property {string} name
 * @property {number} weight
 * @property {Times} times
 * @property {Flame<Times> | null} caller
 * @property {Flame<Times>[]} callees
 */
/**
 * What one kind of flame graph makes of its times.
 * @template Times
 * @typedef {object} Style
 * @property {(flame: Flame<Times>) => {fill: string, classes: string[], isStriped?: boolean}} look
 * @property {(flame: Flame<Times>) => string} describe
 * @property {(flames: Flame<Times>[]) => string} sum their time with their callees, in words
 * @property {() => import("ranklens/key.js").Entry[]} keyEntries
 */

const WIDTH = 1320;
const ROW = 22;
/** Below the box that is zoomed to, and above it. */
const [MOST_ROWS, MOST_CALLERS] = [48, 6];
const NARROWEST = 0.5;

export const STRIPED = { fill: "url(#flame-stripes)" };

function stripes() {
  const tile = { id: "flame-stripes", width: 7, height: 7, patternUnits: "userSpaceOnUse" };
  const stripe = svg("rect", { width: 2.5, height: 7, fill: theme().card, opacity: 0.7 });
  return svg("pattern", { ...tile, patternTransform: "rotate(45)" }, stripe);
}

/**
 * From the nearest outwards.
 * @template Times
 * @param {Flame<Times>} flame
 */
export function callersOf(flame) {
  const callers = [];
  for (let caller = flame.caller; caller; caller = caller.caller) callers.push(caller);
  return callers;
}

/**
 * @template Times
 * @param {Flame<Times>[]} flames
 * @param {Flame<Times> | undefined} zoomed
 */
function layOut(flames, zoomed) {
  const callers = zoomed ? callersOf(zoomed) : [];
  const above = callers.slice(0, MOST_CALLERS).toReversed();
  const tops = zoomed ? [zoomed] : flames.filter(({ caller }) => !caller);
  const scale = WIDTH / (tops.reduce((sum, flame) => sum + flame.weight, 0) || 1);
  const boxes = above.map((flame, row) => ({ flame, x: 0, width: WIDTH, row }));
  const leftOut = { narrow: 0, deep: 0, callers: callers.length - above.length };

  const families = [{ members: tops, x: 0, row: above.length }];
  for (const { members, x: start, row } of families) {
    let x = start;
    for (const flame of members) {
      const width = flame === zoomed ? WIDTH : scale * flame.weight;
      if (width < NARROWEST) leftOut.narrow++;
      else if (row >= above.length + MOST_ROWS) leftOut.deep++;
      else boxes.push({ flame, x, width, row });
      families.push({ members: flame.callees, x, row: row + 1 });
      x += width;
    }
  }
  return { boxes, leftOut };
}

/**
 * @template Times
 * @param {Flame<Times>[]} flames
 * @param {Style<Times>} style
 * @param {object} choices
 * @param {Flame<Times> | undefined} choices.zoomed
 * @param {Set<Flame<Times>> | null} choices.hits those of a search, if there is one
 * @param {(flame: Flame<Times>) => void} choices.choose
 */
export function flameGraph(flames, style, { zoomed, hits, choose }) {
  const { card, ink } = theme();
  const { boxes, leftOut } = layOut(flames, zoomed);
  /** @param {(typeof boxes)[0]} box */
  function draw({ flame, x, width, row }) {
    const { fill, classes: own, isStriped } = style.look(flame);
    const isHit = hits?.has(flame);
    const shape = { x, y: row * ROW, width, height: ROW };
    const outline = { ...shape, x: x + 1, y: shape.y + 1, width: Math.max(1, width - 2), height: ROW - 2 };
    const letters = Math.floor((width - 10) / LETTER_WIDTH);
    const classes = ["flame", ...own, isHit && "hit", flame === zoomed && "zoomed"];
    return svg(
      "g",
      { class: classes.filter(Boolean).join(" "), opacity: hits && !isHit ? 0.4 : null, click: () => choose(flame) },
      svg("title", {}, style.describe(flame)),
      svg("rect", { ...shape, fill, stroke: card, "stroke-width": Math.min(1, width / 4) }),
      isStriped && svg("rect", { ...shape, ...STRIPED }),
      (isHit || flame === zoomed) && svg("rect", { ...outline, fill: "none", stroke: ink, "stroke-width": 1.5 }),
      letters > 3 && svg("text", { x: x + 5, y: shape.y + 15, fill: inkOn(fill) }, shorten(flame.name, letters)),
    );
  }
  const rows = boxes.reduce((most, { row }) => Math.max(most, row + 1), 0);
  const legend = key(style.keyEntries(), ROW * rows, WIDTH);
  return {
    drawing: picture(WIDTH, legend.bottom, stripes(), svg("g", {}, ...boxes.map(draw)), legend.drawing),
    leftOut,
  };
}
