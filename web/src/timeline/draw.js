// Draws the visible part of the timeline, and notes what lies where for the pointer.
import { duration, shorten, size, unitOf } from "ranklens/format.js";
import { inkOn, mix, theme } from "ranklens/palette.js";
import { spansOf } from "ranklens/timeline/tiles.js";

export const LABELS = 180;
export const AXIS = 24;
const LETTER = 6.6;

/** @typedef {import("ranklens/timeline/layout.js").Placed} Placed */
/** @typedef {import("ranklens/timeline/tiles.js").Piece} Piece */
/** @typedef {{x: number, y: number, width: number, height: number, text: () => string, anomaly?: string, container?: number}} Spot */
/**
 * @typedef {object} Scene
 * @property {number} from
 * @property {number} to
 * @property {number} width
 * @property {number} height
 * @property {number} scroll
 * @property {number} rowHeight
 * @property {ReturnType<typeof import("ranklens/timeline/layout.js").place>} layout
 * @property {[string, number | null][]} containers
 * @property {Set<number>} folded
 * @property {(block: number) => Piece[]} pieces
 * @property {(name: string) => string} colourOf
 * @property {string} search in lower case
 * @property {string} anomaly
 * @property {boolean} showsLinks
 * @property {[number, number, number][]} criticalPath container, start and end
 * @property {[number, number] | null} range
 */

export class Drawing {
  /** @type {Spot[]} */
  spots = [];
  /** The pixels of each name. @type {Map<string, number>} */
  names = new Map();
  hidesLinks = false;
  isCoarse = false;
  colours = theme();

  /**
   * @param {import("ranklens/timeline/pen.js").Pen} pen
   * @param {Scene} scene
   */
  constructor(pen, scene) {
    this.pen = pen;
    this.scene = scene;
    const { width, height, scroll, layout, range } = scene;
    const lanes = layout.placed.filter((lane) => lane.top + lane.height > scroll && lane.top < scroll + height - AXIS);
    const parts = lanes.flatMap((lane) =>
      scene.pieces(lane.block).map((piece) => ({ lane, piece, tile: piece.tile.lanes[lane.inBlock] })),
    );
    pen.rectangle(0, 0, width, height, this.colours.card);
    const ticks = this.#ticks();
    for (const [x] of ticks) pen.rectangle(x, AXIS, 1, height, this.colours.line);
    for (const { lane, piece, tile } of parts) {
      tile.rows.forEach((row, depth) => this.#row(lane, piece, row, depth));
      this.#steps(lane, piece, tile.steps);
    }
    this.isCoarse = parts.some(({ piece }) => piece.isCoarse);
    this.hidesLinks = scene.showsLinks && parts.some(({ tile }) => tile.hides_links);
    if (scene.showsLinks && !this.hidesLinks) this.#links(parts.flatMap(({ tile }) => tile.links));
    for (const { lane, piece, tile } of parts) this.#marks(lane, piece, tile.marks);
    this.#criticalPath();
    if (range)
      pen.rectangle(this.x(range[0]), AXIS, this.x(range[1]) - this.x(range[0]), height, `${this.colours.accent}44`);
    this.#labels(lanes);
    pen.rectangle(0, 0, width, AXIS, this.colours.card);
    pen.rectangle(0, AXIS - 1, width, 1, this.colours.line);
    for (const [x, text] of ticks) {
      pen.rectangle(x, AXIS - 7, 1, 7, this.colours.faint);
      if (x + LETTER * text.length < width) pen.text(text, x + 4, AXIS / 2, this.colours.faint);
    }
  }

  /** @param {number} time */
  #exactX(time) {
    const { from, to, width } = this.scene;
    return LABELS + ((time - from) / (to - from)) * (width - LABELS);
  }

