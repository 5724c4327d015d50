import { accountCard, functionsCard, pathsTable, stepsCard } from "ranklens/comparing/changes.js";
import { cited, linkedFindings, revealCited } from "ranklens/comparing/citing.js";
import { differentialCard } from "ranklens/comparing/flames.js";
import { Pairs } from "ranklens/comparing/pairs.js";
import { card, figures, h, hint, term } from "ranklens/dom.js";
import { count, counted, duration, percent, setTimeUnit } from "ranklens/format.js";

export const title = "Compare";
export const ignoresSelection = true;

/** @type {import("ranklens/main.js").Page["applies"]} */
export const applies = (_run, study) => study.has_comparison;

/** @typedef {import("ranklens/comparing/changes.js").Citation} Citation */
/**
 * @typedef {object} Comparison
 * @property {import("ranklens/format.js").TimeUnit} time_unit
 * @property {string} headline
 * @property {{text: string}[]} findings
 * @property {(Citation | null)[]} grounds
 * @property {string[]} caveats
 * @property {number} threshold
 * @property {boolean} identical
 * @property {boolean} is_about_anomalies
 * @property {boolean[]} sampled
 * @property {number[]} durations
 * @property {{count: number}[]} anomalies
 * @property {import("ranklens/comparing/changes.js").Account | null} account
 * @property {import("ranklens/comparing/changes.js").Steps[] | null} steps
 * @property {import("ranklens/comparing/changes.js").FunctionChange[]} functions
 * @property {string | null} why_no_functions
 * @property {import("ranklens/comparing/flames.js").FlameRow[]} flames
 * @property {number} flame_count
 * @property {import("ranklens/comparing/changes.js").PathChange[]} changes
 * @property {number} change_count
 * @property {string} unchanged
 */

const NONE_OUTSIDE_MPI = "No call path outside MPI changed by more than the threshold and the scatter of its calls.";
const MAYBE_OUTSIDE_MPI = "The largest changes are all in MPI calls. Those that are left out may be outside MPI.";

/**
 * @param {number} listed
 * @param {boolean} isCut whether the page lacks the smaller changes
 */
function howMany(listed, isCut) {
  if (listed === 0) return isCut ? "No listed change" : "No sure change";
  return `${isCut ? "At least " : ""}${counted(listed, "change")}`;
}

/**
 * @param {Comparison} comparison
 * @param {number} later the index of the second run
 */
function findingsCard({ headline, findings, grounds, caveats, durations, anomalies, changes, account }, later) {
  /** @param {number} index */
  function evidenceOf(index) {
    if (grounds[index]?.unfinished) return { page: "overview", run: later, change: null };
    const { path, part, function: own } = grounds[index] ?? {};
    const isLeftOut = (path != null && !changes[path]) || (part != null && !own && !account?.parts[part]);
    return grounds[index] && !isLeftOut ? { change: index } : null;
  }
  const numbers = figures([
    [durations.map(duration).join(" → "), "the whole runs, with start-up"],
    [anomalies.map((sums) => count(sums.count)).join(" → "), term("anomaly", "anomalies")],
  ]);
  return card(headline, linkedFindings(findings, evidenceOf), ...caveats.map(hint), numbers);
}

/** @param {Comparison} comparison */
function meaningOfFlames({ threshold, is_about_anomalies, sampled }) {
  const sentences = [
    is_about_anomalies
      ? "These runs hold only anomalies, so width is the time of those per rank, in both runs together."
      : "Width is the time per rank of both runs together.",
    `A change is coloured beyond ${percent(threshold)} and the scatter of the calls; how much whole runs vary is not counted.`,
    sampled.every(Boolean) && "A sampled function that calls no MPI lies within “computation”, and is judged above.",
  ];
  return sentences.filter(Boolean).join(" ");
}

/**
 * MPI's calls have a table of their own, since their time mostly follows from what other ranks do.
 * @param {Comparison} comparison
 * @param {Citation} citation
 * @param {import("ranklens/flames/card.js").Boxes} boxes
 */
function pathCards({ changes, change_count, unchanged, is_about_anomalies }, citation, boxes) {
  const marked = changes[citation.path ?? -1];
  const [ofProgram, ofMpi] = [false, true].map((wanted) => changes.filter(([, , , , , isMpi]) => isMpi === wanted));
  const isCut = change_count > changes.length;
  const cut = hint(
    isCut &&
      `The page has only the largest ${count(changes.length)} of ${counted(change_count, "change")}. ` +
        "“ranklens compare --json” has them all.",
  );
  const heading = `${howMany(ofProgram.length, isCut)}${ofMpi.length > 0 ? " outside MPI," : ""} in `;
  const ofWhat = is_about_anomalies ? " time of anomalies per rank" : " time per rank";
  const none = `${changes.length > 0 ? NONE_OUTSIDE_MPI : unchanged} A mean over all ranks may hide a change on a few.`;
  return [
    card(
      h("span", {}, heading, term("exclusive"), ofWhat),
      cited(ofProgram.includes(marked) && citation.text),
      ofProgram.length > 0 ? pathsTable(ofProgram, marked, boxes) : hint(isCut ? MAYBE_OUTSIDE_MPI : none),
      cut,
    ),
    ofMpi.length > 0 &&
      card(
        `${howMany(ofMpi.length, isCut)} in MPI calls, waiting included`,
        cited(ofMpi.includes(marked) && citation.text),
        hint(
          "A call takes longer when the rank that it waits for is later, so these may be effects and not causes." +
            (is_about_anomalies ? "" : " The table of the critical path tells the causes."),
        ),
        pathsTable(ofMpi, marked, boxes),
      ),
  ];
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const pairs = await Pairs.of("comparison", state);
  const chooser = pairs.chooser(["Before", "After"]);
  /** @type {Comparison | import("ranklens/comparing/pairs.js").Refusal} */
  const comparison = await pairs.ask();
  if ("refusal" in comparison) {
    return show(chooser, card("These runs are not compared", h("p", {}, comparison.refusal)));
  }
  setTimeUnit(comparison.time_unit);
  const { account, steps, functions, why_no_functions: whyNoFunctions, identical } = comparison;
  const findings = findingsCard(comparison, pairs.pair[1]);
  if (!account && !comparison.is_about_anomalies) {
    const reason = "A run that did not finish would seem faster in all that it had yet to do.";
    return show(chooser, findings, card("No times are compared", hint(reason)));
  }

  const finding = Number(state.change);
  const citation = { ...comparison.grounds[finding], text: comparison.findings[finding]?.text };
  const hasSteps = comparison.grounds.some((grounds) => grounds?.steps);
  const flames = comparison.flames.length > 0 && differentialCard(comparison, meaningOfFlames(comparison));
  await show(
    chooser,
    findings,
    !identical && account && accountCard(account, citation),
    !identical && whyNoFunctions && functionsCard(functions, whyNoFunctions, citation),
    hasSteps && steps && stepsCard(steps, citation),
    flames ? flames.card : card("No flame graph", hint("Neither run has a call to draw.")),
    ...(flames ? pathCards(comparison, citation, flames.boxes) : []),
  );
  revealCited();
}
