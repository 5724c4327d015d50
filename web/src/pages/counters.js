import { ask } from "ranklens/api.js";
import { card, columns, controls, h, hint, picker } from "ranklens/dom.js";
import { chartCard, plain } from "ranklens/figure.js";
import { percent, shorten } from "ranklens/format.js";
import { heat, inkOn, mix, series, theme } from "ranklens/palette.js";
import { go } from "ranklens/state.js";

export const title = "Counters";
export const ignoresSelection = true;
export const needsNoRun = true;

/** @type {import("ranklens/main.js").Page["applies"]} */
export const applies = (_run, study) => study.has_counters;

/** @typedef {{name: string, resources: string[], importance: number, values: number[]}} Counter */
/** @typedef {{name: string, runtime: number[], efficiency_loss: number[], importance: Record<string, number | null>, counters: Counter[], verdict: string}} Region */
/** @typedef {{regions: string[], scores: Record<string, number | null>, importance: Record<string, number | null>}} Pair */
/** @typedef {{region: string, counter: string, shares: number[][]}} Load */
/** @typedef {{applications: string[], regions: string[], procs: number[], total_runtimes: number[][]}} Runtimes */
/** @typedef {{name: string, procs: number[], regions: Region[], comparisons: Pair[], load_imbalance: Load[], runtime_comparisons: Runtimes[], ungrouped: string[]}} Application */
/** @typedef {{name: string, weight: number, detail: string, parts: Part[]}} Part */

const sum = (/** @type {number[]} */ numbers) => numbers.reduce((a, b) => a + b, 0);

/** @param {Application[]} applications */
function sunburst(applications) {
  /** @type {(name: string, weight: number, parts?: Part[]) => Part} */
  const scored = (name, weight, parts = []) => ({ name, weight, detail: `importance ${weight.toFixed(3)}`, parts });
  const resources = (/** @type {Region} */ { importance, counters }) =>
    Object.entries(importance).map(([name, score]) =>
      scored(
        name,
        score ?? 0,
        counters.filter((own) => own.resources.includes(name)).map((own) => scored(own.name, own.importance)),
      ),
    );
  const regions = (/** @type {Application} */ own) =>
    own.regions.map((region) => ({
      name: region.name,
      weight: sum(region.runtime),
      detail: "sized by its runtime",
      parts: resources(region),
    }));
  /** @type {{parent: string, label: string, hover: string, value: number, colour: string}[]} */
  const slices = [];
  /** @type {(parts: Part[], parent: string, room: number, depth: number, above: string) => void} */
  const add = (parts, parent, room, depth, above) => {
    const shown = parts.filter((part) => part.weight > (depth > 1 ? 0.002 : 0));
    shown.forEach(({ name, weight, detail, parts: below }, index) => {
      // The parts must not exceed their whole by rounding.
      const value = ((1 - 1e-9) * room * weight) / sum(shown.map((part) => part.weight));
      const colour = depth === 0 ? theme().line : depth === 1 ? series(index) : mix(above, "#ffffff", 0.3);
      slices.push({
        parent,
        label: plain(shorten(depth ? name : (name.split("/").pop() ?? ""), 13)),
        hover: plain(name, detail),
        value,
        colour,
      });
      add(below, `${slices.length - 1}`, value, depth + 1, colour);
    });
  };
  add(
    applications.map((own) => ({ name: own.name, weight: 1, detail: "application", parts: regions(own) })),
    "",
    1,
    0,
    "",
  );
  const column = (/** @type {keyof typeof slices[0]} */ key) => slices.map((slice) => slice[key]);
  return {
    type: "sunburst",
    ids: slices.map((_, index) => `${index}`),
    parents: column("parent"),
    labels: column("label"),
    values: column("value"),
    hovertext: column("hover"),
    hoverinfo: "text",
    branchvalues: "total",
    insidetextorientation: "radial",
    insidetextfont: { size: 10, color: slices.map((slice) => inkOn(slice.colour)) },
    leaf: { opacity: 1 },
    marker: { colors: column("colour"), line: { color: theme().card, width: 0.6 } },
  };
}

/** @param {string[]} names */
const namedAxis = (names) => ({
  tickvals: names.map((_, index) => index),
  ticktext: names.map((name) => plain(shorten(name, 30))),
  showgrid: false,
});

/**
 * @param {Region} region
 * @param {number[]} x
 */
function againstScale({ counters, efficiency_loss: loss }, x) {
  const lines = counters.slice(0, 5).map(({ name, values }, index) => {
    const [least, most] = [Math.min(...values), Math.max(...values)];
    const y = values.map((value) => (value - least) / (most - least || 1));
    return {
      x,
      y,
      name: plain(shorten(name, 28)),
      hovertext: values.map((value) => plain(name, `${value}`)),
      hoverinfo: "text",
      line: { color: series(index) },
    };
  });
  return [
    {
      x,
      y: loss,
      name: "efficiency loss",
      hovertext: loss.map(percent),
      hoverinfo: "text",
      line: { color: theme().alert, width: 4 },
    },
    ...lines,
  ];
}

/** @param {Pair} pair */
function likeness({ scores, importance }) {
  const names = Object.keys(scores).filter((name) => scores[name] !== null);
  const raw = names.map((name) => Math.exp(scores[name] ?? 0));
  const y = raw.map((own) => (own - Math.min(...raw)) / (Math.max(...raw) - Math.min(...raw) || 1));
  const hovertext = names.map((name) => plain(name, `score ${scores[name]?.toPrecision(4)}`));
  return {
    mode: "markers+text",
    x: names.map((name) => importance[name] ?? 0),
    y,
    // Labels of the many unimportant resources would lie on top of each other.
    text: names.map((name) => ((importance[name] ?? 0) >= 0.02 ? plain(name) : "")),
    textposition: "top center",
    cliponaxis: false,
    hovertext,
    hoverinfo: "text",
    marker: { size: 10, color: series(0) },
  };
}

