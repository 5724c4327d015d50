import { ask } from "ranklens/api.js";
import { bar, card, columns, columnsOf, figures, h, hint, table } from "ranklens/dom.js";
import { findingItems, linkTo } from "ranklens/evidence.js";
import { chartCard, plain, rankAxis } from "ranklens/figure.js";
import { count, duration, percent, unitOf } from "ranklens/format.js";
import { SERIES, series, theme } from "ranklens/palette.js";

export const title = "Waits";
export const ignoresSelection = true;

/** @param {any} run */
export const applies = (run) => run.has_waits;

/** @typedef {import("ranklens/state.js").Change | null} Worst the address of a row's worst instance */
/** @typedef {[who: string, place: string, cost: number, spread: number, worst: Worst]} Cause */
/** @typedef {[who: string, place: string, pattern: string, time: number, worst: Worst]} Waiting */
/** @typedef {[place: string, time: number, imbalance: number, worst: Worst]} Critical */
/**
 * @typedef {object} Waits
 * @property {string} headline
 * @property {number} total
 * @property {{time: number, reason: string, calls: [string, number][]} | null} unjudged
 * @property {Record<string, string>} labels by pattern
 * @property {string[]} legend
 * @property {string[]} legend_of_causes
 * @property {string[]} problems
 * @property {Record<string, number | null>} efficiency
 * @property {import("ranklens/evidence.js").Finding[]} findings
 * @property {{name: string, rank: number | null, times: Record<string, number>}[]} ranks
 * @property {Cause[]} causes
 * @property {Waiting[]} waiting
 * @property {Critical[]} critical_path
 * @property {Record<"causes" | "waiting" | "critical_path" | "unjudged", number>} counts of all rows
 */

/** “caused” sorts first and is red, so the patterns after it get the series from its start. */
const FIRST_COLOUR = SERIES.length - 1;

const EFFICIENCIES =
  "Parallel efficiency is the mean share of time outside MPI, between MPI_Init and MPI_Finalize: load balance times " +
  "communication, which is serialisation times transfer. Above 80% is good.";

/**
 * @param {HTMLElement} list
 * @param {number} shown
 * @param {number} all
 */
function briefly(list, shown, all) {
  list.classList.add("brief-list");
  return [list, hint(all > shown && `The first ${shown} of ${count(all)} rows; “ranklens waits --json” has all.`)];
}

/** @param {Waits} waits */
function headlineCard({ headline, total, unjudged, efficiency, findings, problems }) {
  /** @type {[string, string][]} */
  const numbers = [[duration(total), unjudged ? "seen waiting" : "waited"]];
  if (unjudged) numbers.push([duration(unjudged.time), "not judged"]);
  for (const [key, share] of Object.entries(efficiency))
    if (share !== null) numbers.push([percent(share), `${key.replace("_", " ")} efficiency`]);
  const list = h("ul", { class: "findings" }, ...findingItems(findings, "waits"));
  return card(
    headline,
    figures(numbers),
    hint(efficiency.parallel !== null && EFFICIENCIES),
    list,
    ...problems.map(hint),
  );
}

/** @param {Waits} waits */
function unjudgedCard({ unjudged, counts }) {
  if (!unjudged) return null;
  const { time: whole, reason, calls } = unjudged;
  const list = table(["~function", "time"], calls, ([name, time]) => [name, bar(time / whole, duration(time))]);
  return card("Not judged", hint(reason), ...briefly(list, calls.length, counts.unjudged));
}

/**
 * @param {Waits} waits
 * @param {string[]} marked indices
 */
function causesCard({ causes, total, counts, legend_of_causes: legend }, marked) {
  const list = table(
    ["~rank", "~delayed in", "waiting caused", ">through others"],
    causes,
    ([who, place, cost, spread, worst]) => [
      who,
      linkTo(place, worst),
      bar(cost / total, duration(cost)),
      duration(spread),
    ],
    (cause) => marked.includes(`${causes.indexOf(cause)}`),
  );
  const help = "“Through others” is the part that spread through ranks that waited. A row leads to its worst delay.";
  const part =
    marked.length > 0 && "A marked row has all the waiting of its cause; the finding has its own part of that.";
  return card("Causes", ...briefly(list, causes.length, counts.causes), ...[part, help, ...legend].map(hint));
}

/**
 * @param {Waits} waits
 * @param {string | undefined} marked a place
 */
function waitingCard({ waiting, labels, counts, legend }, marked) {
  const list = table(
    ["~rank", "~in", "pattern", ">time"],
    waiting,
    ([who, place, pattern, time, worst]) => [who, linkTo(place, worst), labels[pattern], duration(time)],
    ([, place]) => place === marked,
  );
  const help = "A row leads to the call that waited longest.";
  return card("Waiting", ...briefly(list, waiting.length, counts.waiting), ...[help, ...legend].map(hint));
}

/** @param {Waits} waits */
function criticalCard({ critical_path: rows, counts }) {
  const list = table(["~in", ">time", ">imbalance"], rows, ([place, time, imbalance, worst]) => [
    linkTo(place, worst && { ...worst, critical: "on" }),
    duration(time),
    duration(imbalance),
  ]);
  return card(
    "Critical path",
    linkTo("Show it on the timeline →", { page: "timeline", critical: "on" }),
    ...briefly(list, rows.length, counts.critical_path),
    hint("The chain of work that decides the run's length. Imbalance is the time on it beyond the mean of all ranks."),
  );
}

/**
 * @param {Waits} waits
 * @param {ReturnType<typeof chartCard>} chart
 */
function drawRanks({ ranks, labels, causes }, chart) {
  const [unit, unitName] = unitOf(causes[0]?.[2] ?? 1);
  const bars = [...new Set(ranks.flatMap((rank) => Object.keys(rank.times)))].sort().map((key, index) => ({
    type: "bar",
    name: labels[key] ?? key,
    y: ranks.map((rank) => ((key === "caused" ? -1 : 1) * (rank.times[key] ?? 0)) / unit),
    hovertext: ranks.map((rank) => plain(rank.name, `${labels[key] ?? key}: ${duration(rank.times[key] ?? 0)}`)),
    hoverinfo: "text",
    marker: { color: key === "caused" ? theme().alert : series(FIRST_COLOUR + index) },
  }));
  return chart.draw(bars, {
    barmode: "relative",
    xaxis: rankAxis(ranks),
    yaxis: { title: { text: `time (${unitName})` } },
  });
}

/** Scrolls each list to its first marked row, and the page as little as shows the causes. */
function revealMarked() {
  const lists = [...document.querySelectorAll(".brief-list")];
  for (const list of lists.reverse()) list.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  /** @type {Waits} */
  const waits = await ask("waits");
  const [headline, unjudged] = [headlineCard(waits), unjudgedCard(waits)];
  if (waits.total === 0) return show(headline, unjudged, criticalCard(waits));
  const help = "Above the line: each rank's own waiting. Below: the waiting that it caused.";
  const chart = chartCard("Waiting suffered and caused", 300, hint(help));
  // What a finding has marked comes first, as long as the finding is shown.
  const { causes, place } = state.finding ? state : {};
  const tables = columnsOf(800, causesCard(waits, causes?.split(",") ?? []), waitingCard(waits, place));
  const upper = causes ? [tables, headline, unjudged] : [headline, unjudged, tables];
  await show(...upper, columns(chart.card, criticalCard(waits)));
  revealMarked();
  await drawRanks(waits, chart);
}
