// The steps of the main loop: the time of each, and a map of every rank's work in them.
import { ask, canAsk } from "ranklens/api.js";
import { bar, card, controls, figures, h, hint, link, table } from "ranklens/dom.js";
import { goTo, linkTo } from "ranklens/evidence.js";
import { chartCard, plain } from "ranklens/figure.js";
import { count, counted, duration, unitOf } from "ranklens/format.js";
import { FASTER, SLOWER, mix, theme } from "ranklens/palette.js";
import { go } from "ranklens/state.js";

export const title = "Steps";
export const ignoresSelection = true;

/** @param {any} run */
export const applies = (run) => run.has_waits;

/** @typedef {{step: number, time: number, time_lost: number, address: import("ranklens/state.js").Change}} SlowStep */
/**
 * @typedef {object} Steps
 * @property {number | null} rank whose calls mark the steps
 * @property {string} marker
 * @property {number} count
 * @property {number} usual
 * @property {number} start_up
 * @property {number} shut_down
 * @property {boolean} has_all_ranks
 * @property {SlowStep[]} slow
 * @property {number} slow_count
 * @property {number} time_lost
 * @property {number} steps_of_part
 * @property {number} steps_of_point
 * @property {[median: number, most: number][]} points
 */
/**
 * @typedef {object} StepMap
 * @property {number} first
 * @property {number[]} edges
 * @property {number[]} slow
 * @property {number} unit
 * @property {boolean} is_unit_usual
 * @property {Row[]} rows
 */
/**
 * @typedef {object} Row
 * @property {(number | null)[]} ranks
 * @property {boolean} have_own_steps
 * @property {number[]} work in thousandths of the unit
 * @property {number[]} containers
 * @property {[column: number, start: number, end: number][]} spans of the steps with notable work
 */

const NO_LOOP =
  "No main loop was found. That takes at least 8 steps, which make the same MPI call once each and fill half of the " +
  "run. Most must be of about equal length, which they are not where ranks wait for their cores. A phase that is " +
  "entered several times has no steps, and a trace of PyTorch needs the profiler's own.";
/** The colours end at this factor above and below the unit. */
const SATURATION = 3;
const HEIGHTS = { bars: 170, row: 26, map: { least: 90, most: 420 }, axis: 50 };
const MOST_RANK_LABELS = 16;
const MOST_NAMED = 8;

/** @param {Steps} steps */
function headline({ count: all, usual, slow_count: slow, time_lost: lost, start_up, shut_down, rank, marker }) {
  const numbers = figures([
    [count(all), "steps"],
    [duration(usual), "is the median step"],
    [count(slow), slow === 1 ? "slow step" : "slow steps"],
    ...(slow > 0 ? [/** @type {[string, string]} */ ([duration(lost), "lost in them"])] : []),
    [duration(start_up), "before the first"],
    [duration(shut_down), "after the last"],
  ]);
  const whose = rank === null ? "" : ` on rank ${rank}`;
  const meaning = `Steps are told by the calls of ${marker}${whose}. A slow one takes over 1.5 times the median of the steps around it.`;
  return h("section", {}, numbers, hint(meaning));
}

/**
 * @param {Steps} steps
 * @param {number} part the one that the map shows
 */
function wholeLoop({ points, steps_of_point: group, steps_of_part: shown, count: all }, part) {
  const chart = chartCard(
    "The whole loop",
    190,
    hint(`Each point has ${count(group)} steps. The shaded ones are shown below, and a click chooses others.`),
  );
  const [[unit, unitName], { accent, alert }] = [unitOf(Math.max(...points.flat())), theme()];
  const x = points.map((_, at) => 1 + at * group + (group - 1) / 2);
  /** @type {(name: string, side: number, color: string) => object} */
  const line = (name, side, color) => ({
    name,
    x,
    y: points.map((point) => point[side] / unit),
    hovertext: points.map((point) => `${name}: ${duration(point[side])}`),
    hoverinfo: "text",
    line: { color, width: 1.5 },
  });
  const shade = { x0: part * shown + 0.5, x1: Math.min(all, (part + 1) * shown) + 0.5, yref: "paper", y0: 0, y1: 1 };
  const layout = {
    xaxis: { title: { text: "step" } },
    yaxis: { title: { text: `time (${unitName})` }, rangemode: "tozero" },
    shapes: [{ type: "rect", ...shade, fillcolor: accent, opacity: 0.15, line: { width: 0 } }],
    hovermode: "x",
  };
  const click = (/** @type {any} */ { points: [{ x }] }) => go({ step: Math.round(x), finding: null });
  return {
    card: chart.card,
    draw: () => chart.draw([line("longest", 1, alert), line("median", 0, accent)], layout, { click }),
  };
}

