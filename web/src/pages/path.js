import { leftOut, noAnomalies } from "ranklens/anomalies/absence.js";
import { askAbout, askIfKept } from "ranklens/anomalies/answers.js";
import { pathTitle } from "ranklens/anomalies/columns.js";
import { anomalyFigures, anomalyTitle, provenanceCards } from "ranklens/anomalies/provenance.js";
import { card, controls, h, hint, link, named, numberTitle, stack, svg, table, term } from "ranklens/dom.js";
import { drawingCard, picture } from "ranklens/figure.js";
import { count, counted, describeSums, duration, shorten } from "ranklens/format.js";
import { theme } from "ranklens/palette.js";
import { BOX_HEIGHT, LETTER_WIDTH, arrow, box } from "ranklens/shapes.js";
import { selection } from "ranklens/state.js";

export const title = "Call path";

const MOST_CHIPS = 12;
const BOX_LETTERS = 38;
/** From the middle of one to that of the next. */
const BETWEEN_BOXES = 46;

/** @typedef {import("ranklens/anomalies/answers.js").Anomaly} Anomaly */
/** @typedef {import("ranklens/anomalies/answers.js").CallPath} CallPath */
/** @typedef {import("ranklens/anomalies/answers.js").Paths} Paths */

/** @param {import("ranklens/anomalies/answers.js").Frames} frames */
function chain({ folds, cut }) {
  const { faint, accent } = theme();
  const all = [...(cut ? [{ frames: [`${count(cut)} outer calls left out`], repeats: 1 }] : []), ...folds];
  const names = all.flatMap((fold) => fold.frames);
  const width = 24 + LETTER_WIDTH * Math.max(...names.map((name) => shorten(name, BOX_LETTERS).length));
  const x = width / 2 + 70;
  const edge = x + width / 2;
  const yOf = (/** @type {number} */ index) => 20 + BETWEEN_BOXES * index;
  let passed = 0;
  const loops = all.map(({ frames, repeats }) => {
    const top = yOf(passed) - 6;
    passed += frames.length;
    const bottom = yOf(passed - 1) + 6;
    if (repeats === 1) return null;
    return svg(
      "g",
      { fill: accent, class: "fold" },
      svg("path", { d: `M${edge},${bottom}h16V${top}h-11`, fill: "none", stroke: accent, "stroke-width": 1.6 }),
      svg("path", { d: `M${edge},${top}l7,-3.5v7z` }),
      svg("text", { x: edge + 21, y: (top + bottom) / 2 + 4 }, `×${count(repeats)}`),
    );
  });
  const arrows = names.slice(1).map((_, at) =>
    arrow(
      [
        [x, yOf(at) + BOX_HEIGHT / 2],
        [x, yOf(at + 1) - BOX_HEIGHT / 2],
      ],
      faint,
    ),
  );
  const boxes = names.map((name, at) =>
    box({ x, y: yOf(at), width, label: shorten(name, BOX_LETTERS), title: name, isAlert: at === names.length - 1 }),
  );
  return picture(width + 140, yOf(names.length - 1) + 20, ...arrows, ...loops, ...boxes);
}

/** @param {Paths} answer */
function otherPaths({ paths, path_count: all }) {
  const chips = paths.slice(0, MOST_CHIPS).map((path) => {
    const chip = link(path.id, { function: path.function, path: path.id, anomaly: null, finding: null }, "chip");
    chip.title = `${path.function}\n${describeSums(path)}`;
    return chip;
  });
  const rest = all > chips.length && `These are the ${chips.length} most severe of ${count(all)} paths.`;
  return all > 1 && h("div", {}, controls("Narrow to", ...chips), hint(rest));
}

/**
 * The anomaly's own path, and never another in its place.
 * @param {Anomaly | undefined} anomaly
 * @param {CallPath | undefined} inWholeRun
 * @param {Paths | null} answer
 */
function pathCard(anomaly, inWholeRun, answer) {
  const selected = answer?.paths.find((path) => path.id === anomaly?.call_path);
  const [path, others] = [selected ?? inWholeRun, answer && otherPaths(answer)];
  if (!path) return card("Call path", hint("This report leaves out the call path of this anomaly."), others);
  const { location } = path.frames;
  const isPart = selected && inWholeRun && selected.count < inWholeRun.count;
  const sums = [
    selected && `Along this path, ${describeSums(selected)}.`,
    inWholeRun && (isPart || !selected) && `In the whole run, ${describeSums(inWholeRun)}.`,
  ];
  const heading = h("span", {}, "Call path ", term("CS", path.id), location && `, ${location}`);
  return drawingCard(heading, chain(path.frames), hint(sums.filter(Boolean).join(" ")), others);
}

/**
 * @param {Paths} answer
 * @param {string} id of the one that is open
 */
function worstCard({ worst, count: all, ranked_by: measure }, id) {
  const rows = table(
    [term("A", "id"), "*function", pathTitle(), "container", ">start", numberTitle("exclusive"), numberTitle("usual")],
    worst,
    (one) => [
      link(one.id, { anomaly: one.id }),
      one.function,
      one.call_path,
      named(one.container, 30),
      duration(one.start),
      duration(one.severity),
      duration(one.usual),
    ],
    (one) => one.id === id,
  );
  rows.style.maxHeight = "206px";
  const which = all > worst.length ? `The ${worst.length} worst of ` : "";
  const heading = h("span", {}, `${which}${counted(all, "anomaly", "anomalies")}, by `, term(measure));
  return card(heading, rows, hint(!worst.some((one) => one.id === id) && `${id} is not among these.`));
}

/**
 * For an anomaly that a report has at most in a list.
 * @param {string} id
 * @param {Anomaly | undefined} listed
 */
function summaryCard(id, listed) {
  const remark = hint("This report is a summary, and does not have this anomaly in full. “ranklens view” has all.");
  return listed ? card(anomalyTitle(listed), anomalyFigures(listed), remark) : card(id, remark);
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const answer = await askAbout("paths", selection(state));
  if (answer?.count === 0) return show(await noAnomalies(state));
  const id = state.anomaly ?? answer?.worst[0].id;
  if (!id) return show(leftOut(state));
  const provenance = await askIfKept("anomaly", { anomaly: id });
  const anomaly = provenance?.anomaly ?? answer?.worst.find((one) => one.id === id);

  const detail = provenance && provenanceCards(provenance);
  const list = answer ? worstCard(answer, anomaly?.id ?? id) : leftOut(state);
  const cards = stack(list, ...(detail?.cards ?? [summaryCard(id, anomaly)]));
  await show(h("div", { class: "columns wide-right" }, pathCard(anomaly, provenance?.path, answer), cards));
  await detail?.draw();
}
