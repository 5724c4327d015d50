// The charts of the page Counters, each as Plotly's traces and layout.
import { plain } from "ranklens/figure.js";
import { percent, shorten, shortenApart } from "ranklens/format.js";
import { heat, inkOn, mix, series, theme } from "ranklens/palette.js";

/** @typedef {Record<string, number | null>} ByResource */
/** @typedef {{name: string, resources: string[], importance: number, values: number[]}} Counter */
/**
 * @typedef {object} Region
 * @property {string} name
 * @property {number[]} runtime
 * @property {number[]} efficiency_loss
 * @property {ByResource} importance
 * @property {Counter[]} counters the most important first
 * @property {string} verdict
 * @property {string | null} doubt why its importances are not to be trusted
 */
/** @typedef {{regions: string[], scores: ByResource, importance: ByResource}} Pair */
/** @typedef {{region: string, counter: string, shares: number[][]}} Load */
/** @typedef {{applications: string[], regions: string[], procs: number[], total_runtimes: number[][]}} Runtimes */
/**
 * @typedef {object} Application
 * @property {string} name
 * @property {number[]} procs
 * @property {Region[]} regions
 * @property {Pair[]} comparisons
 * @property {string} [refusal] why it is not compared with the second application
 * @property {Load[]} load_imbalance
 * @property {Runtimes[]} runtime_comparisons
 * @property {string[]} ungrouped
 * @property {{kind: string, count: number, place: string, cause: string, action: string}[]} problems
 * @property {string[]} [absent] only for sampled runs
 */
/** @typedef {{traces: object[], layout: Record<string, unknown>}} Plot */

/** What the command's table would print as 0.00 is not shown as a cause. */
export const SMALLEST_IMPORTANCE = 0.005;
/** Likeness has no lower bound, and one far below this would squeeze all others together. */
export const LOWEST_LIKENESS = -1;
/** Labels of the many unimportant resources would lie on top of each other. */
export const SMALLEST_LABELLED = 0.02;
export const DOUBT_SIGN = "†";

const sum = (/** @type {number[]} */ numbers) => numbers.reduce((a, b) => a + b, 0);

/** @type {(region: Region, short: string) => string} */
const withDoubt = ({ doubt }, short) => (doubt ? `${short} ${DOUBT_SIGN}` : short);

/** @param {string[]} labels */
const namedAxis = (labels) => ({
  tickvals: labels.map((_, index) => index),
  ticktext: labels.map((label) => plain(label)),
  showgrid: false,
});

/** @typedef {{label: string, hover: string, share: number, parts: Part[]}} Part a share of the part around it */

/**
 * The important ones of some resources or counters. They fill their whole only if they explain as much as it does.
 * @param {{name: string, importance: number, parts: Part[]}[]} all
 * @param {number} whole
 * @returns {Part[]}
 */
function importantParts(all, whole) {
  const shown = all.filter(({ importance }) => importance >= SMALLEST_IMPORTANCE);
  const room = Math.max(whole, sum(shown.map(({ importance }) => importance)));
  const names = shown.map(({ name }) => name);
  const labels = shortenApart(names, 20);
  return shown.map(({ name, importance, parts }, at) => ({
    label: labels[at],
    hover: plain(name, `importance ${importance.toFixed(3)}`),
    share: importance / room,
    parts,
  }));
}

/** @param {Region} region */
function resourceParts({ importance, counters }) {
  const resources = Object.entries(importance).map(([name, score]) => {
    const own = counters.filter(({ resources }) => resources.includes(name)).map((own) => ({ ...own, parts: [] }));
    return { name, importance: score ?? 0, parts: importantParts(own, score ?? 0) };
  });
  return importantParts(resources, 1);
}

/**
 * @param {Region[]} regions
 * @returns {Part[]}
 */
