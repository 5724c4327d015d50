// How a function's own time spreads over the ranks and their threads.
import { bar, card, figures, h, hint, link, named, table, term } from "ranklens/dom.js";
import { count, duration } from "ranklens/format.js";
import { ROUGH, entry, isRough, sampledDuration, varianceOfPart } from "ranklens/functions/profile.js";
import { ONLY_SERVED, sampledThreads, threadTimes } from "ranklens/functions/samples.js";

/** @typedef {{time: number, variance: number}} Sum */
/** @typedef {Sum & {name: string, change: import("ranklens/state.js").Change, threads: Share[]}} Share */

/** Up to so many ranks stay in their order. Of more, the busiest come first. */
const IN_ORDER = 16;
const MOST_ROWS = 500;

/**
 * @param {import("ranklens/functions/samples.js").Thread[]} threads
 * @param {Map<number, Sum>} times by thread
 */
function byRank(threads, times) {
  /** @type {Map<string, Share>} */
  const ranks = new Map();
  for (const [id, path, rank] of threads) {
    const thread = {
      name: path,
      time: 0,
      variance: 0,
      ...times.get(id),
      change: { thread: id, rank: null },
      threads: [],
    };
    const [name, change] = rank === null ? [path, thread.change] : [`rank ${rank}`, { rank, thread: null }];
    const own = entry(ranks, name, () => ({ name, time: 0, variance: 0, change, threads: [] }));
    own.time += thread.time;
    own.variance += thread.variance;
    own.threads.push(thread);
  }
  return [...ranks.values()];
}

/** @param {Share[]} ranks */
function summary(ranks) {
  const sorted = ranks.toSorted((a, b) => a.time - b.time);
  const [least, most] = [sorted[0], sorted[sorted.length - 1]];
  const mean = ranks.reduce((sum, { time }) => sum + time, 0) / ranks.length;
  return figures([
    [sampledDuration(least.time, least.variance), "least"],
    [duration(mean), `mean of ${count(ranks.length)}`],
    [sampledDuration(most.time, most.variance), `most, on ${most.name}`],
  ]);
}

/**
 * @param {import("ranklens/functions/samples.js").Selection} selection
 * @param {import("ranklens/functions/profile.js").FunctionTimes} chosen
 * @param {boolean} countsBlocked
 */
export async function spreadCard({ during }, { name }, countsBlocked) {
  const title = h("span", {}, "The ", term("own", "own time"), " of ", named(name, 44), " by rank and thread");
  const threads = await sampledThreads();
  if (threads.length < 2 || name.startsWith("[")) return null;
  const found = await threadTimes({ during }, name);
  if (!found) return card(title, hint(ONLY_SERVED));
  /** @type {Map<number, Sum>} */
  const times = new Map();
  for (const [thread, [time, blocked, , variance]] of found.times) {
    const sum = entry(times, thread, () => ({ time: 0, variance: 0 }));
    const counted = time - (countsBlocked ? 0 : blocked);
    sum.time += counted;
    sum.variance += varianceOfPart(counted, time, variance);
  }
  const ranks = byRank(threads, times);
  const most = ranks.reduce((most, { time }) => Math.max(most, time), 0);
  if (most === 0) return card(title, hint("It has none: all of its time is in the functions that it calls."));

  const ordered = ranks.length > IN_ORDER ? ranks.toSorted((a, b) => b.time - a.time) : ranks;
  const rows = ordered.flatMap((rank) => [rank, ...(rank.threads.length > 1 ? rank.threads : [])]);
  const list = table(["*", "time"], rows.slice(0, MOST_ROWS), (row) => [
    link(row.name, { ...row.change, box: null, finding: null }, row.threads.length > 0 ? undefined : "within"),
    bar(row.time / most, sampledDuration(row.time, row.variance)),
  ]);
  list.classList.add("brief-list", "spread");
  const cut = rows.length > MOST_ROWS && `These are the first ${MOST_ROWS} of ${count(rows.length)} rows.`;
  const rough = rows.some(({ time, variance }) => isRough(time, variance)) && ROUGH;
  return card(title, ranks.length > 1 && summary(ranks), list, ...[cut, rough, found.remark].map(hint));
}
