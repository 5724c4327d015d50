// Builds elements. Text goes in as text nodes, so no name can become markup.
import { shorten } from "ranklens/format.js";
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
 * @param {string} title
 * @param {Child[]} children
 */
export const card = (title, ...children) =>
  h("section", {}, h("div", { class: "title" }, h("h2", {}, title)), ...children);

/** @param {string | false} text */
export const hint = (text) => text && h("p", { class: "hint" }, text);

export const noAnomalies = () => card("No anomalies", hint("No call here took abnormally long."));

/** @param {{text: string}[]} findings */
export const findingList = (findings) =>
  h("ul", { class: "findings" }, ...findings.map(({ text }) => h("li", {}, h("span", {}, text))));

/** @param {Child[]} children */
export const columns = (...children) => h("div", { class: "columns" }, ...children);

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

/** @param {[string, string][]} pairs each a value and its label */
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
 * A list to choose from, unless there is no choice.
 * @param {string} label
 * @param {string[]} names
 * @param {string | undefined} chosen the index
 * @param {(index: string) => void} choose
 */
export function picker(label, names, chosen, choose) {
  const options = names.map((name, index) => new Option(shorten(name, 50), `${index}`, false, `${index}` === chosen));
  const select = h("select", { "aria-label": label, change: () => choose(select.value) }, ...options);
  return names.length > 1 && select;
}

/**
 * A title that starts with > heads numbers; with *, names that may be clipped; with ~, sentences.
 * @template Item
 * @param {string[]} titles
 * @param {Item[]} items
 * @param {(item: Item, index: number) => Child[]} cells
 * @param {(item: Item) => boolean} [isChosen]
 */
export function table(titles, items, cells, isChosen = () => false) {
  const classes = titles.map((title) => ({ ">": "number", "*": "wide", "~": "text" })[title[0]]);
  const head = h(
    "tr",
    {},
    ...titles.map((title, at) => h("th", { class: classes[at] }, title.slice(classes[at] ? 1 : 0))),
  );
  /** @type {(content: Child, at: number) => Node} */
  const cell = (content, at) => {
    const element = h("td", { class: classes[at] }, content);
    if (classes[at] === "wide") element.title = element.textContent ?? "";
    return element;
  };
  const rows = items.map((item, index) =>
    h("tr", { class: isChosen(item) ? "chosen" : null }, ...cells(item, index).map(cell)),
  );
  return h("div", { class: "scroll" }, h("table", {}, h("thead", {}, head), h("tbody", {}, ...rows)));
}
