// The statistics of a selected range.
import { ask, canAsk } from "ranklens/api.js";
import { bar, card, h, hint, swatch, table } from "ranklens/dom.js";
import { count, duration, percent } from "ranklens/format.js";
import { spansOf } from "ranklens/timeline/tiles.js";

/** @typedef {{name: string, count: number, time: number}} Share */
/** @typedef {import("ranklens/timeline/draw.js").Scene} Scene */

/**
 * A report has no server to ask, so it adds up the tiles of the lanes on the screen.
 * @param {Scene} scene
 * @param {number} from
 * @param {number} to
 */
function fromTiles({ layout, pieces, scroll, height }, from, to) {
  /** @type {Map<string, Share>} */
  const shares = new Map();
  const lanes = layout.placed.filter(
    (lane) => lane.kind === "State" && lane.top + lane.height > scroll && lane.top < scroll + height,
  );
  let isSampled = false;
  for (const lane of lanes) {
    pieces(lane.block)
      .filter((piece) => piece.to > from && piece.from < to)
      .forEach((whole, order) => {
        const piece = { ...whole, from: Math.max(from, whole.from), to: Math.min(to, whole.to) };
        const rows = piece.tile.lanes[lane.inBlock].rows.map((row) => spansOf(piece, row));
        rows.forEach((spans, depth) => {
          for (const span of spans) {
            const [start, end] = [Math.max(span.start, piece.from), Math.min(span.end, piece.to)];
            const inner = (rows[depth + 1] ?? []).reduce(
              (sum, child) => sum + Math.max(0, Math.min(end, child.end) - Math.max(start, child.start)),
              0,
            );
            const share = shares.get(span.name) ?? { name: span.name, count: 0, time: 0 };
            shares.set(span.name, {
              ...share,
              count: share.count + Number(order === 0 || span.start > piece.from),
              time: share.time + Math.max(0, end - start - inner),
            });
            isSampled ||= span.isSampled;
          }
        });
      });
  }
  const remark = `Over the lanes on the screen${isSampled ? ", estimated from samples" : ""}.`;
  return { shares: [...shares.values()].sort((a, b) => b.time - a.time), isSampled, remark };
}

/**
 * @param {Scene} scene
 * @param {[number, number]} range
 */
export async function statisticsCard(scene, [from, to]) {
  /** @type {{shares: Share[], isSampled: boolean, remark: string}} */
  const { shares, isSampled, remark } = canAsk("range", { from, to })
    ? { shares: await ask("range", { from, to }), isSampled: false, remark: "Over all containers." }
    : fromTiles(scene, from, to);
  const whole = shares.reduce((sum, share) => sum + share.time, 0);
  const rows = table(["*state", "share", ">exclusive", ">count"], shares, (share) => [
    h("span", {}, swatch(scene.colourOf(share.name)), share.name),
    bar(share.time / whole || 0, percent(share.time / whole || 0)),
    duration(share.time),
    isSampled ? "" : count(share.count),
  ]);
  return card(`The selected ${duration(to - from)}`, rows, hint(remark));
}
