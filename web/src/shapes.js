// The boxes and arrows of graphs.
import { svg } from "ranklens/dom.js";
import { theme } from "ranklens/palette.js";

export const BOX_HEIGHT = 26;
export const LETTER_WIDTH = 7.3;

/**
 * A box around a point.
 * @param {{x: number, y: number, width: number, label: string, title?: string, isAlert?: boolean}} box
 */
export function box({ x, y, width, label, title = label, isAlert = false }) {
  const { card, ink, faint, alert } = theme();
  const frame = { x: x - width / 2, y: y - BOX_HEIGHT / 2, width, height: BOX_HEIGHT, rx: 6 };
  const text = {
    x,
    y: y + 4.5,
    "text-anchor": "middle",
    fill: isAlert ? card : ink,
    "font-weight": isAlert ? 600 : null,
  };
  return svg(
    "g",
    { class: isAlert ? "node alert" : "node" },
    svg("title", {}, title),
    svg("rect", { ...frame, fill: isAlert ? alert : card, stroke: isAlert ? alert : faint }),
    svg("text", text, label),
  );
}

/**
 * A line through points, mostly downwards, with a head at its end.
 * @param {[number, number][]} points
 * @param {string} colour
 * @param {number} [width]
 */
export function arrow(points, colour, width = 1.6) {
  const [[x, y], head] = [points[points.length - 1], 3 + width];
  const line = points.map(([toX, toY], at) => {
    if (at === 0) return `M${toX},${toY}`;
    const [[fromX, fromY], end] = [points[at - 1], at === points.length - 1 ? toY - head : toY];
    return `C${fromX},${(fromY + end) / 2} ${toX},${(fromY + end) / 2} ${toX},${end}`;
  });
  return svg(
    "g",
    {},
    svg("path", { d: line.join(""), fill: "none", stroke: colour, "stroke-width": width }),
    svg("path", { d: `M${x},${y}l${-0.7 * head},${-1.4 * head}h${1.4 * head}z`, fill: colour }),
  );
}
