// The differential flame graph, coloured by how each path's time changed.
import { flameCard } from "ranklens/flames/card.js";
import { STRIPED } from "ranklens/flames/graph.js";
import { duration } from "ranklens/format.js";
import { patch } from "ranklens/key.js";
import { FASTER, SLOWER, mix, theme } from "ranklens/palette.js";

/**
 * @typedef {[
 *   caller: number | null, name: string, inclusive: number[], exclusive: number[], verdict: string,
 *   haveCalleesChanged: boolean, isMpi: boolean,
 * ]} FlameRow
 */
/**
 * Times are pairs of before and after.
 * @typedef {object} Change
 * @property {number[]} inclusive
 * @property {number[]} exclusive
 * @property {string} verdict
 * @property {boolean} haveCalleesChanged
 * @property {boolean} isMpi
 */

/** How strong a box's colour is that only its callees gave it. That of its own change is at least twice this. */
const PALE = 0.3;

/** @param {FlameRow[]} rows */
function flamesOf(rows) {
  /** @type {import("ranklens/flames/graph.js").Flame<Change>[]} */
  const flames = rows.map(([, name, inclusive, exclusive, verdict, haveCalleesChanged, isMpi], index) => {
    const times = { inclusive, exclusive, verdict, haveCalleesChanged, isMpi };
    return { index, name, weight: inclusive[0] + inclusive[1], times, caller: null, callees: [] };
  });
  rows.forEach(([caller], index) => {
    if (caller === null) return;
    flames[index].caller = flames[caller];
    flames[caller].callees.push(flames[index]);
  });
  return flames;
}

/**
 * @param {boolean} isLonger
 * @param {number} strength
 */
const tint = (isLonger, strength) => mix(theme().line, isLonger ? SLOWER : FASTER, strength);

/**
 * @param {Change} change
 * @returns {{by: "own" | "callees" | null, isLonger: boolean, strength: number}}
 */
function judge({ inclusive, exclusive: [before, after], verdict, haveCalleesChanged, isMpi }) {
  // A caller that is in one run only may have no time of its own.
  if (verdict !== "same" && before !== after) {
    const share = Math.abs(after - before) / Math.max(after, before);
    return { by: "own", isLonger: after > before, strength: isMpi ? PALE : 2 * PALE + (1 - 2 * PALE) * share };
  }
  const isLonger = inclusive[1] - after > inclusive[0] - before;
  return haveCalleesChanged ? { by: "callees", isLonger, strength: PALE } : { by: null, isLonger, strength: 0 };
}

/** @returns {import("ranklens/flames/graph.js").Style<Change>} */
function style() {
  const { line } = theme();
  return {
    look({ times }) {
      const { by, isLonger, strength } = judge(times);
      const classes = by ? [times.verdict, `by-${by}`] : [times.verdict];
      return {
        fill: mix(line, isLonger ? SLOWER : FASTER, strength),
        classes,
        isStriped: times.isMpi && by === "own",
      };
    },
    describe: ({ name, times: { verdict, exclusive, inclusive } }) =>
      [
        name,
        `${verdict}: ${exclusive.map(duration).join(" → ")} by itself`,
        `${inclusive.map(duration).join(" → ")} with its callees`,
      ].join("\n"),
    sum: (flames) =>
      [0, 1].map((side) => duration(flames.reduce((sum, { times }) => sum + times.inclusive[side], 0))).join(" → "),
    keyEntries: () => [
      [patch({ fill: tint(true, 1) }), "longer itself"],
      [patch({ fill: tint(true, PALE) }), "longer in its callees"],
      [patch({ fill: tint(false, 1) }), "shorter itself"],
      [patch({ fill: tint(false, PALE) }), "shorter in its callees"],
      [patch({ fill: tint(true, 0) }), "no sure change"],
      [patch({ fill: tint(true, PALE) }, STRIPED), "an MPI call that changed, maybe only by waiting"],
    ],
  };
}

/**
 * @param {{flames: FlameRow[], flame_count: number}} comparison
 * @param {string} meaning
 */
export function differentialCard({ flames: rows, flame_count: all }, meaning) {
  const setting = { title: "Differential flame graph", meaning, zoomKey: "flame", missing: all - rows.length };
  return flameCard(flamesOf(rows), style(), setting);
}
