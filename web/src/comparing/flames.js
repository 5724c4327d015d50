// Draws the differential flame graph: callers above their callees, coloured by how their time changed.
import { key, patch } from "ranklens/comparing/key.js";
import { svg } from "ranklens/dom.js";
import { picture } from "ranklens/figure.js";
import { duration, shorten } from "ranklens/format.js";
import { inkOn, mix, theme } from "ranklens/palette.js";
import { LETTER_WIDTH } from "ranklens/shapes.js";

/**
 * @typedef {[
 *   caller: number | null, name: string, inclusive: number[], exclusive: number[], verdict: string,
 *   haveCalleesChanged: boolean, isMpi: boolean,
 * ]} FlameRow
 */
/**
 * A call path. Times are pairs of before and after.
 * @typedef {object} Flame
 * @property {number} index
 * @property {string} name
 * @property {number[]} inclusive
 * @property {number[]} exclusive
 * @property {string} verdict
 * @property {boolean} haveCalleesChanged
 * @property {boolean} isMpi
 * @property {Flame | null} caller
 * @property {Flame[]} callees
 */
/** @typedef {{flame: Flame, x: number, width: number, row: number}} Box */

const WIDTH = 1320;
const ROW = 22;
/** Below the box that is zoomed to, and above it. */
const [MOST_ROWS, MOST_CALLERS] = [48, 6];
const NARROWEST = 0.5;
const [LONGER, SHORTER] = ["#d55e00", "#0072b2"];
/** How strong a box's colour is that only its callees gave it. That of its own change is at least twice this. */
const PALE = 0.3;

/** @param {FlameRow[]} rows */
export function flamesOf(rows) {
  /** @type {Flame[]} */
  const flames = rows.map(([, name, inclusive, exclusive, verdict, haveCalleesChanged, isMpi], index) => {
    return { index, name, inclusive, exclusive, verdict, haveCalleesChanged, isMpi, caller: null, callees: [] };
  });
  rows.forEach(([caller], index) => {
    if (caller === null) return;
    flames[index].caller = flames[caller];
    flames[caller].callees.push(flames[index]);
  });
  return flames;
}

/**
 * From the nearest outwards.
 * @param {Flame} flame
 */
export function callersOf(flame) {
  const callers = [];
  for (let caller = flame.caller; caller; caller = caller.caller) callers.push(caller);
  return callers;
}

/** @param {Flame} flame */
const weightOf = ({ inclusive }) => inclusive[0] + inclusive[1];

/**
 * @param {Flame[]} flames
 * @param {Flame | undefined} zoomed
 */
