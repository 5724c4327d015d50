// Draws the critical path.
import { ROOMY } from "ranklens/timeline/layout.js";
import { AXIS, LABELS } from "ranklens/timeline/scene.js";
import { spansOf, takesTime } from "ranklens/timeline/spans.js";

const THICKNESS = 3;
/** In a row of this height, the path has room below the names. */
const TALL = 24;

/**
 * The containers that some pieces of the critical path visit in a window.
 * @param {import("ranklens/timeline/tiles.js").Piece[]} pieces
 * @param {{from: number, to: number}} window
 */
export function criticalIn(pieces, { from, to }) {
  const spans = spansOf(pieces, 0, 0, from, to);
  return [...new Set(spans.filter((span) => span.to > span.from).map((span) => Number(span.name)))];
}

/** @param {import("ranklens/timeline/scene.js").Scene} scene */
export const criticalContainers = async (scene) =>
  criticalIn(await scene.tiles.critical.load(0, scene.from, scene.to), scene);

/**
 * The top of the line. It hangs below a row whose states it would cover.
 * @param {{y: number, height: number}} row
 */
function topIn({ y, height }) {
  if (height >= TALL) return y + height - 2 * THICKNESS;
  return y + height - (height >= ROOMY ? 1 : 0);
}

/** @param {import("ranklens/timeline/draw.js").Drawing} drawing */
export function drawCriticalPath({ pen, scene, colours, remarks }) {
  const pieces = scene.criticalPieces();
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
    const y = topIn(box);
    if (box.height < TALL) remarks.add("The critical path underlines its lane.");
    if (scene.isInSight(box.band)) legs.push(`M${left},${y}H${right}v${THICKNESS}H${left}z`);
    if (last && left - last.right > 1)
      remarks.add("In its gaps, the critical path is outside the part that was chosen.");
    else if (last && last.y !== y) changes.push(`M${left},${last.y}V${y}`);
    last = { right, y };
  }
  if (pieces.some((piece) => piece.isCoarse)) remarks.add("This report has the critical path no finer here.");
  // Many changes of lane must neither paint over the states nor be lost among them.
  const isCrowded = changes.length > (scene.width - LABELS) / 8;
  if (isCrowded) pen.rectangle(LABELS, AXIS, scene.width, scene.height, `${colours.card}a0`);
  else pen.path(legs.join(""), colours.card, 1);
  pen.path(changes.join(""), isCrowded ? `${colours.ink}70` : colours.ink, isCrowded ? 0.6 : 1.5);
  pen.path(legs.join(""), colours.ink);
}
