// One set of strokes for the canvas on the screen and the SVG that is saved.
import { svg } from "ranklens/dom.js";
import { FONT } from "ranklens/figure.js";

/**
 * @typedef {object} Pen
 * @property {(x: number, y: number, width: number, height: number, colour: string) => void} rectangle
 * @property {(path: string, colour: string, width?: number) => void} path filled, unless it has a width
 * @property {(text: string, x: number, y: number, colour: string) => void} text from its left middle
 */

const TEXT_SIZE = 11.5;
/** The width of an average letter. */
export const LETTER = 6.6;

/**
 * @param {CanvasRenderingContext2D} context
 * @returns {Pen}
 */
export function canvasPen(context) {
  context.font = `${TEXT_SIZE}px ${FONT}`;
  let current = "";
  /** Setting a colour costs more than a small rectangle. */
  const use = (/** @type {string} */ colour) => {
    if (colour !== current) context.fillStyle = current = colour;
  };
  return {
    rectangle(x, y, width, height, colour) {
      use(colour);
      context.fillRect(x, y, width, height);
    },
    path(path, colour, width) {
      use(colour);
      context.strokeStyle = colour;
      context.lineWidth = width ?? 1;
      if (width) context.stroke(new Path2D(path));
      else context.fill(new Path2D(path));
    },
    text(text, x, y, colour) {
      use(colour);
      context.fillText(text, x, y + 4);
    },
  };
}

/**
 * @param {SVGSVGElement} picture
 * @returns {Pen}
 */
export function svgPen(picture) {
  return {
    rectangle: (x, y, width, height, fill) =>
      picture.append(svg("rect", { x, y, width, height, fill, "shape-rendering": "crispEdges" })),
    path: (d, colour, width) =>
      picture.append(
        svg("path", width ? { d, fill: "none", stroke: colour, "stroke-width": width } : { d, fill: colour }),
      ),
    text: (text, x, y, fill) => picture.append(svg("text", { x, y: y + 4, fill, "font-size": TEXT_SIZE }, text)),
  };
}
