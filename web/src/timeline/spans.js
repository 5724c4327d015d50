// Reads the calls of a lane out of its tiles.

/** @typedef {import("ranklens/timeline/tiles.js").Piece} Piece */
/** @typedef {import("ranklens/timeline/tiles.js").Tile} Tile */
/** @typedef {import("ranklens/timeline/tiles.js").Row} Row */
/**
 * A call, or a run of equal samples. `from` and `to` are the part of it that is meant.
 * @typedef {object} Span
 * @property {string} name
 * @property {number} start
 * @property {number} end
 * @property {number} from
 * @property {number} to
 * @property {number} depth
 * @property {"call" | "sample" | "brief"} kind a brief one only says that there is such a call somewhere in it
 * @property {[string | undefined, number]} [place] a file and a line
 */

/**
 * The first index for which a rising condition holds.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => boolean} holds
 */
export function firstWhere(items, holds) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (holds(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

/**
 * The parts of some spans that others leave free. Both are in order of time.
 * @param {Span[]} spans
 * @param {Span[]} holes
 */
function subtract(spans, holes) {
  if (holes.length === 0) return spans;
  return spans.flatMap((span) => {
    const parts = [];
    let from = span.from;
    for (let at = firstWhere(holes, (hole) => hole.to > span.from); holes[at]?.from < span.to; at++) {
      if (holes[at].from > from) parts.push({ ...span, from, to: holes[at].from });
      from = Math.max(from, holes[at].to);
    }
    return from < span.to || span.from === span.to ? [...parts, { ...span, from }] : parts;
  });
}

/**
 * @param {Tile} tile
 * @param {Row} row
 * @param {{from: number, to: number, depth: number}} part
 */
function callsOf({ names }, { spans, places }, { from, to, depth }) {
  /** @type {Span[]} */
  const calls = [];
  for (let at = firstWhere(spans, ([, end]) => end >= from); spans[at]?.[0] <= to; at++) {
    const [start, end, name] = spans[at];
    const shown = { from: Math.max(start, from), to: Math.min(end, to) };
    /** @type {Span["place"]} */
    const place = places && [names[places[at][0]], places[at][1]];
    calls.push({ name: names[name], start, end, ...shown, depth, kind: "call", place });
  }
  return calls;
}

/**
 * @param {Tile} tile
 * @param {Row} row
 * @param {{from: number, to: number, depth: number}} part
 */
function samplesOf(tile, { samples }, { from, to, depth }) {
  const width = (tile.to - tile.from) / samples.length;
  const column = (/** @type {number} */ time) =>
    Math.max(0, Math.min(samples.length - 1, Math.floor((time - tile.from) / width)));
  /** @type {Span[]} */
  const runs = [];
  const last = samples.length > 0 ? column(to) : -1;
  for (let first = column(from), next = first + 1; first <= last; next++) {
    const code = samples[first];
    if (next <= last && samples[next] === code) continue;
    const start = Math.max(from, tile.from + first * width);
    const end = Math.min(to, tile.from + next * width);
    const kind = code > 0 ? "sample" : "brief";
    if (code) runs.push({ name: tile.names[Math.abs(code)], start, end, from: start, to: end, depth, kind });
    first = next;
  }
  return runs;
}

/**
 * One row between two times, in order of time. A call that crosses pieces comes once.
 * @param {Piece[]} pieces
 * @param {number} inBlock
 * @param {number} depth
 * @param {number} from
 * @param {number} to
 */
export function spansOf(pieces, inBlock, depth, from, to) {
  /** @type {Span[]} */
  const all = [];
  for (const piece of pieces.filter((piece) => piece.from <= to && piece.to > from)) {
    const row = piece.tile.lanes[inBlock].rows[depth];
    const part = { from: Math.max(from, piece.from), to: Math.min(to, piece.to), depth };
    const isOwn = (/** @type {Span} */ call) => call.start < piece.to;
    const calls = callsOf(piece.tile, row, part).filter(isOwn);
    const samples = subtract(samplesOf(piece.tile, row, part), calls);
    const spans = samples.length > 0 ? [...calls, ...samples].sort((a, b) => a.from - b.from) : calls;
    const last = all.at(-1);
    const goesOn = last?.kind === "call" && spans[0]?.start === last.start && spans[0].end === last.end;
    if (goesOn) last.to = spans[0].to;
    all.push(...spans.slice(goesOn ? 1 : 0));
  }
  return all;
}

/**
 * All rows of a lane, the outermost first.
 * @param {Piece[]} pieces
 * @param {import("ranklens/timeline/lanes.js").Lane} lane
 * @param {number} from
 * @param {number} to
 */
export function rowsOf(pieces, { kind, rows, inBlock }, from, to) {
  const length = kind === "Container" || kind === "Variable" ? 0 : rows;
  return Array.from({ length }, (_, depth) => spansOf(pieces, inBlock, depth, from, to));
}

/** @param {Span} span */
export const isCall = (span) => span.kind === "call";

/** @param {Span} span */
export const takesTime = (span) => span.kind !== "brief";

/**
 * At each time, the deepest span. Brief ones stay as they are.
 * @param {Span[][]} rows
 */
export const innermost = (rows) =>
  rows.flatMap((row, depth) => subtract(row, (rows[depth + 1] ?? []).filter(takesTime)));

/**
 * The innermost spans that may hold one end of a link: several, where calls take no time. In a dense row, any call
 * near that time may.
 * @param {Piece[]} pieces
 * @param {import("ranklens/timeline/lanes.js").Lane} lane
 * @param {number} time
 * @param {boolean} isArrival it belongs to the call that it ends, not to the one that it starts
 */
export function holdersOf(pieces, lane, time, isArrival) {
  /** @param {Span} span */
  const holds = ({ start, end, kind }) => kind !== "call" || start === end || time !== (isArrival ? start : end);
  /** @type {Span[]} */
  let holders = [];
  for (let depth = 0; depth < lane.rows; depth++) {
    const touching = spansOf(pieces, lane.inBlock, depth, time, time);
    if (touching.length === 0) break;
    if (touching.some(holds) || depth === 0) holders = touching.some(holds) ? touching.filter(holds) : touching;
  }
  return holders;
}
