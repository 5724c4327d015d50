// One anomaly in full.
import { card, columns, figures, h, hint, link, table } from "ranklens/dom.js";
import { chartCard } from "ranklens/figure.js";
import { count, counted, duration, shorten, size } from "ranklens/format.js";
import { theme } from "ranklens/palette.js";
import { around } from "ranklens/state.js";

/**
 * Without a histogram: the range of all calls, and within it one standard deviation around the mean.
 * @param {{minimum: number, maximum: number, mean: number, stddev: number, count: number}} statistics in microseconds
 */
const bands = ({ minimum, maximum, mean, stddev, count }) =>
  [
    [minimum, maximum],
    [Math.max(minimum, mean - stddev), Math.min(maximum, mean + stddev)],
  ].map(([from, to]) => ({ from: from / 1e6, to: to / 1e6, count }));

/** @param {any} provenance */
function usualTimes({ anomaly, around: { usual_times: bins }, statistics }) {
  const { accent, alert, ink } = theme();
  /** @type {{from: number, to: number, count: number}[]} */
  const known = statistics ? bands(statistics) : bins;
  // A logarithmic axis has no place for 0, so such calls go to its left end.
  const least = Math.min(
    anomaly.severity || 1e-9,
    ...known.map((bin) => (bin.to > 1e-12 ? (bin.from > 1e-12 ? bin.from : bin.to / 1e3) : Infinity)),
  );
  const log = (/** @type {number} */ time) => Math.log10(Math.max(time, least));
  const bars = {
    type: "bar",
    x: known.map((bin) => (log(bin.from) + log(bin.to)) / 2),
    width: known.map((bin) => Math.max(0.02, log(bin.to) - log(bin.from))),
    y: known.map((bin) => bin.count),
    hovertext: known.map((bin) => `${counted(bin.count, "call")} of ${duration(bin.from)} to ${duration(bin.to)}`),
    hoverinfo: statistics ? "skip" : "text",
    marker: { color: accent, opacity: statistics ? [0.15, 0.45] : 0.85 },
  };
  const marks = [
    [anomaly.severity, "this call", alert],
    [anomaly.usual, "usual", ink],
  ].filter(([time]) => time != null);
  const [low, high] = [log(0) - 0.2, Math.max(log(anomaly.severity), ...known.map((bin) => log(bin.to))) + 0.2];
  const steps = high - low > 3 ? [1] : [1, 2, 5];
  const ticks = Array.from({ length: Math.ceil(high - low) + 1 }, (_, at) =>
    steps.map((step) => step * 10 ** (Math.floor(low) + at)),
  ).flat();
  const layout = {
    margin: { l: 8, r: 24, t: 24, b: 8 },
    xaxis: {
      range: [low, high],
      tickvals: ticks.map(Math.log10),
      ticktext: ticks.map((tick) => duration(tick).replace(/\.0+ /, " ")),
      ticks: "outside",
    },
    yaxis: { title: { text: "calls" }, rangemode: "tozero", visible: !statistics },
    barmode: "overlay",
    shapes: marks.map(([time, , color]) => ({
      type: "line",
      x0: log(time),
      x1: log(time),
      yref: "paper",
      y0: 0,
      y1: 1,
      line: { color, width: 2 },
    })),
    annotations: marks.map(([time, text, color]) => ({
      x: log(time),
      yref: "paper",
      y: 1,
      yanchor: "bottom",
      text,
      showarrow: false,
      font: { color },
    })),
  };
  return { bars, layout };
}

/** @param {any} provenance */
export function provenanceCards(provenance) {
  const { anomaly, container, statistics, counters } = provenance;
  const { calls, messages, call_stack: open } = provenance.around;
  /** @type {[string, string][]} */
  const numbers = [
    [duration(anomaly.severity), "exclusive"],
    [duration(anomaly.duration), "inclusive"],
    [duration(anomaly.usual), "usual"],
    [duration(anomaly.time_lost), "lost"],
    [duration(anomaly.start), "start"],
    [anomaly.score?.toFixed(2), "score"],
    [anomaly.host, "host"],
  ];
  const remark =
    statistics &&
    `Pale: the range of the ${count(statistics.count)} calls that Chimbuko had seen. Darker: their mean ± one standard deviation.`;
  const chart = chartCard(`${anomaly.id}: ${shorten(anomaly.function, 60)} on ${anomaly.container}`, 190, hint(remark));
  chart.card.firstElementChild?.after(
    figures(numbers.filter(([value]) => value)),
    anomaly.waited_for ? h("p", {}, anomaly.waited_for) : "",
  );
  chart.card
    .querySelector("h2")
    ?.after(
      link("Show on the timeline →", { ...around(anomaly, container), anomaly: anomaly.id, search: null }, "button"),
    );

  const offset = (/** @type {number} */ time) => duration(time - anomaly.start);
  const callTable = (/** @type {any[]} */ rows) =>
    table(
      ["*function", ">offset", ">duration"],
      rows,
      (call) => [call.name, offset(call.start), call.end == null ? "running" : duration(call.end - call.start)],
      (call) => call.is_subject,
    );
  const messageTable = table(["", "*peer", ">offset", ">size"], messages, (/** @type {any} */ message) => [
    message.kind,
    message.peer,
    offset(message.time),
    size(message.bytes),
  ]);
  const context = columns(
    calls.length > 0 && card("Calls around it", callTable(calls)),
    messages.length > 0 && card("Messages around it", messageTable),
    open.length > 1 && card("Open calls", callTable(open)),
    counters.length > 0 &&
      card(
        "Counters",
        table(["*counter", ">value"], counters, (/** @type {any[]} */ cells) => cells.map(String)),
      ),
  );
  context.style.gridTemplateColumns = "repeat(auto-fit, minmax(340px, 1fr))";
  const { bars, layout } = usualTimes(provenance);
  return { cards: [chart.card, context], draw: () => chart.draw([bars], layout) };
}
