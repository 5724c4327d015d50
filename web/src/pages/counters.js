import { ask } from "ranklens/api.js";
import * as charts from "ranklens/counters/charts.js";
import { card, columns, controls, h, hint, picker, table, term } from "ranklens/dom.js";
import { chartCard } from "ranklens/figure.js";
import { count, counted, shorten } from "ranklens/format.js";
import { go } from "ranklens/state.js";

export const title = "Counters";
export const ignoresSelection = true;
export const needsNoRun = true;

/** @type {import("ranklens/main.js").Page["applies"]} */
export const applies = (_run, study) => study.has_counters;

/** @typedef {import("ranklens/counters/charts.js").Application} Application */
/** @typedef {import("ranklens/counters/charts.js").Region} Region */
/** @typedef {import("ranklens/dom.js").Child} Child */
/** @typedef {import("ranklens/state.js").State} State */
/** @typedef {{card: HTMLElement, draw?: () => Promise<void>}} Panel */

const MOST_LINES = 5;
const [TALL, LOW, ROW_HEIGHT] = [520, 400, 18];

/**
 * @param {string} heading
 * @param {number} height
 * @param {import("ranklens/counters/charts.js").Plot} plot
 * @param {Child[]} below
 * @param {Record<string, (event: any) => unknown>} [listeners]
 * @returns {Panel}
 */
function panel(heading, height, { traces, layout }, below, listeners) {
  const chart = chartCard(heading, height, ...below);
  return { card: chart.card, draw: () => chart.draw(traces, layout, listeners) };
}

/** @param {Region[]} regions */
function doubts(regions) {
  const reasons = new Set(regions.flatMap(({ doubt }) => doubt ?? []));
  return hint(reasons.size > 0 && `${charts.DOUBT_SIGN} Not to be read as a cause: ${[...reasons].join(", or ")}.`);
}

/** @param {Application[]} applications */
function rings(applications) {
  const key = hint([
    "Regions are sized by runtime, and resources and counters by ",
    term("importance"),
    `, from ${charts.SMALLEST_IMPORTANCE} on. A gap is loss that nothing explains. `,
    "Those that together explain more than all of it share the room.",
  ]);
  const below = [key, doubts(applications.flatMap(({ regions }) => regions))];
  return panel("Application, region, resource and counter", TALL, charts.sunburst(applications), below);
}

/**
 * @param {Application} application
 * @returns {Panel}
 */
function grid({ name, regions }) {
  const heading = `Importance of the resources in ${shorten(name, 30)}`;
  const resources = Object.keys(regions[0].importance)
    .filter((resource) => regions.some(({ importance }) => importance[resource] !== null))
    .sort();
  if (resources.length === 0) return { card: card(heading, hint("No counter belongs to a resource.")) };
  const below = [hint("Click a row to choose its region. A blank cell has no counter."), doubts(regions)];
  const height = Math.max(TALL, ROW_HEIGHT * regions.length + 120);
  return panel(heading, height, charts.importanceMap(regions, resources), below, {
    click: ({ points }) => go({ region: points[0].y, pair: null, load: null }),
  });
}

/**
 * @param {Application} application
 * @param {Region} region
 */
function lines({ procs, absent }, { name, counters, doubt, efficiency_loss: loss }) {
  const important = counters.filter(({ importance }) => importance >= charts.SMALLEST_IMPORTANCE);
  const shown = important.slice(0, MOST_LINES);
  const which = shown.length < important.length ? `the first ${shown.length} of the` : "the";
  const least = [term("importance"), ` of at least ${charts.SMALLEST_IMPORTANCE}`];
  const others = shown.length
    ? [`, and ${which} ${counted(important.length, "counter")} with an `, ...least, ", scaled to run from 0 to 1."]
    : [". No counter has an ", ...least, "."];
  const below = [
    hint(["The ", term("efficiency loss"), ...others]),
    hint(shown.length > 0 && doubt && `Not to be read as a cause: ${doubt}.`),
  ];
  const plot = charts.againstScale(loss, shown, procs, absent ? "working threads" : "processes");
  return panel(`Counters of ${shorten(name)} against scale`, LOW, plot, below);
}

/** @param {Application[]} applications at least two */
function whyNotCompared(applications) {
  const [{ refusal }] = applications;
  if (refusal) return `“ranklens counters --against” refuses these two: ${refusal}.`;
  if (applications.length > 2) {
    return `Regions are compared for two applications, and here are ${applications.length}. Give only two, or name “compat_pairs” in a configuration.`;
  }
  return "No comparison was asked for. A configuration does that with the task “compatibility”.";
}

/**
 * The comparisons to choose from: those of this region, or all if it has none.
 * @param {Application[]} applications
 * @param {Application} own
 * @param {Region} region
 */
function comparisonsOf(applications, own, region) {
  const all = applications.flatMap(({ comparisons }) => comparisons);
  const asFirst = own.comparisons.filter(({ regions }) => regions[0] === region.name);
  const asSecond = all.filter(({ regions }) => regions[1] === region.name);
  return [asFirst, asSecond].find((pairs) => pairs.length > 0) ?? all;
}

