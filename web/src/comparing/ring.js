// The meta-process graph: threads on a ring, and an arrow for each channel between two of them.
import { key, levelArrow } from "ranklens/key.js";
import { briefName } from "ranklens/comparing/sides.js";
import { zoomable } from "ranklens/comparing/zoom.js";
import { svg } from "ranklens/dom.js";
import { picture } from "ranklens/figure.js";
import { count, counted, shorten } from "ranklens/format.js";
import { mix, theme } from "ranklens/palette.js";
import { LETTER_WIDTH } from "ranklens/shapes.js";

/** @typedef {{from: number, to: number, messages: number, differing: number}} Channel */
/** @typedef {{x: number, y: number}} Point */

const WIDTH = 600;
/** A ring of few nodes needs less room than the width. */
const HEIGHT = { least: 220, perNode: 40 };
/** The length of ring that a label needs. */
const PER_NODE = 15;
const LONGEST_LABEL = 14;
/** With more nodes, or longer labels, those point outwards. */
const LEVEL_LABELS = { nodes: 40, letters: 3 };
/** With fewer nodes, a ring is clear enough without a hub. */
const LEAST_FOR_HUB = 4;
/** Where the head is along an arrow. At their ends, the heads of a busy node would hide each other. */
const HEAD_AT = 0.42;
/** How far an arrow bends, as a share of its length, so that the two directions of a pair part. */
const BEND = 0.07;

/**
 * @param {Channel} channel
 * @param {string[]} names
 */
export const describeChannel = ({ from, to, messages, differing }, names) =>
  `${names[from]} → ${names[to]}: ${count(differing)} of ${counted(messages, "message")} differ`;

/**
 * The thread that most channels begin or end at, if there is one.
 * @param {Channel[]} channels
 * @param {number[]} threads
 */
function hubOf(channels, threads) {
  const isHub = (/** @type {number} */ thread) =>
    channels.filter(({ from, to }) => from === thread || to === thread).length > channels.length / 2;
  return threads.length >= LEAST_FOR_HUB ? threads.find(isHub) : undefined;
}

/** @param {number} share of a channel's messages that differ */
function colourOf(share) {
  const { card, faint, alert } = theme();
  return share > 0 ? mix(card, alert, 0.35 + 0.65 * share) : mix(card, faint, 0.55);
}

/** @param {number} share of the messages of the busiest channel */
const widthOf = (share) => 0.7 + 1.8 * share;

/**
 * @param {Point} from
 * @param {Point} to
 * @param {string} colour
 * @param {number} width
 */
function curvedArrow(from, to, colour, width) {
  const stroke = { fill: "none", stroke: colour, "stroke-width": width };
  if (from === to) return [svg("circle", { cx: from.x * 0.95, cy: from.y * 0.95 + 8, r: 11, ...stroke })];
  const [dx, dy] = [to.x - from.x, to.y - from.y];
  const bend = { x: from.x + dx / 2 + BEND * dy, y: from.y + dy / 2 - BEND * dx };
  const along = (/** @type {"x" | "y"} */ axis) =>
    (1 - HEAD_AT) ** 2 * from[axis] + 2 * HEAD_AT * (1 - HEAD_AT) * bend[axis] + HEAD_AT ** 2 * to[axis];
  const transform = `translate(${along("x")},${along("y")}) rotate(${(180 / Math.PI) * Math.atan2(dy, dx)})`;
  return [
    svg("path", { d: `M${from.x},${from.y}Q${bend.x},${bend.y} ${to.x},${to.y}`, ...stroke }),
    svg("path", { class: "head", d: "M6,0l-11,-4.5v9z", fill: colour, transform }),
  ];
}

/**
 * @param {string} text
 * @param {Point} point on the ring
 * @param {boolean} isLevel
 */
function ringLabel(text, { x, y }, isLevel) {
  const look = { fill: theme().ink, dy: 4.5 };
  const radius = Math.hypot(x, y);
  if (isLevel) {
    const outwards = 1 + 21 / radius;
    return svg("text", { x: x * outwards, y: y * outwards, "text-anchor": "middle", ...look }, text);
  }
  // On the left, a label is turned over so that it is not upside down.
  const side = x < 0 ? -1 : 1;
  const transform = `rotate(${(180 / Math.PI) * Math.atan2(side * y, side * x)})`;
  return svg("text", { x: side * (radius + 10), transform, "text-anchor": x < 0 ? "end" : "start", ...look }, text);
}