function layOut(flames, zoomed) {
  const callers = zoomed ? callersOf(zoomed) : [];
  const above = callers.slice(0, MOST_CALLERS).toReversed();
  const tops = zoomed ? [zoomed] : flames.filter(({ caller }) => !caller);
  const scale = WIDTH / (tops.reduce((sum, flame) => sum + weightOf(flame), 0) || 1);
  /** @type {Box[]} */
  const boxes = above.map((flame, row) => ({ flame, x: 0, width: WIDTH, row }));
  const leftOut = { narrow: 0, deep: 0, callers: callers.length - above.length };

  const families = [{ members: tops, x: 0, row: above.length }];
  for (const { members, x: start, row } of families) {
    let x = start;
    for (const flame of members) {
      const width = flame === zoomed ? WIDTH : scale * weightOf(flame);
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
 * @param {boolean} isLonger
 * @param {number} strength
 */
const tint = (isLonger, strength) => mix(theme().line, isLonger ? LONGER : SHORTER, strength);

/**
 * @param {Flame} flame
 * @returns {{change: "own" | "callees" | null, isLonger: boolean, strength: number}}
 */
function changeOf({ inclusive, exclusive: [before, after], verdict, haveCalleesChanged, isMpi }) {
  // A caller that is in one run only may have no time of its own.
  if (verdict !== "same" && before !== after) {
    const share = Math.abs(after - before) / Math.max(after, before);
    return { change: "own", isLonger: after > before, strength: isMpi ? PALE : 2 * PALE + (1 - 2 * PALE) * share };
  }
  const isLonger = inclusive[1] - after > inclusive[0] - before;
  return haveCalleesChanged ? { change: "callees", isLonger, strength: PALE } : { change: null, isLonger, strength: 0 };
}

function stripes() {
  const tile = { id: "flame-stripes", width: 7, height: 7, patternUnits: "userSpaceOnUse" };
  const stripe = svg("rect", { width: 2.5, height: 7, fill: theme().card, opacity: 0.7 });
  return svg("pattern", { ...tile, patternTransform: "rotate(45)" }, stripe);
}
const STRIPED = { fill: "url(#flame-stripes)" };

/** @returns {import("ranklens/comparing/key.js").Entry[]} */
const keyEntries = () => [
  [patch({ fill: tint(true, 1) }), "longer itself"],
  [patch({ fill: tint(true, PALE) }), "longer in its callees"],
  [patch({ fill: tint(false, 1) }), "shorter itself"],
  [patch({ fill: tint(false, PALE) }), "shorter in its callees"],
  [patch({ fill: tint(true, 0) }), "no sure change"],
  [svg("g", {}, patch({ fill: tint(true, PALE) }), patch(STRIPED)), "an MPI call that changed, maybe only by waiting"],
];

/** @param {Flame} flame */
const describe = ({ name, verdict, exclusive, inclusive }) =>
  [
    name,
    `${verdict}: ${exclusive.map(duration).join(" → ")} by itself`,
    `${inclusive.map(duration).join(" → ")} with its callees`,
  ].join("\n");

/**
 * @typedef {object} Look
 * @property {Flame | undefined} zoomed
 * @property {Set<Flame> | null} hits those of a search, if there is one
 * @property {(flame: Flame) => void} choose
 */

/**
 * @param {Flame[]} flames
 * @param {Look} look
 */
export function flameGraph(flames, { zoomed, hits, choose }) {
  const { card, ink, line } = theme();
  /** @param {Box} box */
  function draw({ flame, x, width, row }) {
    const { change, isLonger, strength } = changeOf(flame);
    const fill = mix(line, isLonger ? LONGER : SHORTER, strength);
    const isHit = hits?.has(flame);
    const shape = { x, y: row * ROW, width, height: ROW };
    const outline = { ...shape, x: x + 1, y: shape.y + 1, width: Math.max(1, width - 2), height: ROW - 2 };
    const letters = Math.floor((width - 10) / LETTER_WIDTH);
    const classes = ["flame", flame.verdict, change && `by-${change}`, isHit && "hit", flame === zoomed && "zoomed"];
    return svg(
      "g",
      { class: classes.filter(Boolean).join(" "), opacity: hits && !isHit ? 0.4 : null, click: () => choose(flame) },
      svg("title", {}, describe(flame)),
      svg("rect", { ...shape, fill, stroke: card, "stroke-width": Math.min(1, width / 4) }),
      flame.isMpi && change === "own" && svg("rect", { ...shape, ...STRIPED }),
      (isHit || flame === zoomed) && svg("rect", { ...outline, fill: "none", stroke: ink, "stroke-width": 1.5 }),
      letters > 3 && svg("text", { x: x + 5, y: shape.y + 15, fill: inkOn(fill) }, shorten(flame.name, letters)),
    );
  }
  const { boxes, leftOut } = layOut(flames, zoomed);
  const rows = boxes.reduce((most, { row }) => Math.max(most, row + 1), 0);
  const legend = key(keyEntries(), ROW * rows, WIDTH);
  return {
    drawing: picture(WIDTH, legend.bottom, stripes(), svg("g", {}, ...boxes.map(draw)), legend.drawing),
    leftOut,
  };
}