/** @param {Row} row */
const rowName = ({ ranks: [first, last] }) => (first === last ? `${first ?? "?"}` : `${first}-${last}`);

/** @param {Row[]} rows */
function withoutOwnSteps(rows) {
  const names = rows.filter((row) => !row.have_own_steps).map(rowName);
  const listed = names.slice(0, MOST_NAMED).join(", ") + (names.length > MOST_NAMED ? " and others" : "");
  return (
    names.length > 0 &&
    `The calls of rank ${listed} do not show these steps, so those rows are cut at the times of the steps above. ` +
      "There a longer step holds more work, and orange need not be a stall."
  );
}

/**
 * @param {StepMap} map
 * @param {number} height of the map, as a share of the chart
 */
function heatTrace({ first, rows, unit, is_unit_usual: isUsual }, height) {
  const { card } = theme();
  const limit = Math.log2(SATURATION);
  const ticks = isUsual ? [1 / SATURATION, 1, SATURATION] : [1 / SATURATION, 1];
  const ticktext = ticks.map((factor, at) => ["≤ ", "", "≥ "][at] + duration(factor * unit));
  const describe = (/** @type {Row} */ row) =>
    row.work.map((work, at) =>
      plain(`rank ${rowName(row)}, step ${count(first + at)}`, duration((work * unit) / 1000)),
    );
  return {
    type: "heatmap",
    x0: first,
    dx: 1,
    z: rows.map(({ work }) => work.map((own) => Math.max(-limit, Math.min(limit, Math.log2(own / 1000))))),
    zmin: -limit,
    zmax: limit,
    colorscale: [
      [0, FASTER],
      [0.5, mix(card, "#888888", 0.15)],
      [1, SLOWER],
    ],
    colorbar: {
      title: { text: "work" },
      tickvals: ticks.map(Math.log2),
      ticktext,
      len: height,
      y: 0,
      yanchor: "bottom",
      thickness: 12,
    },
    hovertext: rows.map(describe),
    hoverinfo: "text",
    ygap: rows.length <= MOST_RANK_LABELS ? 1 : 0,
  };
}

/**
 * @param {StepMap} map
 * @param {Steps} steps
 * @param {number | undefined} marked a step
 */
