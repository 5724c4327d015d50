// Numbers and names as people read them.

export { shorten, shortenApart } from "ranklens/names.js";

/** @param {number} number */
export const count = (number) => number.toLocaleString("en-US");

/**
 * @param {number} number
 * @param {string} noun
 * @param {string} [plural]
 */
export const counted = (number, noun, plural = `${noun}s`) => `${count(number)} ${number === 1 ? noun : plural}`;

/** @param {number} share */
export const percent = (share) => `${(100 * share).toFixed(share < 0.0995 ? 1 : 0)}%`;

/** @param {number} number */
const rounded = (number) => (Math.abs(number) >= 99.95 ? number.toFixed(0) : number.toPrecision(3));

/** @typedef {"s" | "ms" | "us" | "ns" | "logical"} TimeUnit */

const PER_SECOND = { s: 1, ms: 1e3, us: 1e6, ns: 1e9, logical: 1 };
/** @type {TimeUnit} */
let timeUnit = "s";

/**
 * Says what the times count that are shown from now on.
 * @param {TimeUnit} unit
 */
export function setTimeUnit(unit) {
  timeUnit = unit;
}

/**
 * The unit that suits a time: its length, and its name.
 * @param {number} time
 * @returns {[number, string]}
 */
export function unitOf(time) {
  if (timeUnit === "logical") return [1, "ticks"];
  const second = PER_SECOND[timeUnit];
  /** @type {[number, string][]} */
  const units = [
    [second, "s"],
    [second / 1e3, "ms"],
    [second / 1e6, "µs"],
  ];
  return units.find(([unit]) => Math.abs(time) >= 0.9995 * unit) ?? [second / 1e9, "ns"];
}

/** @param {number | null} time */
export function duration(time) {
  if (time == null) return "";
  const [unit, name] = unitOf(time);
  // Less than a picosecond is left over from rounding.
  return Math.abs(time) < 1e-12 * PER_SECOND[timeUnit] ? "0" : `${rounded(time / unit)} ${name}`;
}

/** @param {number | null} bytes */
export function size(bytes) {
  if (bytes == null) return "";
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return power ? `${rounded(bytes / 1000 ** power)} ${" kMGT"[power]}B` : `${bytes} B`;
}

/** @param {{count: number, severity: number, time_lost?: number | null}} sums */
export function describeSums(sums) {
  const lost = sums.time_lost == null ? "" : `, ${duration(sums.time_lost)} more than usual`;
  return `${counted(sums.count, "anomaly", "anomalies")}: ${duration(sums.severity)}${lost}`;
}

/** @typedef {{failures: number, has_succeeded: boolean}} Polls */

/**
 * Null for a call that is just one poll, or none.
 * @param {Polls | null | undefined} polls
 */
export function describePolls(polls) {
  if (!polls || polls.failures + Number(polls.has_succeeded) <= 1) return null;
  const success = polls.has_succeeded ? ", and one that succeeded" : "";
  return `It stands for ${counted(polls.failures, "poll")} that found nothing${success}.`;
}
