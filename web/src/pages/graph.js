import { askNearest } from "ranklens/api.js";
import { card, choice, controls, h, link, noAnomalies, stack, swatch, table } from "ranklens/dom.js";
import { chartCard, drawingCard, picture, plain } from "ranklens/figure.js";
import { count, describeSums, duration, shorten } from "ranklens/format.js";
import { layOut } from "ranklens/layers.js";
import { SERIES, series, theme } from "ranklens/palette.js";
import { BOX_HEIGHT, LETTER_WIDTH, arrow, box } from "ranklens/shapes.js";
import { go, selection } from "ranklens/state.js";

export const title = "Call graph";

const MOST_FRAMES = 24;

/** @typedef {import("ranklens/layers.js").Node} Node */
/** @typedef {ReturnType<typeof layOut>} Layout */

/** @param {Layout} layout */
function flat({ rows, routes }) {
  const [GAP, STEP, STRAND] = [18, 58, 6];
  const passing = (/** @type {Node} */ node) => routes.filter((route) => route.includes(node));
  const widthOf = (/** @type {Node} */ node) =>
    Math.max(STRAND * passing(node).length, node.name === null ? 0 : 20 + LETTER_WIDTH * shorten(node.name, 30).length);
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
        label: shorten(node.name, 30),
        title: node.name,
        isAlert: node.layer === rows.length - 1,
      }),
  );
  return picture(width, STEP * (rows.length - 1) + 48, ...arrows, ...boxes);
}

/**
 * @param {Layout} layout
 * @param {any[]} paths
 */
function spatial({ rows, routes }, paths) {
  const { ink, faint, alert } = theme();
  /** @param {Node[]} nodes */
  const coordinates = (nodes, shift = 0) => {
    const around = (/** @type {(angle: number) => number} */ wave) =>
      nodes.map((node) => {
        // An arc, open towards the eye, keeps the labels of a layer apart.
        const row = rows[node.layer];
        return (
          Math.sqrt(row.length - 1) * wave(Math.PI * (1 - row.indexOf(node) / (row.length - 1 || 1))) +
          (shift && 0.05 * wave(shift))
        );
      });
    return {
      type: "scatter3d",
      x: around(Math.cos),
      y: around(Math.sin),
      z: nodes.map((node) => -node.layer),
      hoverinfo: "text",
    };
  };
  const lines = routes.map((route, index) => ({
    ...coordinates(
      route.filter((node) => node.name !== null),
      1 + (2 * Math.PI * index) / routes.length,
    ),
    mode: "lines",
    name: paths[index].id,
    hovertext: plain(paths[index].id, describeSums(paths[index])),
    line: { color: series(index), width: 5 },
  }));
  const named = rows.flat().filter((node) => node.name !== null);
  const isTarget = named.map((node) => node.layer === rows.length - 1);
  const functions = {
    ...coordinates(named),
    mode: "markers+text",
    showlegend: false,
    text: named.map((node) => plain(`\u00a0\u00a0${shorten(node.name ?? "", 26)}`)),
    hovertext: named.map((node) => plain(shorten(node.name ?? "", 90))),
    textposition: "middle right",
    textfont: { size: 11, color: isTarget.map((is) => (is ? alert : ink)) },
    marker: {
      opacity: 1,
      size: isTarget.map((is) => (is ? 20 : 9)),
      color: isTarget.map((is) => (is ? alert : faint)),
    },
  };
  return [...lines, functions];
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const chosen = { ...selection(state), path: null };
  const name = state.function ?? (await askNearest("paths", chosen))[0].paths[0]?.function;
  const [answer, remark] =
    name === undefined ? [{ count: 0 }] : await askNearest("paths", { ...chosen, function: name });
  if (answer.count === 0) return show(noAnomalies());
  /** @type {any[]} */
  const paths = answer.paths.slice(0, SERIES.length);
  const frames = paths.map((path) => path.frames.folds.flatMap((/** @type {any} */ fold) => fold.frames));
  const layout = layOut(frames.map((names) => names.slice(-MOST_FRAMES)));

  const hasWebGl = Boolean(h("canvas").getContext("webgl"));
  const form = hasWebGl ? (state.form ?? "3d") : "2d";
  const remarks = [
    form === "3d" && "Drag to rotate, and scroll to zoom.",
    !hasWebGl && "This browser has no WebGL, which the 3D form needs.",
    answer.path_count > paths.length &&
      `The ${paths.length} most severe of ${count(answer.path_count)} paths are drawn.`,
    frames.some((names) => names.length > MOST_FRAMES) && `Only the last ${MOST_FRAMES} callers of a path are drawn.`,
    remark,
  ];
  const forms = hasWebGl ? choice({ "3d": "3D", "2d": "Layered 2D" }, form, (value) => go({ form: value })) : [];
  const below = controls(...forms, h("span", { class: "hint" }, remarks.filter(Boolean).join(" ")));
  const heading = `Call graph of ${shorten(name, 70)}`;
  const chart = chartCard(heading, 680, form === "3d" && below);
  const rows = table(
    ["path", "*called from", ">severity", ">count"],
    answer.paths,
    (/** @type {any} */ path, index) => [
      h(
        "span",
        {},
        swatch(SERIES[index] ?? "transparent"),
        link(path.id, { page: "path", function: name, path: path.id, anomaly: null }),
      ),
      path.frames.folds.flatMap((/** @type {any} */ fold) => fold.frames).at(-2) ?? "",
      duration(path.severity),
      count(path.count),
    ],
    (path) => path.id === state.path,
  );
  const drawing = form === "3d" ? chart.card : drawingCard(heading, flat(layout), below);
  await show(h("div", { class: "columns wide-left" }, drawing, stack(card("Call paths", rows))));
  if (form !== "3d") return;
  const hidden = { visible: false };
  const scene = {
    xaxis: hidden,
    yaxis: hidden,
    zaxis: hidden,
    aspectratio: { x: 1.35, y: 0.6, z: 1.45 },
    camera: { eye: { x: 0.35, y: -2, z: 0.3 } },
  };
  await chart.draw(spatial(layout, paths), { scene, showlegend: true });
}
