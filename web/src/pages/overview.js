import { ask, reportNotes } from "ranklens/api.js";
import { bar, card, figures, h, hint, table } from "ranklens/dom.js";
import { askScaling, findingItems, linkTo } from "ranklens/evidence.js";
import { count, duration, percent } from "ranklens/format.js";

export const title = "Overview";
export const ignoresSelection = true;

/** @param {any} overview */
function headline({ duration: length, counts, flows, ranks, anomalies, format }) {
  /** @type {[number, string][]} */
  const numbers = [
    ranks ? [ranks, "rank"] : [counts.containers - 1, "container"],
    [counts.states, "state"],
    [counts.links - flows, "message"],
    [flows, "flow"],
    [counts.events, "event"],
    [counts.variables, "variable step"],
  ];
  /** @type {[string, string][]} */
  const present = numbers
    .filter(([number]) => number > 0)
    .map(([number, noun]) => [count(number), number === 1 ? noun : `${noun}s`]);
  const found = anomalies.count === 1 ? "anomaly" : "anomalies";
  return figures([[duration(length), `long, in ${format} format`], ...present, [count(anomalies.count), found]]);
}

/** @param {any} overview */
function profileCard({ profile, states, remarks }) {
  const manyTypes = new Set(profile.map((/** @type {any} */ state) => state.type)).size > 1;
  const rows = table(
    ["*state", "share of its type", ">exclusive", ">inclusive", ">count", ">max/mean"],
    profile,
    (/** @type {any} */ state) => [
      linkTo(manyTypes ? `${state.name} (${state.type})` : state.name, { page: "timeline", search: state.name }),
      bar(state.share, percent(state.share)),
      duration(state.exclusive),
      duration(state.inclusive),
      count(state.count),
      state.busiest && h("span", { title: `most on ${state.busiest}` }, state.imbalance.toFixed(2)),
    ],
  );
  return card(
    "Where the time went",
    h("ul", { class: "findings hint" }, ...findingItems(remarks, "remarks")),
    rows,
    hint(states > profile.length && `The first ${profile.length} of ${count(states)} states.`),
  );
}

/** What the runs show together. */
async function studyItems() {
  const study = await ask("study", { run: 0 });
  const search = study.has_bisection && (await ask("bisection", { run: 0 }));
  const way = linkTo("See the search →", { page: "bisect" });
  const scaling = study.has_scaling ? findingItems((await askScaling()).findings, "scaling") : [];
  return search ? [h("li", {}, h("span", {}, `${search.headline}.`), way), ...scaling] : scaling;
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(_state, show) {
  const overview = await ask("overview");
  const { problems, database } = overview;
  const list = h(
    "ul",
    { class: "findings" },
    ...findingItems(overview.findings, "overview"),
    h("li", { class: "hint" }, "Looking for anomalies and the causes of waiting…"),
  );
  const problemRows = table(
    ["problem", ">count", "~first", "~what was done"],
    problems,
    (/** @type {any} */ problem) => [
      problem.kind,
      count(problem.count),
      `${problem.place}: ${problem.cause}`,
      problem.action,
    ],
  );
  const records = Object.entries(database?.records ?? {}).map(([name, number]) => [name, `${count(number)} records`]);
  const own = card("Findings", list);
  await show(
    h("section", {}, headline(overview)),
    own,
    overview.profile.length > 0 && profileCard(overview),
    database &&
      card(
        "The database",
        table(["", "*"], [...records, ...Object.entries(database.facts)], (cells) => cells),
      ),
    card("Problems in the input", problems.length ? problemRows : hint("None: the input was read whole.")),
    reportNotes &&
      reportNotes.length > 0 &&
      card("What this report has summarised", ...reportNotes.map(hint), hint("“ranklens view” shows everything.")),
  );
  // These take longest, so the rest is shown first.
  const findings = await ask("findings");
  list.replaceChildren(...(findings.length ? findingItems(findings, "findings") : ["Nothing stands out."]));
  const shared = await studyItems();
  if (shared.length > 0) own.after(card("Across the runs", h("ul", { class: "findings" }, ...shared)));
}
