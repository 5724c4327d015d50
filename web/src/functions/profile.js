// The sampled stacks of a selection, as a list of functions, as trees, and by line.
import { duration } from "ranklens/format.js";

/**
 * The caller, the name, the file, the line, the owner and the frame that answers for it. The first frames have no
 * owner, and stand for the time in which threads were idle or waited for a core.
 * @typedef {[number | null, number, number | null, number, string | null, number]} FrameRow
 */
/** @typedef {{names: string[], frames: FrameRow[]}} Tree */
/** @typedef {[time: number, blocked: number, samples: number, variance: number]} Spent */
/** @typedef {{tree: Tree, times: Spent[]}} Stacks */
/**
 * A function on one path, at one of its lines. `self` is its time as the innermost.
 * @typedef {object} Frame
 * @property {string} name
 * @property {string | null} file
 * @property {number} line
 * @property {string} owner
 * @property {Frame | null} caller
 * @property {Frame | null} answering the program's frame that called it, if it is a system library's
 * @property {Frame[]} callees
 * @property {number} self
 * @property {number} blocked
 * @property {number} variance that of `self`
 * @property {number} total
 */
/**
 * `variance` is that of `own`.
 * @typedef {{name: string, owner: string, self: number, own: number, total: number, variance: number}} FunctionTimes
 */
/** @typedef {{owner: string, self: number, blocked: number}} PathTimes `blocked` includes the callees */
/** @typedef {import("ranklens/flames/graph.js").Flame<PathTimes>} Path */
/** @typedef {{name: string, time: number, self?: number, below: () => Branch[], isLeaf: boolean}} Branch */

const [IDLE, QUEUED] = [0, 1];
/** A time is rough if its standard error exceeds this share of it, as in `summary`. */
const ROUGH_SHARE = 0.2;
export const ROUGH = "~: too few samples; it may be off by a fifth or more.";

/** @type {(time: number, variance: number) => boolean} */
export const isRough = (time, variance) => time > 0 && Math.sqrt(variance) > ROUGH_SHARE * time;

/** @type {(part: number, time: number, variance: number) => number} */
export const varianceOfPart = (part, time, variance) => (time > 0 ? (variance * part) / time : 0);

/** @type {(time: number, variance: number) => string} */
export const sampledDuration = (time, variance) => `${isRough(time, variance) ? "~" : ""}${duration(time)}`;

/**
 * The value for a key, which is made if the map lacks it.
 * @template Key, Value
 * @param {Map<Key, Value>} map
 * @param {Key} key
 * @param {() => Value} make
 */
export function entry(map, key, make) {
  const value = map.get(key) ?? make();
  map.set(key, value);
  return value;
}

/**
 * Those that have a key which none of their callers has. Summing over these counts recursion once.
 * @param {Frame[]} frames
 * @param {(frame: Frame) => string} keyOf
 */
function outermost(frames, keyOf) {
  /** @type {Frame[]} */
  const found = [];
  const open = new Set();
  const visits = frames.filter(({ caller }) => !caller).map((frame) => ({ frame, isLeft: false }));
  for (let visit = visits.pop(); visit; visit = visits.pop()) {
    const { frame, isLeft } = visit;
    if (isLeft) {
      open.delete(keyOf(frame));
      continue;
    }
    if (!open.has(keyOf(frame))) {
      open.add(keyOf(frame));
      found.push(frame);
      visits.push({ frame, isLeft: true });
    }
    for (const callee of frame.callees) visits.push({ frame: callee, isLeft: false });
  }
  return found;
}

/**
 * The branches from the bottom, for some times and what remains of their stacks.
 * @param {[Frame, number][]} rests
 * @returns {Branch[]}
 */
function callersAmong(rests) {
  /** @type {Map<string, [Frame, number][]>} */
  const byName = new Map();
  for (const rest of rests) entry(byName, rest[0].name, () => []).push(rest);
  const branches = [...byName].map(([name, own]) => {
    /** @type {[Frame, number][]} */
    const outer = own.flatMap(([{ caller }, time]) => (caller ? [[caller, time]] : []));
    const time = own.reduce((sum, rest) => sum + rest[1], 0);
    return { name, time, below: () => callersAmong(outer), isLeaf: outer.length === 0 };
  });
  return branches.sort((a, b) => b.time - a.time);
}

/**
 * @param {Path[]} paths
 * @returns {Branch[]}
 */
export const topDown = (paths) =>
  paths.map(({ name, weight, times, callees }) => ({
    name,
    time: weight,
    self: times.self,
    below: () => topDown(callees),
    isLeaf: callees.length === 0,
  }));

