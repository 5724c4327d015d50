// How the program scales: the speed-up, POP's efficiencies, and the model of each part of the critical path.
import { card, choice, columns, controls, h, hint, swatch, table, term } from "ranklens/dom.js";
import { askScaling, findingItems } from "ranklens/evidence.js";
import { chartCard, plain } from "ranklens/figure.js";
import { count, duration, setTimeUnit, shorten, unitOf } from "ranklens/format.js";
import { SLOWER, inkOn, mix, series, theme } from "ranklens/palette.js";
import { go } from "ranklens/state.js";

export const title = "Scaling";
export const ignoresSelection = true;

/** @type {import("ranklens/main.js").Page["applies"]} */
export const applies = (_run, study) => study.has_scaling;

/** @typedef {{name: string, workers: number, repeats: number, time: number, range: number[], speedup: number | null}} Size */
/** @typedef {{time: number, least: number, most: number}} Forecast */
/** @typedef {{name: string, label: string, times: number[], model: string | null, curve: Forecast[] | null}} Part */
/**
 * @typedef {object} Scaling
 * @property {string} headline
 * @property {string | null} about
 * @property {"strong" | "weak" | null} mode
 * @property {boolean} is_mode_guessed
 * @property {import("ranklens/format.js").TimeUnit} time_unit
 * @property {string} noun what a size counts
 * @property {import("ranklens/evidence.js").Finding[]} findings
 * @property {Size[]} sizes
 * @property {{key: string, name: string, depth: number, shares: number[]}[]} efficiencies
 * @property {Part[]} parts
 * @property {number[]} curve_sizes
 * @property {number} least_sizes for a model
 */

const MODES = { strong: "Strong: one problem", weak: "Weak: it grows with the size" };
const DRAWN_PARTS = 6;
/** Below this share of the longest time, a part leaves the chart. */
const FAINTEST = 1e-3;
/** An efficiency of this or less has the strongest colour. */
const WORST = 0.4;

/** @type {Record<string, string>} */
const MEANINGS = {
  global: "Parallel times computation efficiency.",
  parallel: "The mean share of the time that is spent outside MPI.",
  load_balance: "The mean useful time over the largest. It falls when ranks have unequal work.",
  communication: "The largest useful time over the run's time.",
  serialisation: "It falls when ranks take turns, even on an ideal network.",
  transfer: "The run's time on an ideal network, over its real time.",
  computation:
    "The useful time of the smallest run over that of this one. It falls when work is repeated, or gets slower.",
  instructions: "The instructions of the smallest run over those of this one.",
  ipc: "Against the smallest run.",
  frequency: "Against the smallest run.",
};

/** @param {Scaling} scaling */
function headlineCard({ headline, about, mode, is_mode_guessed: isGuessed, findings }) {
  const guess = isGuessed && h("span", { class: "hint" }, "That is guessed from the work.");
  const choose = (/** @type {string} */ own) => go({ mode: own, finding: null });
  const judged = mode ? "serialisation, transfer and computation" : "serialisation and transfer";
  const none = `Load balance, ${judged} each fall by under 3% from the smallest size to the largest, and end above 80%.`;
  const items = findings.length > 0 ? findingItems(findings, "scaling") : [none];
  return card(
    headline,
    hint(about),
    mode
      ? controls(...choice(MODES, mode, choose), guess)
      : hint("A window holds other work at each size, so it has no speed-up, and computation is not judged."),
    h("ul", { class: "findings" }, ...items),
  );
}

/**
 * @param {number[]} sizes
 * @param {string} noun
 */
const sizeAxis = (sizes, noun) => ({
  title: { text: `${noun}s` },
  type: "log",
  tickvals: sizes,
  ticktext: sizes.map(count),
});

/** @param {Scaling} scaling */
function speedUpChart({ sizes, noun, mode }) {
  const remarks = [
    mode === "weak" && "In weak scaling, the speed-up is multiplied by the growth of the problem.",
    sizes.some(({ repeats }) => repeats > 1) && "Of several runs of one size, that of median time is drawn.",
  ];
  const chart = chartCard("Speed-up", 300, hint(remarks.filter(Boolean).join(" ")));
  const [x, { accent, faint }] = [sizes.map(({ workers }) => workers), theme()];
  const best = x.map((size) => size / x[0]);
  const ideal = { name: "at best", x, y: best, mode: "lines", line: { color: faint, dash: "dot" }, hoverinfo: "skip" };
  const measured = {
    name: "measured",
    x,
    y: sizes.map(({ speedup }) => speedup),
    mode: "lines+markers+text",
    text: sizes.map(({ speedup }) => speedup?.toFixed(2)),
    textposition: "bottom right",
    cliponaxis: false,
    line: { color: accent },
    hovertext: sizes.map(({ name, time }) => plain(name, duration(time))),
    hoverinfo: "text",
  };
  const yaxis = {
    title: { text: "speed-up" },
    type: "log",
    tickvals: best,
    ticktext: best.map((own) => `${+own.toPrecision(3)}`),
  };
  return {
    card: chart.card,
    draw: () => chart.draw([ideal, measured], { xaxis: sizeAxis(x, noun), yaxis, legend: { x: 0.02, y: 1 } }),
  };
}

