import { leftOut, noAnomalies } from "ranklens/anomalies/absence.js";
import { askAbout } from "ranklens/anomalies/answers.js";
import { cutHint, pathTitle } from "ranklens/anomalies/columns.js";
import { flat, spatial } from "ranklens/anomalies/graphs.js";
import { card, choice, controls, h, hint, link, numberTitle, picker, swatch, table } from "ranklens/dom.js";
import { chartCard, drawingCard } from "ranklens/figure.js";
import { count, duration, shorten } from "ranklens/format.js";
import { layOut } from "ranklens/layers.js";
import { SERIES } from "ranklens/palette.js";
import { go, selection } from "ranklens/state.js";

export const title = "Call graph";

const MOST_FRAMES = 24;
const [HEIGHT, LAYER_HEIGHT] = [620, 30];
const OUTER_CALLS = "… outer calls";

/** @typedef {import("ranklens/anomalies/answers.js").CallPath} CallPath */
/** @typedef {import("ranklens/anomalies/answers.js").Paths} Paths */

/**
 * The frames that are drawn of a path: one turn of each recursion, and one node for all that are too far out.
 * @param {CallPath} path
 */
function drawnFrames({ frames: { folds, cut } }) {
  const names = folds.flatMap((fold) => fold.frames);
  return cut > 0 || names.length > MOST_FRAMES ? [OUTER_CALLS, ...names.slice(-MOST_FRAMES)] : names;
}

/**
 * The function that made a path's last call.
 * @param {CallPath} path
 */
function callerOf({ frames: { folds } }) {
  const names = folds.flatMap(({ frames, repeats }) => (repeats > 1 ? [...frames, ...frames] : frames));
  return names.at(-2) ?? "(outermost)";
}

/**
 * How the picture differs from the paths themselves.
 * @param {CallPath[]} paths those that are drawn
 * @param {number} all
 * @param {import("ranklens/layers.js").Layout} layout
 */
function simplifications(paths, all, { rows }) {
  const names = rows.flat().flatMap((node) => node.name ?? []);
  const repeating = paths.filter((path) => path.frames.folds.some((fold) => fold.repeats > 1));
  return [
    all > paths.length && `The ${paths.length} most severe of ${count(all)} paths are drawn.`,
    names.includes(OUTER_CALLS) && `Only the last ${MOST_FRAMES} calls of a path are drawn.`,
    repeating.length > 0 &&
      `Names that repeat in ${repeating.map((path) => path.id).join(", ")}, as in a recursion, are drawn once; ` +
        "the path's own page counts them.",
    new Set(names).size < names.length && "A function that is met again further down has a node at each place.",
  ];
}

/** @param {Paths} answer */
function pathsCard({ paths, path_count: all }) {
  const titles = [pathTitle(), "~called from", numberTitle("severity"), ">count"];
  const rows = table(titles, paths, (path, index) => [
    h(
      "span",
      {},
      swatch(SERIES[index] ?? "transparent"),
      link(path.id, { page: "path", function: path.function, path: path.id, anomaly: null }),
    ),
    [shorten(callerOf(path)), path.frames.location].filter(Boolean).join(" at "),
    duration(path.severity),
    count(path.count),
  ]);
  return card("Call paths", rows, cutHint(paths.length, all, "most severe"));
}

/**
 * @param {Paths | null} ofAllFunctions
 * @param {string} name
 */
function functionPicker(ofAllFunctions, name) {
  const names = [...new Set([...(ofAllFunctions?.functions ?? []).map((each) => each.name), name])];
  const choose = (/** @type {string} */ index) => go({ function: names[Number(index)], path: null, anomaly: null });
  const all = ofAllFunctions?.function_count ?? 0;
  const rest = all > names.length && h("span", { class: "hint" }, `of the worst ${names.length} of ${count(all)}`);
  return [picker("Function", names, `${names.indexOf(name)}`, choose), rest];
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const chosen = selection(state);
  const ofAllFunctions = await askAbout("paths", { ...chosen, function: null, path: null });
  const wanted = state.function ?? (state.path ? null : ofAllFunctions?.functions[0]?.name);
  const answer = await askAbout("paths", { ...chosen, function: wanted });
  if (!answer) return show(leftOut(state));
  if (answer.count === 0) return show(await noAnomalies(state));

  const name = answer.function_count === 1 ? answer.functions[0].name : state.function;
  const paths = answer.paths.slice(0, SERIES.length);
  const layout = layOut(paths.map(drawnFrames));
  const hasWebGl = Boolean(h("canvas").getContext("webgl"));
  const form = hasWebGl && state.form !== "2d" ? "3d" : "2d";
  const remarks = [
    !state.function && !state.path && "No function is chosen, so this is the worst one.",
    "Callers are above what they call, and each colour is a path.",
    ...simplifications(paths, answer.path_count, layout),
    form === "3d" && "Drag to rotate, and scroll to zoom.",
    !hasWebGl && "This browser has no WebGL, which the 3D form needs.",
  ];
  const forms = hasWebGl ? choice({ "3d": "3D", "2d": "Layered 2D" }, form, (value) => go({ form: value })) : [];
  const heading = `Call graph of ${shorten(name, 70)}`;
  const height = Math.max(HEIGHT, LAYER_HEIGHT * layout.rows.length);
  const chart = form === "3d" ? chartCard(heading, height) : null;
  const drawing = chart?.card ?? drawingCard(heading, flat(layout));
  drawing.firstElementChild?.after(
    controls(...forms, ...functionPicker(ofAllFunctions, name)),
    hint(remarks.filter(Boolean).join(" ")) || "",
  );
  await show(h("div", { class: "columns wide-left" }, drawing, pathsCard(answer)));
  if (!chart) return;
  const { traces, scene } = spatial(layout, paths, drawing.clientWidth / height);
  await chart.draw(traces, { scene, showlegend: true });
}
