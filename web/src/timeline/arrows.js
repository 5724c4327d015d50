// Draws messages from call to call, and bundles those that would lie on top of each other.
import { count, counted, duration, size } from "ranklens/format.js";
import { AXIS } from "ranklens/timeline/scene.js";
import { holdersOf } from "ranklens/timeline/spans.js";

/** @typedef {import("ranklens/timeline/draw.js").Drawing} Drawing */
/** @typedef {import("ranklens/timeline/scene.js").Scene} Scene */
/** @typedef {import("ranklens/timeline/tiles.js").Link} Link */
/** @typedef {{link: Link, count: number}} Bundle one link that stands for some, or only for itself */
/** @typedef {[number, number, number, number]} Line */
/** @typedef {{line: Line, hasHead: boolean}} Shape */
/** @typedef {{x: number, y: number, isFixed: boolean, isCovered: boolean}} End */

const MOST_ARROWS = 300;
/** Ends that are no more pixels apart cannot be told apart. */
const FINEST_CELL = 2;
const BARB = { length: 7, angle: 0.38 };
/** A canvas draws lines wrongly that reach much further. */
const FARTHEST = 1e4;

/** @typedef {import("ranklens/timeline/tiles.js").LaneTile["bundles"][0]} TileBundle */

/**
 * Tells whether a link is counted in one of some bundles.
 * @param {TileBundle[]} bundles
 * @param {0 | 1} side 0 if they are of sends, 1 if of receives
 * @returns {(link: Link) => boolean}
 */
function coveredBy(bundles, side) {
  const ownerOf = (/** @type {Link} */ link) => (side === 0 ? link[2] : link[3]);
  /** @type {Map<number, [number, number][]>} */
  const times = new Map();
  for (const [, , first, last, link] of bundles) {
    if (!times.has(ownerOf(link))) times.set(ownerOf(link), []);
    times.get(ownerOf(link))?.push([first, last]);
  }
  return (link) => (times.get(ownerOf(link)) ?? []).some(([first, last]) => first <= link[side] && link[side] <= last);
}

/**
 * What the tiles have of the messages with an end in sight, each counted once: at its sender, if that is in sight.
 * `undrawn` is about how many lie in the window while the arrows of their bundles do not.
 * @param {Drawing} drawing
 * @returns {{bundles: Bundle[], undrawn: number}}
 */
function gather({ scene, bands, remarks }) {
  const lanes = bands.flatMap((band) => band.lanes);
  const inSight = new Set(lanes.map((lane) => lane.container));
  /** @type {Map<number, Link>} */
  const single = new Map();
  /** @type {Set<TileBundle>} */
  const bundles = new Set();
  for (const lane of lanes) {
    for (const piece of scene.pieces(lane.block)) {
      const tile = piece.tile.lanes[lane.inBlock];
      if (tile.lacks_links) remarks.add("So many messages are under way here that some may have no arrow.");
      for (const link of tile.links) single.set(link[6], link);
      for (const bundle of tile.bundles) {
        if (bundle[3] >= piece.from && bundle[2] < piece.to) bundles.add(bundle);
      }
    }
  }
  const sends = [...bundles].filter(([areSends]) => areSends);
  const receives = [...bundles].filter(([areSends, , , , [, , sender]]) => !areSends && !inSight.has(sender));
  const [isInSends, isInReceives] = [coveredBy(sends, 0), coveredBy(receives, 1)];
  const isAlone = (/** @type {Link} */ link) => !(inSight.has(link[2]) ? isInSends(link) : isInReceives(link));
  const hasLanes = (/** @type {Link} */ link) => scene.layout.bandOf(link[2]) && scene.layout.bandOf(link[3]);
  const isInWindow = (/** @type {Link} */ [start, end]) =>
    Math.max(start, end) >= scene.from && Math.min(start, end) <= scene.to;

  const alone = [...single.values()].filter((link) => isAlone(link) && hasLanes(link) && isInWindow(link));
  const gathered = { bundles: alone.map((link) => ({ link, count: 1 })), undrawn: 0 };
  for (const [, count, first, last, link] of [...sends, ...receives].filter((bundle) => hasLanes(bundle[4]))) {
    const overlap = Math.min(last, scene.to) - Math.max(first, scene.from);
    if (isInWindow(link)) gathered.bundles.push({ link, count });
    else if (overlap > 0) gathered.undrawn += (count * overlap) / (last - first);
  }
  return gathered;
}

/**
 * Joins the bundles whose ends share cells of a grid, which grows until few enough are left.
 * @param {Scene} scene
 * @param {Bundle[]} bundles
 */
function join(scene, bundles) {
  const top = (/** @type {number} */ container) => scene.boxOf({ container })?.y ?? 0;
  const placed = bundles.map((bundle) => {
    const [start, end, sender, receiver] = bundle.link;
    return {
      bundle,
      corners: [scene.x(start), top(sender) + scene.scroll, scene.x(end), top(receiver) + scene.scroll],
    };
  });
  for (let cell = FINEST_CELL; ; cell *= 2) {
    /** @type {Map<string, Bundle>} */
    const joined = new Map();
    for (const { bundle, corners } of placed) {
      const key = corners.map((corner) => Math.floor(corner / cell)).join();
      const known = joined.get(key);
      if (known) known.count += bundle.count;
      else joined.set(key, { ...bundle });
      if (joined.size > MOST_ARROWS) break;
    }
    if (joined.size <= MOST_ARROWS) return [...joined.values()];
  }
}