/**
 * @param {Scaling} scaling
 * @param {string | undefined} marked
 */
function efficiencyCard({ efficiencies, sizes, noun }, marked) {
  const { card: paper } = theme();
  const colourOf = (/** @type {number} */ share) =>
    mix(paper, SLOWER, Math.max(0, Math.min(1, (1 - share) / (1 - WORST))));
  const cell = (/** @type {number} */ share) => {
    const style = `background:${colourOf(share)};color:${inkOn(colourOf(share))}`;
    return h("td", { class: "number", style }, `${(100 * share).toFixed(1)}%`);
  };
  const rows = efficiencies.map(({ key, name, depth, shares }) => {
    const label = h("td", { style: `padding-left:${8 + 14 * depth}px` }, term(key, name, MEANINGS[key]));
    return h("tr", { class: key === marked ? "chosen" : null }, label, ...shares.map(cell));
  });
  const heads = h(
    "tr",
    {},
    h("th", {}, `${noun}s`),
    ...sizes.map(({ workers }) => h("th", { class: "number" }, count(workers))),
  );
  const times = h(
    "tr",
    {},
    h("td", {}, "time"),
    ...sizes.map(({ time }) => h("td", { class: "number" }, duration(time))),
  );
  const grid = h("table", { class: "efficiencies" }, h("thead", {}, heads), h("tbody", {}, times, ...rows));
  const meaning =
    "Each is the product of those that are indented below it. The more orange, the lower; above 80% is good.";
  return card("POP's efficiencies", h("div", { class: "scroll" }, grid), hint(meaning));
}

/**
 * @param {Scaling} scaling
 * @param {string[]} marked names of parts
 */
function partsCard({ parts, sizes, noun, curve_sizes: reach, least_sizes: least }, marked) {
  const longest = (/** @type {Part} */ { times }) => Math.max(...times);
  const isMarked = (/** @type {Part} */ { name }) => marked.includes(name);
  const drawn = parts
    .toSorted((a, b) => Number(isMarked(b)) - Number(isMarked(a)) || longest(b) - longest(a))
    .slice(0, DRAWN_PARTS);
  const x = sizes.map(({ workers }) => workers);
  const hasModels = parts.some(({ model }) => model);
  const farthest = Math.round(reach[reach.length - 1]);
  const titles = [
    "*part",
    ...x.map((size) => `>${count(size)}`),
    ...(hasModels ? ["model", `>at ${count(farthest)}`] : []),
  ];
  const cells = (/** @type {Part} */ part) => {
    const last = part.curve?.at(-1);
    const name = h("span", {}, swatch(drawn.includes(part) ? series(drawn.indexOf(part)) : "transparent"), part.label);
    const model = hasModels ? [part.model, last && `${duration(last.least)} to ${duration(last.most)}`] : [];
    return [name, ...part.times.map(duration), ...model];
  };
  const meaning = hasModels
    ? `Dots are measured, and lines are the models, with p for the ${noun}s. They cannot know what begins beyond the measured sizes, such as a second node.`
    : `It takes ${least} sizes to fit a model, and a whole run or a phase.`;
  const chart = chartCard("The parts of the critical path", 300, table(titles, parts, cells, isMarked), hint(meaning));

  const top = Math.max(...drawn.map(longest));
  const [unit, unitName] = unitOf(top);
  const traces = drawn.flatMap(({ label, times, curve }, at) => {
    const [color, name] = [series(at), plain(shorten(label, 50))];
    const hovertext = times.map((time) => plain(label, duration(time)));
    const dots = {
      name,
      x,
      y: times.map((time) => time / unit),
      mode: hasModels ? "markers" : "lines+markers",
      hovertext,
      hoverinfo: "text",
      marker: { color, size: 8 },
    };
    const line = {
      x: reach,
      y: curve?.map(({ time }) => time / unit),
      mode: "lines",
      line: { color, width: 1.5 },
      hoverinfo: "skip",
      showlegend: false,
    };
    return curve ? [dots, line] : [dots];
  });
  const highest = Math.max(top, ...drawn.flatMap(({ curve }) => curve?.map(({ time }) => time) ?? []));
  const range = [FAINTEST * top, 1.5 * highest].map((time) => Math.log10(time / unit));
  const yaxis = { title: { text: `time (${unitName})` }, type: "log", range, dtick: 1 };
  return {
    card: chart.card,
    draw: () => chart.draw(traces, { xaxis: sizeAxis(hasModels ? [...x, farthest] : x, noun), yaxis }),
  };
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  /** @type {Scaling | {refusal: string}} */
  const scaling = await askScaling();
  if ("refusal" in scaling) return show(card("These runs show no scaling", h("p", {}, scaling.refusal)));
  setTimeUnit(scaling.time_unit);
  const { factor, parts: marked } = state.finding ? state : {};
  const speedUp = scaling.mode && speedUpChart(scaling);
  const parts = partsCard(scaling, marked?.split("\n") ?? []);
  const headline = headlineCard(scaling);
  const evidence = [columns(speedUp?.card, efficiencyCard(scaling, factor)), parts.card];
  await show(...(factor ? [...evidence, headline] : [headline, ...evidence]));
  await speedUp?.draw();
  await parts.draw();
}
