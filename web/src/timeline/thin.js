// Which lane is drawn where several share a line of pixels.
import { count } from "ranklens/format.js";
import { criticalIn } from "ranklens/timeline/critical.js";
import { rowsOf } from "ranklens/timeline/spans.js";

/** @typedef {import("ranklens/timeline/layout.js").Strip} Strip */
/** @typedef {import("ranklens/timeline/scene.js").Scene} Scene */

/**
 * @param {Scene} scene
 * @param {Strip} strip
 */
function hasHit(scene, { lane }) {
  const { isSought, from, to } = scene;
  if (!isSought) return false;
  const pieces = scene.pieces(lane.block).filter(({ tile }) => Object.values(tile.names).some(isSought));
  return rowsOf(pieces, lane, from, to).some((row) => row.some((span) => isSought(span.name)));
}

/**
 * Gives the strips to draw, the most telling first: the marked lane, then those that a link has led to, those of the
 * critical path, those with a hit, and the least usual.
 * @param {import("ranklens/timeline/draw.js").Drawing} drawing
 * @param {Strip[]} strips
 */
export function chooseStrips({ scene, remarks }, strips) {
  const thin = strips.filter((strip) => strip.height < 1);
  if (thin.length === 0) return strips;
  const critical = scene.showsCriticalPath ? criticalIn(scene.criticalPieces(), scene) : [];
  const wishes = [[scene.marked?.container], [...scene.goals], critical].map((ids) => new Set(ids));
  const oddness = (/** @type {Strip} */ { lane }) => scene.oddness?.[lane.container] ?? 0;
  /** @type {((strip: Strip) => boolean)[]} */
  const claims = [
    ...wishes.map((ids) => (/** @type {Strip} */ strip) => ids.has(strip.lane.container)),
    (strip) => hasHit(scene, strip),
    (strip) => strip.lane.kind === "State",
    () => true,
  ];
  const candidates = thin.toSorted((a, b) => oddness(b) - oddness(a));
  /** @type {Map<number, Strip>} */
  const lines = new Map();
  for (const hasClaim of claims) {
    for (const strip of candidates) {
      const { y } = scene.rowOf(strip);
      if (!lines.has(y) && hasClaim(strip)) lines.set(y, strip);
    }
  }
  const chosen = [...lines.values(), ...strips.filter((strip) => strip.height >= 1)];
  if (chosen.length < strips.length) {
    const share = `${count(chosen.length)} of these ${count(strips.length)} lanes have a line of pixels`;
    const which = scene.oddness
      ? ": first those that are marked or found, then the least usual in communication time"
      : "";
    remarks.add(`${share}${which}. The anomalies are those of all.`);
  }
  return chosen;
}