/**
 * A bar for each configuration, stacked from the shares of its processes.
 * @param {Load} load
 */
function stackedShares({ shares }) {
  const parts = shares.flatMap((own, x) => {
    let top = 0;
    return own.map((share, rank) => ({ x, rank, share, base: (top += share) - share }));
  });
  return {
    type: "bar",
    x: parts.map(({ x }) => x),
    y: parts.map(({ share }) => share),
    base: parts.map(({ base }) => base),
    hovertext: parts.map(({ rank, share }) => `rank ${rank}: ${percent(share)}`),
    hoverinfo: "text",
    marker: { color: parts.map(({ rank }) => series(rank)) },
  };
}

/** @param {Runtimes} runtimes */
const totalRuntimes = ({ applications, regions, procs, total_runtimes: totals }) =>
  totals.map((y, side) => ({
    x: procs,
    y,
    name: plain(`${shorten(regions[side], 28)} of ${shorten(applications[side], 20)}`),
    line: { color: series(side) },
  }));

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  /** @type {Application[]} */
  const applications = await ask("counters", { run: 0 });
  const own = applications[Number(state.application)] ?? applications[0];
  const [region, pairs] = [
    own.regions[Number(state.region)] ?? own.regions[0],
    applications.flatMap((each) => each.comparisons),
  ];
  const pair = pairs[Number(state.pair)] ?? pairs[0];
  const pickers = controls(
    picker(
      "application",
      applications.map(({ name }) => name),
      state.application,
      (index) => go({ application: index, region: null }),
    ),
    picker(
      "region",
      own.regions.map(({ name }) => name),
      state.region,
      (index) => go({ region: index }),
    ),
  );
  const rings = chartCard("Application, region, resource and counter", 520);
  const grid = chartCard(
    `Importance of the resources in ${shorten(own.name)}`,
    520,
    hint(own.ungrouped.length > 0 && `In no resource: ${shorten(own.ungrouped.join(", "), 200)}`),
  );
  const lines = chartCard(
    `Counters of ${shorten(region.name)} against scale`,
    400,
    hint("The five most important counters, each scaled to run from 0 to 1."),
  );
  const comparison = chartCard(
    pair?.regions.map((name) => shorten(name, 30)).join(" against ") ?? "",
    400,
    picker(
      "pair",
      pairs.map((each) => each.regions.join(" against ")),
      state.pair,
      (index) => go({ pair: index }),
    ),
  );
  const loads = own.load_imbalance.filter((each) => each.region === region.name);
  const load = loads[Number(state.load)] ?? loads[0];
  const balance = chartCard(
    `Each process's share of ${shorten(load?.counter ?? "", 30)} in ${shorten(region.name, 30)}`,
    400,
    picker(
      "counter",
      loads.map(({ counter }) => counter),
      state.load,
      (index) => go({ load: index }),
    ),
  );
  const runtimes = applications
    .flatMap((each) => each.runtime_comparisons)
    .map((each) => ({ chart: chartCard("Runtime times processes", 400), traces: totalRuntimes(each) }));
  await show(
    card("What limits the scaling", pickers, h("p", {}, region.verdict)),
    columns(rings.card, grid.card),
    columns(lines.card, pair && comparison.card),
    ...(load ? [balance.card] : []),
    ...runtimes.map(({ chart }) => chart.card),
  );

  await rings.draw([sunburst(applications)], { uniformtext: { minsize: 7, mode: "hide" } });
  const resources = Object.keys(region.importance)
    .filter((name) => own.regions.some((each) => each.importance[name] !== null))
    .sort();
  const z = own.regions.map((each) => resources.map((name) => each.importance[name]));
  const text = own.regions.map((each) =>
    resources.map((name) => plain(each.name, `${name}: ${each.importance[name]?.toFixed(3)}`)),
  );
  const map = {
    type: "heatmap",
    z,
    text,
    hoverinfo: "text",
    hoverongaps: false,
    xgap: 1,
    ygap: 1,
    colorscale: heat(),
    colorbar: { thickness: 12, outlinewidth: 0 },
  };
  const yaxis = { ...namedAxis(own.regions.map(({ name }) => name)), autorange: "reversed" };
  await grid.draw(
    [map],
    { xaxis: namedAxis(resources), yaxis },
    { click: ({ points }) => go({ region: points[0].y }) },
  );
  await lines.draw(againstScale(region, own.procs), {
    xaxis: { title: { text: "processes" } },
    legend: { font: { size: 10 } },
  });
  const axes = {
    xaxis: { title: { text: "importance" } },
    yaxis: { title: { text: "likeness" } },
    margin: { l: 8, r: 30, t: 24, b: 8 },
  };
  if (pair) await comparison.draw([likeness(pair)], axes);
  const processes = { title: { text: "processes" } };
  if (load) {
    const xaxis = { ...namedAxis(own.procs.map(String)), ...processes };
    await balance.draw([stackedShares(load)], { xaxis, yaxis: { tickformat: ".0%" }, barmode: "overlay" });
  }
  for (const { chart, traces } of runtimes) {
    await chart.draw(traces, { xaxis: processes, yaxis: { title: { text: "seconds" }, rangemode: "tozero" } });
  }
}
