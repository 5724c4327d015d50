// The search box: which names are meant, and the steps from one of their calls to the next.
import { h } from "ranklens/dom.js";
import { count, counted, shorten } from "ranklens/format.js";
import { persist } from "ranklens/timeline/panel.js";

/** @typedef {import("ranklens/timeline/facts.js").Longest} Longest */
/** @typedef {import("ranklens/timeline/facts.js").Sought} Sought */
/**
 * @typedef {object} Listeners
 * @property {(text: string) => void} onText when the user has asked for it
 * @property {(isSought: ((name: string) => boolean) | null) => void} onNames
 * @property {(call: import("ranklens/timeline/facts.js").Call) => void} onHit
 */

/**
 * A name without what tracers add to it: parameters, a source location, and the P of PMPI.
 * @param {string} name
 */
const bare = (name) => name.toLowerCase().replace(/^p(?=mpi_)|\s*(\(|\[\{).*$/g, "");

/**
 * The names that are most like the text, if any are like it. Otherwise all that contain it.
 * @param {string} text
 * @param {Longest[]} found
 * @returns {Sought}
 */
function choose(text, found) {
  /** @type {((name: string) => boolean)[]} */
  const likenesses = [
    (name) => name === text,
    (name) => name.toLowerCase() === text.toLowerCase(),
    (name) => bare(name) === bare(text),
  ];
  const matches = likenesses.map((isLike) => found.filter(({ name }) => isLike(name)));
  const names = matches.find((alike) => alike.length > 0);
  return names
    ? { asked: { ids: names.map(({ id }) => id).join() }, names }
    : { asked: { containing: text }, names: found };
}

export class Search {
  input = h("input", {
    type: "search",
    placeholder: "Search; Enter finds the longest",
    "aria-label": "Search for a state",
    size: 28,
    input: () => this.lookFor(this.input.value),
    keydown: (/** @type {KeyboardEvent} */ event) => event.key === "Enter" && this.step(event.shiftKey ? -1 : 1),
  });
  status = h("span", { class: "hint timeline-hits", "aria-live": "polite" });
  buttons = [
    h("button", { click: () => this.step(-1), "aria-label": "Previous hit", title: "Shift+Enter" }, "‹"),
    h("button", { click: () => this.step(1), "aria-label": "Next hit", title: "Enter" }, "›"),
  ];
  /** @type {Sought | null} */
  sought = null;
  /** @type {{number: number, count: number} | null} */
  #hit = null;
  #turn = 0;
  /** Each step waits for what was asked before it. */
  #queue = Promise.resolve();

  /**
   * @param {import("ranklens/timeline/facts.js").Facts} facts
   * @param {boolean} hasSamples
   * @param {Listeners} listeners
   */
  constructor(facts, hasSamples, listeners) {
    this.hasSamples = hasSamples;
    this.facts = facts;
    this.listeners = listeners;
  }

  /**
   * @template Answer
   * @param {() => Promise<Answer>} ask
   * @param {(answer: Answer) => void} show
   */
  #enqueue(ask, show) {
    const turn = this.#turn;
    const isWanted = () => turn === this.#turn && this.input.isConnected;
    const fail = (/** @type {string} */ message) => (this.status.textContent = message);
    this.status.setAttribute("aria-busy", "true");
    const done = this.#queue.then(async () => {
      if (isWanted()) await persist(ask, { isWanted, show, fail });
      if (this.#queue === done) this.status.removeAttribute("aria-busy");
    });
    this.#queue = done;
    return done;
  }

  /** @param {string} text */
  lookFor(text) {
    this.listeners.onText(text);
    return this.light(text);
  }

  /**
   * Looks for a text that the address already implies.
   * @param {string} text
   */
  light(text) {
    this.#turn++;
    this.input.value = text;
    this.sought = this.#hit = null;
    const ask = async () => (text ? this.facts.names(text) : null);
    return this.#enqueue(ask, (answer) => {
      this.sought = answer && answer.found.length > 0 ? choose(text, answer.found) : null;
      this.status.textContent = answer ? this.#describe(answer.found.length, answer.unknown) : "";
      const names = new Set(this.sought?.names.map(({ name }) => name));
      // A name that a report does not list may still be in its tiles.
      const isPart = (/** @type {string} */ name) => name.toLowerCase().includes(text.toLowerCase());
      const isExact = this.sought && "ids" in this.sought.asked;
      this.listeners.onNames(!text ? null : isExact ? (name) => names.has(name) : isPart);
    });
  }

  get #calls() {
    return this.sought?.names.reduce((sum, name) => sum + name.count, 0) ?? 0;
  }

  /**
   * @param {number} containing how many names contain the text
   * @param {number} unknown how many could not be searched
   */
  #describe(containing, unknown) {
    const unsearched =
      unknown > 0 ? ` This report cannot search the ${count(unknown)} names with the briefest calls.` : "";
    const notFound = unknown > 0 ? `Not found.${unsearched}` : "No state has such a name.";
    if (!this.sought) return this.hasSamples ? `${notFound} Sampled functions are not searched.` : notFound;
    const { names } = this.sought;
    const what = names.length === 1 ? shorten(names[0].name, 28) : counted(names.length, "name");
    const others = containing > names.length ? `, without ${counted(containing - names.length, "longer name")}` : "";
    return `${counted(this.#calls, "call")} of ${what}${others}.${unsearched}`;
  }

  /**
   * Goes to the longest call at first, and from there on in order of time.
   * @param {1 | -1} direction
   */
  step(direction) {
    const ask = async () => {
      const next = this.#hit ? (this.#hit.number + direction + this.#hit.count) % this.#hit.count : undefined;
      return this.sought && this.facts.hit(this.sought, next);
    };
    return this.#enqueue(ask, (hit) => {
      if (!hit) return;
      const held = hit.count < this.#calls ? ` that this report holds of ${count(this.#calls)}` : "";
      this.status.textContent = `${count(hit.number + 1)} of ${count(hit.count)}${held}${this.#hit ? "" : ", the longest"}`;
      this.#hit = hit;
      this.listeners.onHit(hit.call);
    });
  }
}