/**
 * @param {State} state
 * @param {Application[]} applications
 * @param {import("ranklens/counters/charts.js").Pair[]} pairs
 * @returns {Panel | null}
 */
function comparison(state, applications, pairs) {
  if (pairs.length === 0) {
    return applications.length > 1 ? { card: card("Not compared", h("p", {}, whyNotCompared(applications))) } : null;
  }
  const namesakes = pairs.find(({ regions: [own, other] }) => own === other);
  const pair = pairs[Number(state.pair)] ?? namesakes ?? pairs[0];
  const heading = pair.regions.map((name) => shorten(name, 30)).join(" against ");
  const names = pairs.map(({ regions }) => regions.join(" against "));
  const chooser = controls(picker("pair", names, `${pairs.indexOf(pair)}`, (index) => go({ pair: index })));
  const points = charts.likenesses(pair);
  if (points.length === 0) return { card: card(heading, hint("These regions share no counter."), chooser) };

  const unscored = Object.keys(pair.scores).filter((name) => pair.scores[name] === null);
  const isCut = points.some(({ score }) => score < charts.LOWEST_LIKENESS);
  const key = hint([
    "A ",
    term("likeness"),
    ` of 1 means alike. Resources are named from an importance of ${charts.SMALLEST_LABELLED} on.`,
    isCut && ` A triangle is drawn at ${charts.LOWEST_LIKENESS}, but lies lower.`,
    unscored.length > 0 && ` The regions share no counter of ${unscored.join(", ")}.`,
  ]);
  const rows = table(
    ["*resource", term("likeness", ">likeness"), term("importance", ">mean importance")],
    points,
    (point) => [point.name, charts.formatLikeness(point.score), point.importance.toFixed(2)],
  );
  return panel(heading, LOW, charts.likeness(pair), [chooser, key, rows]);
}

/**
 * @param {State} state
 * @param {Application} application
 * @param {Region} region
 */
function balance(state, { load_imbalance: all, procs }, region) {
  const loads = all.filter((load) => load.region === region.name);
  const load = loads[Number(state.load)] ?? loads[0];
  if (!load) return null;
  const names = loads.map(({ counter }) => counter);
  const heading = `Each process's share of ${shorten(load.counter, 30)} in ${shorten(region.name, 30)}`;
  return panel(heading, LOW, charts.stackedShares(load, procs), [
    picker("counter", names, state.load, (index) => go({ load: index })),
    hint("Rank 0 is at the bottom. There are shares of the runtime, and of up to five important counters."),
  ]);
}

/** @param {import("ranklens/counters/charts.js").Runtimes} runtimes */
const totals = (runtimes) =>
  panel("Runtime times processes", LOW, charts.totalRuntimes(runtimes), [
    hint("At the numbers of processes that both have. A level line scales perfectly."),
  ]);

/** @param {Application} application */
function leftOut({ regions, ungrouped, absent = [], problems }) {
  const unjudged = Object.keys(regions[0].importance).filter((resource) =>
    regions.every(({ importance }) => importance[resource] === null),
  );
  /** @type {(what: string, names: string[]) => Child} */
  const list = (what, names) => hint(names.length > 0 && `${what} (${count(names.length)}): ${names.join(", ")}.`);
  const parts = [
    ...problems.map(({ kind, count: times, place, cause, action }) =>
      hint(`${kind}, ${counted(times, "time")}, first at ${place}: ${cause}; ${action}.`),
    ),
    list("Resources without a counter", unjudged),
    list("Functions without samples at some size", absent),
    list("Counters in no resource", ungrouped),
  ].filter(Boolean);
  return parts.length > 0 && card("Repaired or left out", h("div", { class: "scroll" }, ...parts));
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  /** @type {Application[]} */
  const applications = await ask("counters", { run: 0 });
  const own = applications[Number(state.application)] ?? applications[0];
  const region = own.regions[Number(state.region)] ?? own.regions[0];
  const namesOf = (/** @type {{name: string}[]} */ all) => all.map(({ name }) => name);
  const ofRegion = { pair: null, load: null };
  const chooser = picker("application", namesOf(applications), state.application, (index) =>
    go({ application: index, region: null, ...ofRegion }),
  );
  if (!region) return show(card("No regions", hint("No region was measured at every size."), chooser));

  const pickers = controls(
    chooser,
    picker("region", namesOf(own.regions), state.region, (index) => go({ region: index, ...ofRegion })),
  );
  const rows = [
    [rings(applications), grid(own)],
    [lines(own, region), comparison(state, applications, comparisonsOf(applications, own, region))],
    [balance(state, own, region)],
    applications.flatMap(({ runtime_comparisons: runtimes }) => runtimes.map(totals)),
  ].map((row) => row.filter((each) => each !== null));
  await show(
    card("What limits the scaling", pickers, h("p", {}, region.verdict)),
    ...rows.map((row) => row.length > 0 && columns(...row.map((each) => each.card))),
    leftOut(own),
  );
  for (const each of rows.flat()) await each.draw?.();
}
