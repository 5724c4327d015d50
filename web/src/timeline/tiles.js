// Finds the tiles for a window of time, and stands in coarser ones while they load or are lacking.
import { RETRY_AFTER, ask, canAsk, reportNotes, sleep } from "ranklens/api.js";

/**
 * @typedef {object} Row
 * @property {[number, number, number][]} spans start, end and name
 * @property {number[]} samples the name in each column; negative for a brief call beside a gap
 * @property {[number, number][]} [places] the file and the line of each span
 */
/**
 * @typedef {[
 *   start: number, end: number, sender: number, receiver: number, bytes: number | null, tag: number | null,
 *   number: number, kind: "message" | "one_sided" | "flow",
 * ]} Link
 */
/**
 * @typedef {object} LaneTile
 * @property {Row[]} rows
 * @property {[number, number, number, number][]} steps start, end, least and largest value
 * @property {Link[]} links
 * @property {[number, number][]} [link_calls] the names of the calls at the ends of each link, or 0
 * @property {[boolean, number, number, number, Link][]} bundles whether of sends, count, first and last time, and one
 * @property {[number, number, number, number][]} marks start, end, name and number
 * @property {boolean} lacks_links some that pass through the window are not given at all
 * @property {boolean} hides_marks
 */
/** @typedef {{from: number, to: number, is_exact: boolean, lanes: LaneTile[], names: Record<number, string>}} Tile */
/** @typedef {{tile: Tile, from: number, to: number, isCoarse: boolean}} Piece the part of a tile that is used */
/** @typedef {{block: number, level: number, index: number, details: 1 | null}} Place */

const MOST_KEPT = 300;
const MOST_LOADING = 6;
/** A report's close-ups are looked for this many levels below the tiles that are as long as a range. */
const CLOSE_UP_LEVELS = 3;

/** @type {(block: number, level: number, index: number) => Place} */
const placeOf = (block, level, index) => ({ block, level, index, details: reportNotes ? 1 : null });

const keyOf = (/** @type {Place} */ { block, level, index }) => `${block}/${level}/${index}`;

export class Tiles {
  /** Why the last tile did not come. @type {Error | null} */
  failure = null;
  /** @type {Map<string, Tile>} */
  #loaded = new Map();
  /** @type {Set<string>} */
  #loading = new Set();
  /** What the current picture lacks. @type {Map<string, Place>} */
  #wanted = new Map();
  /** What the current picture shows. @type {Set<string>} */
  #used = new Set();

  /**
   * @param {string} question
   * @param {import("ranklens/timeline/lanes.js").Run} run
   * @param {() => void} onChange
   */
  constructor(question, run, onChange) {
    this.question = question;
    this.run = run;
    this.onChange = onChange;
  }

  get isLoading() {
    return this.#loading.size > 0 && !this.failure;
  }

