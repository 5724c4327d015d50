// The card of the flame graph, with its zoom and its search.
import { callersOf, flameGraph, flamesOf } from "ranklens/comparing/flames.js";
import { controls, h, hint } from "ranklens/dom.js";
import { savingCard } from "ranklens/figure.js";
import { count, counted, duration } from "ranklens/format.js";
import { remember } from "ranklens/state.js";

/** @typedef {import("ranklens/comparing/flames.js").Flame} Flame */
/** @typedef {{count: number, reveal: (flame: number) => void}} Boxes those that the page has */

/**
 * Those with exactly this name come first, and then the widest.
 * @param {Flame[]} flames
 * @param {string} text
 */
function search(flames, text) {
  const wanted = text.toLowerCase();
  const isExact = (/** @type {Flame} */ flame) => Number(flame.name.toLowerCase() === wanted);
  return flames.filter(({ name }) => name.toLowerCase().includes(wanted)).sort((a, b) => isExact(b) - isExact(a));
}

/**
 * @param {Flame[]} hits
 * @param {Flame | undefined} zoomed
 */
function describeHits(hits, zoomed) {
  if (hits.length === 0) return "No function here has such a name.";
  const all = new Set(hits);
  // The time of a hit within another is part of that one's.
  const outermost = hits.filter((hit) => !callersOf(hit).some((caller) => all.has(caller)));
  const times = [0, 1].map((side) => duration(outermost.reduce((sum, hit) => sum + hit.inclusive[side], 0)));
  const place = zoomed && all.has(zoomed) ? `At ${count(hits.indexOf(zoomed) + 1)} of ` : "";
  return `${place}${counted(hits.length, "call path")}, in all ${times.join(" → ")} with callees. Enter goes to the next.`;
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
 * @param {{flames: import("ranklens/comparing/flames.js").FlameRow[], flame_count: number}} comparison
 * @param {import("ranklens/state.js").State} state
 * @param {string} meaning
 */
export function flameCard(comparison, state, meaning) {
  const flames = flamesOf(comparison.flames);
  /** @type {Flame | undefined} */
  let zoomed = flames[Number(state.flame)];
  /** @type {Flame[]} */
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

  /** @param {Flame | undefined} flame */
  function zoomTo(flame) {
    zoomed = flame;
    remember({ flame: flame?.index });
    draw();
  }

  function draw() {
    const wanted = box.value.trim();
    hits = wanted ? search(flames, wanted) : [];
    const graph = flameGraph(flames, { zoomed, hits: wanted ? new Set(hits) : null, choose: zoomTo });
    drawing = graph.drawing;
    frame.replaceChildren(drawing);
    whole.disabled = !zoomed;
    status.textContent = wanted ? describeHits(hits, zoomed) : "Click a box to zoom to it.";
    leftOut.textContent = describeLeftOut(graph.leftOut, comparison.flame_count - flames.length);
  }

  draw();
  const tools = controls(box, whole, status);
  const card = savingCard("Differential flame graph", () => drawing, tools, frame, leftOut, hint(meaning));
  /** @param {number} index */
  function reveal(index) {
    zoomTo(flames[index]);
    card.scrollIntoView({ block: "nearest" });
  }
  return { card, boxes: { count: flames.length, reveal } };
}
