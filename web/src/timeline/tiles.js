// Finds the tiles for a window of time, and stands in coarser ones while they load or are lacking.
import { ask, canAsk } from "ranklens/api.js";

/** @typedef {[number, number, number]} Span start, end and name */
/** @typedef {{spans: Span[], samples: number[]}} Row */
/**
 * @typedef {object} LaneTile
 * @property {Row[]} rows
 * @property {[number, number, number, number][]} steps start, end, least and largest value
 * @property {[number, number, number, number, number | null][]} links start, end, sender, receiver and size
 * @property {boolean} hides_links
 * @property {[number, number, number, number][]} marks start, end, name and number
 */
/** @typedef {{from: number, to: number, is_exact: boolean, lanes: LaneTile[], names: Record<number, string>}} Tile */
/** @typedef {{tile: Tile, from: number, to: number, isCoarse: boolean}} Piece the part of a tile that is used */

const MOST_KEPT = 300;

export class Tiles {
  /** @type {Map<string, Tile>} */
  #loaded = new Map();
  /** @type {Set<string>} */
  #loading = new Set();

  /**
   * @param {{start: number, end: number, columns: number, deepest_level: number}} run
   * @param {(error?: Error) => void} onLoad
   */
  constructor(run, onLoad) {
    this.run = run;
    this.onLoad = onLoad;
  }

  get isLoading() {
    return this.#loading.size > 0;
  }

  /**
   * @param {number} block
   * @param {number} from
   * @param {number} to
   * @param {number} pixels
   * @returns {Piece[]}
   */
  cover(block, from, to, pixels) {
    const { start, end, columns, deepest_level: deepest } = this.run;
    const wanted = Math.round(Math.log2(((end - start) / (to - from)) * (pixels / columns)));
    const level = Math.max(0, Math.min(deepest, wanted));
    const length = (end - start) / 2 ** level;
    const [first, last] = [from, to].map((time) =>
      Math.max(0, Math.min(2 ** level - 1, Math.floor((time - start) / length || 0))),
    );
    return Array.from({ length: last - first + 1 }, (_, step) => first + step).flatMap((index) => {
      const found = this.#best(block, level, index);
      return found ? [{ ...found, from: start + index * length, to: start + (index + 1) * length }] : [];
    });
  }

  /**
   * The tile itself if it is here, or else its nearest ancestor that is. Asks for a better one.
   * @param {number} block
   * @param {number} level
   * @param {number} index
   */
  #best(block, level, index) {
    const lineage = Array.from({ length: level + 1 }, (_, up) => ({
      block,
      level: level - up,
      index: Math.floor(index / 2 ** up),
    }));
    const nearest = lineage.findIndex((place) => this.#loaded.has(JSON.stringify(place)));
    const tile = this.#loaded.get(JSON.stringify(lineage[nearest]));
    const better = tile?.is_exact
      ? undefined
      : lineage.slice(0, tile ? nearest : undefined).find((place) => canAsk("tile", place));
    if (better) this.#load(better);
    return tile && { tile, isCoarse: nearest > 0 && !tile.is_exact && !better };
  }

  /** @param {{block: number, level: number, index: number}} place */
  async #load(place) {
    const key = JSON.stringify(place);
    // A fast zoom would otherwise queue tiles that are never shown.
    if (this.#loading.has(key) || this.#loading.size >= 6) return;
    this.#loading.add(key);
    try {
      this.#loaded.set(key, await ask("tile", place));
      if (this.#loaded.size > MOST_KEPT) this.#loaded.delete(this.#loaded.keys().next().value ?? "");
      this.#loading.delete(key);
      this.onLoad();
    } catch (error) {
      this.onLoad(/** @type {Error} */ (error));
    }
  }
}

/**
 * A row's spans within a piece. Runs of equal samples become spans too.
 * @param {Piece} piece
 * @param {Row} row
 * @returns {{start: number, end: number, name: string, isSampled: boolean}[]}
 */
export function spansOf({ tile, from, to }, { spans, samples }) {
  const edge = (/** @type {number} */ column) => tile.from + ((tile.to - tile.from) * column) / samples.length;
  const all = [];
  for (let first = 0, next = 1; first < samples.length; next++) {
    if (samples[next] === samples[first]) continue;
    if (samples[first])
      all.push({ start: edge(first), end: edge(next), name: tile.names[samples[first]], isSampled: true });
    first = next;
  }
  all.push(...spans.map(([start, end, name]) => ({ start, end, name: tile.names[name], isSampled: false })));
  return all.filter((span) => span.end >= from && span.start <= to);
}