function regionParts(regions) {
  const total = sum(regions.flatMap(({ runtime }) => runtime));
  const names = regions.map(({ name }) => name);
  const labels = shortenApart(names, 24);
  return regions.map((region, at) => {
    const share = sum(region.runtime) / total;
    return {
      label: withDoubt(region, labels[at]),
      hover: plain(shorten(region.name, 80), `${percent(share)} of the runtime, summed over the configurations`),
      share,
      parts: resourceParts(region),
    };
  });
}

/**
 * @param {Application[]} applications
 * @returns {Plot}
 */
export function sunburst(applications) {
  /** @type {{parent: string, label: string, hover: string, value: number, colour: string}[]} */
  const slices = [];
  /** @type {(parts: Part[], parent: number | null, depth: number) => void} */
  const add = (parts, parent, depth) => {
    const around = parent === null ? { value: 1, colour: theme().line } : slices[parent];
    parts.forEach(({ label, hover, share, parts: inner }, index) => {
      // The parts must not exceed their whole by rounding.
      const value = (1 - 1e-9) * around.value * share;
      const colour = [around.colour, series(index)][depth] ?? mix(around.colour, "#ffffff", 0.3);
      slices.push({ parent: `${parent ?? ""}`, label: plain(label), hover, value, colour });
      add(inner, slices.length - 1, depth + 1);
    });
  };
  const labels = shortenApart(
    applications.map(({ name }) => name),
    18,
  );
  const roots = applications.map(({ name, regions }, at) => ({
    label: labels[at],
    hover: plain(name),
    share: 1,
    parts: regionParts(regions),
  }));
  add(roots, null, 0);
  const column = (/** @type {keyof typeof slices[0]} */ key) => slices.map((slice) => slice[key]);
  const trace = {
    type: "sunburst",
    ids: slices.map((_, index) => `${index}`),
    parents: column("parent"),
    labels: column("label"),
    values: column("value"),
    hovertext: column("hover"),
    hoverinfo: "text",
    branchvalues: "total",
    insidetextorientation: "auto",
    insidetextfont: { size: 10, color: slices.map((slice) => inkOn(slice.colour)) },
    leaf: { opacity: 1 },
    marker: { colors: column("colour"), line: { color: theme().card, width: 0.6 } },
  };
  return { traces: [trace], layout: { uniformtext: { minsize: 8, mode: "hide" } } };
}

/**
 * @param {Region[]} regions
 * @param {string[]} resources
 * @returns {Plot}
 */
export function importanceMap(regions, resources) {
  const describe = (/** @type {Region} */ { name, importance }) =>
    resources.map((resource) => plain(shorten(name, 80), `${resource}: ${importance[resource]?.toFixed(3)}`));
  const trace = {
    type: "heatmap",
    z: regions.map(({ importance }) => resources.map((resource) => importance[resource])),
    text: regions.map(describe),
    hoverinfo: "text",
    hoverongaps: false,
    zmin: 0,
    zmax: 1,
    xgap: 1,
    ygap: 1,
    colorscale: heat(),
    colorbar: { thickness: 12, outlinewidth: 0 },
  };
  const names = regions.map(({ name }) => name);
  const labels = shortenApart(names, innerWidth < 600 ? 16 : 30).map((short, at) => withDoubt(regions[at], short));
  const yaxis = { ...namedAxis(labels), autorange: "reversed" };
  return { traces: [trace], layout: { xaxis: namedAxis(shortenApart(resources, 30)), yaxis } };
}

/**
 * @param {number[]} loss
 * @param {Counter[]} counters
 * @param {number[]} x
 * @param {string} workers what `x` counts
 * @returns {Plot}
 */