  /** @param {number} time */
  x(time) {
    return Math.max(LABELS, Math.min(this.scene.width, this.#exactX(time)));
  }

  /** @param {number} top */
  y(top) {
    return AXIS + top - this.scene.scroll;
  }

  /** @returns {[number, string][]} */
  #ticks() {
    const { from, to, width } = this.scene;
    const rough = ((to - from) * 120) / (width - LABELS);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    const [unit, name] = unitOf(Math.max(Math.abs(from), Math.abs(to)));
    const decimals = Math.max(0, Math.min(15, -Math.floor(Math.log10(step / unit) + 1e-9)));
    const times = Array.from(
      { length: Math.ceil((to - from) / step) },
      (_, at) => (Math.ceil(from / step) + at) * step,
    );
    return times
      .filter((time) => time < to)
      .map((time) => [Math.round(this.x(time)), `${(time / unit).toFixed(decimals)} ${name}`]);
  }

  /**
   * @param {Placed} lane
   * @param {Piece} piece
   * @param {import("ranklens/timeline/tiles.js").Row} row
   * @param {number} depth
   */
  #row(lane, piece, row, depth) {
    const { from, to, rowHeight, search, colourOf } = this.scene;
    const y = this.y(lane.top + (lane.height - lane.rows * rowHeight) / 2 + depth * rowHeight);
    const [height, isEvent] = [rowHeight - (rowHeight >= 6 ? 1 : 0), lane.kind === "Event"];
    for (const { start, end, name, isSampled } of spansOf(
      { ...piece, from: Math.max(from, piece.from), to: Math.min(to, piece.to) },
      row,
    )) {
      const [x, right] = (isSampled ? [Math.max(start, piece.from), Math.min(end, piece.to)] : [start, end]).map(
        (time) => Math.round(this.x(time)),
      );
      const isFound = search !== "" && name.toLowerCase().includes(search);
      const colour = search && !isFound ? mix(colourOf(name), this.colours.card, 0.85) : colourOf(name);
      // A call of no length gets a pixel only where that hides nothing, or when it is looked for.
      const width = Math.max(right - x, isEvent ? 2 : isFound || end > start ? 1 : 0.3);
      this.pen.rectangle(x, y, width - (width > 6 && !isSampled ? 0.5 : 0), height, colour);
      this.names.set(name, (this.names.get(name) ?? 0) + width);
      if (width > 10 + LETTER * Math.min(12, name.length) && height >= 11 && !isSampled)
        this.pen.text(shorten(name, Math.floor((width - 10) / LETTER)), x + 4, y + height / 2, inkOn(colour));
      const when = () =>
        isSampled
          ? "sampled; zoom in for single calls"
          : isEvent
            ? `at ${start}`
            : `${duration(end - start)}, from ${Number(start.toPrecision(12))}`;
      this.spots.push({ x, y, width, height, text: () => `${name}\n${when()}\n${lane.name}` });
    }
  }

