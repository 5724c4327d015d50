import { leftOut, noAnomalies } from "ranklens/anomalies/absence.js";
import { askAbout } from "ranklens/anomalies/answers.js";
import { columns, controls, h, hint, link, notice, term } from "ranklens/dom.js";
import { chartCard, plain, rankAxis } from "ranklens/figure.js";
import { count, counted, duration, shorten, unitOf } from "ranklens/format.js";
import { heat, series, theme } from "ranklens/palette.js";
import { go, remember, selection } from "ranklens/state.js";

export const title = "Ranks";

const AT_A_TIME = 10;
const MOST_POINTS = 2000;
const MOST_DOTS = 12;
const MOST_COLUMNS = 256;
const SLOTS_PER_ROW = 2;
const HEIGHT = 560;

/** @typedef {import("ranklens/anomalies/answers.js").Rank} Rank */
/** @typedef {{at: (slot: number) => number, axis: object, slots: number, slotLength: number}} Times */
/**
 * @typedef {object} Scene
 * @property {Rank[]} ranks
 * @property {Rank | undefined} chosen
 * @property {string} noun "rank", or "container" where the run has no ranks
 * @property {Times} times
 */

/** @param {Rank} rank */
const total = (rank) => rank.slots.reduce((sum, [, number]) => sum + number, 0);

/** @param {Rank} rank */
const narrowTo = (rank) => ({ container: rank.container, on: rank.name, ten: null, anomaly: null });

/**
 * @param {import("ranklens/anomalies/answers.js").Spread} spread
 * @returns {Times}
 */
function timesOf({ start, end, slots }) {
  const [[unit, unitName], slotLength] = [unitOf(end - start), (end - start) / slots];
  const at = (/** @type {number} */ slot) => (start + slot * slotLength) / unit;
  return { at, slots, slotLength, axis: { title: { text: `time (${unitName})` }, range: [at(slots), at(0)] } };
}

/**
 * Plotly wants points. These are the times of every `step`th anomaly, so that they are spread as all are.
 * @param {Rank} rank
 * @param {number} step
 * @param {Times} times
 */
function pointsOf(rank, step, times) {
  const points = [];
  let [passed, next] = [0, Math.min(step, total(rank)) / 2];
  for (const [slot, number] of rank.slots) {
    for (passed += number; next < passed; next += step) points.push(times.at(slot + 0.5));
  }
  return points;
}

/**
 * @param {Rank[]} ranks
 * @param {number} step
 * @param {Scene} scene
 */
function violins(ranks, step, { chosen, times }) {
  return ranks.map((rank, index) => {
    const y = pointsOf(rank, step, times);
    const opacity = !chosen || rank === chosen ? 1 : 0.3;
    return {
      type: "violin",
      name: plain(`${shorten(rank.name, 20)} (${count(total(rank))})`),
      x0: index,
      // Without a point, a rank would have no entry in the legend.
      y: y.length ? y : [times.at(0)],
      opacity: y.length ? opacity : 0,
      scalegroup: "all",
      scalemode: "count",
      bandwidth: times.at(1.5) - times.at(0),
      spanmode: "manual",
      span: [times.at(0), times.at(times.slots)],
      points: step === 1 && y.length <= MOST_DOTS && "all",
      pointpos: 0,
      jitter: 0,
      hoverinfo: "skip",
      line: { color: series(index), width: 1.2 },
    };
  });
}

/**
 * @param {Scene} scene
 * @param {string | undefined} ten which ten ranks to show
 */
function violinCard(scene, ten) {
  const { ranks, chosen, noun, times } = scene;
  const last = Math.floor((ranks.length - 1) / AT_A_TIME);
  const opening = chosen ? ranks.indexOf(chosen) : ranks.findIndex(total);
  const slider = h("input", {
    type: "range",
    "aria-label": "Ranks",
    min: 0,
    max: last,
    value: ten ?? Math.floor(opening / AT_A_TIME),
    style: "flex:1",
    input: draw,
  });
  const [position, narrowing, remark] = [h("span"), controls(), h("p", { class: "hint" })];
  const sliding = last > 0 && controls(position, slider);
  const chart = chartCard(`Anomalies of each ${noun} over time`, HEIGHT, sliding, narrowing, remark);

  function draw() {
    const first = AT_A_TIME * Number(slider.value);
    const shown = ranks.slice(first, first + AT_A_TIME);
    const step = Math.max(1, Math.ceil(Math.max(...shown.map(total)) / MOST_POINTS));
    const chips = shown.filter(total).map((own) => link(`${own.rank ?? shorten(own.name, 16)}`, narrowTo(own), "chip"));
    position.textContent = `${first + 1} to ${first + shown.length} of ${count(ranks.length)}`;
    narrowing.replaceChildren(chips.length ? "Narrow to" : "None of these has an anomaly.", ...chips);
    const remarks = [
      `The width is the number of anomalies that start then, smoothed over about ${duration(3 * times.slotLength)}.`,
      step > 1 && `It is drawn from one in ${count(step)} of them.`,
      `Click the legend to hide a ${noun}.`,
    ];
    remark.textContent = remarks.filter(Boolean).join(" ");
    if (last > 0) remember({ ten: slider.value });
    const layout = { showlegend: true, violingap: 0.1, xaxis: rankAxis(shown, noun), yaxis: times.axis };
    return chart.draw(violins(shown, step, scene), layout);
  }
  return { card: chart.card, draw };
}

