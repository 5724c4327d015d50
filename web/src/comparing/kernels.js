// How far apart the event graphs of the runs are, slice by slice.
import { card, h, hint, term } from "ranklens/dom.js";
import { chartCard } from "ranklens/figure.js";
import { count, counted } from "ranklens/format.js";
import { series, theme } from "ranklens/palette.js";

/** @typedef {{weisfeiler_lehman: number[], histogram: number[], jumps: boolean}} Slice a distance for each pair of runs */
/** @typedef {{runs: string[], slices: Slice[], slice_count: number, sliced_by: string}} Distances */

/** @type {{key: "weisfeiler_lehman" | "histogram", name: string}[]} */
const KERNELS = [
  { key: "weisfeiler_lehman", name: "Weisfeiler-Lehman" },
  { key: "histogram", name: "vertex histogram" },
];

const MEANING =
  "How unlike the graphs of sends and receives are, with each event known by its logical time alone. " +
  "The vertex histogram counts the events, and Weisfeiler-Lehman also their neighbourhoods.";

const title = () => h("span", {}, term("kernel distance", "Kernel distance", MEANING), " between the runs");

/** @param {string} sentence */
const withoutChart = (sentence) => ({ card: card(title(), h("p", {}, sentence)), draw: async () => {} });

/** @param {Distances} distances */
export function kernelCard({ runs, slices, slice_count, sliced_by }) {
  if (slices.length === 0) return withoutChart("It is measured only for whole runs.");
  const isCut = slices.length < slice_count;
  const kept = `the first ${count(slices.length)} of ${count(slice_count)} slices, for which this report has room`;
  const telling = KERNELS.filter(({ key }) => slices.some((slice) => slice[key].some((distance) => distance > 0)));
  if (telling.length === 0) {
    if (isCut) return withoutChart(`It is 0 in ${kept}. “ranklens view” has the others.`);
    return withoutChart(
      `It is 0 in ${slices.length > 1 ? "all " : "its "}${counted(slices.length, "slice")}: the graphs of the runs have ` +
        "the same shape. Kernels do not see which rank sent a message, nor its data, so they miss these differences.",
    );
  }
  const hasSeveralPairs = runs.length > 2;
  const remarks = [
    sliced_by === "collective"
      ? "Slices are cut at collectives of all ranks; in a long run, only at every few."
      : `Slices are cut by ${sliced_by}.`,
    isCut && `Drawn: ${kept}.`,
    hasSeveralPairs && "A box has the distances of all pairs of runs.",
    slices.some((slice) => slice.jumps) && "▲ marks a jump.",
    ...KERNELS.map(
      (kernel) =>
        !telling.includes(kernel) && `By the ${kernel.name}, it is 0 ${isCut ? "in these slices" : "throughout"}.`,
    ),
  ];
  const chart = chartCard(title(), 380, hint(remarks.filter(Boolean).join(" ")));

  const traces = telling.map(({ key, name }, index) => ({
    ...(hasSeveralPairs ? { type: "box", boxpoints: false } : { type: "bar" }),
    name,
    x: slices.flatMap((slice, at) => slice[key].map(() => at)),
    y: slices.flatMap((slice) => slice[key]),
    marker: { color: series(index) },
  }));
  const jump = { y: 1, yref: "paper", text: "▲", showarrow: false, font: { color: theme().alert } };
  const layout = {
    xaxis: { title: { text: "slice" }, dtick: slices.length < 20 ? 1 : null },
    yaxis: { title: { text: "distance" }, rangemode: "tozero" },
    boxmode: "group",
    annotations: slices.flatMap((slice, x) => (slice.jumps ? [{ x, ...jump }] : [])),
    showlegend: true,
    legend: { orientation: "h", y: 1.12 },
  };
  return { card: chart.card, draw: () => chart.draw(traces, layout) };
}
