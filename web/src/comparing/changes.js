// The tables of Compare. They have the figures of the command. Times are pairs of before and after.
import { cited } from "ranklens/comparing/citing.js";
import { card, h, hint, table, term } from "ranklens/dom.js";
import { count, counted, duration, percent } from "ranklens/format.js";

/** @typedef {{label: string, times: number[], scatter: number}} Part */
/** @typedef {{times: number[], scatter: number, parts: Part[], part_count: number}} Account the largest change first */
/** @typedef {{call: string, count: number, usual: number, slow: number, time_lost: number}} Steps */
/**
 * @typedef {object} FunctionChange
 * @property {string} name
 * @property {string} verdict
 * @property {string | null} position
 * @property {string | null} on the ranks, if some stand out
 * @property {number[]} times
 * @property {number} scatter
 */
/**
 * @typedef {[
 *   path: string, verdict: string, times: number[], scatter: number, calls: number[], isMpi: boolean,
 *   flame: number | null,
 * ]} PathChange
 */
/**
 * The finding whose evidence is asked for, and what shows it.
 * @typedef {object} Citation
 * @property {string} [text]
 * @property {FunctionChange} [function]
 * @property {number | null} [part]
 * @property {boolean} [whole]
 * @property {number} [path]
 * @property {(keyof Steps)[]} [steps]
 * @property {boolean} [unfinished]
 */

/** A part with a smaller change, as a share of the run, has no row of its own at first. */
const LEAST_SHARE = 0.005;
/** A browser takes long over more rows at once. */
const ROWS_AT_ONCE = 500;

const SCATTER = "The standard error of the change. A change of under three times this may be chance.";
const scatterTitle = () => term("scatter", ">scatter", SCATTER);

/** @param {number[]} times */
const changeOf = ([before, after]) => after - before;

/** @param {number[]} times */
function timeCells(times) {
  const change = duration(changeOf(times));
  return [...times.map(duration), changeOf(times) > 0 && change !== "0" ? `+${change}` : change];
}

/**
 * A table of the first rows, with a button for more.
 * @param {number} total
 * @param {number} first how many rows it has at first
 * @param {(rows: number) => Element} tableOf
 */
function growing(total, first, tableOf) {
  const element = h("div");
  /** @param {number} wanted */
  function draw(wanted) {
    const rows = Math.min(wanted, total);
    const next = Math.min(ROWS_AT_ONCE, total - rows);
    const more = h("button", { click: () => draw(rows + next) }, `Show ${count(next)} more`);
    const rest = next > 0 ? [h("p", { class: "hint" }, `Listed: ${count(rows)} of ${count(total)}. `, more)] : [];
    const top = element.firstElementChild?.scrollTop;
    element.replaceChildren(tableOf(rows), ...rest);
    if (top) element.firstElementChild?.scrollTo({ top });
  }
  draw(first);
  return element;
}

/**
 * @param {Account} account
 * @param {Citation} citation
 */
export function accountCard(account, citation) {
  const size = (/** @type {Part} */ part) => Math.abs(changeOf(part.times));
  const { parts, part_count: total } = account;
  const whole = { ...account, label: "in all" };
  const marked = citation.whole ? whole : parts[citation.part ?? -1];
  const notable = parts.filter((part) => size(part) > LEAST_SHARE * account.times[0]).length;
  // Shares of next to nothing would be huge.
  const hasShares = size(whole) > LEAST_SHARE * account.times[0];
  const share = (/** @type {Part} */ part) => changeOf(part.times) / changeOf(account.times);

  /** @param {number} rows */
  function tableOf(rows) {
    const listed = parts.slice(0, rows);
    const times = account.times.map((all, side) =>
      Math.max(0, all - listed.reduce((sum, part) => sum + part.times[side], 0)),
    );
    const others = rows < total ? [{ label: counted(total - rows, "other part"), times, scatter: 0 }] : [];
    return table(
      ["*part", ">before", ">after", ">change", ">of the change", scatterTitle()],
      [...listed, ...others, whole],
      (part) => [
        part.label,
        ...timeCells(part.times),
        hasShares && share(part) > 0 && percent(share(part)),
        part.scatter > 0 && duration(part.scatter),
      ],
      (part) => part === marked,
    );
  }
  return card(
    h("span", {}, "How the change adds up, along the ", term("critical path")),
    cited(marked && !citation.function && citation.text),
    growing(parts.length, Math.max(notable, parts.indexOf(marked) + 1), tableOf),
    hint(
      parts.length < total &&
        `This report has room for the ${count(parts.length)} of ${count(total)} parts that changed most.`,
    ),
    hint(
      "Waiting for a rank counts as what that rank was doing. " +
        "Where the input tells no waits, the thread that ends last stands for the run.",
    ),
  );
}

