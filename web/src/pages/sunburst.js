import { leftOut, noAnomalies } from "ranklens/anomalies/absence.js";
import { askAbout, askIfKept } from "ranklens/anomalies/answers.js";
import { cutHint } from "ranklens/anomalies/columns.js";
import { LABEL_SIZE, SMALLEST_LABEL, hoverOf, labelsOf, slicesOf } from "ranklens/anomalies/slices.js";
import { bar, card, choice, columns, controls, h, hint, link, numberTitle, stack, table, term } from "ranklens/dom.js";
import { chartCard } from "ranklens/figure.js";
import { count, counted, describeSums, duration, shorten, shortenApart } from "ranklens/format.js";
import { inkOn, mix, theme } from "ranklens/palette.js";
import { go, selection } from "ranklens/state.js";

export const title = "Anomalies";

const HEIGHT = 640;
/** The table shortens names further, as its width asks. */
const MOST_LETTERS = 120;

/** @typedef {import("ranklens/state.js").State} State */
/** @typedef {import("ranklens/anomalies/slices.js").Slice} Slice */

/**
 * The functions of the chosen bin, path and rank. It is where a function is chosen, so it marks that among the others.
 * @param {State} state
 * @param {import("ranklens/anomalies/answers.js").Functions} answer
 */
function functionsCard(state, { functions, function_count: all, severity }) {
  const names = shortenApart(
    functions.map((each) => each.name),
    MOST_LETTERS,
  );
  const rows = table(
    ["*function", term("severity"), numberTitle("time lost"), ">count", ">paths"],
    functions,
    (each, index) => [
      Object.assign(link(names[index], { function: each.name, path: null, anomaly: null }), { title: each.name }),
      bar(each.severity / severity, duration(each.severity)),
      duration(each.time_lost ?? null),
      count(each.count),
      count(each.paths),
    ],
    (each) => each.name === state.function,
  );
  const heading = [
    counted(all, "function"),
    state.bin && `in bin ${state.bin}`,
    state.path && `along ${state.path}`,
    state.container && `on ${shorten(state.on ?? "the chosen rank")}`,
  ];
  const marking = hint(Boolean(state.function) && all > 1 && "The other functions stay here, to choose from.");
  return card(heading.filter(Boolean).join(" "), marking, rows, cutHint(functions.length, all, "worst"));
}

/**
 * @param {State} state
 * @param {import("ranklens/anomalies/answers.js").Functions | null} listed
 */
function nextSteps(state, listed) {
  if (!state.function && !state.bin) return null;
  const steps = Object.entries({ ranks: "Ranks and time", graph: "Call graph", path: "Worst calls" });
  const chosen = state.function
    ? [shorten(state.function, 70), state.path].filter(Boolean).join(" along ")
    : `Bin ${state.bin}`;
  const sums = state.function ? listed?.functions.find((each) => each.name === state.function) : listed;
  return card(
    chosen,
    sums && h("p", {}, `${describeSums(sums)}.`),
    controls(...steps.map(([page, text]) => link(`${text} →`, { page }, "button"))),
  );
}

/**
 * The slice of the chosen bin and function, or the nearest above that is drawn.
 * @param {State} state
 * @param {Slice[]} slices
 */
function centreOf(state, slices) {
  const wanted = [state.bin, state.function];
  const above = slices.filter(({ names }) => names.every((name, level) => name === wanted[level]));
  return above[above.length - 1];
}

/**
 * @param {State} state
 * @param {Slice} slice
 * @returns {boolean}
 */
function isOutside(state, { names, part, parent }) {
  if (!parent) return false;
  const wanted = [state.bin, state.function, state.path][names.length - 1];
  // What has no slice of its own may be among the others.
  const mayHold = part.others ? !parent.part.parts?.some(({ name }) => name === wanted) : part.name === wanted;
  return (Boolean(wanted) && !mayHold) || isOutside(state, parent);
}

/**
 * @param {State} state
 * @param {Slice[]} slices
 * @param {Slice} centre
 * @param {number} radius
 */
function sunburst(state, slices, centre, radius) {
  const { card: paper } = theme();
  const colours = slices.map((slice) => (isOutside(state, slice) ? mix(slice.colour, paper, 0.75) : slice.colour));
  // Ids reach the document, so they are numbers and not names.
  const ids = new Map(slices.map((slice, index) => [slice, `${index}`]));
  return {
    type: "sunburst",
    ids: [...ids.values()],
    parents: slices.map(({ parent }) => (parent ? ids.get(parent) : "")),
    level: ids.get(centre),
    labels: labelsOf(slices, centre, radius),
    values: slices.map((slice) => slice.value),
    hovertext: slices.map((slice) => hoverOf(slice, slices[0].part.severity)),
    hoverinfo: "text",
    branchvalues: "total",
    insidetextorientation: "auto",
    insidetextfont: { size: LABEL_SIZE, color: colours.map(inkOn) },
    leaf: { opacity: 1 },
    marker: { colors: colours, line: { color: paper, width: 0.6 } },
  };
}

/**
 * @param {State} state
 * @param {Slice} centre
 */
function help(state, centre) {
  const isInCentre = centre.names.length === 2;
  return hint([
    "From the centre: ",
    term("bin"),
    ", function and ",
    term("CS", "call path"),
    ", each as wide as its ",
    term("severity"),
    ". Grey slices sum the smallest. Point at a slice for its name, click it to expand it, and the centre to go back.",
    (state.path || (state.function && !isInCentre)) && " Faded slices are outside the selection.",
  ]);
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const hierarchy = await askIfKept("hierarchy", { bins: state.bins, container: state.container });
  if (!hierarchy) return show(leftOut(state));
  const listed = state.bin || state.path ? await askAbout("paths", { ...selection(state), function: null }) : hierarchy;
  if (hierarchy.count === 0 || listed?.count === 0) return show(await noAnomalies(state));

  const slices = slicesOf(hierarchy, theme().card);
  const centre = centreOf(state, slices);
  const scales = choice({ tenths: "Tenths of the worst", decades: "Decades of time" }, state.bins ?? "tenths", (bins) =>
    go({ bins: bins === "tenths" ? null : bins, bin: null }),
  );
  const chart = chartCard("Severity bin, function and call path", HEIGHT, controls(...scales), help(state, centre));
  const functions = listed ? functionsCard(state, listed) : leftOut(state);
  await show(columns(chart.card, stack(nextSteps(state, listed), functions)));

  const width = chart.card.querySelector(".title")?.clientWidth ?? HEIGHT;
  await chart.draw(
    [sunburst(state, slices, centre, Math.min(width, HEIGHT) / 2)],
    { margin: { l: 0, r: 0, t: 0, b: 0 }, uniformtext: { minsize: SMALLEST_LABEL, mode: "hide" } },
    {
      sunburstclick({ points }) {
        const slice = slices[Number(points[0].id)];
        const [bin, name, path] = slice === centre || slice.part.others ? slice.names.slice(0, -1) : slice.names;
        go({ bin, function: name, path, anomaly: null });
        return false;
      },
    },
  );
}