export class Profile {
  /**
   * @param {Stacks} stacks
   * @param {boolean} countsBlocked whether time off the processor counts
   */
  constructor({ tree: { names, frames: rows }, times }, countsBlocked) {
    /** @type {Frame[]} */
    const all = [];
    rows.forEach(([caller, name, file, line, owner, answering], index) => {
      const [time, blocked, , variance] = owner ? times[index] : [0, 0, 0, 0];
      const self = countsBlocked ? time : time - blocked;
      all.push({
        name: names[name],
        file: file === null ? null : names[file],
        line,
        owner: owner ?? "",
        caller: caller === null ? null : all[caller],
        answering: answering < index ? all[answering] : null,
        callees: [],
        self,
        blocked: countsBlocked ? blocked : 0,
        variance: varianceOfPart(self, time, variance),
        total: self,
      });
    });
    for (const frame of all.toReversed()) {
      if (frame.caller) frame.caller.total += frame.total;
      if (frame.total > 0) frame.caller?.callees.push(frame);
    }
    /** Each after its caller. */
    this.frames = all.filter(({ total }) => total > 0);
    /** The time of all functions. */
    this.time = this.frames.reduce((sum, { self }) => sum + self, 0);
    /** The part of that in stacks which were too many to tell apart. */
    this.pruned = this.frames.reduce((sum, { owner, self }) => sum + (owner === "mixed" ? self : 0), 0);
    this.blocked = times.reduce((sum, [, blocked]) => sum + blocked, 0);
    this.samples = times.reduce((sum, [, , samples]) => sum + samples, 0);
    this.idle = times[IDLE][0];
    this.queued = times[QUEUED][0];
  }

  /** The most time of their own first. */
  functions() {
    /** @type {Map<string, FunctionTimes>} */
    const byName = new Map();
    const of = (/** @type {Frame} */ { name, owner }) =>
      entry(byName, name, () => ({ name, owner, self: 0, own: 0, total: 0, variance: 0 }));
    for (const frame of outermost(this.frames, ({ name }) => name)) of(frame).total += frame.total;
    for (const frame of this.frames) {
      of(frame).self += frame.self;
      for (const times of new Set([of(frame), of(frame.answering ?? frame)])) {
        times.own += frame.self;
        times.variance += frame.variance;
      }
    }
    return [...byName.values()].sort((a, b) => b.own - a.own || b.total - a.total);
  }

  /** The stacks without their lines, each after its caller. */
  paths() {
    /** @type {Map<string, Path>} */
    const byKey = new Map();
    /** @type {Map<Frame | null, Path>} */
    const ofFrame = new Map();
    for (const frame of this.frames) {
      const [{ name, owner }, caller] = [frame, ofFrame.get(frame.caller) ?? null];
      const times = { owner, self: 0, blocked: 0 };
      const path = entry(byKey, `${caller?.index} ${name}`, () => {
        return { index: byKey.size, name, weight: 0, times, caller, callees: [] };
      });
      ofFrame.set(frame, path);
      path.weight += frame.total;
      path.times.self += frame.self;
      path.times.blocked += frame.blocked;
    }
    const paths = [...byKey.values()];
    for (const path of paths.toReversed()) {
      if (path.caller) path.caller.times.blocked += path.times.blocked;
      path.caller?.callees.push(path);
    }
    for (const { callees } of paths) callees.sort((a, b) => b.weight - a.weight);
    return paths;
  }

  /** The roots are innermost functions, and below each are its callers. */
  bottomUp() {
    return callersAmong(this.frames.filter(({ self }) => self > 0).map((frame) => [frame, frame.self]));
  }

  /**
   * A function's lines: their own time, and that with all that they call.
   * @param {string} name
   */
  lines(name) {
    /** @type {Map<string, {file: string | null, line: number, own: number, total: number}>} */
    const byPlace = new Map();
    const placeOf = (/** @type {Frame} */ frame) => (frame.name === name ? `${frame.line} ${frame.file}` : "");
    const of = (/** @type {Frame} */ frame) =>
      entry(byPlace, placeOf(frame), () => ({ file: frame.file, line: frame.line, own: 0, total: 0 }));
    for (const frame of outermost(this.frames, placeOf).filter(placeOf)) of(frame).total += frame.total;
    for (const frame of this.frames) {
      const own = [frame, frame.answering].find((each) => each?.name === name);
      if (own) of(own).own += frame.self;
    }
    return [...byPlace.values()];
  }
}
