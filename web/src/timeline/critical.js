// Draws the critical path.
import { AXIS, LABELS } from "ranklens/timeline/scene.js";
import { spansOf, takesTime } from "ranklens/timeline/spans.js";

/** In a row of this height, the path runs below the names. */
const TALL = 24;

/**
 * The containers that the critical path visits in the window.
 * @param {import("ranklens/timeline/scene.js").Scene} scene
 */
export async function criticalContainers({ tiles, from, to }) {
  const spans = spansOf(await tiles.critical.load(0, from, to), 0, 0, from, to);
  return [...new Set(spans.filter((span) => span.to > span.from).map((span) => Number(span.name)))];
}

/** @param {import("ranklens/timeline/draw.js").Drawing} drawing */
export function drawCriticalPath({ pen, scene, colours, remarks }) {
  const pieces = scene.tiles.critical.cover(0, scene.from, scene.to, scene.width - LABELS);
  const legs = [];
  const changes = [];
  /** @type {{right: number, y: number} | null} */
  let last = null;
  for (const span of spansOf(pieces, 0, 0, scene.from, scene.to).filter(takesTime)) {
    const box = scene.boxOf({ container: Number(span.name), depth: 0 });
    if (span.kind === "sample")
      remarks.add(
        "The critical path changes lane more often than there are pixels; each shows its lane at one instant.",
      );
    if (!box) continue;
    if (!scene.isInSight(box.band)) remarks.add("The critical path also visits lanes that are scrolled away.");
    const [left, right] = [span.from, span.to].map((time) => Math.round(scene.x(time)));
    const y = box.y + (box.height >= TALL ? box.height - 5 : box.height / 2);
    if (scene.isInSight(box.band)) legs.push(`M${left},${y}H${right}`);
    if (last && left - last.right > 1)
      remarks.add("In its gaps, the critical path is outside the part that was chosen.");
    else if (last && last.y !== y) changes.push(`M${left},${last.y}V${y}`);
    last = { right, y };
  }
  if (pieces.some((piece) => piece.isCoarse)) remarks.add("This report has the critical path no finer here.");
  // Many changes of lane must neither paint over the states nor be lost among them.
  const isCrowded = changes.length > (scene.width - LABELS) / 8;
  if (isCrowded) pen.rectangle(LABELS, AXIS, scene.width, scene.height, `${colours.card}a0`);
  else pen.path(legs.join(""), colours.card, 7);
  pen.path(changes.join(""), isCrowded ? `${colours.ink}70` : colours.ink, isCrowded ? 0.6 : 1.5);
  pen.path(legs.join(""), colours.ink, 4);
}