export function againstScale(loss, counters, x, workers) {
  const names = counters.map(({ name }) => name);
  const labels = shortenApart(names, 36);
  const lines = counters.map(({ name, values, importance }, index) => {
    const [least, most] = [Math.min(...values), Math.max(...values)];
    return {
      x,
      y: values.map((value) => (value - least) / (most - least || 1)),
      name: plain(labels[index]),
      hovertext: values.map((value) => plain(name, `${value}`, `importance ${importance.toFixed(3)}`)),
      hoverinfo: "text",
      line: { color: series(index) },
    };
  });
  const line = { color: theme().alert, width: 4 };
  const lost = { x, y: loss, name: "efficiency loss", hovertext: loss.map(percent), hoverinfo: "text", line };
  const legend = { font: { size: 11 }, orientation: "h", y: 1, yanchor: "bottom" };
  return {
    traces: [lost, ...lines],
    layout: { xaxis: { title: { text: workers } }, yaxis: { rangemode: "tozero" }, legend, showlegend: true },
  };
}

/**
 * The resources that both regions have counters of, the most important first.
 * @param {Pair} pair
 */
export function likenesses({ scores, importance }) {
  return Object.entries(scores)
    .flatMap(([name, score]) => (score === null ? [] : [{ name, score, importance: importance[name] ?? 0 }]))
    .sort((a, b) => b.importance - a.importance);
}

/** @param {number} score */
export const formatLikeness = (score) => (score > -1 ? score.toFixed(3) : score.toPrecision(3));

/**
 * @param {Pair} pair
 * @returns {Plot}
 */
export function likeness(pair) {
  const points = likenesses(pair);
  const y = points.map(({ score }) => Math.max(score, LOWEST_LIKENESS));
  const trace = {
    mode: "markers+text",
    x: points.map(({ importance }) => importance),
    y,
    text: points.map(({ name, importance }) => (importance >= SMALLEST_LABELLED ? plain(name) : "")),
    textposition: "top center",
    cliponaxis: false,
    hovertext: points.map(({ name, score }) => plain(name, `likeness ${formatLikeness(score)}`)),
    hoverinfo: "text",
    marker: {
      size: 10,
      color: series(0),
      symbol: points.map(({ score }) => (score < LOWEST_LIKENESS ? "triangle-down-open" : "circle")),
    },
  };
  const layout = {
    xaxis: { title: { text: "importance" }, range: [-0.03, Math.max(0.1, ...trace.x) * 1.1] },
    yaxis: { title: { text: "likeness" }, range: [Math.min(0, ...y) - 0.05, 1.05] },
    margin: { l: 8, r: 30, t: 24, b: 8 },
  };
  return { traces: [trace], layout };
}

/**
 * A bar for each configuration, stacked from the shares of its processes.
 * @param {Load} load
 * @param {number[]} procs
 * @returns {Plot}
 */
export function stackedShares({ shares }, procs) {
  const parts = shares.flatMap((own, x) => {
    let top = 0;
    return own.map((share, rank) => ({ x, rank, share, base: (top += share) - share }));
  });
  const trace = {
    type: "bar",
    x: parts.map(({ x }) => x),
    y: parts.map(({ share }) => share),
    base: parts.map(({ base }) => base),
    hovertext: parts.map(({ rank, share }) => `rank ${rank}: ${percent(share)}`),
    hoverinfo: "text",
    marker: { color: parts.map(({ rank }) => series(rank)) },
  };
  const xaxis = { ...namedAxis(procs.map(String)), title: { text: "processes" } };
  return { traces: [trace], layout: { xaxis, yaxis: { tickformat: ".0%" }, barmode: "overlay" } };
}

/**
 * @param {Runtimes} runtimes
 * @returns {Plot}
 */
export function totalRuntimes({ applications, regions, procs, total_runtimes: totals }) {
  const [shortRegions, shortApplications] = [shortenApart(regions, 28), shortenApart(applications, 24)];
  const traces = totals.map((y, side) => ({
    x: procs,
    y,
    name: plain(`${shortRegions[side]} of ${shortApplications[side]}`),
    line: { color: series(side) },
  }));
  const yaxis = { title: { text: "seconds" }, rangemode: "tozero" };
  return { traces, layout: { xaxis: { title: { text: "processes" } }, yaxis } };
}
