// A report has no server to ask, so it works out details, sums and hits from what it holds.
import { ask, canAsk } from "ranklens/api.js";
import { duration } from "ranklens/format.js";
import { RECEIVE, SEND, containerAt, isFlow, numberOf, timeAt } from "ranklens/timeline/links.js";
import { firstWhere, holdersOf, isCall, rowsOf, takesTime } from "ranklens/timeline/spans.js";
import { Tally } from "ranklens/timeline/tally.js";
import { isSameSpan } from "ranklens/timeline/times.js";

/** @typedef {import("ranklens/timeline/lanes.js").Lane} Lane */
/** @typedef {import("ranklens/timeline/scene.js").Stretch} Stretch */
/** @typedef {import("ranklens/timeline/spans.js").Span} Span */
/** @typedef {import("ranklens/timeline/tiles.js").Link} Link */
/** @typedef {import("ranklens/timeline/facts.js").Facts} Facts */
/** @typedef {import("ranklens/timeline/facts.js").Call} Call */
/** @typedef {import("ranklens/timeline/facts.js").Blame} Blame */
/** @typedef {{link: Link, callNames: (string | undefined)[]}} NamedLink with the names of the calls at its ends */

const MOST_MESSAGES = 200;
const ONLY_SERVED = "“ranklens view” has them.";

/** @type {(lane: Lane, span: Span) => Call} */
const callOf = ({ container, type }, { name, start, end, depth, place }) => ({
  name,
  container,
  start,
  end,
  depth,
  type,
  file: place?.[0] ?? null,
  line: place?.[1] ?? 0,
});

/** @param {Span[]} spans */
const timeOf = (spans) => spans.filter(takesTime).reduce((sum, span) => sum + span.to - span.from, 0);

/**
 * @param {{start: number, end: number, name: string}} call
 * @param {Stretch} stretch
 */
const fits = (call, { start, end, name }) =>
  isSameSpan([call.start, call.end], [start, end]) && (name ?? call.name) === call.name;

/** @implements {Facts} */
export class Held {
  /** @type {{key: string, calls: Call[]} | null} */
  #lastHits = null;

  /** @param {import("ranklens/timeline/scene.js").Scene} scene */
  constructor({ containers, tiles, run }) {
    this.containers = containers;
    this.tiles = tiles.states;
    this.run = run;
  }

