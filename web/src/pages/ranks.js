import { askNearest } from "ranklens/api.js";
import { columns, controls, h, hint, link, noAnomalies } from "ranklens/dom.js";
import { chartCard, plain, rankAxis } from "ranklens/figure.js";
import { count, counted, duration, shorten, unitOf } from "ranklens/format.js";
import { heat, series } from "ranklens/palette.js";
import { go, remember, selection } from "ranklens/state.js";

export const title = "Ranks";

const AT_A_TIME = 10;
const MOST_POINTS = 600;
const MOST_COLUMNS = 256;

/** @typedef {{container: number, name: string, rank: number | null, slots: [number, number, number][]}} Rank */
/** @typedef {{at: (slot: number) => number, axis: object, slots: number, unit: number}} Times */

/** @param {Rank} rank */
const total = (rank) => rank.slots.reduce((sum, [, number]) => sum + number, 0);

/**
 * Plotly wants points, so each slot gives as many as it has anomalies, all scaled alike.
 * @param {Rank[]} ranks
 * @param {Times} times
 */
function violins(ranks, times) {
  const scale = Math.min(1, MOST_POINTS / Math.max(...ranks.map(total)));
  return ranks.map((rank, index) => {
    const y = rank.slots.flatMap(([slot, number]) => Array(Math.ceil(number * scale)).fill(times.at(slot + 0.5)));
    return {
      type: "violin",
      name: plain(`${shorten(rank.name, 20)} (${count(total(rank))})`),
      x0: index,
      y: y.length ? y : [times.at(0)],
      opacity: y.length ? 1 : 0,
      scalegroup: "all",
      scalemode: "count",
      bandwidth: times.at(1.5) - times.at(0),
      spanmode: "manual",
      span: [times.at(0), times.at(times.slots)],
      points: y.length <= 12 && "all",
      pointpos: 0,
      jitter: 0,
      hoverinfo: "skip",
      line: { color: series(index), width: 1.2 },
    };
  });
}

/**
 * @param {Rank[][]} groups
 * @param {Times} times
 */
function heatMap(groups, times) {
  const JOINED = 2;
  const rows = Array.from({ length: times.slots / JOINED }, () => groups.map(() => [0, 0]));
  groups.forEach((group, column) => {
    for (const [slot, number, severity] of group.flatMap((rank) => rank.slots)) {
      const cell = rows[Math.floor(slot / JOINED)][column];
      [cell[0], cell[1]] = [cell[0] + number, cell[1] + severity];
    }
  });
  const most = Math.max(...rows.map((row) => Math.max(...row.map((cell) => cell[1]))));
  const [unit, name] = unitOf(most);
  const names = groups.map((group) => [...new Set([group[0].name, group[group.length - 1].name])].join(" to "));
  return {
    type: "heatmap",
    y: rows.map((_, row) => times.at((row + 0.5) * JOINED)),
    z: rows.map((row) => row.map(([number, severity]) => (number ? severity / unit : null))),
    text: rows.map((row) =>
      row.map(([number, severity], column) =>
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

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const [spread, remark] = await askNearest("spread", { ...selection(state), container: null });
  /** @type {Rank[]} */
  const ranks = spread.ranks;
  if (!ranks.some(total)) return show(noAnomalies());
  const [unit, unitName] = unitOf(spread.end - spread.start);
  const at = (/** @type {number} */ slot) =>
    (spread.start + ((spread.end - spread.start) * slot) / spread.slots) / unit;
  const times = {
    at,
    unit,
    slots: spread.slots,
    axis: { title: { text: `time (${unitName})` }, range: [at(spread.slots), at(0)] },
  };

  const chosen = Math.max(
    0,
    ranks.findIndex((rank) => `${rank.container}` === state.container),
  );
  const last = Math.floor((ranks.length - 1) / AT_A_TIME);
  const slider = h("input", {
    type: "range",
    "aria-label": "Ranks",
    min: 0,
    max: last,
    value: state.ten ?? Math.floor(chosen / AT_A_TIME),
    style: "flex:1",
    input: drawViolins,
  });
  const [shown, narrowing] = [h("span"), controls()];
  const left = chartCard(
    "Anomalies of each rank over time",
    560,
    last > 0 && controls(shown, slider),
    narrowing,
    hint(`Click the legend to hide a rank. ${remark}`),
  );
  const joined = Math.ceil(ranks.length / MOST_COLUMNS);
  const groups = Array.from({ length: Math.ceil(ranks.length / joined) }, (_, at) =>
    ranks.slice(at * joined, (at + 1) * joined),
  );
  const right = chartCard(
    `All ${counted(ranks.length, "rank")}`,
    560,
    hint(`${joined > 1 ? `A column joins ${joined} ranks. ` : ""}Click to narrow the other views to a rank.`),
  );
  await show(columns(left.card, right.card));

  const narrowTo = (/** @type {Rank} */ rank) => ({
    container: rank.container,
    on: rank.name,
    ten: null,
    anomaly: null,
  });
  function drawViolins() {
    const first = AT_A_TIME * Number(slider.value);
    const ten = ranks.slice(first, first + AT_A_TIME);
    shown.textContent = `${first + 1} to ${first + ten.length} of ${count(ranks.length)}`;
    narrowing.replaceChildren(
      "Narrow to",
      ...ten.filter(total).map((rank) => link(`${rank.rank ?? shorten(rank.name, 16)}`, narrowTo(rank), "chip")),
    );
    if (last > 0) remember({ ten: slider.value });
    return left.draw(violins(ten, times), {
      showlegend: true,
      violingap: 0.1,
      xaxis: rankAxis(ten),
      yaxis: times.axis,
    });
  }
  await drawViolins();
  await right.draw(
    [heatMap(groups, times)],
    { xaxis: rankAxis(groups.map(([first]) => first)), yaxis: times.axis },
    {
      click: ({ points }) =>
        go(narrowTo(groups[points[0].x].reduce((worst, rank) => (total(rank) > total(worst) ? rank : worst)))),
    },
  );
}