/**
 * The middle of the call that has one end of a link.
 * @param {Scene} scene
 * @param {number} container
 * @param {number} time
 * @param {boolean} isArrival
 */
function heightOf(scene, container, time, isArrival) {
  const lane = scene.containers[container].lanes.find(({ kind }) => kind === "State");
  const band = scene.layout.bandOf(container);
  const isStacked = lane && lane.rows > 1 && band && scene.isInSight(band);
  const depth = isStacked ? holdersOf(scene.pieces(lane.block), lane, time, isArrival)[0]?.depth : undefined;
  const box = scene.boxOf({ container, depth });
  return box ? box.y + box.height / 2 : NaN;
}

/**
 * The part of a link that can be seen, if any. It has no head if its end is scrolled under the pinned lanes.
 * @param {Scene} scene
 * @param {Link} link
 * @returns {Shape | null}
 */
function shapeOf(scene, [start, end, sender, receiver, , , , kind]) {
  const edge = AXIS + scene.layout.fixed;
  /** @type {(container: number, time: number, isArrival: boolean) => End} */
  const endOf = (container, time, isArrival) => {
    const band = scene.layout.bandOf(container);
    const y = heightOf(scene, container, time, isArrival);
    const isFixed = band !== undefined && scene.isFixed(band);
    return { x: scene.exactX(time), y, isFixed, isCovered: scene.layout.fixed > 0 && !isFixed && y < edge };
  };
  /** @type {(own: End, other: End) => [number, number]} */
  const cut = (own, other) => {
    let { x, y } = own;
    if (own.isCovered && !other.isFixed) x += ((other.x - x) * (edge - y)) / (other.y - y);
    if (own.isCovered) y = edge;
    const near = Math.max(-FARTHEST, Math.min(FARTHEST, x));
    return near === x || other.x === x ? [near, y] : [near, y + ((other.y - y) * (near - x)) / (other.x - x)];
  };
  const tail = endOf(sender, start, false);
  const head = endOf(receiver, end, kind !== "flow");
  if (Number.isNaN(tail.y + head.y) || (tail.isCovered && head.isCovered)) return null;
  return { line: [...cut(tail, head), ...cut(head, tail)], hasHead: !head.isCovered };
}

/**
 * @param {import("ranklens/timeline/pen.js").Pen} pen
 * @param {Shape} shape
 * @param {string} colour
 * @param {number} width
 */
function stroke(pen, { line: [x0, y0, x1, y1], hasHead }, colour, width) {
  const angle = Math.atan2(y1 - y0, x1 - x0);
  const length = BARB.length + width - 1;
  const barb = (/** @type {number} */ turn) =>
    `${x1 - length * Math.cos(angle + turn)},${y1 - length * Math.sin(angle + turn)}`;
  pen.path(`M${x0},${y0}L${x1},${y1}`, colour, width);
  if (hasHead) pen.path(`M${x1},${y1}L${barb(BARB.angle)}L${barb(-BARB.angle)}z`, colour);
}

/**
 * @param {Scene} scene
 * @param {Bundle} bundle
 */
function describe({ containers }, { link: [start, end, sender, receiver, bytes, tag], count: many }) {
  const facts = [`${duration(end - start)} under way`, size(bytes), tag !== null && `tag ${tag}`];
  const lines = [
    `${containers[sender].fullName} → ${containers[receiver].fullName}`,
    facts.filter(Boolean).join(", "),
    many > 1 && `This is one of a bundle of ${count(many)} nearby messages, whose ends may differ.`,
  ];
  return lines.filter(Boolean).join("\n");
}

/** @param {Drawing} drawing */
export function drawArrows(drawing) {
  const { pen, scene, colours, spots, remarks } = drawing;
  const gathered = gather(drawing);
  const bundles = join(scene, gathered.bundles);
  for (const bundle of bundles) {
    const shape = shapeOf(scene, bundle.link);
    if (!shape) continue;
    if (bundle.count > 1) stroke(pen, shape, `${colours.ink}80`, 2.2);
    else stroke(pen, shape, `${colours.ink}c0`, 0.8);
    spots.push({ line: shape.line, text: () => describe(scene, bundle), action: { link: bundle.link } });
  }
  for (const link of scene.markedLinks) {
    const shape = shapeOf(scene, link);
    if (!shape) continue;
    stroke(pen, shape, colours.card, 4.5);
    stroke(pen, shape, colours.ink, 2.5);
    spots.push({ line: shape.line, text: () => describe(scene, { link, count: 1 }), action: { link } });
  }
  const drawn = bundles.reduce((sum, bundle) => sum + bundle.count, 0);
  const all = count(drawn + Math.round(gathered.undrawn));
  if (drawn > bundles.length)
    remarks.add(`Thick arrows are bundles: ${counted(bundles.length, "arrow")} for about ${all} messages.`);
  else if (gathered.undrawn > 0)
    remarks.add("Some messages here may be in bundles whose arrows lie outside the window.");
}
