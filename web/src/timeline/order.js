// The orders in which lanes can be sorted.
import { ask } from "ranklens/api.js";

/** @typedef {import("ranklens/timeline/lanes.js").Container} Container */
/** @typedef {{compare: (a: Container, b: Container) => number, times?: number[]}} Order with each container's time */

export const ORDERS = {
  trace: "As in the trace",
  name: "By name",
  most: "Most communication time",
  least: "Least communication time",
  anomalies: "Most time in anomalies",
};

/** @returns {Promise<{communication: number[], anomalies: number[]}>} */
const laneTotals = () => ask("lane_totals");

/**
 * How far each container's time in communication is from the median. One that never communicates counts as usual.
 */
export async function oddnessOfLanes() {
  const { communication } = await laneTotals();
  const sorted = communication.filter((time) => time > 0).sort((a, b) => a - b);
  const median = sorted[sorted.length >> 1];
  return communication.map((time) => (time > 0 ? Math.abs(time - median) : 0));
}

/**
 * @param {string | undefined} key of {@link ORDERS}
 * @param {Container[]} containers
 * @returns {Promise<Order | null>}
 */
export async function orderOf(key, containers) {
  if (key === "name") {
    const collator = new Intl.Collator("en", { numeric: true });
    return { compare: (a, b) => collator.compare(a.fullName, b.fullName) };
  }
  if (key !== "most" && key !== "least" && key !== "anomalies") return null;
  const totals = await laneTotals();
  const times = [...(key === "anomalies" ? totals.anomalies : totals.communication)];
  for (const { id, parent } of containers[0].family().reverse()) {
    if (parent) times[parent.id] += times[id];
  }
  if (key !== "least") return { times, compare: (a, b) => times[b.id] - times[a.id] };
  // A lane that never communicates is no suspect, so it comes last.
  const rising = (/** @type {Container} */ { id }) => times[id] || Number.MAX_VALUE;
  return { times, compare: (a, b) => rising(a) - rising(b) };
}