function mapCard(map, { has_all_ranks: hasAllRanks }, marked) {
  const { first, edges, rows } = map;
  const mapHeight = Math.max(HEIGHTS.map.least, Math.min(HEIGHTS.map.most, HEIGHTS.row * rows.length));
  const share = mapHeight / (HEIGHTS.bars + mapHeight);
  const sentences = [
    "Above: the time of each step, with the slow ones in red. Below: each rank's time outside MPI in its own step.",
    map.is_unit_usual
      ? "Grey is the median of these. A slow rank is an orange row, and a stall outside MPI an orange spot."
      : "Most of these are none, so grey is the largest.",
    withoutOwnSteps(rows),
    !hasAllRanks && "Only the chosen ranks are shown, so the cause of a slow step may be missing.",
    rows.some(({ ranks }) => ranks[0] !== ranks[1]) && "A row has several ranks, and shows the busiest in each step.",
    "A click opens the step on the timeline.",
  ];
  const help = hint(sentences.filter(Boolean).join(" "));
  const chart = chartCard("The time of each step, and each rank's work", HEIGHTS.bars + mapHeight + HEIGHTS.axis, help);

  const times = edges.slice(1).map((end, at) => end - edges[at]);
  const [[unit, unitName], { accent, alert, ink }, slow] = [unitOf(Math.max(...times)), theme(), new Set(map.slow)];
  const bars = {
    type: "bar",
    x0: first,
    dx: 1,
    y: times.map((time) => time / unit),
    yaxis: "y2",
    marker: { color: times.map((_, at) => (slow.has(first + at) ? alert : accent)) },
    hovertext: times.map((time, at) => plain(`step ${count(first + at)}`, duration(time))),
    hoverinfo: "text",
  };
  const pointerTo = (/** @type {number} */ step) => ({
    x: step,
    y: times[step - first] / unit,
    yref: "y2",
    text: `step ${count(step)}`,
    ax: 0,
    ay: -18,
    arrowcolor: ink,
  });
  const labelled = [...rows.keys()].filter((at) => at % Math.ceil(rows.length / MOST_RANK_LABELS) === 0);
  const layout = {
    bargap: times.length > 150 ? 0 : 0.15,
    xaxis: { title: { text: "step" }, range: [first - 0.5, first + times.length - 0.5], showgrid: false },
    yaxis: {
      title: { text: "rank" },
      domain: [0, share - 0.03],
      autorange: "reversed",
      tickvals: labelled,
      ticktext: labelled.map((at) => rowName(rows[at])),
      showgrid: false,
    },
    yaxis2: { title: { text: `time (${unitName})` }, domain: [share, 1], gridcolor: theme().line, automargin: true },
    annotations: marked === undefined ? [] : [pointerTo(marked)],
  };
  /** @param {any} event */
  function click({ points: [{ x, y, data }] }) {
    const [column, row] = [x - first, data.type === "heatmap" ? rows[y] : null];
    const [start, end] = row?.spans.find(([own]) => own === column)?.slice(1) ?? edges.slice(column);
    const lane = row?.containers[column] ?? null;
    goTo({ page: "timeline", from: 2 * start - end, to: 2 * end - start, range: `${start},${end}`, lane });
  }
  return { card: chart.card, draw: () => chart.draw([bars, heatTrace(map, share)], layout, { click }) };
}

/**
 * @param {Steps} steps
 * @param {number | undefined} marked
 */
function slowCard({ slow, slow_count: all }, marked) {
  const rows = table(
    ["step", ">time", "more than usual", ""],
    slow,
    ({ step, time, time_lost: lost, address }) => [
      link(count(step), { step }),
      duration(time),
      bar(lost / slow[0].time_lost, duration(lost)),
      linkTo("Show it on the timeline →", address),
    ],
    ({ step }) => step === marked,
  );
  rows.classList.add("brief-list");
  return card("Slow steps", rows, hint(all > slow.length && `The ${slow.length} worst of ${count(all)}.`));
}

/**
 * @param {Steps} steps
 * @param {number} part
 */
function partControls({ count: all, steps_of_part: shown }, part) {
  const [first, last] = [part * shown + 1, Math.min(all, (part + 1) * shown)];
  return controls(
    part > 0 && link("← Earlier", { step: first - shown, finding: null }, "button"),
    `Steps ${count(first)} to ${count(last)} of ${counted(all, "step")}`,
    last < all && link("Later →", { step: last + 1, finding: null }, "button"),
  );
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  /** @type {Steps | null} */
  const steps = await ask("steps");
  if (!steps) return show(card(title, hint(NO_LOOP)));
  const asked = Math.round(Number(state.step));
  const marked = asked >= 1 && asked <= steps.count ? asked : undefined;
  const part = Math.floor(((marked ?? steps.slow[0]?.step ?? 1) - 1) / steps.steps_of_part);
  const whole = steps.count > steps.steps_of_part ? wholeLoop(steps, part) : null;
  const map = canAsk("step_map", { part }) ? mapCard(await ask("step_map", { part }), steps, marked) : null;
  const shown =
    map?.card ?? card("Each rank's work", hint("This report has no room for these steps. “ranklens view” has all."));
  if (whole) shown.firstElementChild?.after(partControls(steps, part));
  await show(headline(steps), whole?.card, shown, steps.slow.length > 0 && slowCard(steps, marked));
  await whole?.draw();
  await map?.draw();
}
