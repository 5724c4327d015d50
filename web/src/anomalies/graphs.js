// Draws a layout of call paths, flat or in space.
import { picture, plain } from "ranklens/figure.js";
import { describeSums, shorten, shortenApart } from "ranklens/format.js";
import { series, theme } from "ranklens/palette.js";
import { BOX_HEIGHT, LETTER_WIDTH, arrow, box } from "ranklens/shapes.js";

/** @typedef {import("ranklens/layers.js").Node} Node */
/** @typedef {import("ranklens/layers.js").Layout} Layout */

/** How far lines run from the middle of their nodes, as a share of the scene's reach. It keeps them within the dots. */
const STRAND_OFFSET = 0.02;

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
 * The traces and the scene for Plotly.
 * @param {Layout} layout
 * @param {import("ranklens/anomalies/answers.js").CallPath[]} paths
 */
export function spatial({ rows, routes }, paths) {
  const { ink, faint, alert } = theme();
  const radiusOf = (/** @type {Node[]} */ row) => Math.sqrt(row.length - 1);
  const reach = 1.1 * Math.max(1, ...rows.map(radiusOf));
  /** @type {(node: Node, wave: (angle: number) => number) => number} */
  const onArc = (node, wave) => {
    // An arc, open towards the eye, keeps the labels of a layer apart.
    const row = rows[node.layer];
    return radiusOf(row) * wave(Math.PI * (1 - row.indexOf(node) / (row.length - 1 || 1)));
  };
  /** @type {(nodes: Node[], shift?: number) => object} */
  const through = (nodes, shift = 0) => ({
    type: "scatter3d",
    x: nodes.map((node) => onArc(node, Math.cos) + shift),
    y: nodes.map((node) => onArc(node, Math.sin)),
    z: nodes.map((node) => -node.layer),
    hoverinfo: "text",
  });

  // The bends keep a line off the nodes of the layers that it only passes.
  const middle = (routes.length - 1) / 2;
  const lines = routes.map((route, index) => ({
    ...through(route, (STRAND_OFFSET * reach * (index - middle)) / Math.max(1, middle)),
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
    text: named.map((node) => plain(`\u00a0\u00a0${labels(node)}`)),
    hovertext: named.map((node) => plain(shorten(node.name ?? "", 90))),
    textposition: "middle right",
    textfont: { size: 11, color: named.map((node) => (node.isEnd ? alert : ink)) },
    marker: {
      opacity: 1,
      size: named.map((node) => (node.isEnd ? 24 : 16)),
      color: named.map((node) => (node.isEnd ? alert : faint)),
    },
  };
  // Left to itself, Plotly would stretch the least offset over the whole scene.
  const scene = {
    xaxis: { visible: false, range: [-reach, reach] },
    yaxis: { visible: false, range: [-0.1 * reach, reach] },
    zaxis: { visible: false, range: [0.5 - rows.length, 0.5] },
    aspectmode: "manual",
    aspectratio: { x: 1.35, y: 0.6, z: 1.45 },
    camera: { eye: { x: 0.35, y: -2, z: 0.3 } },
  };
  return { traces: [...lines, functions], scene };
}
