// Who waits for whom in a job that is stuck.
import { ask } from "ranklens/api.js";
import { card, columns, findingList, hint, table } from "ranklens/dom.js";
import { linkTo } from "ranklens/evidence.js";
import { drawingCard } from "ranklens/figure.js";
import { count } from "ranklens/format.js";
import { waitGraph } from "ranklens/hang/drawing.js";
import { listing } from "ranklens/listing.js";

export const title = "Hang";
export const ignoresSelection = true;

/** @param {any} run */
export const applies = (run) => run.has_hang;

/**
 * Ranks that are shown as one.
 * @typedef {object} Party
 * @property {string} name
 * @property {number} count
 * @property {boolean} is_culprit
 * @property {boolean} is_named by a cause
 * @property {string | null} call the first in which they wait
 * @property {string | null} position
 * @property {number} site_count
 * @property {string | null} state of a rank that waits for nobody
 * @property {number[]} awaits indices of parties
 * @property {boolean} awaits_more than the ranks that are known
 * @property {boolean} any_of
 * @property {string | null} whom in words, if all wait for the same
 * @property {import("ranklens/state.js").Change | null} address
 */
/** @typedef {{name: string, line: number | null, source: import("ranklens/listing.js").Listing}} Place */

/** @param {Party} party */
function whereItIs({ call, position, site_count: sites, state, count: ranks }) {
  if (!call) return state ?? (ranks > 1 ? "waiting for nobody" : "finished, or not recorded");
  return `in ${call}${position ? ` (${position})` : ""}${sites > 1 ? `, and ${count(sites - 1)} more` : ""}`;
}

/** @param {Party[]} parties */
function partyCard(parties) {
  const whom = (/** @type {Party} */ { whom, awaits }) =>
    whom ?? (awaits.length > 0 && `each for some of ${awaits.map((at) => parties[at].name).join("; ")}`);
  const rows = table(
    ["~who", "", "~where", "~waits for"],
    parties,
    (party) => [linkTo(party.name, party.address), party.is_culprit && "to blame", whereItIs(party), whom(party)],
    (party) => party.is_culprit,
  );
  return card("Where each rank stood", rows, hint("A row leads to the last call of its first rank."));
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  /** @type {[{parties: Party[], places: Place[]}, {findings: {text: string, topic: string}[]}]} */
  const [{ parties, places }, { findings }] = await Promise.all([ask("hang"), ask("overview")]);
  const remarks = [
    parties.some((own) => own.count > 1) &&
      "A stack of boxes stands for several ranks, and has the arrows of all of them.",
    parties.some((own) => own.awaits_more) &&
      "Of a rank that waits for over 100 others, only the first 100 have arrows.",
  ];
  const causes = findings.filter(({ topic }) => topic === "unfinished");
  const isCited = (state.finding || state.stop) && causes.length === 1;
  await show(
    !isCited && card("Why it hangs", findingList(causes)),
    drawingCard("Who waits for whom", waitGraph(parties), hint(remarks.filter(Boolean).join(" "))),
    partyCard(parties),
    columns(...places.map(({ name, line, source }) => card(name, listing(source, line)))),
  );
}
