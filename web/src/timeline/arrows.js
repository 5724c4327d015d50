// Draws messages from call to call.
import { count, counted, duration, size } from "ranklens/format.js";
import { gather, join } from "ranklens/timeline/bundles.js";
import { AXIS, LABELS } from "ranklens/timeline/scene.js";
import { holdersOf } from "ranklens/timeline/spans.js";

/** @typedef {import("ranklens/timeline/draw.js").Drawing} Drawing */
/** @typedef {import("ranklens/timeline/scene.js").Scene} Scene */
/** @typedef {import("ranklens/timeline/tiles.js").Link} Link */
/** @typedef {import("ranklens/timeline/bundles.js").Bundle} Bundle */
/** @typedef {[number, number, number, number]} Line */
/** @typedef {{line: Line, hasHead: boolean}} Shape */
/** @typedef {{x: number, y: number, isFixed: boolean, isCovered: boolean}} End */

const MOST_ARROWS = 300;
/** There may be more arrows while they are short. `pixels` is their length in all. */
const SHORT_ARROWS = { most: 1500, pixels: 30_000 };
const MOST_SHADES = 2000;
/** Shades of so few pixels in width are darker, unless they cover more than this share of the picture. */
const NARROW_SHADES = { width: 4, share: 0.1 };
const BARB = { length: 7, angle: 0.38 };
/** A canvas draws lines wrongly that reach much further. */
const FARTHEST = 1e4;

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
 * @param {Scene} scene
 * @param {Link} link
 * @returns {End[] | null} its tail and its head, unless neither can be seen
 */
function endsOf(scene, [start, end, sender, receiver, , , , kind]) {
  const edge = AXIS + scene.layout.fixed;
  /** @type {(container: number, time: number, isArrival: boolean) => End} */
  const endOf = (container, time, isArrival) => {
    const band = scene.layout.bandOf(container);
    const y = heightOf(scene, container, time, isArrival);
    const isFixed = band !== undefined && scene.isFixed(band);
    return { x: scene.exactX(time), y, isFixed, isCovered: scene.layout.fixed > 0 && !isFixed && y < edge };
  };
  const [tail, head] = [endOf(sender, start, false), endOf(receiver, end, kind !== "flow")];
  return Number.isNaN(tail.y + head.y) || (tail.isCovered && head.isCovered) ? null : [tail, head];
}

/** @param {number} x */
const withinReach = (x) => Math.max(-FARTHEST, Math.min(FARTHEST, x));

/**
 * The part of a link that can be seen, if any. It has no head if its end is scrolled under the pinned lanes.
 * @param {Scene} scene
 * @param {Link} link
 * @returns {Shape | null}
 */
function shapeOf(scene, link) {
  const edge = AXIS + scene.layout.fixed;
  /** @type {(own: End, other: End) => [number, number]} */
  const cut = (own, other) => {
    let { x, y } = own;
    if (own.isCovered && !other.isFixed) x += ((other.x - x) * (edge - y)) / (other.y - y);
    if (own.isCovered) y = edge;
    const near = withinReach(x);
    return near === x || other.x === x ? [near, y] : [near, y + ((other.y - y) * (near - x)) / (other.x - x)];
  };
  const [tail, head] = endsOf(scene, link) ?? [];
  if (!tail) return null;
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
 * @param {Pick<Bundle, "link" | "count">} bundle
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

/**
 * The outline around all messages of a bundle, always clockwise, so that overlaps are filled once.
 * @param {Scene} scene
 * @param {Bundle} bundle
 */
function extentOf(scene, { link, before, after }) {
  const boxes = endsOf(scene, link)?.map(({ x, y, isCovered }, side) => {
    const middle = isCovered ? AXIS + scene.layout.fixed : y;
    return {
      left: withinReach(x - before[2 * side] - 0.5),
      right: withinReach(x + after[2 * side] + 0.5),
      top: middle - before[2 * side + 1] - 1,
      bottom: middle + after[2 * side + 1] + 1,
    };
  });
  if (!boxes) return [];
  const [upper, lower] = boxes.sort((a, b) => a.top - b.top);
  const corners = [
    [upper.left, upper.top],
    [upper.right, upper.top],
    lower.right > upper.right ? [lower.right, lower.top] : [upper.right, upper.bottom],
    [lower.right, lower.bottom],
    [lower.left, lower.bottom],
    lower.left < upper.left ? [lower.left, lower.top] : [upper.left, upper.bottom],
  ];
  const width = Math.max(upper.right - upper.left, lower.right - lower.left);
  return [{ path: `M${corners.join("L")}z`, width, area: width * (lower.bottom - upper.top) }];
}

/**
 * Shades where bundled messages go, since their arrows alone would leave times and lanes that seem silent.
 * @param {Drawing} drawing
 * @param {Bundle[]} bundles
 */
function shade({ pen, scene, colours }, bundles) {
  const extents = join(scene, bundles, (many) => many <= MOST_SHADES).flatMap((bundle) => extentOf(scene, bundle));
  const narrow = extents.filter((extent) => extent.width <= NARROW_SHADES.width);
  const area = narrow.reduce((sum, extent) => sum + extent.area, 0);
  const pathOf = (/** @type {typeof extents} */ some) => some.map((extent) => extent.path).join("");
  pen.path(pathOf(extents), `${colours.ink}28`);
  if (area <= NARROW_SHADES.share * (scene.width - LABELS) * scene.height) pen.path(pathOf(narrow), `${colours.ink}48`);
}

/** @type {(count: number, pixels: number) => boolean} */
const areFewArrows = (many, pixels) =>
  many <= MOST_ARROWS || (many <= SHORT_ARROWS.most && pixels <= SHORT_ARROWS.pixels);

/** @param {Drawing} drawing */
export function drawArrows(drawing) {
  const { pen, scene, colours, spots, remarks } = drawing;
  const gathered = gather(drawing);
  const bundles = join(scene, gathered.bundles, areFewArrows);
  const all = [...gathered.bundles, ...gathered.aside];
  const hasBundles = gathered.aside.length > 0 || bundles.some((bundle) => bundle.count > 1);
  if (hasBundles) shade(drawing, all);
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
  if (!hasBundles) return;
  const messages = count(Math.round(all.reduce((sum, bundle) => sum + bundle.count, 0)));
  remarks.add(
    `Thick arrows are bundles, and shading their rough extent: ${counted(bundles.length, "arrow")} for about ${messages} messages.`,
  );
}
