import { askNearest } from "ranklens/api.js";
import { bar, card, choice, columns, controls, h, hint, link, noAnomalies, stack, table } from "ranklens/dom.js";
import { chartCard, plain } from "ranklens/figure.js";
import { count, counted, describeSums, duration, percent, shorten } from "ranklens/format.js";
import { inkOn, mix, series, theme } from "ranklens/palette.js";
import { go } from "ranklens/state.js";

export const title = "Anomalies";

const LEVELS = ["bin", "function", "path"];

/** @typedef {{names: string[], id: string, parent: string, label: string, hover: string, value: number, colour: string, isRest: boolean}} Slice */

/**
 * The slices of a part and of all below it.
 * @param {any} part
 * @param {string[]} names of the bin, the function and the path, as far as they apply
 * @param {string} parent
 * @param {string} colour
 * @param {number} whole
 * @returns {Slice[]}
 */
function slices(part, names, parent, colour, whole) {
  const [id, level] = [JSON.stringify(names), LEVELS[names.length - 1]];
  const below = (part.parts ?? []).map((/** @type {any} */ child, /** @type {number} */ index) => {
    const own = level ? mix(colour, "#ffffff", index % 2 ? 0.38 : 0.24) : series(index);
    return slices(child, [...names, child.name ?? ""], id, child.others ? "#b8bec7" : own, whole);
  });
  const name = part.others ? `${count(part.others)} others` : (part.name ?? "all");
  const range = level === "bin" && `calls of ${duration(part.from)} to ${duration(part.to)}`;
  const hover = plain(
    `${level ?? ""} ${shorten(name, 80)}`,
    range,
    describeSums(part),
    `${percent(part.severity / whole)} of all`,
  );
  // Plotly draws nothing if rounding makes the parts exceed their whole.
  const value = below.length
    ? below.reduce((/** @type {number} */ sum, /** @type {Slice[]} */ [child]) => sum + child.value, 0)
    : Math.ceil((1e9 * part.severity) / whole || 1);
  const label = level
    ? plain(shorten(name, 26))
    : plain(counted(part.count, "anomaly", "anomalies"), duration(part.severity));
  return [{ names, id, parent, label, hover, value, colour, isRest: Boolean(part.others) }, ...below.flat()];
}

/**
 * @param {import("ranklens/state.js").State} state
 * @param {any} hierarchy
 */
function functionsCard(state, { functions, function_count: total, severity }) {
  const rows = table(
    ["*function", "severity", ">time lost", ">count", ">paths"],
    functions,
    (/** @type {any} */ each) => [
      link(each.name, { bin: null, function: each.name, path: null, anomaly: null }),
      bar(each.severity / severity, duration(each.severity)),
      duration(each.time_lost),
      count(each.count),
      count(each.paths),
    ],
    (each) => each.name === state.function,
  );
  return card(
    counted(total, "function"),
    rows,
    hint(total > functions.length && `The first ${functions.length} are listed.`),
  );
}

/** @param {import("ranklens/state.js").State} state */
function nextSteps(state) {
  const steps = [
    ["ranks", "Ranks and time"],
    ["graph", "Call graph"],
    ["path", "Worst calls"],
  ];
  const chosen = state.function
    ? [shorten(state.function, 70), state.path].filter(Boolean).join(" along ")
    : `Bin ${state.bin}`;
  return (
    (state.function || state.bin) &&
    card(chosen, controls(...steps.map(([page, text]) => link(`${text} →`, { page }, "button"))))
  );
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const [hierarchy, remark] = await askNearest("hierarchy", { bins: state.bins, container: state.container });
  if (hierarchy.count === 0) return show(noAnomalies());
  const scales = choice({ tenths: "Tenths of the worst", decades: "Decades of time" }, state.bins ?? "tenths", (bins) =>
    go({ bins: bins === "tenths" ? null : bins, bin: null }),
  );
  const help = h("span", { class: "hint" }, `Click a slice to expand it, and the centre to go back. ${remark}`);
  const chart = chartCard("Severity bin, function and call path", 620, controls(...scales, help));
  await show(columns(chart.card, stack(nextSteps(state), functionsCard(state, hierarchy))));

  const all = slices(hierarchy, [], "", theme().card, hierarchy.severity);
  const wanted = [state.bin, state.function].filter((_, at, names) => names.slice(0, at + 1).every(Boolean));
  const centre = all.find((slice) => slice.id === JSON.stringify(wanted)) ?? all[0];
  const isDimmed = (/** @type {Slice} */ { names }) =>
    [state.function, state.path].some((name, at) => name && names[at + 1] !== undefined && names[at + 1] !== name);
  const colours = all.map((slice) => (isDimmed(slice) ? mix(slice.colour, all[0].colour, 0.75) : slice.colour));
  const trace = {
    type: "sunburst",
    // Ids reach the document, so they are numbers and not names.
    ids: all.map((_, index) => `${index}`),
    parents: ((indices) => all.map((slice) => indices.get(slice.parent) ?? ""))(
      new Map(all.map((slice, index) => [slice.id, `${index}`])),
    ),
    level: `${all.indexOf(centre)}`,
    labels: all.map((slice) => slice.label),
    values: all.map((slice) => slice.value),
    hovertext: all.map((slice) => slice.hover),
    hoverinfo: "text",
    branchvalues: "total",
    insidetextorientation: "radial",
    insidetextfont: { color: colours.map(inkOn) },
    leaf: { opacity: 1 },
    marker: { colors: colours, line: { color: theme().card, width: 0.6 } },
  };
  await chart.draw(
    [trace],
    { uniformtext: { minsize: 9, mode: "hide" } },
    {
      sunburstclick({ points }) {
        const slice = all[Number(points[0].id)];
        const [bin, name, path] = slice === centre || slice.isRest ? slice.names.slice(0, -1) : slice.names;
        go({ bin, function: name, path, anomaly: null });
        return false;
      },
    },
  );
}
