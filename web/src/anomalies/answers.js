// What the anomaly views ask about a selection. No answer is ever about another selection than the one asked for.
import { ask, canAsk, reportNotes, spellParams } from "ranklens/api.js";

/** @typedef {import("ranklens/state.js").Change} Change */
/** @typedef {{count: number, severity: number, time_lost?: number | null}} Sums */
/** @typedef {Sums & {functions: (Sums & {name: string, paths: number})[], function_count: number}} Functions */
/** @typedef {Sums & {name?: string, others?: number, from?: number, to?: number, parts?: Part[]}} Part */
/** @typedef {{frames: string[], repeats: number}} Fold */
/** @typedef {{folds: Fold[], cut: number, location: string | null}} Frames `cut` counts the outer frames left out */
/** @typedef {Sums & {id: string, function: string, frames: Frames}} CallPath */
/**
 * @typedef {object} Anomaly
 * @property {string} id
 * @property {string} function
 * @property {string} call_path
 * @property {string} container
 * @property {string | null} host
 * @property {number} start
 * @property {number} duration
 * @property {number} severity
 * @property {number | null} usual
 * @property {number | null} time_lost
 * @property {number | null} score
 * @property {string | null} waited_for
 * @property {string | null} cause
 * @property {string | null} caused_by
 * @property {string | null} spent_in
 * @property {import("ranklens/anomalies/beside.js").Usage | null} figures
 * @property {import("ranklens/anomalies/beside.js").Usage | null} usual_figures
 * @property {import("ranklens/anomalies/beside.js").Excess[]} differences
 */
/** @typedef {Functions & {paths: CallPath[], path_count: number, worst: Anomaly[], ranked_by: string}} Paths */
/** @typedef {[slot: number, count: number, severity: number]} Slot */
/** @typedef {{container: number, name: string, rank: number | null, slots: Slot[]}} Rank */
/** @typedef {{start: number, end: number, slots: number, ranks: Rank[]}} Spread */
/** @typedef {{name: string, start: number, end: number | null, is_subject: boolean}} Call */
/** @typedef {{kind: string, peer: string, time: number, bytes: number | null}} Message */
/** @typedef {{from: number, to: number, count: number}} TimeBin */
/** @typedef {{minimum: number, maximum: number, mean: number, stddev: number, count: number}} Statistics in µs */
/**
 * @typedef {object} Provenance
 * @property {Anomaly} anomaly
 * @property {number} container
 * @property {CallPath} path with the sums of the whole run
 * @property {string | null} why
 * @property {import("ranklens/format.js").Polls | null} polls those that the call stands for
 * @property {{call_stack: Call[], calls: Call[], messages: Message[], usual_times: TimeBin[]}} around
 * @property {"path" | "part_of_path" | "function" | "first_calls" | "model" | "inclusive_model"} usual_among
 * @property {Statistics | null} statistics
 * @property {[string, number][]} counters
 * @property {{calls: number, messages: number, counters: number}} left_out
 */
/** @typedef {{hierarchy: Functions & Part, paths: Paths, spread: Spread, anomaly: Provenance}} Answers */

/**
 * @template {keyof Answers} Question
 * @param {Question} question
 * @param {Change} params
 * @returns {Promise<Answers[Question] | null>} null if a report has left it out
 */
export const askIfKept = async (question, params) => (canAsk(question, params) ? ask(question, params) : null);

/**
 * A report keeps one answer for all selections that have the same anomalies, and names a path without its function.
 * @param {Change} selection
 */
async function asKept(selection) {
  const own = selection.path ? { ...selection, function: null } : selection;
  /** @type {Change[][]} */
  const groups = canAsk("alike") ? await ask("alike") : [];
  const spelling = spellParams(own);
  return groups.find((group) => group.some((other) => spellParams(other) === spelling))?.[0] ?? own;
}

/**
 * @template {"paths" | "spread"} Question
 * @param {Question} question
 * @param {Change} selection
 */
export const askAbout = async (question, selection) =>
  askIfKept(question, reportNotes ? await asKept(selection) : selection);
