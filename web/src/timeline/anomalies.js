// Marks the anomalies of a band.
import { duration } from "ranklens/format.js";
import { mix } from "ranklens/palette.js";
import { AXIS } from "ranklens/timeline/scene.js";

/** @typedef {import("ranklens/timeline/draw.js").Drawing} Drawing */
/** @typedef {import("ranklens/timeline/layout.js").Band} Band */
/** @typedef {{id: string, x: number, width: number, text: () => string}} Mark */

const LEAST_FOR_SIGN = 8;

/**
 * The widest first, so that none hides one within it.
 * @param {Drawing} drawing
 * @param {Band} band
 */
function marksOf({ scene, remarks }, band) {
  /** @type {Map<string, Mark>} */
  const found = new Map();
  for (const lane of band.lanes) {
    for (const piece of scene.pieces(lane.block)) {
      const { marks, hides_marks: hidesSome } = piece.tile.lanes[lane.inBlock];
      if (hidesSome) remarks.add("Of anomalies that lie close together, the worst is marked.");
      for (const [start, end, name, number] of marks) {
        if (end < Math.max(scene.from, piece.from) || start > Math.min(scene.to, piece.to)) continue;
        const id = `A${number}`;
        const where = scene.containers[lane.container].fullName;
        const text = () =>
          `Anomaly ${id}: ${piece.tile.names[name]}\n${duration(end - start)} on ${where}; click to see it in full`;
        const x = scene.x(start);
        found.set(id, { id, x, width: Math.max(2, scene.x(end) - x), text });
      }
    }
  }
  return [...found.values()].sort((a, b) => b.width - a.width);
}

/**
 * A band without states has room for a pale box for each.
 * @param {Drawing} drawing
 * @param {Band} band
 */
export function drawAnomalies(drawing, band) {
  const { pen, scene, spots } = drawing;
  const { alert, card } = drawing.colours;
  const y = scene.y(band);
  if (!scene.isFixed(band) && scene.layout.fixed > 0 && y < AXIS + scene.layout.fixed) return;
  const marks = marksOf(drawing, band);
  const isBare = band.strips.length === 0;
  const hasSign = band.height >= LEAST_FOR_SIGN;
  const thickness = Math.max(1, Math.min(3, band.height));
  const reach = isBare ? band.height : hasSign ? Math.min(LEAST_FOR_SIGN, band.height / 3) : thickness;

  for (const { id, x, width, text } of marks) {
    if (isBare) {
      const height = Math.max(1, band.height - 4);
      pen.rectangle(x, y + 2, width, height, mix(alert, card, 0.4));
      pen.rectangle(x + 1, y + 2, width - 2, height, mix(alert, card, 0.8));
    }
    pen.rectangle(x, y, width, thickness, alert);
    spots.push({ box: { x: x - 4, y, width: width + 8, height: reach }, text, action: { anomaly: id } });
  }
  for (const { id, x, width } of marks) {
    if (id === scene.anomaly) pen.path(`M${x},${y + 1}h${width}v${band.height - 2}h${-width}z`, alert, 3);
    if (!hasSign) continue;
    pen.path(`M${x - 4.5},${y}h9l-4.5,8z`, card, 1.5);
    pen.path(`M${x - 4.5},${y}h9l-4.5,8z`, alert);
  }
}
