// The frame of the page. To add a page, write a module in pages/ and list it here.
import { ask, canAsk, fetchNews, messageOf, reportNotes, sleep, tour } from "ranklens/api.js";
import { card, controls, errorText, h, link, named, notice, picker, refill } from "ranklens/dom.js";
import { citation } from "ranklens/evidence.js";
import { releaseCharts } from "ranklens/figure.js";
import { setTimeUnit, shorten } from "ranklens/format.js";
import { GLOSSARY } from "ranklens/glossary.js";
import * as bisect from "ranklens/pages/bisect.js";
import * as compare from "ranklens/pages/compare.js";
import * as counters from "ranklens/pages/counters.js";
import * as diff from "ranklens/pages/diff.js";
import * as functions from "ranklens/pages/functions.js";
import * as graph from "ranklens/pages/graph.js";
import * as hang from "ranklens/pages/hang.js";
import * as matrix from "ranklens/pages/matrix.js";
import * as overview from "ranklens/pages/overview.js";
import * as path from "ranklens/pages/path.js";
import * as ranks from "ranklens/pages/ranks.js";
import * as scaling from "ranklens/pages/scaling.js";
import * as steps from "ranklens/pages/steps.js";
import * as sunburst from "ranklens/pages/sunburst.js";
import * as timeline from "ranklens/pages/timeline.js";
import * as waits from "ranklens/pages/waits.js";
import { replaceKeepingPlace } from "ranklens/place.js";
import { SELECTION, current, go, keepingOnly } from "ranklens/state.js";
import { contents, stopCard, toStop } from "ranklens/tour.js";

/** @typedef {import("ranklens/state.js").State} State */
/** @typedef {{name: string, time_unit: import("ranklens/format.js").TimeUnit, about: string | null}} Run */
/** @typedef {{runs: Run[]}} Study */
/**
 * Replaces the page's content. Charts are drawn after that.
 * @typedef {(...children: import("ranklens/dom.js").Child[]) => Promise<void>} Show
 */
/**
 * @typedef {object} Page
 * @property {string} title
 * @property {(run: any, study: any) => boolean} [applies]
 * @property {boolean} [ignoresSelection]
 * @property {boolean} [needsNoRun]
 * @property {(state: State, show: Show) => Promise<void>} render
 */

/** @type {Record<string, Page>} */
const PAGES = {
  bisect,
  overview,
  hang,
  functions,
  steps,
  sunburst,
  ranks,
  graph,
  path,
  waits,
  timeline,
  matrix,
  diff,
  compare,
  scaling,
  counters,
};

/**
 * What the pages need that are not always offered.
 * @type {Record<string, string>}
 */
const NEEDS = {
  bisect: "the folder of a search",
  hang: "a recording of a job that is stuck",
  functions: "a run with samples, as “ranklens record” takes them",
  steps: "a run with MPI calls",
  scaling: "runs of several sizes",
  waits: "a run with calls in which ranks can wait for each other",
  matrix: "a run with messages",
  diff: "several runs with messages",
  compare: "several runs whose times can be compared",
  counters: "a table of counters, or sampled runs of several sizes",
};

/** @type {Record<string, string>} */
const CHIP_TERMS = { bin: GLOSSARY.bin, path: GLOSSARY.CS };

const [header, chips, main] = [h("header"), h("div", { class: "selection" }), h("main")];
document.body.append(header, chips, main);

const FOLLOW_EVERY = 2000;
/** @type {{status: string, goes_on: boolean} | null} */
let progress = null;

/**
 * @param {State} state
 * @param {Study} study
 * @param {[string, Page][]} pages
 * @param {Pick<Page, "title">} page
 */
