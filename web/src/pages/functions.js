// The sampled functions of the run, or of a time, a rank or a thread.
import {
  bar,
  card,
  checkbox,
  choice,
  columns,
  controls,
  dropdown,
  errorText,
  figures,
  h,
  hint,
  link,
  notice,
  numberTitle,
  refill,
  stack,
  table,
  term,
} from "ranklens/dom.js";
import { linkTo } from "ranklens/evidence.js";
import { flameCard } from "ranklens/flames/card.js";
import { STRIPED } from "ranklens/flames/graph.js";
import { count, counted, duration, percent, shortenApart } from "ranklens/format.js";
import { Profile, ROUGH, isRough, sampledDuration, topDown } from "ranklens/functions/profile.js";
import { ONLY_SERVED, sampledThreads, stacksOf } from "ranklens/functions/samples.js";
import { sourceCard } from "ranklens/functions/source.js";
import { spreadCard } from "ranklens/functions/spread.js";
import { treeTable } from "ranklens/functions/tree.js";
import { patch } from "ranklens/key.js";
import { SERIES, mix, theme } from "ranklens/palette.js";
import { revealChosen } from "ranklens/place.js";
import { go, remember } from "ranklens/state.js";
import { parseRange } from "ranklens/timeline/address.js";
import { bounds } from "ranklens/timeline/times.js";

export const title = "Functions";
export const ignoresSelection = true;

/** @param {any} run */
export const applies = (run) => run.has_samples;

/** @typedef {import("ranklens/functions/samples.js").Selection} Selection */
/** @typedef {import("ranklens/functions/profile.js").FunctionTimes} FunctionTimes */

const VIEWS = { list: "By function", top: "Top down", bottom: "Bottom up" };
const OWNERS = { program: "the program", system: "system libraries", mpi: "MPI" };
const MOST_LISTED = 1000;
/** With fewer samples, the largest share may well be off by a tenth. */
const FEW_SAMPLES = 100;
const MEANING = "Callers stand above their callees, and a box is as wide as its time. The order is by time, not when.";

/** A change of the selection numbers the boxes anew, and may leave a finding's evidence. */
const reselect = (/** @type {import("ranklens/state.js").Change} */ change) => ({
  ...change,
  box: null,
  finding: null,
});

/**
 * @param {number} whole
 * @returns {import("ranklens/flames/graph.js").Style<import("ranklens/functions/profile.js").PathTimes>}
 */
function flameStyle(whole) {
  const { card, faint } = theme();
  /** @type {Record<string, string>} */
  const fills = {
    program: mix(SERIES[1], card, 0.35),
    system: mix(faint, card, 0.6),
    mixed: mix(faint, card, 0.85),
    mpi: mix(SERIES[4], card, 0.25),
  };
  const share = (/** @type {number} */ time) => `${duration(time)} (${percent(time / whole)})`;
  return {
    look: ({ weight, times }) => ({
      fill: fills[times.owner],
      classes: [times.owner],
      isStriped: times.owner === "system" && times.blocked > weight / 2,
    }),
    describe: ({ name, weight, times: { self, blocked } }) =>
      [
        name,
        `${share(weight)} with its callees`,
        `${duration(self)} by itself`,
        blocked > 0 && `${duration(blocked)} blocked`,
      ]
        .filter(Boolean)
        .join("\n"),
    sum: (flames) => share(flames.reduce((sum, { weight }) => sum + weight, 0)),
    keyEntries: () => [
      ...Object.entries(OWNERS).map(
        ([owner, words]) => /** @type {[Node, string]} */ ([patch({ fill: fills[owner] }), words]),
      ),
      [patch({ fill: fills.system }, STRIPED), "a system library, mostly off the processor"],
    ],
  };
}

/**
 * @param {import("ranklens/functions/samples.js").Thread[]} threads
 * @param {Selection} selection
 */
function whoPicker(threads, { rank, thread }) {
  const ranks = [...new Set(threads.flatMap(([, , itsRank]) => itsRank ?? []))];
  const [, , rankOfThread] = threads.find(([id]) => id === thread) ?? [];
  const chosenRank = rank ?? rankOfThread;
  // Of thousands of threads, only the chosen rank's are offered.
  const own = threads.filter(([, , itsRank]) => itsRank === null || itsRank === chosenRank);
  const offered = own.length > 1 || thread !== undefined ? own : [];
  const paths = offered.map(([, path]) => path);
  const short = shortenApart(paths, 40);

  const rankOffers = [{ value: "", text: "All ranks" }, ...ranks.map((value) => ({ value, text: `rank ${value}` }))];
  const threadOffers = [
    { value: "", text: "All threads" },
    ...offered.map(([value], at) => ({ value, text: short[at] })),
  ];
  const chooseRank = (/** @type {string} */ value) => go(reselect({ rank: value || null, thread: null }));
  const chooseThread = (/** @type {string} */ value) => go(reselect({ rank: chosenRank, thread: value || null }));
  return [
    ranks.length > 1 && dropdown("Rank", rankOffers, chosenRank, chooseRank),
    offered.length > 0 && dropdown("Thread", threadOffers, thread, chooseThread),
  ];
}

/**
 * @param {Selection} selection
 * @param {boolean} countsBlocked
 */