  /**
   * @param {Placed} lane
   * @param {Piece} piece
   * @param {[number, number, number, number][]} steps
   */
  #steps(lane, piece, steps) {
    const [least, most] = [Math.min(0, lane.range?.[0] ?? 0), Math.max(0, lane.range?.[1] ?? 0)];
    const y = (/** @type {number} */ value) =>
      this.y(lane.top + lane.height - 2 - ((value - least) / (most - least || 1)) * (lane.height - 4));
    const pale = mix(this.colours.accent, this.colours.card, 0.7);
    for (const [start, end, low, high] of steps.filter(
      ([start, end]) => end >= Math.max(piece.from, this.scene.from) && start <= Math.min(piece.to, this.scene.to),
    )) {
      const x = Math.round(this.x(start));
      const width = Math.max(1, Math.round(this.x(end)) - x);
      this.pen.rectangle(x, Math.min(y(0), y(low)), width, Math.abs(y(0) - y(low)), pale);
      this.pen.rectangle(x, y(high) - 0.5, width, y(low) - y(high) + 1, this.colours.accent);
      const text = () => `${lane.type}: ${low === high ? low : `${low} to ${high}`}\n${lane.name}`;
      this.spots.push({ x, y: this.y(lane.top), width, height: lane.height, text });
    }
  }

  /** @param {import("ranklens/timeline/tiles.js").LaneTile["links"]} all */
  #links(all) {
    const { from, to, layout, containers } = this.scene;
    const links = [
      ...new Map(all.filter(([start, end]) => end >= from && start <= to).map((link) => [`${link}`, link])).values(),
    ];
    this.hidesLinks = links.length > 600;
    if (this.hidesLinks) return;
    for (const [start, end, sender, receiver, bytes] of links) {
      const [x0, y0, x1, y1] = [
        this.#exactX(start),
        this.y(layout.middleOf(sender)),
        this.#exactX(end),
        this.y(layout.middleOf(receiver)),
      ];
      const barb = (/** @type {number} */ turn) =>
        ((angle) => `${x1 - 7 * Math.cos(angle)},${y1 - 7 * Math.sin(angle)}`)(Math.atan2(y1 - y0, x1 - x0) + turn);
      this.pen.path(`M${x0},${y0}L${x1},${y1}`, `${this.colours.ink}b0`, 0.8);
      this.pen.path(`M${x1},${y1}L${barb(0.38)}L${barb(-0.38)}z`, this.colours.ink);
      const text = () =>
        `${containers[sender][0]} → ${containers[receiver][0]}\n${duration(end - start)} under way ${size(bytes)}`;
      this.spots.push(
        ...[
          [x0, y0],
          [x1, y1],
        ].map(([x, y]) => ({ x: x - 4, y: y - 4, width: 8, height: 8, text })),
      );
    }
  }

  /**
   * @param {Placed} lane
   * @param {Piece} piece
   * @param {[number, number, number, number][]} marks
   */
  #marks(lane, piece, marks) {
    const { alert, card } = this.colours;
    for (const [start, end, name, number] of marks.filter(
      ([start, end]) => end >= this.scene.from && start <= this.scene.to,
    )) {
      const [x, y, anomaly] = [this.x(start), this.y(lane.top), `A${number}`];
      const width = Math.max(2, this.x(end) - x);
      if (lane.kind === "Container") this.pen.rectangle(x, y + 2, width, Math.max(1, lane.height - 4), `${alert}66`);
      if (anomaly === this.scene.anomaly)
        this.pen.path(`M${x},${y + 1}h${width}v${lane.height - 2}h${-width}z`, alert, 3);
      this.pen.rectangle(x, y, width, Math.min(3, lane.height), alert);
      if (lane.height >= 8) {
        this.pen.path(`M${x - 4.5},${y}h9l-4.5,8z`, card, 1.5);
        this.pen.path(`M${x - 4.5},${y}h9l-4.5,8z`, alert);
      }
      const text = () =>
        `Anomaly ${anomaly}: ${piece.tile.names[name]}\n${duration(end - start)}; click to see it in full`;
      this.spots.push({
        x: x - 4,
        y,
        width: width + 8,
        height: lane.kind === "Container" ? lane.height : 8,
        text,
        anomaly,
      });
    }
  }

  #criticalPath() {
    const { from, to, layout, criticalPath } = this.scene;
    const points = criticalPath
      .filter(([, start, end]) => end >= from && start <= to)
      .flatMap(([container, ...times]) => times.map((time) => `${this.x(time)},${this.y(layout.middleOf(container))}`));
    if (points.length === 0) return;
    this.pen.path(`M${points.join("L")}`, this.colours.card, 5);
    this.pen.path(`M${points.join("L")}`, this.colours.ink, 2.5);
  }

  /** @param {Placed[]} lanes */
  #labels(lanes) {
    const { card, ink, faint, line } = this.colours;
    this.pen.rectangle(0, 0, LABELS, this.scene.height, card);
    this.pen.rectangle(LABELS - 1, 0, 1, this.scene.height, line);
    let free = -Infinity;
    for (const lane of lanes) {
      const [x, y] = [8 + 10 * Math.min(lane.indent, 8), this.y(lane.top)];
      const canFold = lane.isFirst && lane.hasChildren;
      const text = () =>
        `${lane.name}\n${lane.type}${lane.is_cut ? `\nonly the outer ${lane.rows} levels are drawn` : ""}`;
      this.spots.push({
        x: 0,
        y,
        width: LABELS,
        height: lane.height,
        text,
        container: canFold ? lane.container : undefined,
      });
      if (y < free) continue;
      free = y + 13;
      const [fold, room] = [
        canFold ? (this.scene.folded.has(lane.container) ? "▸ " : "▾ ") : "",
        Math.floor((LABELS - x - 16) / LETTER),
      ];
      const middle = y + Math.min(lane.height / 2, 14);
      if (lane.isFirst) this.pen.text(fold + shorten(lane.name, room), x, middle, ink);
      else this.pen.text(shorten(lane.type, room), x + 10, middle, faint);
      if (lane.isFirst && lane.kind === "Variable" && lane.height >= 32)
        this.pen.text(shorten(lane.type, room), x + 10, middle + 13, faint);
    }
  }
}
