// Gathers the messages in sight, and bundles those that would lie on top of each other.
import { RECEIVE, SEND, containerAt, numberOf, timeAt } from "ranklens/timeline/links.js";

/** @typedef {import("ranklens/timeline/arrows.js").Line} Line */
/** @typedef {import("ranklens/timeline/draw.js").Drawing} Drawing */
/** @typedef {import("ranklens/timeline/scene.js").Scene} Scene */
/** @typedef {import("ranklens/timeline/tiles.js").Link} Link */
/**
 * One link that stands for some, or only for itself.
 * @typedef {object} Bundle
 * @property {Link} link
 * @property {number} count
 * @property {Line} before how many pixels the others' ends reach to the left of its own, and above them
 * @property {Line} after and to the right, and below
 */
/** @typedef {import("ranklens/timeline/tiles.js").LaneTile["bundles"][0]} TileBundle */

/** Ends that are no more pixels apart cannot be told apart. */
const FINEST_CELL = 2;
/** With its head, an arrow takes as many pixels as a line of this length. */
const SHORTEST = 15;

/** @type {(link: Link, count: number, left: number, right: number) => Bundle} */
const bundleOf = (link, count, left, right) => ({
  link,
  count,
  before: [left, 0, left, 0],
  after: [right, 0, right, 0],
});

/**
 * Tells whether a link is counted in one of some bundles.
 * @param {TileBundle[]} bundles
 * @param {import("ranklens/timeline/links.js").Side} side whether they are of sends or of receives
 * @returns {(link: Link) => boolean}
 */
function coveredBy(bundles, side) {
  const ownerOf = (/** @type {Link} */ link) => containerAt(link, side);
  /** @type {Map<number, [number, number][]>} */
  const times = new Map();
  for (const [, , first, last, link] of bundles) {
    if (!times.has(ownerOf(link))) times.set(ownerOf(link), []);
    times.get(ownerOf(link))?.push([first, last]);
  }
  return (link) => {
    const time = timeAt(link, side);
    return (times.get(ownerOf(link)) ?? []).some(([first, last]) => first <= time && time <= last);
  };
}

/**
 * What the tiles have of the messages with an end in sight, each counted once: at its sender, if that is in sight.
 * The bundles that are `aside` reach into the window while their arrows do not, and count only that part.
 * @param {Drawing} drawing
 * @returns {{bundles: Bundle[], aside: Bundle[]}}
 */
export function gather({ scene, bands, remarks }) {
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
      for (const link of tile.links) single.set(numberOf(link), link);
      for (const bundle of tile.bundles) {
        const [, , first, last] = bundle;
        if (last >= piece.from && first < piece.to) bundles.add(bundle);
      }
    }
  }
  const sends = [...bundles].filter(([areSends]) => areSends);
  const receives = [...bundles].filter(([areSends, , , , [, , sender]]) => !areSends && !inSight.has(sender));
  const [isInSends, isInReceives] = [coveredBy(sends, SEND), coveredBy(receives, RECEIVE)];
  const isAlone = (/** @type {Link} */ link) =>
    !(inSight.has(containerAt(link, SEND)) ? isInSends(link) : isInReceives(link));
  const hasLanes = (/** @type {Link} */ [, , sender, receiver]) =>
    scene.layout.bandOf(sender) && scene.layout.bandOf(receiver);
  const isInWindow = (/** @type {Link} */ [start, end]) =>
    Math.max(start, end) >= scene.from && Math.min(start, end) <= scene.to;

  const alone = [...single.values()].filter((link) => isAlone(link) && hasLanes(link) && isInWindow(link));
  /** @type {{bundles: Bundle[], aside: Bundle[]}} */
  const gathered = { bundles: alone.map((link) => bundleOf(link, 1, 0, 0)), aside: [] };
  for (const [areSends, count, first, last, link] of [...sends, ...receives]) {
    if (!hasLanes(link)) continue;
    const overlap = Math.min(last, scene.to) - Math.max(first, scene.from);
    const time = timeAt(link, areSends ? SEND : RECEIVE);
    const [left, right] = [time - first, last - time].map((reach) => reach / scene.timePerPixel);
    if (isInWindow(link)) gathered.bundles.push(bundleOf(link, count, left, right));
    else if (overlap > 0) gathered.aside.push(bundleOf(link, (count * overlap) / (last - first), left, right));
  }
  return gathered;
}

/**
 * Joins the bundles whose ends share cells of a grid, which grows until few enough are left.
 * @param {Scene} scene
 * @param {Bundle[]} bundles
 * @param {(count: number, pixels: number) => boolean} areFew by their number, and their length in all
 */
export function join(scene, bundles, areFew) {
  const top = (/** @type {number} */ container) => (scene.boxOf({ container })?.y ?? 0) + scene.scroll;
  const placed = bundles.map((bundle) => {
    const [start, end, sender, receiver] = bundle.link;
    const [from, to] = [top(sender), top(receiver)];
    const line = [scene.exactX(start), from, scene.exactX(end), to];
    return { bundle, line, corners: [scene.x(start), from, scene.x(end), to] };
  });
  for (let cell = FINEST_CELL; ; cell *= 2) {
    /** @type {Map<string, (typeof placed)[0]>} */
    const joined = new Map();
    let pixels = 0;
    for (const own of placed) {
      const key = own.corners.map((corner) => Math.floor(corner / cell)).join();
      const known = joined.get(key);
      if (known) {
        absorb(known.bundle, own.bundle, (at) => own.line[at] - known.line[at]);
        continue;
      }
      const { bundle, corners } = own;
      joined.set(key, { ...own, bundle: { ...bundle, before: [...bundle.before], after: [...bundle.after] } });
      pixels += Math.max(SHORTEST, Math.hypot(corners[2] - corners[0], corners[3] - corners[1]));
      if (!areFew(joined.size, pixels)) break;
    }
    if (areFew(joined.size, pixels)) return [...joined.values()].map((own) => own.bundle);
  }
}

/**
 * @param {Bundle} bundle
 * @param {Bundle} other
 * @param {(at: number) => number} offset of each coordinate of the other's line
 */
function absorb(bundle, other, offset) {
  bundle.count += other.count;
  for (let at = 0; at < bundle.before.length; at++) {
    bundle.before[at] = Math.max(bundle.before[at], other.before[at] - offset(at));
    bundle.after[at] = Math.max(bundle.after[at], other.after[at] + offset(at));
  }
}
