import { ask } from "ranklens/api.js";
import { bar, card, columns, figures, findingList, hint, link, table } from "ranklens/dom.js";
import { chartCard, plain, rankAxis } from "ranklens/figure.js";
import { duration, percent, unitOf } from "ranklens/format.js";
import { series, theme } from "ranklens/palette.js";

export const title = "Waits";
export const ignoresSelection = true;

/** @param {any} run */
export const applies = (run) => run.has_waits;

/** @param {{time: number, reason: string, calls: [string, number][]}} unjudged */
function unjudgedCard({ time: whole, reason, calls }) {
  const list = table(["~function", "time"], calls, ([name, time]) => [name, bar(time / whole, duration(time))]);
  list.style.maxHeight = "180px";
  return card("Not judged", hint(reason), list);
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(_state, show) {
  const waits = await ask("waits");
  const words = (/** @type {string} */ key) => waits.labels[key] ?? key;
  const efficiencies = Object.entries(waits.efficiency)
    .filter(([, share]) => share !== null)
    .map(([key, share]) => /** @type {[string, string]} */ ([percent(share), `${key.replace("_", " ")} efficiency`]));
  /** @type {[string, string][]} */
  const times = [[duration(waits.total), waits.unjudged ? "seen waiting" : "waited"]];
  if (waits.unjudged) times.push([duration(waits.unjudged.time), "not judged"]);
  const causes = table(
    ["rank", "~delayed in", "waiting caused", ">through others"],
    waits.causes,
    (/** @type {any[]} */ [who, place, cost, spread]) => [
      who,
      place,
      bar(cost / waits.total, duration(cost)),
      duration(spread),
    ],
  );
  const waiting = table(
    ["rank", "~in", "pattern", ">time"],
    waits.waiting,
    (/** @type {any[]} */ [who, place, pattern, time]) => [who, place, words(pattern), duration(time)],
  );
  const critical = table(
    ["~in", ">time", ">imbalance"],
    waits.critical_path,
    (/** @type {any[]} */ [place, time, imbalance]) => [place, duration(time), duration(imbalance)],
  );
  for (const list of [causes, waiting, critical]) list.style.maxHeight = "330px";
  const chart = chartCard(
    "Waiting suffered and caused",
    300,
    hint("Above the line: each rank's own waiting. Below: the waiting that it caused."),
  );
  await show(
    card(waits.headline, figures([...times, ...efficiencies]), findingList(waits.findings)),
    ...(waits.unjudged ? [unjudgedCard(waits.unjudged)] : []),
    columns(card("Causes", causes, ...waits.legend_of_causes.map(hint)), chart.card),
    columns(
      card("Waiting", waiting, ...waits.legend.map(hint)),
      card(
        "Critical path",
        link("Show it on the timeline →", { page: "timeline", critical: "on", from: null, to: null }),
        critical,
      ),
    ),
  );
  /** @type {{name: string, rank: number | null, times: Record<string, number>}[]} */
  const ranks = waits.ranks;
  const [unit, unitName] = unitOf(waits.causes[0]?.[2] ?? 1);
  const bars = [...new Set(ranks.flatMap((rank) => Object.keys(rank.times)))].sort().map((key, index) => ({
    type: "bar",
    name: words(key),
    y: ranks.map((rank) => ((key === "caused" ? -1 : 1) * (rank.times[key] ?? 0)) / unit),
    hovertext: ranks.map((rank) => plain(rank.name, `${words(key)}: ${duration(rank.times[key] ?? 0)}`)),
    hoverinfo: "text",
    marker: { color: key === "caused" ? theme().alert : series(index + 9) },
  }));
  await chart.draw(bars, {
    barmode: "relative",
    xaxis: rankAxis(ranks),
    yaxis: { title: { text: `time (${unitName})` } },
  });
}
