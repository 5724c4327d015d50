// Makes text fit its room. The browser by itself would cut off a name's end, or break it in mid-word.
import { shorten } from "ranklens/names.js";

/** Letters differ in width, so the first guess at how many fit may be too high. */
const MOST_GUESSES = 4;
const LONG_WORD = /\S{24}/;
const BREAKS = /(?<=::|[/,<(]|[^\W_]_)/;

/**
 * Lets the long words in an element be broken between their parts.
 * @template {Element} E
 * @param {E} element
 */
export function breakable(element) {
  for (const node of textsIn(element)) if (LONG_WORD.test(node.data)) node.replaceWith(withBreaks(node.data));
  return element;
}

/** @param {string} text */
function withBreaks(text) {
  const fragment = new DocumentFragment();
  for (const word of text.split(/(?<= )/)) {
    const [first, ...rest] = LONG_WORD.test(word) ? word.split(BREAKS) : [word];
    fragment.append(first, ...rest.flatMap((part) => [document.createElement("wbr"), part]));
  }
  fragment.normalize();
  return fragment;
}

/**
 * Keeps the name in each cell of a column as long as the column's width allows.
 * @param {Element} head
 * @param {Element[]} cells
 */
export function fitColumn(head, cells) {
  const names = cells.flatMap((cell) => {
    const [node] = textsIn(cell).sort((a, b) => b.length - a.length);
    return node ? [{ cell, node, whole: node.data }] : [];
  });
  const fit = () => {
    if (!head.isConnected || head.clientWidth === 0) return;
    const { paddingLeft, paddingRight } = getComputedStyle(head);
    const room = head.clientWidth - parseFloat(paddingLeft) - parseFloat(paddingRight);
    for (const { node, whole } of names) node.data = whole;
    let tooLong = names;
    for (let guess = 0; guess < MOST_GUESSES; guess++) {
      // All are measured before any is changed, which saves a layout for each.
      tooLong = tooLong.filter(({ cell }) => widthOf(cell) > room + 1);
      const shares = tooLong.map(({ cell, node }) => 1 - (widthOf(cell) - room) / widthOf(node));
      tooLong.forEach(({ node, whole }, at) => (node.data = shorten(whole, Math.floor(shares[at] * node.length))));
    }
  };
  new ResizeObserver(fit).observe(head);
}

/** @param {Node} node */
function widthOf(node) {
  const range = new Range();
  range.selectNodeContents(node);
  return range.getBoundingClientRect().width;
}

/** @param {Element} element */
export function textsIn(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(/** @type {Text} */ (walker.currentNode));
  return texts;
}
