import { channelCards, channelMatrix } from "ranklens/comparing/channels.js";
import { cited, linkedFindings, revealCited } from "ranklens/comparing/citing.js";
import { kernelCard } from "ranklens/comparing/kernels.js";
import { Pairs } from "ranklens/comparing/pairs.js";
import { sideBySide } from "ranklens/comparing/sides.js";
import { card, columns, figures, h, hint, link, stack, table, term } from "ranklens/dom.js";
import { drawingCard } from "ranklens/figure.js";
import { count, counted, duration, setTimeUnit, shorten } from "ranklens/format.js";
import { listing } from "ranklens/listing.js";

const MOST_RENUMBERED = 3;

export const title = "Differences";
export const ignoresSelection = true;

/** @type {import("ranklens/main.js").Page["applies"]} */
export const applies = (_run, study) => study.has_diff;

/**
 * @typedef {object} Site
 * @property {keyof typeof KINDS} kind
 * @property {boolean} inferred
 * @property {string} call
 * @property {string | null} function
 * @property {number | null} line
 * @property {number} count
 * @property {number} runs
 * @property {string} first
 * @property {string | null} aftermath
 * @property {string[]} call_stack
 * @property {number[]} times
 */
/**
 * @typedef {object} ShownSite
 * @property {Site} site
 * @property {number} from_size how many of its differences are with runs of another size
 * @property {string | null} position
 * @property {[number, string][]} source
 * @property {string | null} source_remark
 * @property {import("ranklens/comparing/sides.js").Excerpt} excerpt
 * @property {(string | null)[]} blamed_lines
 */
/** @typedef {{sites?: number[], ranks?: number[]}} Grounds the sites, or the runs whose ranks, show a finding */
/**
 * @typedef {object} Findings
 * @property {import("ranklens/format.js").TimeUnit} time_unit
 * @property {string} headline
 * @property {{text: string}[]} findings
 * @property {(Grounds | null)[]} grounds
 * @property {number} differing_receives
 * @property {number} unpaired_messages
 * @property {number[]} ranks
 * @property {number[][]} groups
 * @property {ShownSite[]} sites
 * @property {number} site_count
 */
/** @typedef {import("ranklens/comparing/channels.js").Channels} Channels */
/** @typedef {Findings & Channels & import("ranklens/comparing/kernels.js").Distances} Diff */
/** @typedef {Grounds & {text?: string}} Citation */

const KINDS = {
  race: "A wildcard, a poll, an atomic, or a call such as MPI_Waitany, came out differently.",
  program: "The program acted differently, with no race before it.",
  data: "The data differs, and no different data explains that.",
  unknown: "The input cannot tell whether it raced.",
  consequence: "It follows from an earlier difference.",
};
const INFERRED = " The input does not show all that decides this, so it is inferred.";
const BEHAVIOUR = "Runs that communicate alike have one behaviour.";

/** @param {Diff} diff */
function findingsCard(diff) {
  const { runs, groups, differing_receives: receives, unpaired_messages: messages } = diff;
  const numbers = figures([
    [count(runs.length), "runs"],
    [count(groups.length), term("behaviour", groups.length === 1 ? "behaviour" : "behaviours", BEHAVIOUR)],
    [count(receives), `${receives === 1 ? "receive" : "receives"} got another message`],
    [count(messages), `${messages === 1 ? "message is" : "messages are"} in one run only`],
  ]);
  /** @param {number} index */
  function evidenceOf(index) {
    const site = diff.grounds[index]?.sites?.[0];
    const isLeftOut = site !== undefined && site >= diff.sites.length;
    return diff.grounds[index] && !isLeftOut ? { difference: index, site } : null;
  }
  return card(
    diff.headline,
    diff.sites.length > 0 && numbers,
    linkedFindings(diff.findings, evidenceOf),
    hint(runs.length > 2 && "Each later run is compared with run 1, and the counts are summed."),
  );
}

/**
 * @param {Diff} diff
 * @param {ShownSite} chosen
 * @param {Citation} citation
 */
function sitesCard({ sites, site_count }, chosen, citation) {
  const marked = new Set(citation.sites?.flatMap((index) => sites[index] ?? []) ?? [chosen]);
  /** @type {(shown: ShownSite, index: number) => import("ranklens/dom.js").Child[]} */
  function cells({ site, position }, index) {
    const isInferred = site.inferred && !["unknown", "consequence"].includes(site.kind);
    return [
      isInferred
        ? term(site.kind, `${site.kind} (inferred)`, KINDS[site.kind] + INFERRED)
        : term(site.kind, site.kind, KINDS[site.kind]),
      link(site.call, { site: index, difference: null }),
      site.function,
      position,
      count(site.count),
      count(site.runs),
    ];
  }
  const titles = [
    ...["kind", "call", "*function", "*place"],
    term("count", ">count", "How many differences the site has."),
    term("runs", ">runs", "How many runs differ from run 1 here."),
  ];
  const differences = [...marked].reduce((sum, { site, from_size }) => sum + site.count - from_size, 0);
  const ofSize = [...marked].reduce((sum, { from_size }) => sum + from_size, 0);
  const sums = [
    marked.size > 1 && `The ${count(marked.size)} marked sites have ${counted(differences, "difference")}.`,
    ofSize > 0 && `Another number of ranks explains ${count(ofSize)} of the marked count, which findings leave out.`,
    site_count > sites.length && `Only the first ${count(sites.length)} of ${count(site_count)} sites are listed.`,
  ];
  return card(
    "Sites, causes first",
    cited(citation.sites && citation.text),
    table(titles, sites, cells, (each) => marked.has(each)),
    hint(sums.filter(Boolean).join(" ")),
  );
}

