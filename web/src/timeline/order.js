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
  /** @type {{communication: number[], anomalies: number[]}} */
  const totals = await ask("lane_totals");
  const times = [...(key === "anomalies" ? totals.anomalies : totals.communication)];
  for (const { id, parent } of containers[0].family().reverse()) {
    if (parent) times[parent.id] += times[id];
  }
  if (key !== "least") return { times, compare: (a, b) => times[b.id] - times[a.id] };
  // A lane that never communicates is no suspect, so it comes last.
  const rising = (/** @type {Container} */ { id }) => times[id] || Number.MAX_VALUE;
  return { times, compare: (a, b) => rising(a) - rising(b) };
}