/** @param {string} text */
function hubLabel(text) {
  const { card, accent } = theme();
  const width = Math.max(30, 14 + LETTER_WIDTH * text.length);
  return svg(
    "g",
    {},
    svg("rect", { x: -width / 2, y: -15, width, height: 30, rx: 15, fill: accent }),
    svg("text", { y: 4.5, "text-anchor": "middle", fill: card, "font-weight": 600 }, text),
  );
}

/**
 * @param {number} busiest how many messages the widest arrow has
 * @returns {import("ranklens/key.js").Entry[]}
 */
const keyEntries = (busiest) => [
  [levelArrow({ colour: colourOf(1) }), "all messages differ"],
  [levelArrow({ colour: colourOf(0.1) }), "a few differ"],
  [levelArrow({ colour: colourOf(0) }), "none differs"],
  [levelArrow({ colour: theme().ink }), "from sender to receiver"],
  [levelArrow({ colour: theme().ink, width: widthOf(1) }), `the widest has ${counted(busiest, "message")}`],
];

/**
 * @param {Channel[]} channels the most important first
 * @param {string[]} names of all threads
 * @param {{centre: number | undefined, choose: (thread: number) => void}} choice
 */
export function ringGraph(channels, names, { centre, choose }) {
  const threads = [...new Set(channels.flatMap(({ from, to }) => [from, to]))].sort((a, b) => a - b);
  const hub = centre ?? hubOf(channels, threads);
  const ring = threads.filter((thread) => thread !== hub);
  const labelOf = (/** @type {number} */ thread) => shorten(briefName(names[thread]), LONGEST_LABEL);
  const letters = Math.max(...threads.map((thread) => labelOf(thread).length));
  const margin = 24 + LETTER_WIDTH * Math.max(2, letters);
  const height = Math.min(WIDTH, HEIGHT.least + HEIGHT.perNode * ring.length);
  const radius = Math.max(height / 2 - margin, (ring.length * PER_NODE) / (2 * Math.PI));

  /** @type {Point[]} */
  const points = [];
  if (hub !== undefined) points[hub] = { x: 0, y: 0 };
  ring.forEach((thread, place) => {
    const angle = (2 * Math.PI * place) / ring.length;
    points[thread] = { x: radius * Math.sin(angle), y: -radius * Math.cos(angle) };
  });

  const busiest = Math.max(...channels.map(({ messages }) => messages));
  const arrows = channels.map((channel) => {
    const [colour, width] = [colourOf(channel.differing / channel.messages), widthOf(channel.messages / busiest)];
    const arrow = curvedArrow(points[channel.from], points[channel.to], colour, width);
    return svg("g", { class: "channel" }, svg("title", {}, describeChannel(channel, names)), ...arrow);
  });
  const stress = (/** @type {number | null} */ thread) =>
    channels.forEach(({ from, to }, index) =>
      arrows[index].classList.toggle("dimmed", thread !== null && from !== thread && to !== thread),
    );

  const isLevel = ring.length <= LEVEL_LABELS.nodes && letters <= LEVEL_LABELS.letters;
  const nodes = threads.map((thread) => {
    const point = points[thread];
    const dot = svg("circle", { cx: point.x, cy: point.y, r: 5.5, fill: theme().accent });
    const shapes = thread === hub ? [hubLabel(labelOf(thread))] : [dot, ringLabel(labelOf(thread), point, isLevel)];
    const listeners = {
      click: () => choose(thread),
      pointerenter: () => stress(thread),
      pointerleave: () => stress(null),
    };
    return svg("g", { class: "thread", ...listeners }, svg("title", {}, names[thread]), ...shapes);
  });

  const { drawing, buttons } = zoomable({ width: WIDTH, height }, 2 * (radius + margin), [
    ...arrows.toReversed(),
    ...nodes,
  ]);
  const legend = key(keyEntries(busiest), height - 10, WIDTH);
  return { drawing: picture(WIDTH, legend.bottom, drawing, legend.drawing), buttons };
}