/**
 * @param {Rank[][]} groups
 * @param {Times} times
 */
function heatMap(groups, times) {
  const rows = Array.from({ length: times.slots / SLOTS_PER_ROW }, () =>
    groups.map(() => ({ number: 0, severity: 0 })),
  );
  groups.forEach((group, column) => {
    for (const [slot, number, severity] of group.flatMap((rank) => rank.slots)) {
      const cell = rows[Math.floor(slot / SLOTS_PER_ROW)][column];
      cell.number += number;
      cell.severity += severity;
    }
  });
  const most = Math.max(...rows.map((row) => Math.max(...row.map((cell) => cell.severity))));
  const [unit, name] = unitOf(most);
  const names = groups.map((group) => [...new Set([group[0].name, group[group.length - 1].name])].join(" to "));
  return {
    type: "heatmap",
    y: rows.map((_, row) => times.at((row + 0.5) * SLOTS_PER_ROW)),
    z: rows.map((row) => row.map(({ number, severity }) => (number ? severity / unit : null))),
    text: rows.map((row) =>
      row.map(({ number, severity }, column) =>
        number ? plain(names[column], `${counted(number, "anomaly", "anomalies")}: ${duration(severity)}`) : "",
      ),
    ),
    hoverinfo: "text",
    hoverongaps: false,
    zmin: 0,
    zmax: most / unit,
    colorscale: heat(),
    colorbar: { title: { text: `severity (${name})`, side: "right" }, thickness: 12, outlinewidth: 0 },
  };
}

/** @param {Scene} scene */
function heatCard({ ranks, chosen, noun, times }) {
  const joined = Math.ceil(ranks.length / MOST_COLUMNS);
  const groups = Array.from({ length: Math.ceil(ranks.length / joined) }, (_, at) =>
    ranks.slice(at * joined, (at + 1) * joined),
  );
  const help = hint([
    "A cell has the ",
    term("severity"),
    ` of the anomalies that start within ${duration(SLOTS_PER_ROW * times.slotLength)}. `,
    joined > 1
      ? `A column joins ${joined} ${noun}s. Click it to narrow the other views to the one with most anomalies.`
      : `Click to narrow the other views to a ${noun}.`,
  ]);
  const chart = chartCard(`All ${counted(ranks.length, noun)}`, HEIGHT, help);
  const column = groups.findIndex((group) => chosen && group.includes(chosen));
  const outline = { type: "rect", x0: column - 0.5, x1: column + 0.5, yref: "paper", y0: 0, y1: 1 };
  const layout = {
    xaxis: rankAxis(
      groups.map(([first]) => first),
      noun,
    ),
    yaxis: times.axis,
    shapes: chosen ? [{ ...outline, line: { color: theme().alert, width: 2 } }] : [],
  };
  const worstOf = (/** @type {Rank[]} */ group) => group.toSorted((a, b) => total(b) - total(a))[0];
  const draw = () =>
    chart.draw([heatMap(groups, times)], layout, { click: ({ points }) => go(narrowTo(worstOf(groups[points[0].x]))) });
  return { card: chart.card, draw };
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const spread = await askAbout("spread", { ...selection(state), container: null });
  if (!spread) return show(leftOut(state));
  const { ranks } = spread;
  if (!ranks.some(total)) return show(await noAnomalies(state));
  const chosen = ranks.find((rank) => `${rank.container}` === state.container);
  const noun = ranks.some((rank) => rank.rank !== null) ? "rank" : "container";
  const scene = { ranks, chosen, noun, times: timesOf(spread) };

  const [left, right] = [violinCard(scene, state.ten), heatCard(scene)];
  const own = chosen && `${shorten(chosen.name)}, with ${counted(total(chosen), "anomaly", "anomalies")}, is marked.`;
  const marking = notice(own && `${own} This page alone keeps the other ${noun}s, to compare with.`);
  await show(marking, columns(left.card, right.card));
  await left.draw();
  await right.draw();
}
