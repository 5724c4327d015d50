// One thread's calls in two runs, side by side. Time runs down, and each peer has a column.
import { svg } from "ranklens/dom.js";
import { key, levelArrow, patch } from "ranklens/key.js";
import { picture } from "ranklens/figure.js";
import { counted, shorten } from "ranklens/format.js";
import { theme } from "ranklens/palette.js";

/**
 * @typedef {object} Row
 * @property {string} call
 * @property {string | null} position
 * @property {string} deed
 * @property {[number, string] | null} peer a number that is the same in both runs, and the name
 * @property {boolean} is_send
 * @property {boolean} is_pending
 * @property {boolean} differs
 * @property {boolean} is_focus
 * @property {boolean} is_blamed
 * @property {boolean} is_absent
 * @property {number} left_out
 */
/** @typedef {{run: number, sides: Row[][], thread: string}} Excerpt */
/** @typedef {{heading: string, rows: Row[], slots: number[], source: string | null}} Half */
/** @typedef {{thread: string, peers: [number, string][], bottom: number}} Frame what both halves share */

const HALF_WIDTH = 660;
const TOP = 74;
const STEP = 32;
/** Where the thread's own line is, and the last peer's. */
const [OWN_X, LAST_X] = [190, 615];
/** With more peers, their columns have room for a number only. */
const NAMED_PEERS = 6;
const SMALL = { "font-size": 11 };
const CODE = { "font-family": "ui-monospace, monospace", "font-size": 12 };
const CODE_LETTERS = 88;

/**
 * The height of each row, in steps. A gap takes a step of its own, and the rows to compare face each other.
 * @param {Row[][]} sides
 */
function slotsOf(sides) {
  const packed = sides.map((rows) => {
    let slot = -1;
    return rows.map((row) => (slot += row.left_out ? 2 : 1));
  });
  const areBothBlamed = sides.every((rows) => rows.some((row) => row.is_blamed));
  const facing = sides.map(
    (rows, side) => packed[side][rows.findIndex((row) => (areBothBlamed ? row.is_blamed : row.is_focus))],
  );
  const level = Math.max(...facing.map((slot) => slot ?? 0));
  return packed.map((slots, side) => slots.map((slot) => slot + level - (facing[side] ?? level)));
}

/**
 * @param {Frame} frame
 * @param {number} peer
 */
function columnOf({ peers }, peer) {
  const place = 1 + peers.findIndex(([label]) => label === peer);
  return OWN_X + ((LAST_X - OWN_X) * place) / peers.length;
}

/** @param {Frame} frame */
function lifelines(frame) {
  const { ink, faint, line } = theme();
  /** @type {(x: number, name: string, label: string, isOwn: boolean) => Node} */
  const lifeline = (x, name, label, isOwn) =>
    svg(
      "g",
      {},
      svg("title", {}, name),
      svg("text", { x, y: 44, "text-anchor": isOwn ? "end" : "middle", fill: isOwn ? ink : faint }, label),
      svg("line", { x1: x, x2: x, y1: 52, y2: frame.bottom, stroke: isOwn ? ink : line }),
    );
  const labelOf = (/** @type {string} */ name) =>
    frame.peers.length > NAMED_PEERS ? shorten(briefName(name), 5) : shorten(name.replace(", thread ", "."), 10);
  const others = frame.peers.map(([peer, name]) => lifeline(columnOf(frame, peer), name, labelOf(name), false));
  return [lifeline(OWN_X, frame.thread, shorten(frame.thread, 18), true), ...others];
}

/**
 * Such as `3` for rank 3, and `3.1` for its thread 1.
 * @param {string} name
 */
export const briefName = (name) => name.replace(/^rank (?=\d)/, "").replace(", thread ", ".");

/**
 * @param {Row} row
 * @param {number} y
 * @param {Frame} frame
 */
function drawRow(row, y, frame) {
  const { ink, faint, alert } = theme();
  const colour = row.differs || row.is_absent ? alert : faint;
  const beside = { x: OWN_X + 12, fill: colour, ...SMALL };
  if (row.is_absent) {
    return svg("text", { ...beside, y: y + 4, class: "absent" }, "Here only the other run has the site’s call.");
  }
  const left = { x: OWN_X - 12, "text-anchor": "end" };
  const name = { fill: row.differs ? alert : ink, "font-weight": row.is_blamed ? 700 : null };
  const peerX = row.peer && columnOf(frame, row.peer[0]);
  const [from, to] = row.is_send ? [OWN_X, peerX ?? 0] : [peerX ?? 0, OWN_X + 4];
  return svg(
    "g",
    { class: [row.differs && "differs", row.is_blamed && "blamed"].filter(Boolean).join(" ") || null },
    svg("title", {}, [row.call, row.position, row.deed].filter(Boolean).join("\n")),
    svg("text", { ...left, y: y + (row.position ? -1 : 4), ...name }, shorten(row.call, 22)),
    row.position && svg("text", { ...left, y: y + 11, fill: faint, ...SMALL }, shorten(row.position, 27)),
    peerX !== null && levelArrow({ from, to, y, colour, width: row.differs ? 2.2 : 1.2, isDashed: row.is_pending }),
    svg("circle", { cx: OWN_X, cy: y, r: 3.5, fill: colour }),
    row.deed !== `called ${row.call}` && svg("text", { ...beside, y: y + (row.peer ? -6 : 4) }, shorten(row.deed, 76)),
  );
}