/**
 * @param {FunctionChange[]} functions
 * @param {string} whyNone
 * @param {Citation} citation
 */
export function functionsCard(functions, whyNone, citation) {
  const meant = citation.function;
  const listed = functions.find((own) => JSON.stringify(own) === JSON.stringify(meant));
  // Where some ranks are chosen, a finding may be about the others.
  const added = meant && !listed ? [meant] : [];
  const rows = table(
    ["*function", "at", "on", "", ">before", ">after", ">change", scatterTitle()],
    [...added, ...functions],
    (own) => [
      own.name,
      own.position,
      own.on ?? "mean of all",
      own.verdict,
      ...timeCells(own.times),
      duration(own.scatter),
    ],
    (own) => own === (listed ?? meant),
  );
  return card(
    "Own time of functions per rank",
    cited(meant && citation.text),
    added.length + functions.length > 0 ? rows : hint(whyNone),
    hint(added.length > 0 && "The marked row is from all ranks, and not only the chosen ones."),
  );
}

/**
 * @param {Steps[]} steps
 * @param {Citation} citation
 */
export function stepsCard(steps, citation) {
  /** @type {["count" | "slow" | "usual" | "time_lost", string][]} */
  const measures = [
    ["count", "steps"],
    ["usual", "a usual step"],
    ["slow", "slow steps"],
    ["time_lost", "time that they lose"],
  ];
  const rows = table(
    ["", ">before", ">after", ">change"],
    measures,
    ([key, label]) => {
      const values = steps.map((side) => side[key]);
      const counts = [...values.map(count), `${changeOf(values) > 0 ? "+" : ""}${count(changeOf(values))}`];
      return [label, ...(key === "count" || key === "slow" ? counts : timeCells(values))];
    },
    ([key]) => citation.steps?.includes(key) ?? false,
  );
  const calls = [...new Set(steps.map(({ call }) => call))];
  const unlike = calls.length > 1 ? " So their steps may not be the same thing." : "";
  return card(
    "The main loop",
    cited(citation.steps && citation.text),
    rows,
    hint(`A step is counted at ${calls.join(" before, and at ")}${unlike && " after"}.${unlike}`),
  );
}

/**
 * @param {PathChange[]} changes
 * @param {PathChange | undefined} marked
 * @param {import("ranklens/flames/card.js").Boxes} boxes
 */
export function pathsTable(changes, marked, boxes) {
  /** @param {PathChange} change */
  function cells([path, verdict, times, scatter, calls, , flame]) {
    const hasBox = flame !== null && flame < boxes.count;
    const name = hasBox ? h("button", { class: "plain", click: () => boxes.reveal(flame) }, path) : path;
    return [name, verdict, ...timeCells(times), duration(scatter), calls.map(count).join(" → ")];
  }
  const tableOf = (/** @type {number} */ rows) =>
    table(
      ["*call path", "", ">before", ">after", ">change", scatterTitle(), ">calls"],
      changes.slice(0, rows),
      cells,
      (change) => change === marked,
    );
  return growing(changes.length, ROWS_AT_ONCE, tableOf);
}