/** @param {ShownSite} chosen */
function siteCard({ site, source: lines, source_remark: remark }) {
  return card(
    [site.call, site.function && shorten(site.function, 70)].filter(Boolean).join(" in "),
    h("p", {}, `${site.first}.`),
    site.aftermath && h("p", {}, `${site.aftermath}.`),
    listing({ lines, remark }, site.line),
    hint(site.call_stack.length > 1 && site.call_stack.join(" › ")),
  );
}

/**
 * @param {Diff} diff
 * @param {Site | undefined} site
 * @param {Citation} citation
 */
function runsCard({ runs, ranks, groups }, site, citation) {
  const hasTimes = site?.times.some((time) => time > 0);
  const meaning = "The time of all ranks in the calls that chose and completed the site’s messages.";
  const rows = table(
    [
      ...[">run", "*name", ">ranks", term("behaviour", ">behaviour", BEHAVIOUR)],
      ...(hasTimes ? [term("time", `>time at ${site?.call}`, meaning)] : []),
    ],
    [...runs.keys()],
    (run) => [
      count(run + 1),
      runs[run],
      ranks[run] > 0 && count(ranks[run]),
      count(1 + groups.findIndex((group) => group.includes(run + 1))),
      ...(hasTimes ? [duration(site?.times[run] ?? null)] : []),
    ],
    (run) => citation.ranks?.includes(run) ?? false,
  );
  return card("Runs", cited(citation.ranks && citation.text), rows);
}

/**
 * @param {ShownSite} chosen
 * @param {string[]} runs
 */
function excerptCard({ site, excerpt, blamed_lines }, runs) {
  const ofData = site.kind === "data" ? " Red calls that look alike in both runs differ in their data." : "";
  return drawingCard(
    `Runs 1 and ${excerpt.run + 1} around the first difference at ${site.call}`,
    sideBySide(excerpt, runs, blamed_lines),
    hint(`Rows are in the order of the program, and not to scale. Polls in a row from one line share a row.${ofData}`),
  );
}

/**
 * The channels of the two runs that are side by side.
 * @param {Diff} diff
 * @param {number} later the place of the second among the runs of `diff`
 * @param {Pairs} pairs
 * @param {import("ranklens/state.js").State} state
 */
async function channelViews(diff, later, pairs, state) {
  /** @type {[string, string]} */
  const runs = ["run 1", `run ${later + 1}`];
  /** @type {Channels | import("ranklens/comparing/pairs.js").Refusal} */
  const found = later === 1 ? diff : await pairs.ask([0, later]);
  const instead = (/** @type {string} */ reason) => ({
    graph: card(`Meta-process graph of ${runs.join(" against ")}`, hint(reason)),
    matrix: null,
  });
  if ("refusal" in found) return instead(found.refusal);
  if (found.channels.length === 0) return instead("Run 1 has no message here that a receive took.");
  return {
    graph: channelCards(found, runs, state),
    matrix: channelMatrix(found, runs),
  };
}

/**
 * The folders of repeated runs, and of a search, have numbers of their own.
 * @param {Pairs} pairs
 */
function renumbering({ names, pair, showsAll }) {
  const folders = (showsAll ? names : pair.map((run) => names[run])).map((name) => name.match(/\brun-(\d+)$/));
  const others = folders.flatMap((folder, at) =>
    folder && Number(folder[1]) !== at + 1 ? [`run ${at + 1} is ${folder[0]}`] : [],
  );
  return hint(
    others.length > 0 &&
      `On this page, ${others.slice(0, MOST_RENUMBERED).join(", and ")}${others.length > MOST_RENUMBERED ? ", and so on" : ""}.`,
  );
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const pairs = await Pairs.of("diff", state);
  const chooser = pairs.chooser(["Run 1", "Run 2"]);
  /** @type {Diff | import("ranklens/comparing/pairs.js").Refusal} */
  const diff = await pairs.ask();
  if ("refusal" in diff) return show(chooser, card("These runs are not compared", h("p", {}, diff.refusal)));
  setTimeUnit(diff.time_unit);
  if (diff.sites.length === 0) return show(chooser, findingsCard(diff), runsCard(diff, undefined, {}));

  const finding = Number(state.difference);
  const citation = { ...diff.grounds[finding], text: diff.findings[finding]?.text };
  const chosen = diff.sites[Number(state.site)] ?? diff.sites[0];
  const { graph, matrix } = await channelViews(diff, chosen.excerpt.run, pairs, state);
  const kernels = kernelCard(diff);
  await show(
    chooser,
    renumbering(pairs),
    findingsCard(diff),
    columns(sitesCard(diff, chosen, citation), stack(siteCard(chosen), runsCard(diff, chosen.site, citation))),
    excerptCard(chosen, diff.runs),
    graph,
    columns(kernels.card, matrix?.card),
  );
  revealCited();
  await kernels.draw();
  await matrix?.draw();
}
