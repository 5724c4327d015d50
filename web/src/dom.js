// Builds elements. Text goes in as text nodes, so no name can become markup.
import { breakable, fitColumn, textsIn } from "ranklens/fitting.js";
import { shorten, shortenApart } from "ranklens/format.js";
import { GLOSSARY } from "ranklens/glossary.js";
import { address } from "ranklens/state.js";

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Record<string, any>} attributes functions become listeners
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value != null) element.setAttribute(name, value);
  }
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} [attributes]
 * @param {Child[]} children
 */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, any>} [attributes]
 * @param {Child[]} children
 */
export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/**
 * Replaces an element's children by those that are given, as {@link h} takes them.
 * @param {Element} element
 * @param {Child[]} children
 */
export const refill = (element, ...children) => element.replaceChildren(...children.flatMap((child) => child || []));

/**
 * @param {string} text
 * @param {import("ranklens/state.js").Change} change
 * @param {string} [className]
 */
export function link(text, change, className) {
  // The address may have been changed since, by a zoom.
  const refresh = () => element.setAttribute("href", address(change));
  const element = h("a", { href: address(change), class: className, pointerenter: refresh, focus: refresh }, text);
  return element;
}

/**
 * A word that is explained to whoever points at it, or gives it the focus.
 * @param {string} word of the glossary, unless an explanation is given
 * @param {string} [text]
 * @param {string} [explanation]
 */
export const term = (word, text = word, explanation = GLOSSARY[word]) =>
  h("abbr", { class: "term", title: explanation, tabindex: 0 }, text);

/**
 * A short form of a name, with the whole as its title.
 * @param {string} name
 * @param {number} [most]
 */
export const named = (name, most) => h("span", { class: "name", title: name }, shorten(name, most));

/**
 * @param {Child} title
 * @param {Child[]} children
 */
export const card = (title, ...children) =>
  h("section", {}, h("div", { class: "title" }, breakable(h("h2", {}, title))), ...children);

/**
 * A remark, if there is one.
 * @param {Child | Child[]} text
 */
export const hint = (text) => text && breakable(h("p", { class: "hint" }, ...[text].flat()));

/**
 * A remark that stands out, if there is one.
 * @param {Child} text
 */
export const notice = (text) => text && h("p", { class: "notice" }, text);

/** @param {string} message */
export const errorText = (message) => h("p", { class: "error", role: "alert" }, message);

/** @param {{text: string}[]} findings */
export const findingList = (findings) =>
  h("ul", { class: "findings" }, ...findings.map(({ text }) => h("li", {}, breakable(h("span", {}, text)))));

/** @param {Child[]} children */
export const columns = (...children) => h("div", { class: "columns" }, ...children);

/**
 * Columns that stand below each other unless each has so many pixels.
 * @param {number} leastWidth
 * @param {Child[]} children
 */
export function columnsOf(leastWidth, ...children) {
  const element = columns(...children);
  element.style.setProperty("--least-width", `${leastWidth}px`);
  return element;
}

/** @param {Child[]} children */
export const stack = (...children) => h("div", { class: "stack" }, ...children);

/** @param {Child[]} children */
export const controls = (...children) => h("div", { class: "controls" }, ...children);

/** @param {string} colour */
export const swatch = (colour) => h("span", { class: "swatch", style: `background:${colour}` });

/**
 * @param {number} share
 * @param {string} text
 */
export function bar(share, text) {
  const filled = h("i", { style: `width:${100 * share}%` });
  return h("span", { style: "display:flex;align-items:center" }, h("span", { class: "bar" }, filled), text);
}

/** @param {[Child, Child][]} pairs each a value and its label */
export const figures = (pairs) =>
  h(
    "div",
    { class: "figures" },
    ...pairs.map(([value, label]) => h("div", {}, h("b", {}, value), h("span", {}, label))),
  );

/**
 * Buttons of which one is pressed.
 * @param {Record<string, string>} labels by value
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export const choice = (labels, chosen, choose) =>
  Object.entries(labels).map(([value, label]) =>
    h("button", { "aria-pressed": value === chosen, click: () => choose(value) }, label),
  );

/**
 * @param {Child} label
 * @param {boolean} isOn
 * @param {(isOn: boolean) => void} change
 */
export function checkbox(label, isOn, change) {
  const box = h("input", { type: "checkbox", checked: isOn ? "" : null, change: () => change(box.checked) });
  return { box, label: h("label", {}, box, " ", label) };
}

/** @typedef {{value: string | number, text: string, title?: string}} Offer */

/**
 * @param {string} label
 * @param {Offer[]} offers
 * @param {Offer["value"] | null | undefined} chosen the first is shown if none has this value
 * @param {(value: string) => void} choose
 */
export function dropdown(label, offers, chosen, choose) {
  const options = offers.map(({ value, text, title }) =>
    h("option", { value, title, selected: `${value}` === `${chosen}` ? "" : null }, text),
  );
  const select = h("select", { "aria-label": label, change: () => choose(select.value) }, ...options);
  return select;
}

/**
 * A list of names to choose from, unless there is no choice.
 * @param {string} label
 * @param {string[]} names
 * @param {string | undefined} chosen the index
 * @param {(index: string) => void} choose
 */
export function picker(label, names, chosen, choose) {
  const offers = shortenApart(names, 50).map((text, index) => ({ value: index, text, title: names[index] }));
  return names.length > 1 && dropdown(label, offers, chosen, choose);
}

/**
 * A column's title. One that starts with > heads numbers; with *, names that are shortened to fit; with ~, sentences.
 * An element takes its sign from its text, as in `term("severity", ">severity")`, or from a list: `[">", element]`.
 * @typedef {string | Element | Child[]} Title
 */

/** @param {string} word of the glossary */
export const numberTitle = (word) => [">", term(word)];

/** @type {Record<string, string | undefined>} */
const COLUMN_KINDS = { ">": "number", "*": "wide", "~": "text" };

/** @param {Title} title */
function columnHead(title) {
  const head = h("th", {}, ...[title].flat());
  const [first] = textsIn(head);
  // A name from the run has no sign, though it may begin like one, as ~/a.c does.
  const kind = !first?.parentElement?.matches(".name") && COLUMN_KINDS[first?.data[0] ?? ""];
  if (kind) {
    head.className = kind;
    first?.deleteData(0, 1);
  }
  return head;
}

/**
 * @template Item
 * @param {Title[]} titles
 * @param {Item[]} items
 * @param {(item: Item, index: number) => Child[]} cells
 * @param {(item: Item) => boolean} [isChosen]
 */
export function table(titles, items, cells, isChosen = () => false) {
  const heads = titles.map(columnHead);
  /** @type {(content: Child, at: number) => Node} */
  const cell = (content, at) => {
    const kind = heads[at]?.className || null;
    const element = h("td", { class: kind }, content);
    if (kind === "text") breakable(element);
    if (kind === "wide") element.title = element.textContent ?? "";
    return element;
  };
  const rows = items.map((item, index) =>
    h("tr", { class: isChosen(item) ? "chosen" : null }, ...cells(item, index).map(cell)),
  );
  heads.forEach((head, at) => {
    const column = rows.flatMap((row) => row.cells[at] ?? []);
    if (head.className === "wide") fitColumn(head, column);
  });
  // A call takes too few arguments for all rows that a table may have.
  const element = h("table", {}, h("thead", {}, h("tr", {}, ...heads)), fill(h("tbody"), {}, rows));
  return h("div", { class: "scroll" }, element);
}
