// Adds up the time of each name.
import { innermost, isCall, takesTime } from "ranklens/timeline/spans.js";

/** @typedef {import("ranklens/timeline/facts.js").Share} Share */
/** @typedef {import("ranklens/timeline/spans.js").Span} Span */

export class Tally {
  /** @type {Map<string, Share>} */
  shares = new Map();
  isEstimated = false;

  /** @param {Partial<Share> & {name: string}} share */
  add({ name, count = 0, time = 0, inclusive = 0 }) {
    const sum = this.shares.get(name) ?? { name, count: 0, time: 0, inclusive: 0 };
    this.shares.set(name, sum);
    sum.count += count;
    sum.time += time;
    sum.inclusive += inclusive;
  }

  /**
   * @param {Span[][]} rows
   * @param {{start: number, end: number, countsRunning: boolean, isLast: boolean}} part
   */
  addRows(rows, { start, end, countsRunning, isLast }) {
    /** @param {Span} span */
    const isWithin = (span) => (span.start < start ? span.end > start : span.start < end || isLast);
    const spans = rows.flat().filter(isWithin);
    this.isEstimated ||= !spans.every(isCall);
    for (const span of innermost(rows).filter((own) => takesTime(own) && isWithin(own)))
      this.add({ name: span.name, time: span.to - span.from });
    /** Up to when each name's time has been added, so that recursion does not add it twice. */
    const covered = new Map();
    for (const span of spans.filter(takesTime).sort((a, b) => a.from - b.from)) {
      const since = Math.max(span.from, covered.get(span.name) ?? span.from);
      const isCounted = isCall(span) && (countsRunning || span.start >= start);
      this.add({ name: span.name, count: Number(isCounted), inclusive: Math.max(0, span.to - since) });
      covered.set(span.name, Math.max(since, span.to));
    }
  }
}
