// Findings about several runs, each with a link to its evidence further down the same page.
import { findingList, h, link } from "ranklens/dom.js";
import { breakable } from "ranklens/fitting.js";

/**
 * @param {{text: string}[]} findings
 * @param {(index: number) => import("ranklens/state.js").Change | null} evidenceOf null for a finding that has none
 */
export function linkedFindings(findings, evidenceOf) {
  const list = findingList(findings);
  for (const [index, item] of [...list.children].entries()) {
    const change = evidenceOf(index);
    if (!change) continue;
    const way = link("See the evidence", change);
    // A link to the address that is already shown draws nothing anew.
    way.addEventListener("click", () => way.href === location.href && revealCited());
    item.append(way);
  }
  return list;
}

/**
 * Repeats a finding in the card that has its evidence.
 * @param {string | false | undefined} text
 */
export const cited = (text) => text && breakable(h("p", { class: "notice cited" }, text));

export function revealCited() {
  document.querySelector("section:has(> .cited)")?.scrollIntoView({ block: "start" });
}