function drawHeader(state, study, pages, page) {
  const isDark = (state.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  const names = study.runs.map((run) => run.name);
  const name = names[Number(state.run ?? 0)] ?? "";
  document.title = [page.title, name, "ranklens"].filter(Boolean).join(" · ");

  const tabs = pages.map(([id, each]) => {
    const tab = link(each.title, { page: id, finding: null });
    if (each === page) tab.setAttribute("aria-current", "page");
    return tab;
  });
  const togglePause = () => go({ paused: state.paused ? null : 1 });
  const tools = h(
    "div",
    { class: "tools" },
    tour && state.stop && toStop("The tour", null),
    progress && h("span", { role: "status" }, progress.status),
    progress?.goes_on && h("button", { click: togglePause }, state.paused ? "Follow" : "Pause"),
    h("button", { click: () => go({ theme: isDark ? "light" : "dark" }) }, isDark ? "Light" : "Dark"),
  );
  const chooseRun = (/** @type {string} */ run) => go({ ...keepingOnly(["page", "stop", "theme"]), run });
  const run = picker("Run", names, state.run, chooseRun) || named(name, 30);
  const parts = [h("span", { class: "brand" }, "ranklens"), h("div", { class: "run" }, run), h("nav", {}, ...tabs)];
  replaceKeepingPlace(header, [...parts, tools], "changed");
}

/**
 * Says which part of the run is shown.
 * @param {State} state
 * @param {Run | undefined} run
 * @param {Page} page
 */
function drawSelection(state, run, page) {
  const chosen = Object.entries(SELECTION).filter(([key]) => state[key] && !page.ignoresSelection);
  const removers = chosen.map(([key, label]) => {
    const change = { [key]: null, anomaly: null, finding: null, ...(key === "function" && { path: null }) };
    const name = key === "container" ? (state.on ?? state[key]) : state[key];
    const chip = link(`${label} ${shorten(name, 36)}  ✕`, change, "chip");
    chip.title = [name, CHIP_TERMS[key], "Click to remove this choice."].filter(Boolean).join("\n");
    return chip;
  });
  refill(chips, run?.about && h("span", {}, run.about), removers.length > 0 && "Narrowed to", ...removers);
}

/**
 * Says why the page in the address is not the one that is shown.
 * @param {string | undefined} id
 * @param {Page} shown
 */
function substitution(id, shown) {
  if (!id || PAGES[id] === shown) return null;
  const absence = Object.hasOwn(PAGES, id)
    ? `“${PAGES[id].title}” is not offered here: it needs ${NEEDS[id] ?? "a traced run"}.`
    : `There is no page “${id}”.`;
  return notice(`${absence} This is “${shown.title}” instead.`);
}

/** @param {unknown} error */
function failure(error) {
  const ways = controls(
    !reportNotes && h("button", { click: schedule }, "Try again"),
    h("a", { href: "#", class: "button" }, "Go to the first page"),
  );
  return card("This cannot be shown", errorText(messageOf(error)), ways);
}

/** @type {State} */
let shownState = {};

/**
 * @param {State} state
 * @param {import("ranklens/dom.js").Child[]} children
 */
async function replaceContent(state, children) {
  const isOtherPage = ["page", "run", "stop"].some((key) => state[key] !== shownState[key]);
  const isOtherFinding = state.finding !== undefined && state.finding !== shownState.finding;
  const isSame = JSON.stringify(state) === JSON.stringify(shownState);
  shownState = state;
  await releaseCharts();
  const nodes = [...h("div", {}, ...children).childNodes];
  replaceKeepingPlace(main, nodes, isOtherPage || isOtherFinding ? "other" : isSame ? "same" : "changed");
  if (isOtherPage || isOtherFinding) scrollTo(0, 0);
}

/**
 * A stop of a tour offers only the pages that have something to show, in its own order.
 * @param {Run | undefined} run
 * @param {Study} study
 * @param {import("ranklens/tour.js").Stop | undefined} stop
 * @returns {[string, Page][]}
 */
function offered(run, study, stop) {
  const ids = stop?.pages ?? Object.keys(PAGES);
  const applies = (/** @type {Page} */ page) => (page.needsNoRun || run) && (page.applies?.(run ?? {}, study) ?? true);
  return ids.filter((id) => applies(PAGES[id])).map((id) => [id, PAGES[id]]);
}

async function render() {
  const state = current();
  const stop = tour?.[Number(state.stop) - 1];
  if (tour && !stop) {
    drawHeader(state, { runs: [] }, [], { title: "Tour" });
    chips.replaceChildren();
    return replaceContent(state, contents(tour));
  }
  try {
    /** @type {Study} */
    const study = await ask("study", { run: 0 });
    progress = canAsk("progress") ? await ask("progress") : null;
    const run = study.runs[Number(state.run ?? 0)];
    if (!run && study.runs.length > 0) throw new Error("There is no such run.");
    setTimeUnit(run?.time_unit ?? "s");
    const pages = offered(run, study, stop);
    const [, page] = pages.find(([id]) => id === state.page) ?? pages[0];
    drawHeader(state, study, pages, page);
    drawSelection(state, run, page);
    const opening = tour && page === pages[0][1] && !state.finding && stopCard(tour, Number(state.stop));
    await page.render(state, async (...children) =>
      replaceContent(state, [substitution(state.page, page), opening, await citation(state), ...children]),
    );
  } catch (error) {
    await replaceContent(state, [failure(error)]);
  }
}

// One drawing at a time, so that a slow one cannot overwrite a later one.
let [drawing, wanted] = [Promise.resolve(), 0];
function schedule() {
  const turn = ++wanted;
  main.setAttribute("aria-busy", "true");
  drawing = drawing.then(async () => {
    if (turn === wanted) await render();
    if (turn === wanted) main.setAttribute("aria-busy", "false");
  });
}
addEventListener("hashchange", schedule);
schedule();

/** Whether a running job has got further. A lost connection shows in place of the job's status, until it is back. */
async function hasNews() {
  const say = (/** @type {string} */ text) => header.querySelector("[role=status]")?.replaceChildren(text);
  try {
    const isNew = await fetchNews();
    say(progress?.status ?? "");
    return isNew;
  } catch (error) {
    say(messageOf(error));
    return false;
  }
}

/** Draws the page again whenever a running job has got further. */
async function follow() {
  await drawing;
  while (progress?.goes_on) {
    // A drawing under way must not mix two states of the job.
    if (!current().paused && !document.hidden && main.matches("[aria-busy=false]") && (await hasNews())) {
      const scrolled = scrollY;
      schedule();
      await drawing;
      scrollTo(scrollX, scrolled);
    }
    await sleep(FOLLOW_EVERY);
  }
}
follow();