  /** @param {number} [container] all, if there is none */
  #stateLanes(container) {
    const owners = container === undefined ? this.containers : this.containers.slice(container, container + 1);
    return owners.flatMap((owner) => owner.lanes).filter((lane) => lane.kind === "State");
  }

  /**
   * Visits the rows of some lanes between two times. Tells whether the report has all those lanes.
   * @param {Lane[]} lanes
   * @param {number} from
   * @param {number} to
   * @param {(lane: Lane, rows: Span[][]) => void} visit
   */
  async #visit(lanes, from, to, visit) {
    /** @type {Map<number, import("ranklens/timeline/tiles.js").Piece[]>} */
    const blocks = new Map();
    for (const lane of lanes) {
      const pieces = blocks.get(lane.block) ?? (await this.tiles.finest(lane.block, from, to));
      blocks.set(lane.block, pieces);
      visit(lane, rowsOf(pieces, lane, from, to));
    }
    return [...blocks.values()].every((pieces) => pieces.length > 0);
  }

  /**
   * @param {number} container
   * @param {number} from
   * @param {number} to
   */
  async #links(container, from, to) {
    const [lane] = this.containers[container].lanes;
    /** @type {Map<number, NamedLink>} */
    const links = new Map();
    let areAll = true;
    for (const { tile } of lane ? await this.tiles.finest(lane.block, from, to) : []) {
      const own = tile.lanes[lane.inBlock];
      areAll &&= !own.bundles.some(([, , first, last]) => last >= from && first <= to);
      own.links.forEach((link, at) => {
        links.set(numberOf(link), { link, callNames: own.link_calls?.[at].map((code) => tile.names[code]) ?? [] });
      });
    }
    return { links, areAll };
  }

  /**
   * The call at one end of a link, if the report leaves no doubt.
   * @param {NamedLink} named
   * @param {import("ranklens/timeline/links.js").Side} side
   */
  async #callAt({ link, callNames }, side) {
    const [time, container] = [timeAt(link, side), containerAt(link, side)];
    const name = callNames[side];
    for (const lane of this.#stateLanes(container)) {
      const pieces = await this.tiles.finest(lane.block, time, time);
      const holders = name
        ? rowsOf(pieces, lane, time, time).flatMap((row) => row.filter((span) => span.name === name))
        : holdersOf(pieces, lane, time, side === RECEIVE && !isFlow(link));
      const span = side === SEND ? holders.at(-1) : holders[0];
      if (span && isCall(span) && (name || holders.length === 1)) return callOf(lane, span);
    }
    return null;
  }

  /** @param {NamedLink} named */
  async #message(named) {
    return { link: named.link, calls: [await this.#callAt(named, SEND), await this.#callAt(named, RECEIVE)] };
  }

  /** @type {Facts["message"]} */
  async message(link) {
    const [start, end, sender, receiver, , , number] = link;
    const ofEnds = [await this.#links(sender, start, start), await this.#links(receiver, end, end)];
    const named = ofEnds.map(({ links }) => links.get(number)).find(Boolean);
    const lacks = `A report lacks the communicator, and calls that it has only sampled. ${ONLY_SERVED}`;
    return { ...(await this.#message(named ?? { link, callNames: [] })), lacks };
  }

  /** @param {Call} call */
  async #messagesOf(call) {
    const { links, areAll } = await this.#links(call.container, call.start, call.end);
    /** @type {NamedLink[]} */
    const own = [];
    for (const named of links.values()) {
      for (const side of /** @type {const} */ ([SEND, RECEIVE])) {
        const time = timeAt(named.link, side);
        if (containerAt(named.link, side) !== call.container || time < call.start || time > call.end) continue;
        const holder = await this.#callAt(named, side);
        if (holder && fits(holder, call) && own.at(-1) !== named) own.push(named);
      }
    }
    const messages = await Promise.all(own.slice(0, MOST_MESSAGES).map((named) => this.#message(named)));
    return { messages, message_count: own.length, areAll };
  }

  /** @type {Facts["call"]} */
  async call(stretch) {
    /** @type {{lane: Lane, rows: Span[][], span: Span}[]} */
    const found = [];
    await this.#visit(this.#stateLanes(stretch.container), stretch.start, stretch.end, (lane, rows) => {
      const span = rows.flat().findLast((own) => isCall(own) && fits(own, stretch));
      if (span) found.push({ lane, rows, span });
    });
    if (found.length === 0) return null;
    const [{ lane, rows, span }] = found;
    const call = callOf(lane, span);
    const isAround = (/** @type {Span} */ own) => isCall(own) && own.start <= span.start && own.end >= span.end;
    const callers = rows.slice(0, span.depth).flatMap((row) => row.find(isAround) ?? []);
    const inner = rows[span.depth + 1] ?? [];
    const isCut = lane.is_cut && span.depth === lane.rows - 1;
    const { areAll, ...messages } = await this.#messagesOf(call);
    const lacks = [
      inner.every(isCall) ? "" : "The exclusive time is estimated from samples.",
      areAll ? "" : "This report has some messages of this time only in bundles.",
      `A report lacks the source text, the sizes of collectives, and messages that a call only posts. ${ONLY_SERVED}`,
    ];
    return {
      call,
      exclusive: isCut ? null : Math.max(0, span.end - span.start - timeOf(inner)),
      callers: callers.reverse().map((own) => callOf(lane, own)),
      ...messages,
      may_wait: await this.#mayWait(call),
      lacks: lacks.filter(Boolean).join(" "),
    };
  }

  /** @returns {Promise<{longer_than: number | null, names: string[] | null, calls: [number, number, number, string, Blame][]}>} */
  #blames() {
    return ask("blames");
  }

  /** @param {Call} call */
  async #mayWait({ name }) {
    return canAsk("blames") && ((await this.#blames()).names?.includes(name) ?? true);
  }

  /** @type {Facts["blame"]} */
  async blame(stretch) {
    if (!canAsk("blames")) return null;
    const { calls, longer_than: limit } = await this.#blames();
    const found = calls.find(
      ([container, start, end, name]) => container === stretch.container && fits({ start, end, name }, stretch),
    );
    if (found || limit === null || stretch.end - stretch.start > limit) return found?.[4] ?? null;
    throw new Error(`This report knows that only of calls longer than ${duration(limit)}.`);
  }

  /** @type {Facts["nearest"]} */
  async nearest({ container, time, name }) {
    /** @type {Call[]} */
    const calls = [];
    await this.#visit(this.#stateLanes(container), time, time, (lane, rows) => {
      const spans = rows.flat().filter((span) => isCall(span) && span.name === name);
      calls.push(...spans.map((span) => callOf(lane, span)));
    });
    return calls.at(-1) ?? null;
  }

  /** @type {Facts["names"]} */
  async names(text) {
    /** @type {{longest: import("ranklens/timeline/facts.js").Longest[], count: number}} */
    const { longest, count } = await ask("names");
    const part = text.toLowerCase();
    return { found: longest.filter(({ name }) => name.toLowerCase().includes(part)), unknown: count - longest.length };
  }

  /** @type {Facts["hit"]} */
  async hit({ asked, names }, number) {
    const key = JSON.stringify(asked);
    if (this.#lastHits?.key !== key) this.#lastHits = { key, calls: await this.#callsNamed(names) };
    const { calls } = this.#lastHits;
    const at = number ?? calls.findIndex((call) => call.container === names[0].container && fits(call, names[0]));
    return { call: calls[at % calls.length], number: at % calls.length, count: calls.length };
  }

  /**
   * In order of time. The longest of each name is always among them.
   * @param {Call[]} longest
   */
  async #callsNamed(longest) {
    const missing = new Map(longest.map((call) => [call.name, call]));
    const names = new Set(missing.keys());
    /** @type {Call[]} */
    const calls = [];
    await this.#visit(this.#stateLanes(), this.run.start, this.run.end, (lane, rows) => {
      for (const span of rows.flat().filter((own) => isCall(own) && names.has(own.name))) {
        calls.push(callOf(lane, span));
        const known = missing.get(span.name);
        if (known?.container === lane.container && fits(span, known)) missing.delete(span.name);
      }
    });
    return [...calls, ...missing.values()].sort((a, b) => a.start - b.start);
  }

  /**
   * The whole steps within a range have exact sums. Its two ends are added up from tiles.
   * @type {Facts["sums"]}
   */
  async sums(from, to) {
    /** @type {{edges: number[], names: string[], sums: [number, number, number, number][][]}} */
    const { edges, names, sums } = canAsk("range_steps") ? await ask("range_steps") : { edges: [], sums: [] };
    const tally = new Tally();
    const first = from <= this.run.start ? 0 : firstWhere(edges, (edge) => edge > from);
    const last = firstWhere(edges, (edge) => (to >= this.run.end ? edge > to : edge >= to)) - 1;
    for (const [name, count, time, inclusive] of first < last ? sums.slice(first, last).flat() : [])
      tally.add({ name: names[name], count, time, inclusive });
    /** @type {[number, number][]} */
    const ends =
      first < last
        ? [
            [from, edges[first]],
            [edges[last], to],
          ]
        : [[from, to]];
    const lanes = this.#stateLanes();
    let hasAllLanes = true;
    for (const [start, end] of ends.filter(([start, end]) => start < this.run.end && end > this.run.start)) {
      const part = { start, end, countsRunning: start === from, isLast: end >= this.run.end };
      hasAllLanes = (await this.#visit(lanes, start, end, (_, rows) => tally.addRows(rows, part))) && hasAllLanes;
    }
    const added = ends.reduce((sum, [start, end]) => sum + Math.max(0, end - start), 0);
    const where = first < last ? `${duration(added)} at the ends of the range` : "the range";
    const lacks = [
      tally.isEstimated && `This report estimates ${where} from samples, and has not counted all calls there.`,
      !hasAllLanes && `For ${where}, this report lacks its last lanes.`,
      lanes.some((lane) => lane.is_cut) && `In ${where}, calls too deep to be drawn count for their callers.`,
    ];
    const shares = [...tally.shares.values()].sort((a, b) => b.time - a.time);
    return { shares, isEstimated: tally.isEstimated, lacks: lacks.filter(Boolean).join(" ") };
  }
}