/**
 * What lies behind a row: its mark, and a word on the rows left out before it.
 * @param {Row} row
 * @param {number} y
 */
function backdrop(row, y) {
  const { faint, wash, accent } = theme();
  const band = { x: 4, y: y - 17, width: HALF_WIDTH - 20, height: STEP, rx: 5, fill: wash };
  const gap = { x: OWN_X + 12, y: y - STEP + 4, fill: faint, "font-style": "italic" };
  return [
    (row.is_blamed || row.is_focus) && svg("rect", { ...band, stroke: row.is_blamed ? accent : null }),
    row.left_out > 0 && svg("text", gap, `⋮ ${counted(row.left_out, "row")} left out`),
  ];
}

/**
 * @param {Half} half
 * @param {Frame} frame
 */
function drawHalf({ heading, rows, slots, source }, frame) {
  const { ink, faint } = theme();
  const title = svg("text", { x: 8, y: 18, fill: ink, "font-weight": 600 }, heading);
  if (rows.length === 0) {
    return [title, svg("text", { x: 8, y: 44, fill: faint }, `This run has no calls of ${frame.thread}.`)];
  }
  const yOf = (/** @type {number} */ index) => TOP + STEP * slots[index];
  const blamed = rows.find((row) => row.is_blamed);
  const line = blamed && source && `${blamed.position}: ${source.trim()}`;
  const shown = line && (line.length > CODE_LETTERS ? `${line.slice(0, CODE_LETTERS - 1)}…` : line);
  return [
    title,
    ...rows.flatMap((row, index) => backdrop(row, yOf(index))),
    ...lifelines(frame),
    ...rows.map((row, index) => drawRow(row, yOf(index), frame)),
    shown && svg("text", { class: "source", x: 8, y: frame.bottom + 20, fill: ink, ...CODE }, shown),
  ];
}

/**
 * @param {Row[]} rows of both runs
 * @returns {import("ranklens/key.js").Entry[]}
 */
function keyEntries(rows) {
  const { faint, alert, wash, accent } = theme();
  /** @type {[boolean, Node, string][]} */
  const entries = [
    [rows.some((row) => row.is_blamed), patch({ fill: wash, stroke: accent }), "the site’s call"],
    [rows.some((row) => row.is_focus && !row.is_blamed), patch({ fill: wash }), "where its difference shows"],
    [true, levelArrow({ colour: alert, width: 2.2 }), "differs"],
    [true, levelArrow({ colour: faint }), "no difference found"],
    [rows.some((row) => row.is_pending), levelArrow({ colour: faint, isDashed: true }), "completed by a later call"],
  ];
  return entries.flatMap(([isUsed, symbol, meaning]) => (isUsed ? [[symbol, meaning]] : []));
}

/**
 * @param {Excerpt} excerpt
 * @param {string[]} names of all runs
 * @param {(string | null)[]} sources for each side, the text of the blamed line
 */
export function sideBySide({ run, sides, thread }, names, sources) {
  const slots = slotsOf(sides);
  const peers = [...new Map(sides.flat().flatMap((row) => (row.peer ? [row.peer] : [])))].sort(([a], [b]) => a - b);
  const frame = { thread, peers, bottom: TOP + STEP * (Math.max(0, ...slots.flat()) + 0.5) };
  const halves = [0, run].map((index, side) => {
    const heading = `Run ${index + 1}: ${shorten(names[index], 70)}`;
    const half = drawHalf({ heading, rows: sides[side], slots: slots[side], source: sources[side] }, frame);
    return svg("g", { class: "side", transform: `translate(${side * HALF_WIDTH})` }, ...half);
  });
  const below = frame.bottom + (sources.some(Boolean) ? 26 : 0);
  const { drawing, bottom } = key(keyEntries(sides.flat()), below, 2 * HALF_WIDTH);
  return picture(2 * HALF_WIDTH, bottom, ...halves, drawing);
}
