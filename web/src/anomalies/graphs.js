// Draws a layout of call paths, flat or in space.
import { picture, plain } from "ranklens/figure.js";
import { describeSums, shorten, shortenApart } from "ranklens/format.js";
import { series, theme } from "ranklens/palette.js";
import { BOX_HEIGHT, LETTER_WIDTH, arrow, box } from "ranklens/shapes.js";

/** @typedef {import("ranklens/layers.js").Node} Node */
/** @typedef {import("ranklens/layers.js").Layout} Layout */

/** How far lines run from the middle of their nodes, in a scene from -1 to 1. It keeps them within the dots. */
const STRAND_OFFSET = 0.013;
/** In the room that a function takes in its layer. */
const BEND_WIDTH = 0.2;
/** Every other node of a layer is lower by this share of a layer, which keeps their labels apart. */
const STAGGER = 0.25;
const ROOM_FOR_LABELS = 0.35;

/**
 * Short names that tell the functions apart.
 * @param {Node[][]} rows
 * @param {number} most
 * @returns {(node: Node) => string}
 */
function labelsOf(rows, most) {
  const names = rows.flat().flatMap((node) => node.name ?? []);
  const labels = shortenApart(names, most);
  return (node) => labels[names.indexOf(node.name ?? "")];
}

/** @param {Layout} layout */
export function flat({ rows, routes }) {
  const labels = labelsOf(rows, 30);
  const [GAP, STEP, STRAND] = [18, 58, 6];
  const passing = (/** @type {Node} */ node) => routes.filter((route) => route.includes(node));
  const widthOf = (/** @type {Node} */ node) =>
    Math.max(STRAND * passing(node).length, node.name === null ? 0 : 20 + LETTER_WIDTH * labels(node).length);
  const rowWidth = (/** @type {Node[]} */ row) => row.reduce((sum, node) => sum + widthOf(node) + GAP, -GAP);
  const width = Math.max(...rows.map(rowWidth)) + 2 * GAP;
  const xOf = (/** @type {Node} */ node) => {
    const row = rows[node.layer];
    return (width - rowWidth(row)) / 2 + rowWidth(row.slice(0, row.indexOf(node) + 1)) - widthOf(node) / 2;
  };
  const yOf = (/** @type {Node} */ node) => 24 + STEP * node.layer;
  const course = (/** @type {Node[]} */ route) => route.reduce((sum, node) => sum + xOf(node) - width / 2, 0);
  const arrows = routes.flatMap((route, index) => {
    /** @type {[number, number][]} */
    let points = [];
    return route.flatMap((node) => {
      // Paths run side by side through a node, in the order that spares crossings.
      const strands = passing(node).sort((a, b) => course(a) - course(b));
      const x = xOf(node) + STRAND * (strands.indexOf(route) - (strands.length - 1) / 2);
      points.push([x, yOf(node) - BOX_HEIGHT / 2]);
      const ended = node.name !== null && points.length > 1 ? [arrow(points, series(index), 1.8)] : [];
      points = [...(node.name === null ? points : []), [x, yOf(node) + BOX_HEIGHT / 2]];
      return ended;
    });
  });
  const boxes = rows.flat().map(
    (node) =>
      node.name !== null &&
      box({
        x: xOf(node),
        y: yOf(node),
        width: widthOf(node),
        label: labels(node),
        title: node.name,
        isAlert: node.isEnd,
      }),
  );
  return picture(width, STEP * (rows.length - 1) + 48, ...arrows, ...boxes);
}

/**
 * From the front a layer is a row, as in the flat form. From above it is an arc.
 * @param {Node[][]} rows
 */
function placesInSpace(rows) {
  const widthOf = (/** @type {Node[]} */ nodes) =>
    nodes.reduce((sum, node) => sum + (node.name === null ? BEND_WIDTH : 1), 0);
  const reach = Math.max(1.5, ...rows.map((row) => widthOf(row) / 2));
  const pointOf = (/** @type {Node} */ node) => {
    const row = rows[node.layer];
    const before = row.slice(0, row.indexOf(node));
    const x = (widthOf(before) + widthOf([node]) / 2 - widthOf(row) / 2) / reach;
    const isLowered = node.name !== null && before.filter((other) => other.name !== null).length % 2 === 1;
    return { x, y: x ** 2, z: -node.layer - (isLowered ? STAGGER : 0) };
  };
  return pointOf;
}

/**
 * The traces and the scene for Plotly.
 * @param {Layout} layout
 * @param {import("ranklens/anomalies/answers.js").CallPath[]} paths
 * @param {number} shape the chart's width over its height
 */
export function spatial({ rows, routes }, paths, shape) {
  const { ink, faint, alert } = theme();
  const pointOf = placesInSpace(rows);
  /** @type {(nodes: Node[], shift?: number) => object} */
  const through = (nodes, shift = 0) => ({
    type: "scatter3d",
    x: nodes.map((node) => pointOf(node).x + shift),
    y: nodes.map((node) => pointOf(node).y),
    z: nodes.map((node) => pointOf(node).z),
    hoverinfo: "text",
  });

  // The bends keep a line off the nodes of the layers that it only passes.
  const middle = (routes.length - 1) / 2;
  const lines = routes.map((route, index) => ({
    ...through(route, (STRAND_OFFSET * (index - middle)) / Math.max(1, middle)),
    mode: "lines",
    name: paths[index].id,
    hovertext: plain(paths[index].id, describeSums(paths[index])),
    line: { color: series(index), width: 5 },
  }));
  const [named, labels] = [rows.flat().filter((node) => node.name !== null), labelsOf(rows, 26)];
  const functions = {
    ...through(named),
    mode: "markers+text",
    showlegend: false,
    text: named.map((node) => plain(labels(node))),
    hovertext: named.map((node) => plain(shorten(node.name ?? "", 90))),
    textposition: "middle right",
    textfont: { size: 11, color: named.map((node) => (node.isEnd ? alert : ink)) },
    marker: {
      opacity: 1,
      size: named.map((node) => (node.isEnd ? 12 : 10)),
      color: named.map((node) => (node.isEnd ? alert : faint)),
    },
  };
  // Left to itself, Plotly would stretch the least offset over the whole scene.
  const scene = {
    xaxis: { visible: false, range: [-1, 1 + ROOM_FOR_LABELS] },
    yaxis: { visible: false, range: [-0.1, 1] },
    zaxis: { visible: false, range: [0.4 - rows.length, 0.4] },
    aspectmode: "manual",
    aspectratio: { x: 1.6 * shape, y: 0.6, z: 1.9 },
    camera: { eye: { x: 0.2, y: -2, z: 0.04 }, projection: { type: "orthographic" } },
  };
  return { traces: [...lines, functions], scene };
}
