// An anomaly's time among those of the calls that it was measured against.
import { count, counted, duration } from "ranklens/format.js";
import { theme } from "ranklens/palette.js";

/** @typedef {import("ranklens/anomalies/answers.js").Provenance} Provenance */
/** @typedef {import("ranklens/anomalies/answers.js").TimeBin} TimeBin */
/** @typedef {{time: number, text: string, color: string}} Mark */

/** Less is left over from rounding. */
const LEAST_TIME = 1e-12;
/** In powers of ten. */
const [MARGIN, THINNEST_BAR] = [0.2, 0.02];

/**
 * Without a histogram: the range of all calls, and within it one standard deviation around the mean.
 * @param {import("ranklens/anomalies/answers.js").Statistics} statistics
 */
const bands = ({ minimum, maximum, mean, stddev, count }) =>
  [
    [minimum, maximum],
    [Math.max(minimum, mean - stddev), Math.min(maximum, mean + stddev)],
  ].map(([from, to]) => ({ from: from / 1e6, to: to / 1e6, count }));

/**
 * Which calls the bars count, and how the usual time follows from them.
 * @param {Provenance} provenance
 */
function caption({ anomaly, around: { usual_times: bins }, usual_among: peers }) {
  const total = bins.reduce((sum, bin) => sum + bin.count, 0);
  const calls = counted(total, "call");
  const ofPath = `The exclusive times of the ${calls} along ${anomaly.call_path}, on all ranks.`;
  const median = "Usual is their median, without each thread's first call of the function.";
  const model = "Usual is the middle of Chimbuko's model of it, as that stood when this call was judged.";
  return {
    path: `${ofPath} ${median}`,
    part_of_path:
      `${ofPath} Usual is the middle of those most like this one: ` +
      "near it in time, on its thread, or after the same call.",
    function: `${anomaly.call_path} has too few calls, so these are the ${calls} of its function on all paths. ${median}`,
    first_calls:
      `This is its thread's first call of the function, so these are the ${counted(total, "first call")} ` +
      "of all threads. Usual is their median.",
    model: `The times of ${calls} of this function, on all paths. ${model}`,
    inclusive_model: `The inclusive times of ${calls} of this function, on all paths. ${model}`,
  }[peers];
}

/**
 * A logarithmic axis that holds all bars and marks. It has no place for 0, which goes to its left end.
 * @param {TimeBin[]} bins
 * @param {Mark[]} marks
 */
function timeAxis(bins, marks) {
  const lowerEdges = bins.map((bin) => (bin.from > LEAST_TIME ? bin.from : bin.to / 1e3));
  const all = [...lowerEdges, ...bins.map((bin) => bin.to), ...marks.map((mark) => mark.time)];
  const positive = all.filter((time) => time > LEAST_TIME);
  const hasZero = marks.some((mark) => mark.time <= LEAST_TIME) || bins.some((bin) => bin.to <= LEAST_TIME);
  const [shortest, longest] = positive.length ? [Math.min(...positive), Math.max(...positive)] : [1, 1];
  const leftEnd = hasZero ? shortest / 10 : shortest;
  const place = (/** @type {number} */ time) => Math.log10(Math.max(time, leftEnd));
  const [low, high] = [place(0) - MARGIN, place(longest) + MARGIN];

  const steps = high - low > 3 ? [1] : [1, 2, 5];
  const powers = Array.from({ length: Math.ceil(high - low) + 1 }, (_, at) => 10 ** (Math.floor(low) + at));
  const round = powers.flatMap((power) => steps.map((step) => step * power));
  const ticks = hasZero ? [0, ...round.filter((tick) => tick > 3 * leftEnd)] : round;
  const axis = {
    range: [low, high],
    tickvals: ticks.map((tick) => Math.log10(tick || leftEnd)),
    ticktext: ticks.map((tick) => duration(tick).replace(/\.0+ /, " ")),
    ticks: "outside",
  };
  return { place, axis };
}

/**
 * @param {Provenance} provenance
 * @returns {Mark[]}
 */
function marksOf({ anomaly, usual_among: peers }) {
  const { alert, ink } = theme();
  const own = peers === "inclusive_model" ? anomaly.duration : anomaly.severity;
  const usual = anomaly.usual === null ? [] : [{ time: anomaly.usual, text: "usual", color: ink }];
  return [{ time: own, text: "this call", color: alert }, ...usual];
}

/**
 * Null if nothing is known of other calls.
 * @param {Provenance} provenance
 */
export function histogram(provenance) {
  const statistics = provenance.around.usual_times.length === 0 && provenance.statistics;
  const bins = statistics && statistics.count > 0 ? bands(statistics) : provenance.around.usual_times;
  if (bins.length === 0) return null;
  const marks = marksOf(provenance);
  const { place, axis } = timeAxis(bins, marks);
  const bars = {
    type: "bar",
    x: bins.map((bin) => (place(bin.from) + place(bin.to)) / 2),
    width: bins.map((bin) => Math.max(THINNEST_BAR, place(bin.to) - place(bin.from))),
    y: bins.map((bin) => bin.count),
    hovertext: bins.map((bin) => `${counted(bin.count, "call")} of ${duration(bin.from)} to ${duration(bin.to)}`),
    hoverinfo: statistics ? "skip" : "text",
    marker: { color: theme().accent, opacity: statistics ? [0.15, 0.45] : 0.85 },
  };
  const middle = (axis.range[0] + axis.range[1]) / 2;
  const height = { yref: "paper", y0: 0, y1: 1 };
  const above = { yref: "paper", y: 1, yanchor: "bottom", showarrow: false };
  const layout = {
    margin: { l: 8, r: 24, t: 40, b: 8 },
    xaxis: axis,
    yaxis: { title: { text: "calls" }, rangemode: "tozero", visible: !statistics },
    barmode: "overlay",
    shapes: marks.map(({ time, color }) => ({
      ...height,
      type: "line",
      x0: place(time),
      x1: place(time),
      line: { color, width: 2 },
    })),
    // Each label has a line of its own, since the marks may be close.
    annotations: marks.map(({ time, text, color }, index) => ({
      ...above,
      x: place(time),
      xanchor: place(time) > middle ? "right" : "left",
      yshift: 16 * (marks.length - 1 - index),
      text: `${text}: ${duration(time)}`,
      font: { color },
    })),
  };
  const remark = statistics
    ? `Pale: the range of the ${count(statistics.count)} calls of this function that Chimbuko had seen. ` +
      "Darker: their mean ± one standard deviation. Usual is their mean."
    : caption(provenance);
  return { bars, layout, remark };
}
