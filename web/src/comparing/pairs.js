// The choice of the runs that are compared. It is `runs=0-2` in the address, and always includes the selected run.
import { ask, canAsk } from "ranklens/api.js";
import { controls, dropdown, h, hint } from "ranklens/dom.js";
import { shortenApart } from "ranklens/format.js";
import { go } from "ranklens/state.js";

/** @typedef {[number, number]} Pair indices of runs */
/** @typedef {{refusal: string}} Refusal */

/** The keys of the address that only have a meaning for one pair. */
const OF_ONE_PAIR = { site: null, difference: null, centre: null, channels: null, change: null, flame: null };

const NOT_IN_REPORT = "This report has no room for these runs. “ranklens view” compares them.";

/** One question about the runs of a study. */
export class Pairs {
  /**
   * @param {"diff" | "comparison"} question
   * @param {import("ranklens/state.js").State} state
   */
  static async of(question, state) {
    /** @type {{runs: {name: string}[]}} */
    const { runs } = await ask("study", { run: 0 });
    const names = runs.map(({ name }) => name);
    return new Pairs(question, names, state);
  }

  /**
   * @param {"diff" | "comparison"} question
   * @param {string[]} names
   * @param {import("ranklens/state.js").State} state
   */
  constructor(question, names, state) {
    this.question = question;
    this.names = names;
    this.selected = Number(state.run ?? 0);
    /** Whether the question can be about more than two runs. */
    this.offersAll = question === "diff" && names.length > 2;

    const asked = (state.runs ?? "").split("-").map(Number);
    const isValid = asked.length === 2 && asked.every((run) => run in names) && asked.includes(this.selected);
    /** @type {Pair} */
    const usual = [0, this.selected || 1];
    /** @type {Pair} */
    this.pair = isValid ? [asked[0], asked[1]] : usual;
    this.showsAll = this.offersAll && !isValid;
  }

  /**
   * Without a pair, an answer is of all runs, or of the first two.
   * @param {Pair | null} pair
   */
  #params(pair) {
    const isImplied = !this.offersAll && pair?.every((run, side) => run === side);
    return { run: 0, explain: "true", pair: isImplied ? null : pair?.join("-") };
  }

  /**
   * @template Answer
   * @param {Pair | null} [pair] by default, the runs that are chosen
   * @returns {Promise<Answer | Refusal>}
   */
  async ask(pair = this.showsAll ? null : this.pair) {
    const params = this.#params(pair);
    return canAsk(this.question, params) ? ask(this.question, params) : { refusal: NOT_IN_REPORT };
  }

  /** @param {Pair} pair */
  #isAtHand(pair) {
    return canAsk(this.question, this.#params(pair));
  }

  /**
   * The pair with a run on one side. Choosing the run of the other side swaps the two.
   * @param {number} side
   * @param {number} run
   * @returns {Pair}
   */
  #with(side, run) {
    const other = this.pair[1 - side] === run ? this.pair[side] : this.pair[1 - side];
    return side === 0 ? [run, other] : [other, run];
  }

  /** @param {Pair} pair */
  #choose(pair) {
    go({ ...OF_ONE_PAIR, runs: pair.join("-"), run: pair.includes(this.selected) ? this.selected : pair[1] });
  }

  /**
   * @param {string} label
   * @param {number} side
   */
  #picker(label, side) {
    const short = shortenApart(this.names, 40);
    const offers = this.names.map((name, run) => {
      const remark = this.#isAtHand(this.#with(side, run)) ? "" : " (not in this report)";
      return { value: run, text: short[run] + remark, title: name };
    });
    const select = dropdown(label, offers, this.pair[side], (run) => this.#choose(this.#with(side, Number(run))));
    return h("label", {}, `${label} `, select);
  }

  /**
   * The controls that choose the runs, and what a report lacks of them.
   * @param {[string, string]} labels of the two sides
   */
  chooser(labels) {
    const showAll = () => go({ ...OF_ONE_PAIR, runs: null });
    const modes = [
      h("button", { "aria-pressed": this.showsAll, click: showAll }, `All ${this.names.length} runs`),
      h("button", { "aria-pressed": !this.showsAll, click: () => this.#choose(this.pair) }, "Two runs"),
    ];
    const pickers = this.showsAll ? [] : labels.map((label, side) => this.#picker(label, side));
    return h("div", { class: "pairs" }, controls(...(this.offersAll ? modes : []), ...pickers), this.#lack());
  }

  #lack() {
    const runs = [...this.names.keys()];
    const pairs = runs.length * (runs.length - 1);
    const partnersOf = (/** @type {number} */ run) =>
      runs.filter((other) => other !== run && this.#isAtHand([run, other])).length;
    const atHand = runs.reduce((sum, run) => sum + partnersOf(run), 0);
    return hint(
      atHand < pairs &&
        `This report has room for ${atHand} of the ${pairs} ways to choose two runs. “ranklens view” has them all.`,
    );
  }
}
