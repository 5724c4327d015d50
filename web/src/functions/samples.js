// Gets the samples of a time, ranks or a thread: from the server, or out of what a report holds.
import { ask, canAsk, reportNotes } from "ranklens/api.js";
import { duration } from "ranklens/format.js";
import { isSameSpan } from "ranklens/timeline/times.js";

/** @typedef {import("ranklens/functions/profile.js").Stacks} Stacks */
/** @typedef {import("ranklens/functions/profile.js").FrameRow} FrameRow */
/** @typedef {import("ranklens/functions/profile.js").Spent} Spent */
/** @typedef {{during?: [number, number] | null, rank?: number, thread?: number}} Selection */
/** @typedef {[container: number, path: string, rank: number | null]} Thread */
/** @typedef {[thread: number, spent: Spent]} ThreadTime */
/**
 * All samples, summed over steps of the run. A row has a first and a last step, a frame, and then what was spent,
 * with the variance divided by the time.
 * @typedef {object} Kept
 * @property {number} start
 * @property {number} end
 * @property {number} steps
 * @property {number} unit of the rows' times
 * @property {import("ranklens/functions/profile.js").Tree} tree
 * @property {[number, [number, number, number, ...Spent][]][]} threads
 */

/** A range of fewer steps is widened to whole ones, since its ends would be too much of it. */
const ENOUGH_STEPS = 20;
/** In a range of so many, the ends are at most a fifth of a percent. */
const EXACT_STEPS = 1000;

export const ONLY_SERVED = "This report has no room for these samples. “ranklens view” has them.";

/** @returns {Promise<Thread[]>} */
export const sampledThreads = () => ask("sampled_threads");

/** @param {Selection} selection */
const paramsOf = ({ during, rank, thread }) => ({ from: during?.[0], to: during?.[1], ranks: rank, thread });

/**
 * The rows of a selection, each with the share of it that lies within.
 * @param {Selection} selection
 */
async function keptRows({ during, rank, thread }) {
  /** @type {Kept | null} */
  const kept = canAsk("samples") ? await ask("samples") : null;
  if (!kept) return null;
  const length = (kept.end - kept.start) / kept.steps;
  const exact = during?.map((time) => (time - kept.start) / length) ?? [0, kept.steps];
  const isWidened = Boolean(during) && exact[1] - exact[0] < ENOUGH_STEPS;
  const [from, to] = isWidened ? [Math.floor(exact[0]), Math.ceil(exact[1])] : exact;
  const isChosen = (/** @type {Thread} */ [id, , itsRank]) => id === (thread ?? id) && itsRank === (rank ?? itsRank);
  const ids = new Set((await sampledThreads()).filter(isChosen).map(([id]) => id));
  const rows = kept.threads.flatMap(([id, own]) =>
    (ids.has(id) ? own : []).flatMap(([first, last, frame, time, blocked, samples, grain]) => {
      const share = (Math.min(to, last + 1) - Math.max(from, first)) / (last + 1 - first);
      /** @type {Spent} */
      const spent = [
        share * time * kept.unit,
        share * blocked * kept.unit,
        samples === 1 ? 1 : Math.round(share * samples),
        share * time * grain * kept.unit ** 2,
      ];
      return share > 0 ? [{ thread: id, frame, spent }] : [];
    }),
  );
  const widened = `This report knows the times of samples only to ${duration(length)}, so these are those of ${duration((to - from) * length)} around the range.`;
  const isRough = during && exact[1] - exact[0] < EXACT_STEPS;
  const rough = `This report knows the times of samples only to ${duration(length)}, so the ends of the range are estimated.`;
  return { tree: kept.tree, rows, remark: isWidened ? widened : isRough ? rough : null, isWidened };
}

/** @param {Selection} selection */
async function keptSpot({ during, thread }) {
  /** @type {[number, number, number, Stacks][]} */
  const spots = during && canAsk("sampled_spots") ? await ask("sampled_spots") : [];
  return spots.find(([own, start, end]) => own === thread && during && isSameSpan([start, end], during))?.[3];
}

/**
 * @param {Selection} selection
 * @returns {Promise<(Stacks & {remark?: string | null, isWidened?: boolean}) | null>} null if a report lacks them
 */
export async function stacksOf(selection) {
  const params = paramsOf(selection);
  if (canAsk("functions", params)) return ask("functions", params);
  const spot = await keptSpot(selection);
  const kept = !spot && (await keptRows(selection));
  if (!kept) return spot ?? null;
  const times = kept.tree.frames.map(() => /** @type {Spent} */ ([0, 0, 0, 0]));
  for (const { frame, spent } of kept.rows) spent.forEach((part, at) => (times[frame][at] += part));
  return { tree: kept.tree, times, remark: kept.remark, isWidened: kept.isWidened };
}

/**
 * Each thread's own time in a function. A thread may come several times, or not at all.
 * @param {Selection} selection
 * @param {string} name
 * @returns {Promise<{times: ThreadTime[], remark?: string | null} | null>} null if a report lacks them
 */
export async function threadTimes(selection, name) {
  if (!reportNotes) return { times: await ask("function_threads", { ...paramsOf(selection), name }) };
  const kept = await keptRows(selection);
  if (!kept) return null;
  const { names, frames } = kept.tree;
  const nameOf = (/** @type {FrameRow} */ [, name]) => names[name];
  const answeringFor = (/** @type {FrameRow} */ [, , , , , answering]) => frames[answering];
  const isOwn = (/** @type {FrameRow} */ frame) => nameOf(frame) === name || nameOf(answeringFor(frame)) === name;
  const own = kept.rows.filter(({ frame }) => isOwn(frames[frame]));
  return { times: own.map(({ thread, spent }) => [thread, spent]), remark: kept.remark };
}

/**
 * The address of the page for the samples of a time.
 * @param {[number, number]} during
 * @param {number} [thread]
 */
export const functionsAddress = (during, thread) => ({ page: "functions", during: during.join(), thread });
