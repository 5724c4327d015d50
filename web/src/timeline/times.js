// Instants, as people read them.
import { unitOf } from "ranklens/format.js";

const MOST_DECIMALS = 15;

/**
 * An instant with its unit, and with enough digits to tell it from one that is `step` away.
 * @param {number} time
 * @param {number} step
 * @param {number} [scale] a time that the unit should suit
 */
export function instant(time, step, scale = time || step) {
  const [unit, name] = unitOf(scale);
  const decimals = Math.max(0, Math.min(MOST_DECIMALS, -Math.floor(Math.log10(step / unit) + 1e-9)));
  return `${(time / unit).toFixed(decimals)} ${name}`;
}

/**
 * The start and the end of something, with enough digits to give its length.
 * @param {number} start
 * @param {number} end
 */
export function bounds(start, end) {
  const scale = Math.max(Math.abs(start), Math.abs(end));
  const step = Math.abs(end - start) / 100 || scale / 1e6 || 1;
  return [start, end].map((time) => instant(time, step, scale));
}

/**
 * An end may have been worked out from a duration.
 * @param {[number, number]} span
 * @param {[number, number]} other
 */
export function isSameSpan(span, [start, end]) {
  const slack = 1e-9 * (end - start) + 4 * Number.EPSILON * Math.abs(end);
  return Math.abs(span[0] - start) <= slack && Math.abs(span[1] - end) <= slack;
}
