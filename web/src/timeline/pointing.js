// What lies under the pointer.
import { duration } from "ranklens/format.js";
import { AXIS, LABELS } from "ranklens/timeline/scene.js";
import { innermost, rowsOf, takesTime } from "ranklens/timeline/spans.js";
import { bounds, instant } from "ranklens/timeline/times.js";

/**
 * What a click does. `near` is a sampled state, of which only the name and about the time are known.
 * @typedef {object} Action
 * @property {string} [anomaly]
 * @property {import("ranklens/timeline/tiles.js").Link} [link]
 * @property {import("ranklens/timeline/scene.js").Stretch} [call]
 * @property {{container: number, time: number, name: string}} [near]
 * @property {"folded" | "toggled" | "pinned"} [toggle]
 * @property {number} [container] the one to toggle
 */
/**
 * @typedef {object} Spot
 * @property {{x: number, y: number, width: number, height: number}} [box]
 * @property {import("ranklens/timeline/arrows.js").Line} [line]
 * @property {() => string} text
 * @property {Action} [action]
 */

/** A line or a brief call is hit from so many pixels away. */
const REACH = 3;

/** @type {(line: import("ranklens/timeline/arrows.js").Line, x: number, y: number) => number} */
function distance([x0, y0, x1, y1], x, y) {
  const [across, down] = [x1 - x0, y1 - y0];
  const along = ((x - x0) * across + (y - y0) * down) / (across ** 2 + down ** 2) || 0;
  const share = Math.max(0, Math.min(1, along));
  return Math.hypot(x - x0 - share * across, y - y0 - share * down);
}

/**
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => number} measure
 * @returns {Item | undefined}
 */
const least = (items, measure) => items.toSorted((a, b) => measure(a) - measure(b))[0];

/**
 * @param {import("ranklens/timeline/draw.js").Drawing} drawing
 * @param {number} x
 * @param {number} y
 * @returns {Spot | undefined}
 */
function stateAt({ scene, strips }, x, y) {
  const isAround = (/** @type {{y: number, height: number}} */ row) => row.y <= y && y < row.y + row.height;
  const strip = strips.find((own) => isAround(scene.rowOf(own)));
  if (!strip) return undefined;
  const { lane } = strip;
  const time = scene.timeAt(x);
  const rows = rowsOf(scene.pieces(lane.block), lane, scene.timeAt(x - REACH), scene.timeAt(x + REACH));
  const near = strip.isFlat ? innermost(rows) : (rows.find((_, depth) => isAround(scene.rowOf(strip, depth))) ?? []);
  /** @param {import("ranklens/timeline/spans.js").Span} span */
  const away = (span) => Math.max(0, span.from - time, time - span.to);
  const span = near.find((own) => takesTime(own) && away(own) === 0) ?? least(near, away);
  if (!span) return undefined;

  const { name, start, end, kind } = span;
  const { container } = lane;
  const tip = (/** @type {string} */ when) => () => `${name}\n${when}\n${scene.containers[container].fullName}`;
  if (lane.kind === "Event")
    return { text: tip(kind === "call" ? `at ${bounds(start, end)[0]}` : `near ${instant(time, scene.timePerPixel)}`) };
  if (lane.kind === "Samples") {
    const call = { container, start, end, about: `Samples in ${name}` };
    return { text: tip(`sampled for about ${duration(end - start)}`), action: { call } };
  }
  if (kind === "call") {
    const when = `${duration(end - start)}, from ${bounds(start, end)[0]}`;
    return { text: tip(when), action: { call: { container, start, end, name } } };
  }
  const when = kind === "brief" ? "brief calls between gaps" : "sampled";
  return { text: tip(`${when}; zoom in for single calls`), action: { near: { container, time, name } } };
}

/**
 * @param {import("ranklens/timeline/draw.js").Drawing} drawing
 * @param {number} x
 * @param {number} y
 */
export function spotAt(drawing, x, y) {
  if (y < AXIS) return undefined;
  /** @param {Spot} spot */
  const isAround = ({ box }) =>
    box && x >= box.x - 0.5 && x <= box.x + box.width + 0.5 && y >= box.y && y <= box.y + box.height;
  /** @param {Spot} spot */
  const away = ({ line }) => (line ? distance(line, x, y) : Infinity);
  const boxed = drawing.spots.findLast(isAround);
  if (x < LABELS || boxed?.action) return boxed;
  const arrows = drawing.spots.filter((spot) => away(spot) <= REACH);
  return least(arrows, away) ?? boxed ?? stateAt(drawing, x, y);
}
