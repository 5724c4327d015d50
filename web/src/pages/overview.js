import { ask, reportNotes } from "ranklens/api.js";
import { bar, card, figures, h, hint, link, table } from "ranklens/dom.js";
import { count, duration, percent } from "ranklens/format.js";
import { UNSELECTED } from "ranklens/state.js";

export const title = "Overview";
export const ignoresSelection = true;

/** For each topic of a finding: the page with its evidence, and the words that lead there. */
const EVIDENCE = {
  anomalies: ["path", "See the calls"],
  waits: ["waits", "See the causes"],
  unfinished: ["timeline", "See the timeline"],
  profile: ["timeline", "See the timeline"],
  balance: ["timeline", "See the timeline"],
  threads: ["timeline", "See the timeline"],
  steps: ["timeline", "See the timeline"],
  polls: ["timeline", "See the timeline"],
  files: ["timeline", "See the timeline"],
  messages: ["matrix", "See the messages"],
};

/** @param {{text: string, topic: keyof typeof EVIDENCE, function: string | null}} finding */
function findingItem(finding) {
  const [page, words] = EVIDENCE[finding.topic];
  // The other findings name sampled functions, by which no page selects.
  const named = page === "path" ? finding.function : null;
  const subject = page === "timeline" ? { search: null, from: null, to: null } : { function: named };
  return h("li", {}, h("span", {}, finding.text), link(`${words} →`, { ...UNSELECTED, page, ...subject }));
}

/** @param {any} overview */
function headline({ duration: length, counts, ranks, anomalies, format }) {
  /** @type {[number, string][]} */
  const numbers = [
    ranks ? [ranks, "rank"] : [counts.containers - 1, "container"],
    [counts.states, "state"],
    [counts.links, "message"],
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
      link(manyTypes ? `${state.name} (${state.type})` : state.name, {
        page: "timeline",
        search: state.name,
        from: null,
        to: null,
      }),
      bar(state.share, percent(state.share)),
      duration(state.exclusive),
      duration(state.inclusive),
      count(state.count),
      state.busiest && h("span", { title: `most on ${state.busiest}` }, state.imbalance.toFixed(2)),
    ],
  );
  return card(
    "Where the time went",
    ...remarks.map((/** @type {{text: string}} */ remark) => hint(remark.text)),
    rows,
    hint(states > profile.length && `The first ${profile.length} of ${count(states)} states.`),
  );
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(_state, show) {
  const overview = await ask("overview");
  const { problems, database } = overview;
  const list = h(
    "ul",
    { class: "findings" },
    ...overview.findings.map(findingItem),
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
  await show(
    h("section", {}, headline(overview)),
    card("Findings", list),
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
  list.replaceChildren(...(findings.length ? findings.map(findingItem) : ["Nothing stands out."]));
}