async function selectionControls(selection, countsBlocked) {
  const { during } = selection;
  const toggle = () => go(reselect({ cpu: countsBlocked ? "on" : null }));
  const onTimeline = during && { page: "timeline", range: during.join(), lane: selection.thread };
  return controls(
    ...whoPicker(await sampledThreads(), selection),
    during && link(`${bounds(...during).join(" to ")}  ✕`, reselect({ during: null }), "chip"),
    onTimeline && linkTo("Show it on the timeline →", onTimeline),
    checkbox("Only time on the processor", !countsBlocked, toggle).label,
    !during && h("span", { class: "hint" }, "For a part of the run, shift-drag over it on the timeline."),
  );
}

/** @param {Profile} profile */
function profileFigures({ time, samples, blocked, idle, queued }) {
  /** @type {[number, import("ranklens/dom.js").Child][]} */
  const others = [
    [blocked, term("blocked")],
    [idle, "idle, and left out"],
    [queued, "waiting for a core, and left out"],
  ];
  /** @type {[string, import("ranklens/dom.js").Child][]} */
  const present = others.filter(([own]) => own > 0).map(([own, label]) => [duration(own), label]);
  return figures([[duration(time), "in functions, over all threads"], [count(samples), "samples"], ...present]);
}

/**
 * @param {FunctionTimes[]} functions
 * @param {number} whole
 * @param {(name: string) => void} choose
 */
function functionList(functions, whole, choose) {
  const titles = ["*function", "share", ...["own", "self", "total"].map(numberTitle)];
  const rows = table(titles, functions.slice(0, MOST_LISTED), ({ name, own, self, total, variance }) => [
    h("button", { class: "plain", click: () => choose(name) }, name),
    bar(own / whole, percent(own / whole)),
    own > 0 && sampledDuration(own, variance),
    ...[self, total].map((time) => time > 0 && duration(time)),
  ]);
  const cut =
    functions.length > MOST_LISTED && `The first ${count(MOST_LISTED)} of ${count(functions.length)} functions.`;
  const notes = [
    cut,
    functions.some(({ own, self }) => own > self) &&
      "A system library's time also counts as its caller's own, so the shares add up to more than all.",
    functions.some(({ own, variance }) => isRough(own, variance)) && ROUGH,
  ];
  return [rows, ...notes.map(hint)];
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const number = (/** @type {string} */ key) => (state[key] === undefined ? undefined : Number(state[key]));
  /** @type {Selection} */
  const selection = { during: parseRange(state.during), rank: number("rank"), thread: number("thread") };
  const countsBlocked = state.cpu !== "on";
  const [tools, stacks] = await Promise.all([selectionControls(selection, countsBlocked), stacksOf(selection)]);
  if (!stacks) return show(h("section", {}, tools, hint(ONLY_SERVED)));
  const profile = new Profile(stacks, countsBlocked);
  const doubt = profile.samples < FEW_SAMPLES && `With ${counted(profile.samples, "sample")}, the shares are rough.`;
  const pruned = `The stacks are too many, so the narrowest are summed as “[rare callees]”. Their ${duration(profile.pruned)} may be any function's.`;
  const remarks = [stacks.remark, profile.time > 0 && doubt, profile.pruned > 0 && pruned];
  const top = h("section", {}, tools, profileFigures(profile), ...remarks.map(hint));
  if (profile.time === 0) return show(top, card("No function", hint("No sample shows a thread at work here.")));

  const [functions, paths, details] = [profile.functions(), profile.paths(), stack()];
  let wanted = functions[0];
  /** @param {string | undefined} name */
  async function inspect(name) {
    const named = functions.find((own) => own.name === name);
    const chosen = (wanted = named ?? functions.find(({ owner }) => owner === "program") ?? functions[0]);
    details.setAttribute("aria-busy", "true");
    const cards = await Promise.all([sourceCard(profile, chosen), spreadCard(selection, chosen, countsBlocked)]).catch(
      (error) => [card("This cannot be shown", errorText(error.message))],
    );
    if (chosen !== wanted) return;
    refill(details, notice(name && !named && `${name} is in none of the stacks that are shown here.`), ...cards);
    details.querySelectorAll(".scroll").forEach(revealChosen);
    details.removeAttribute("aria-busy");
  }
  const choose = (/** @type {string} */ name) => {
    remember({ inspect: name });
    inspect(name);
  };

  const view = Object.hasOwn(VIEWS, state.view) ? state.view : "list";
  const roots = paths.filter(({ caller }) => !caller).sort((a, b) => b.weight - a.weight);
  /** @type {Record<string, () => import("ranklens/dom.js").Child[]>} */
  const tables = {
    list: () => functionList(functions, profile.time, choose),
    top: () => [
      treeTable(["function, then its callees", term("total"), term("self")], topDown(roots), profile.time, choose),
    ],
    bottom: () => [
      treeTable(["innermost function, then its callers", "time"], profile.bottomUp(), profile.time, choose),
    ],
  };
  const views = controls(...choice(VIEWS, view, (view) => go({ view })));
  const setting = { title: "Flame graph", meaning: MEANING, zoomKey: "box" };
  const flames = flameCard(paths, flameStyle(profile.time), { ...setting, onZoom: ({ name }) => choose(name) });
  const tablesAndDetails = columns(h("section", {}, views, ...tables[view]()), details);
  // A finding is about a function's lines, which a deep graph would push out of sight.
  await show(top, ...(state.finding ? [tablesAndDetails, flames.card] : [flames.card, tablesAndDetails]));
  await inspect(state.inspect);
}
