// A table of a tree, whose branches open and close.
import { bar, h, named } from "ranklens/dom.js";
import { duration, percent } from "ranklens/format.js";

/** @typedef {import("ranklens/functions/profile.js").Branch} Branch */
/** @typedef {{element: HTMLElement, children: Row[] | null}} Row its children are null while it is closed */

/** The path opens by itself that has this share of its parent's time at each level. */
const HOT = 0.5;
const MOST_OPENED = 40;
const INDENT = { step: 12, most: 30 };
const LETTERS = 70;

/**
 * @param {Row} row
 * @returns {Row[]} all that are shown below it
 */
function descendants({ children }) {
  const all = [...(children ?? [])];
  for (const row of all) all.push(...(row.children ?? []));
  return all;
}

/**
 * @param {import("ranklens/dom.js").Child[]} titles of the names, their time, and maybe that without callees
 * @param {Branch[]} roots the longest first
 * @param {number} whole
 * @param {(name: string) => void} choose
 */
export function treeTable(titles, roots, whole, choose) {
  /**
   * @param {Branch} branch
   * @param {number} depth
   * @returns {Row & {openIfHot: () => void}}
   */
  function rowOf(branch, depth) {
    /** @param {boolean} followsHot */
    function open(followsHot) {
      const below = branch.below();
      const children = below.map((own) => rowOf(own, depth + 1));
      row.children = children;
      row.element.after(...children.map(({ element }) => element));
      handle.setAttribute("aria-expanded", "true");
      if (followsHot && below[0].time >= HOT * branch.time) children[0].openIfHot();
    }
    function close() {
      for (const { element } of descendants(row)) element.remove();
      row.children = null;
      handle.setAttribute("aria-expanded", "false");
    }
    const toggle = () => (row.children ? close() : open(false));
    const handle = h("button", { class: "handle", "aria-expanded": "false", "aria-label": "Open", click: toggle });
    handle.disabled = branch.isLeaf;
    const name = h("button", { class: "plain", click: () => choose(branch.name) }, named(branch.name, LETTERS));
    const indent = `padding-left:${INDENT.step * Math.min(depth, INDENT.most)}px`;
    const element = h(
      "tr",
      { "aria-level": depth + 1 },
      h("td", { class: "wide", style: indent }, handle, name),
      h("td", {}, bar(branch.time / whole, percent(branch.time / whole))),
      h("td", { class: "number" }, duration(branch.time)),
      branch.self !== undefined && h("td", { class: "number" }, branch.self > 0 && duration(branch.self)),
    );
    /** @type {ReturnType<typeof rowOf>} */
    const row = { element, children: null, openIfHot: () => !branch.isLeaf && depth < MOST_OPENED && open(true) };
    return row;
  }

  const rows = roots.map((root) => rowOf(root, 0));
  const [first, ...numbers] = titles;
  const heads = [h("th", {}, first), h("th", {}, "share"), ...numbers.map((own) => h("th", { class: "number" }, own))];
  const body = h("tbody", {}, ...rows.map(({ element }) => element));
  rows[0]?.openIfHot();
  return h("div", { class: "scroll tree" }, h("table", {}, h("thead", {}, h("tr", {}, ...heads)), body));
}