  /** Forgets what earlier pictures wanted, so that a fast zoom queues no tiles that are never shown. */
  beginPicture() {
    for (const key of this.#loaded.keys()) {
      if (this.#loaded.size > MOST_KEPT && !this.#used.has(key)) this.#loaded.delete(key);
    }
    if (this.#wanted.size === 0) this.failure = null;
    this.#wanted.clear();
    this.#used.clear();
  }

  /**
   * What is here of a window. Asks for what is not.
   * @param {number} block
   * @param {number} from
   * @param {number} to
   * @param {number} pixels
   * @returns {Piece[]}
   */
  cover(block, from, to, pixels) {
    const level = this.#levelFor(((to - from) * this.run.columns) / pixels);
    const pieces = this.#indices(level, from, to).flatMap((index) => {
      const found = this.#best(block, level, index);
      return found ? [{ ...found, ...this.#window(level, index) }] : [];
    });
    this.#loadMore();
    return pieces;
  }

  /**
   * Waits for a window, as finely as it is drawn.
   * @param {number} block
   * @param {number} from
   * @param {number} to
   */
  load(block, from, to) {
    return this.finest(block, from, to, Math.min(this.run.deepest_level, this.#levelFor(to - from) + 1));
  }

  /**
   * The finest that a report holds of a range.
   * @param {number} block
   * @param {number} from
   * @param {number} to
   * @param {number} [deepest] level
   * @returns {Promise<Piece[]>}
   */
  finest(block, from, to, deepest = this.run.deepest_level) {
    const searched = Math.min(deepest, this.#levelFor(to - from) + CLOSE_UP_LEVELS);
    const isHeld = (/** @type {Place} */ place) => canAsk(this.question, place);
    /** @type {(place: Place, coarser: Place | null) => {place: Place, held: Place}[]} */
    const descend = (place, coarser) => {
      const held = isHeld(place) ? place : coarser;
      const level = place.level + 1;
      const [first, last] = [from, to].map((time) => this.#index(level, time));
      const indices = [2 * place.index, 2 * place.index + 1].filter((index) => first <= index && index <= last);
      const halves = indices.map((index) => placeOf(block, level, index));
      const goesOn = level <= searched || (level <= deepest && halves.some(isHeld));
      if (goesOn) return halves.flatMap((half) => descend(half, held));
      return held ? [{ place, held }] : [];
    };
    const pieces = descend(placeOf(block, 0, 0), null).map(async ({ place, held }) => ({
      tile: await ask(this.question, held),
      ...this.#window(place.level, place.index),
      isCoarse: false,
    }));
    return Promise.all(pieces);
  }

  /** @param {number} length of a tile */
  #levelFor(length) {
    const { start, end, deepest_level: deepest } = this.run;
    return Math.max(0, Math.min(deepest, Math.round(Math.log2((end - start) / length)) || 0));
  }

  /**
   * @param {number} level
   * @param {number} time
   */
  #index(level, time) {
    const { start, end } = this.run;
    return Math.max(0, Math.min(2 ** level - 1, Math.floor(((time - start) / (end - start)) * 2 ** level) || 0));
  }

  /**
   * @param {number} level
   * @param {number} from
   * @param {number} to
   */
  #indices(level, from, to) {
    const first = this.#index(level, from);
    return Array.from({ length: this.#index(level, to) - first + 1 }, (_, step) => first + step);
  }

  /**
   * @param {number} level
   * @param {number} index
   */
  #window(level, index) {
    const { start, end } = this.run;
    const edge = (/** @type {number} */ at) => start + (end - start) * (at / 2 ** level);
    // Rounding must not cut off what happens at the last instant.
    return { from: edge(index), to: index + 1 === 2 ** level ? Infinity : edge(index + 1) };
  }

  /**
   * The tile itself if it is here, or else its nearest ancestor that is. Notes a better one as wanted.
   * @param {number} block
   * @param {number} level
   * @param {number} index
   */
  #best(block, level, index) {
    const lineage = Array.from({ length: level + 1 }, (_, up) =>
      placeOf(block, level - up, Math.floor(index / 2 ** up)),
    );
    const nearest = lineage.findIndex((place) => this.#loaded.has(keyOf(place)));
    const tile = nearest < 0 ? undefined : this.#loaded.get(keyOf(lineage[nearest]));
    const finer = tile?.is_exact ? [] : lineage.slice(0, tile ? nearest : undefined);
    const better = finer.find((place) => canAsk(this.question, place));
    if (better) this.#wanted.set(keyOf(better), better);
    if (tile) this.#used.add(keyOf(lineage[nearest]));
    return tile && { tile, isCoarse: finer.length > 0 && !better };
  }

  #loadMore() {
    for (const [key, place] of this.#wanted) {
      if (this.#loading.size >= MOST_LOADING) return;
      if (!this.#loading.has(key)) this.#load(key, place);
    }
  }

  /**
   * @param {string} key
   * @param {Place} place
   */
  async #load(key, place) {
    this.#loading.add(key);
    try {
      this.#loaded.set(key, await ask(this.question, place));
      this.#used.add(key);
      this.#wanted.delete(key);
      this.#loading.delete(key);
      this.failure = null;
      this.#loadMore();
    } catch (error) {
      this.failure = /** @type {Error} */ (error);
      this.onChange();
      await sleep(RETRY_AFTER);
      // The next picture asks again.
      this.#loading.delete(key);
    }
    this.onChange();
  }
}
