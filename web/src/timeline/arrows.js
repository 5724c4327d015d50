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

/**
 * What the tiles have of the messages with an end in sight, each counted once.
 * @param {Drawing} drawing
 * @returns {Bundle[]}
 */
function gather({ scene, bands }) {
  const lanes = bands.flatMap((band) => band.lanes);
  const inSight = new Set(lanes.map((lane) => lane.container));
  /** @type {Map<number, Link>} */
  const single = new Map();
  /** @type {Set<import("ranklens/timeline/tiles.js").LaneTile["bundles"][0]>} */
  const bundles = new Set();
  for (const lane of lanes) {
    for (const piece of scene.pieces(lane.block)) {
      const tile = piece.tile.lanes[lane.inBlock];
      for (const link of tile.links) single.set(link[6], link);
      for (const bundle of tile.bundles) {
        if (bundle[3] >= piece.from && bundle[2] < piece.to) bundles.add(bundle);
      }
    }
  }
  /** When each sender's messages are in bundles. @type {Map<number, [number, number][]>} */
  const bundled = new Map();
  for (const [areSends, , first, last, [, , sender]] of bundles) {
    if (areSends) bundled.set(sender, [...(bundled.get(sender) ?? []), [first, last]]);
  }
  /** @param {Link} link */
  const isBundled = ([start, , sender]) => bundled.get(sender)?.some(([from, to]) => from <= start && start <= to);
  /** @param {Bundle} bundle */
  const canBeSeen = ({ link: [start, end, sender, receiver] }) =>
    Math.max(start, end) >= scene.from &&
    Math.min(start, end) <= scene.to &&
    [sender, receiver].every((container) => scene.layout.bandOf(container));

  const ofSenders = [...bundles].filter(([areSends, , , , link]) => areSends || !inSight.has(link[2]));
  const alone = [...single.values()].filter((link) => !isBundled(link));
  const all = [
    ...ofSenders.map(([, count, , , link]) => ({ link, count })),
    ...alone.map((link) => ({ link, count: 1 })),
  ];
  return all.filter(canBeSeen);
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
  const bundles = join(scene, gather(drawing));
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
  const all = bundles.reduce((sum, bundle) => sum + bundle.count, 0);
  if (all > bundles.length)
    remarks.add(`Thick arrows are bundles: ${counted(bundles.length, "arrow")} for about ${count(all)} messages.`);
}
