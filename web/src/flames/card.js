// The card of a flame graph, with its zoom and its search.
import { controls, h, hint } from "ranklens/dom.js";
import { savingCard } from "ranklens/figure.js";
import { callersOf, flameGraph } from "ranklens/flames/graph.js";
import { count, counted } from "ranklens/format.js";
import { current, remember } from "ranklens/state.js";

/**
 * @template Times
 * @typedef {import("ranklens/flames/graph.js").Flame<Times>} Flame
 */
/** @typedef {{count: number, reveal: (flame: number) => void}} Boxes those that the page has */

/**
 * Those with exactly this name come first, and then the widest.
 * @template Times
 * @param {Flame<Times>[]} flames
 * @param {string} text
 */
function search(flames, text) {
  const wanted = text.toLowerCase();
  const isExact = (/** @type {Flame<Times>} */ flame) => Number(flame.name.toLowerCase() === wanted);
  const hits = flames.filter(({ name }) => name.toLowerCase().includes(wanted));
  return hits.sort((a, b) => isExact(b) - isExact(a) || b.weight - a.weight);
}

/**
 * @template Times
 * @param {Flame<Times>[]} hits
 * @param {Flame<Times> | undefined} zoomed
 * @param {(flames: Flame<Times>[]) => string} sum
 */
function describeHits(hits, zoomed, sum) {
  if (hits.length === 0) return "No function here has such a name.";
  const all = new Set(hits);
  // The time of a hit within another is part of that one's.
  const outermost = hits.filter((hit) => !callersOf(hit).some((caller) => all.has(caller)));
  const place = zoomed && all.has(zoomed) ? `At ${count(hits.indexOf(zoomed) + 1)} of ` : "";
  return `${place}${counted(hits.length, "call path")}, in all ${sum(outermost)} with callees. Enter goes to the next.`;
}

/**
 * @param {{narrow: number, deep: number, callers: number}} leftOut
 * @param {number} missing how many paths the page does not have
 */
function describeLeftOut({ narrow, deep, callers }, missing) {
  const sentences = [
    narrow > 0 && `Too narrow to draw until you zoom in: ${counted(narrow, "call path")}.`,
    deep > 0 && `Deeper than the last row, which a click opens: ${counted(deep, "call path")}.`,
    callers > 0 && `Above the first row: ${counted(callers, "more caller")}.`,
    missing > 0 && `Neither drawn nor searched, as the narrowest of too many: ${counted(missing, "call path")}.`,
  ];
  return sentences.filter(Boolean).join(" ");
}

/**
 * @template Times
 * @param {Flame<Times>[]} flames
 * @param {import("ranklens/flames/graph.js").Style<Times>} style
 * @param {object} setting
 * @param {string} setting.title
 * @param {string} setting.meaning
 * @param {string} setting.zoomKey the key of the address that has the box which is zoomed to
 * @param {number} [setting.missing] how many paths the page does not have
 * @param {(flame: Flame<Times>) => void} [setting.onZoom]
 */
export function flameCard(flames, style, { title, meaning, zoomKey, missing = 0, onZoom }) {
  const state = current();
  /** @type {Flame<Times> | undefined} */
  let zoomed = flames[Number(state[zoomKey])];
  /** @type {Flame<Times>[]} */
  let hits = [];
  /** @type {SVGSVGElement} */
  let drawing;

  const frame = h("div", { class: "drawing" });
  const status = h("span", { class: "hint", role: "status" });
  const leftOut = h("p", { class: "hint" });
  const whole = h("button", { click: () => zoomTo(undefined) }, "Show all");
  const box = h("input", {
    type: "search",
    placeholder: "Find a function",
    "aria-label": "Find a function",
    value: state.find,
    input: () => {
      remember({ find: box.value || null });
      draw();
    },
    keydown: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && step(event.shiftKey ? -1 : 1),
  });

  /** @param {number} direction */
  function step(direction) {
    if (hits.length === 0) return;
    const now = zoomed ? hits.indexOf(zoomed) : -1;
    zoomTo(now < 0 ? hits[0] : hits.at((now + direction) % hits.length));
  }

  /** @param {Flame<Times> | undefined} flame */
  function zoomTo(flame) {
    zoomed = flame;
    remember({ [zoomKey]: flame?.index });
    draw();
    if (flame) onZoom?.(flame);
  }

  function draw() {
    const wanted = box.value.trim();
    hits = wanted ? search(flames, wanted) : [];
    const graph = flameGraph(flames, style, { zoomed, hits: wanted ? new Set(hits) : null, choose: zoomTo });
    drawing = graph.drawing;
    frame.replaceChildren(drawing);
    whole.disabled = !zoomed;
    status.textContent = wanted ? describeHits(hits, zoomed, style.sum) : "Click a box to zoom to it.";
    leftOut.textContent = describeLeftOut(graph.leftOut, missing);
  }

  draw();
  const tools = controls(box, whole, status);
  const card = savingCard(title, () => drawing, tools, frame, leftOut, hint(meaning));
  /** @param {number} index */
  function reveal(index) {
    zoomTo(flames[index]);
    card.scrollIntoView({ block: "nearest" });
  }
  return { card, boxes: { count: flames.length, reveal } };
}
