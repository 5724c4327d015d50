// What a search has found: the sites, where the data first differs, and the runs that were tried.
import { ask } from "ranklens/api.js";
import { card, columns, findingList, h, hint, link, swatch, table } from "ranklens/dom.js";
import { linkTo } from "ranklens/evidence.js";
import { count, counted, shorten } from "ranklens/format.js";
import { listing } from "ranklens/listing.js";
import { series } from "ranklens/palette.js";

export const title = "Bisect";
export const ignoresSelection = true;
export const needsNoRun = true;

/** @type {import("ranklens/main.js").Page["applies"]} */
export const applies = (_run, study) => study.has_bisection;

/** @typedef {import("ranklens/listing.js").Listing} Listing */
/** @typedef {{call: string, function: string | null, line: number | null}} Place */
/**
 * @typedef {object} Site
 * @property {Place} place
 * @property {string | null} position
 * @property {Listing} source
 * @property {number} count
 * @property {boolean | null} changes_answer
 * @property {string} grounds
 * @property {number[] | null} shown_by
 */
/** @typedef {{site: number | null, place: Place | null, source: Listing | null, sentences: string[]}} Data */
/**
 * Runs count from 1.
 * @typedef {object} Bisection
 * @property {string} headline
 * @property {string[]} findings
 * @property {Site[]} sites
 * @property {{aim: string, followed: (number | null)[]}[]} runs
 * @property {{answer: string, runs: number[], replay: string}[]} answers
 * @property {boolean} is_repeatable
 * @property {string[]} masked
 * @property {Data[]} data
 */

/** The table of runs has a column for so many sites. */
const MOST_COLUMNS = 6;

/** @param {Site} site */
const nameOf = ({ place, position }) => `${place.call}${position ? ` (${position})` : ""}`;

/**
 * @param {Site[]} sites
 * @param {Site} chosen
 */
function sitesCard(sites, chosen) {
  const verdict = (/** @type {Site} */ { changes_answer: changes }) =>
    changes === null ? "unknown" : changes ? "yes" : "no";
  const rows = table(
    ["changes the answer", "~site", "~in", ">races", "~evidence"],
    sites,
    (site, race) => [
      h("span", { class: site.changes_answer ? "guilty" : null }, verdict(site)),
      link(nameOf(site), { race }),
      site.place.function && shorten(site.place.function, 40),
      count(site.count),
      site.grounds,
    ],
    (site) => site === chosen,
  );
  return card("The sites that race", rows, listing(chosen.source, chosen.place.line));
}

/**
 * The address of two runs on the page of differences, if this study has both.
 * @param {number[] | null} runs
 * @param {{runs: {name: string}[], has_diff: boolean}} study
 */
function sideBySide(runs, study) {
  const indices = runs?.map((run) => study.runs.findIndex(({ name }) => name.endsWith(`/run-${run}`))) ?? [-1];
  return study.has_diff && !indices.includes(-1) ? { page: "diff", run: indices[0], runs: indices.join("-") } : null;
}

/**
 * @param {Data} data
 * @param {Site | undefined} site
 * @param {Parameters<typeof sideBySide>[1]} study
 */
function dataPart({ place, source, sentences }, site, study) {
  const opening = site
    ? `Runs ${site.shown_by?.join(" and ")} differ in the race of ${nameOf(site)}.`
    : "Two runs whose races all came out alike differ in their data.";
  const unknown = sentences.length === 0 && "No different data was seen to leave its ranks afterwards.";
  const address = sideBySide(site?.shown_by ?? null, study);
  const words = [opening, ...sentences.map((sentence) => `${sentence}.`), unknown].filter(Boolean).join(" ");
  return [
    h("p", {}, words, " ", address && linkTo("See them side by side →", address)),
    source && listing(source, place?.line ?? null),
  ];
}

/**
 * @param {Bisection} bisection
 * @param {Site | undefined} chosen
 */
function runsCard({ runs, sites, answers }, chosen) {
  const shown = sites.slice(0, MOST_COLUMNS);
  // Its aim tells of a run what the columns of the sites do not.
  const showsAim = shown.length < sites.length || sites.length === 0;
  const answerOf = (/** @type {number} */ run) => {
    const at = answers.findIndex((own) => own.runs.includes(run));
    return at < 0 ? "none" : h("span", {}, swatch(series(at)), `${at + 1}: ${answers[at].answer}`);
  };
  const numbered = runs.map((run, at) => ({ ...run, number: at + 1 }));
  const rows = table(
    [">run", ...shown.map(nameOf), ...(showsAim ? ["all sites"] : []), "*answer"],
    numbered,
    ({ number, aim, followed }) => [
      `${number}`,
      ...shown.map((_, at) =>
        followed[at] === null ? h("span", { class: "hint" }, "free") : `as in run ${followed[at]}`,
      ),
      ...(showsAim ? [aim] : []),
      answerOf(number),
    ],
    ({ number }) => chosen?.shown_by?.includes(number) ?? false,
  );
  const meaning = "A free site comes out by chance, and another is made to come out as in an earlier run.";
  return card(
    `The ${counted(runs.length, "run")} that were tried`,
    rows,
    hint(meaning),
    hint(chosen?.shown_by && `The marked runs convict ${nameOf(chosen)}.`),
  );
}

/** @param {Bisection} bisection */
function answersCard({ answers, is_repeatable: isRepeatable, masked }) {
  const rows = table(
    ["~answer", ">runs", isRepeatable ? "~to get it again" : ""],
    answers,
    ({ answer, runs, replay }, at) => [
      h("span", {}, swatch(series(at)), `${at + 1}: ${answer}`),
      count(runs.length),
      isRepeatable && h("code", {}, replay),
    ],
  );
  const lines = masked.length > 0 && h("pre", {}, masked.join("\n"));
  return card(
    counted(answers.length, "answer"),
    rows,
    lines && hint("These lines vary by themselves, and do not count:"),
    lines,
  );
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  /** @type {[Bisection, Parameters<typeof sideBySide>[1]]} */
  const [bisection, study] = await Promise.all([ask("bisection", { run: 0 }), ask("study", { run: 0 })]);
  const { headline, findings, sites, data } = bisection;
  const chosen = sites[Number(state.race)] ?? sites[0];
  const parts = data.flatMap((own) => dataPart(own, own.site === null ? undefined : sites[own.site], study));
  const untold = sites.filter((site, at) => site.changes_answer && !data.some((own) => own.site === at));
  const lack = hint(untold.length > 0 && `The data was not compared for ${untold.map(nameOf).join(", ")}.`);
  await show(
    card(headline, findingList(findings.map((text) => ({ text })))),
    columns(
      chosen && sitesCard(sites, chosen),
      data.length > 0 && card("Where the data first differs", ...parts, lack),
    ),
    answersCard(bisection),
    runsCard(bisection, chosen),
  );
}
