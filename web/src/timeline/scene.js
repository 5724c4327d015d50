// What is looked at, and where a time or a lane is on the screen.
import { Layout } from "ranklens/timeline/layout.js";

export const LABELS = 220;
export const AXIS = 24;
/** Lanes that are thinner than this do with half as many columns. */
const THIN = 3;

/** @typedef {import("ranklens/timeline/layout.js").Band} Band */
/** @typedef {import("ranklens/timeline/layout.js").Strip} Strip */
/** @typedef {import("ranklens/timeline/tiles.js").Piece} Piece */
/**
 * A stretch of a container's time. If it is known as a state, it has its depth and the type of its lane.
 * @typedef {{container: number, start: number, end: number, name?: string, depth?: number, type?: string}} Extent
 */
/** @typedef {Extent & {about?: string}} Stretch `about` says why a link has led to it */

export class Scene {
  width = 0;
  height = 0;
  scroll = 0;
  /** Tells the names that are looked for, if any are. @type {((name: string) => boolean) | null} */
  isSought = null;
  anomaly = "";
  showsLinks = true;
  showsCriticalPath = false;
  /** @type {[number, number] | null} */
  range = null;
  /** The containers that a link has led to. Their names stand out. @type {Set<number>} */
  goals = new Set();
  /** How unlike the others each container is, once lanes share lines of pixels. @type {number[] | null} */
  oddness = null;
  /** @type {Stretch | null} */
  marked = null;
  /** @type {import("ranklens/timeline/tiles.js").Link[]} */
  markedLinks = [];
  /** @type {Map<number, Piece[]>} */
  #pieces = new Map();

  /**
   * @param {import("ranklens/timeline/lanes.js").Container[]} containers
   * @param {import("ranklens/timeline/layout.js").Arrangement} arrangement
   * @param {Record<"states" | "critical", import("ranklens/timeline/tiles.js").Tiles>} tiles
   * @param {(name: string) => string} colourOf
   */
  constructor(containers, arrangement, tiles, colourOf) {
    this.containers = containers;
    this.arrangement = arrangement;
    this.tiles = tiles;
    this.colourOf = colourOf;
    this.run = tiles.states.run;
    this.from = this.run.start;
    this.to = this.run.end > this.run.start ? this.run.end : this.run.start + 1;
    this.layout = new Layout(containers, arrangement, Infinity);
  }

  beginPicture() {
    this.#pieces.clear();
    Object.values(this.tiles).forEach((tiles) => tiles.beginPicture());
  }

  /** @param {number} block */
  pieces(block) {
    const { height, bands, rowHeight } = this.layout;
    const isThin = (this.arrangement.fits ? height / bands.length : rowHeight) < THIN;
    const pixels = (this.width - LABELS) / (isThin ? 2 : 1);
    const pieces = this.#pieces.get(block) ?? this.tiles.states.cover(block, this.from, this.to, pixels);
    this.#pieces.set(block, pieces);
    return pieces;
  }

  criticalPieces() {
    return this.tiles.critical.cover(0, this.from, this.to, this.width - LABELS);
  }

  get timePerPixel() {
    return (this.to - this.from) / (this.width - LABELS);
  }

  /**
   * It may lie off the screen.
   * @param {number} time
   */
  exactX(time) {
    return LABELS + (time - this.from) / this.timePerPixel;
  }

  /** @param {number} time */
  x(time) {
    return Math.max(LABELS, Math.min(this.width, this.exactX(time)));
  }

  /** @param {number} x */
  timeAt(x) {
    return this.from + (x - LABELS) * this.timePerPixel;
  }

  /** @param {Band} band */
  isFixed(band) {
    return band.isPinned && this.layout.fixed > 0;
  }

  /** @param {Band} band */
  y(band) {
    return AXIS + band.top - (this.isFixed(band) ? 0 : this.scroll);
  }

  /** @param {Band} band */
  isInSight(band) {
    const y = this.y(band);
    return this.isFixed(band) || (y + band.height > AXIS + this.layout.fixed && y < this.height);
  }

  /**
   * The whole pixels of a row. Strips that are thinner than a pixel share one line.
   * @param {Strip} strip
   * @param {number} [depth] all rows, if there is none
   */
  rowOf({ band, lane, offset, height, isFlat }, depth) {
    const isWhole = isFlat || depth === undefined;
    const each = isWhole ? height : height / lane.rows;
    const top = this.y(band) + offset + (isWhole ? 0 : Math.min(depth, lane.rows - 1) * each);
    if (height < 1) return { y: Math.floor(top + height / 2), height: 1 };
    return { y: Math.round(top), height: Math.round(top + each) - Math.round(top) };
  }

  /**
   * Where a stretch is, from top to bottom.
   * @param {Omit<Stretch, "start" | "end">} stretch
   */
  boxOf({ container, depth, type }) {
    const lanes = this.containers[container]?.lanes ?? [];
    const lane = lanes.find((own) => own.kind === "State" && (type === undefined || own.type === type));
    const strip = lane && this.layout.stripOf(lane);
    if (strip) return { band: strip.band, ...this.rowOf(strip, depth) };
    const band = this.layout.bandOf(container);
    return band && { band, y: this.y(band), height: band.height };
  }
}
