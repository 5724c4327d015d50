// A finding's link, and the card that repeats the finding above the page with its evidence.
import { ask, canAsk } from "ranklens/api.js";
import { h, link, table } from "ranklens/dom.js";
import { count, duration } from "ranklens/format.js";
import { current, go, keepingOnly } from "ranklens/state.js";

/** @typedef {import("ranklens/state.js").Change} Change */
/** @typedef {Change & {page: keyof typeof INVITATIONS}} Address */
/**
 * @typedef {object} Evidence
 * @property {Address | null} address
 * @property {Address | null} [function] that of the sampled function which it is about
 * @property {string} measure what the times of the rows are
 * @property {{what: string, time: number, address: Address | null}[]} rows
 * @property {number} row_count
 * @property {number | null} total
 */
/** @typedef {{text: string, evidence: Evidence}} Finding */

const INVITATIONS = {
  path: "See the calls",
  waits: "See the causes",
  timeline: "See the timeline",
  matrix: "See the messages",
  functions: "See its lines",
  steps: "See the steps",
  hang: "See who waits",
  scaling: "See the figures",
};

/** A report has the mode that was guessed only as the answer without one. */
export function askScaling() {
  const params = { run: 0, mode: current().mode };
  return ask("scaling", canAsk("scaling", params) ? params : { run: 0 });
}

/** @satisfies {Record<string, () => Promise<Finding[]>>} */
const LISTS = {
  findings: () => ask("findings"),
  overview: async () => (await ask("overview")).findings,
  remarks: async () => (await ask("overview")).remarks,
  waits: async () => (await ask("waits")).findings,
  scaling: async () => (await askScaling()).findings,
};

/** No link to evidence changes these. */
const KEPT = ["run", "stop", "mode", "theme", "paused"];

/**
 * A link that drops all earlier choices, since they could hide what it leads to.
 * @param {string} text
 * @param {Change | null} address
 * @param {string} [finding] as {@link citation} takes it
 */
export function linkTo(text, address, finding) {
  return address ? link(text, { ...keepingOnly(KEPT), ...address, finding }) : text;
}

/**
 * Goes where {@link linkTo} would lead.
 * @param {Change} address
 */
export const goTo = (address) => go({ ...keepingOnly(KEPT), ...address });

/**
 * @param {Finding[]} findings
 * @param {keyof typeof LISTS} list the one that has them
 */
export function findingItems(findings, list) {
  return findings.map(({ text, evidence }, index) => {
    const ways = [evidence.address, evidence.function].map(
      (address) => address && linkTo(`${INVITATIONS[address.page]} →`, address, `${list}.${index}`),
    );
    return h("li", {}, h("span", {}, text), ...ways);
  });
}

/**
 * @param {Evidence} evidence
 * @param {string} finding
 */
function figuresOf({ measure, rows, row_count: all, total }, finding) {
  const first = all > rows.length ? `the first ${rows.length} of ${count(all)}` : "";
  const sum = total !== null && all > 1 ? `, in all ${duration(total)}` : "";
  return table([`*${first}`, `>${measure}${sum}`], rows, (row) => [
    linkTo(row.what, row.address, finding),
    duration(row.time),
  ]);
}

/**
 * The card for the finding that the address names, such as `waits.0`, if any.
 * @param {import("ranklens/state.js").State} state
 */
export async function citation({ finding: id = "" }) {
  const [list, index] = id.split(".");
  const findings = await new Map(Object.entries(LISTS)).get(list)?.();
  /** @type {Finding | undefined} */
  const finding = findings?.[Number(index)];
  if (!finding) return null;
  return h(
    "section",
    { class: "citation", "aria-label": "The finding" },
    h("p", {}, finding.text),
    finding.evidence.rows.length > 0 && figuresOf(finding.evidence, id),
    link("Close", { finding: null }),
  );
}
