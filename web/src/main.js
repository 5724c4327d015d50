// The frame of the page. To add a page, write a module in pages/ and list it here.
import { ask, canAsk, fetchNews } from "ranklens/api.js";
import { card, h, link, picker } from "ranklens/dom.js";
import { releaseCharts } from "ranklens/figure.js";
import { setTimeUnit, shorten } from "ranklens/format.js";
import * as compare from "ranklens/pages/compare.js";
import * as waits from "ranklens/pages/waits.js";
import * as counters from "ranklens/pages/counters.js";
import * as diff from "ranklens/pages/diff.js";
import * as graph from "ranklens/pages/graph.js";
import * as matrix from "ranklens/pages/matrix.js";
import * as overview from "ranklens/pages/overview.js";
import * as path from "ranklens/pages/path.js";
import * as ranks from "ranklens/pages/ranks.js";
import * as sunburst from "ranklens/pages/sunburst.js";
import * as timeline from "ranklens/pages/timeline.js";
import { SELECTION, current, go } from "ranklens/state.js";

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
 * @property {(state: import("ranklens/state.js").State, show: Show) => Promise<void>} render
 */

/** @type {Record<string, Page>} */
const PAGES = { overview, sunburst, ranks, graph, path, waits, timeline, matrix, diff, compare, counters };

const [header, chips, main] = [h("header"), h("div", { class: "selection" }), h("main")];
document.body.append(header, chips, main);

const FOLLOW_EVERY = 2000;
/** @type {{status: string, goes_on: boolean} | null} */
let progress = null;

/**
 * @param {import("ranklens/state.js").State} state
 * @param {any} study
 * @param {[string, Page][]} pages
 * @param {Page} page
 */
function drawFrame(state, study, pages, page) {
  const isDark = (state.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  const names = study.runs.map((/** @type {any} */ run) => run.name);
  const name = names[state.run ?? 0] ?? "";
  document.title = `${page.title} · ${name} · ranklens`;

  const forgotten = Object.fromEntries(
    Object.keys(state)
      .filter((key) => !["page", "theme"].includes(key))
      .map((key) => [key, null]),
  );
  const tabs = pages.map(([id, each]) => {
    const tab = link(each.title, { page: id });
    if (each === page) tab.setAttribute("aria-current", "page");
    return tab;
  });
  header.replaceChildren(
    h("span", { class: "brand" }, "ranklens"),
    picker("Run", names, state.run, (run) => go({ ...forgotten, run })) ||
      h("span", { class: "run clip", title: name }, shorten(name, 34)),
    h("nav", {}, ...tabs),
    ...(progress ? [h("span", { role: "status" }, progress.status)] : []),
    ...(progress?.goes_on
      ? [h("button", { click: () => go({ paused: state.paused ? null : 1 }) }, state.paused ? "Follow" : "Pause")]
      : []),
    h("button", { click: () => go({ theme: isDark ? "light" : "dark" }) }, isDark ? "Light" : "Dark"),
  );

  const chosen = Object.entries(SELECTION).filter(([key]) => state[key] && !page.ignoresSelection);
  const removers = chosen.map(([key, label]) => {
    const change = { [key]: null, anomaly: null, ...(key === "function" && { path: null }) };
    return link(`${label} ${shorten(key === "container" ? (state.on ?? state[key]) : state[key])}  ✕`, change, "chip");
  });
  const about = study.runs[state.run ?? 0]?.about;
  chips.replaceChildren(
    ...(about ? [h("span", {}, about)] : []),
    ...(removers.length ? ["Narrowed to", ...removers] : []),
  );
}

async function render() {
  const state = current();
  /** @type {Show} */
  const show = async (...children) => {
    await releaseCharts();
    main.replaceChildren(...h("div", {}, ...children).childNodes);
  };
  try {
    const study = await ask("study", { run: 0 });
    progress = canAsk("progress") ? await ask("progress") : null;
    const run = study.runs[state.run ?? 0] ?? {};
    setTimeUnit(run.time_unit ?? "s");
    const pages = Object.entries(PAGES).filter(
      ([, page]) => (page.needsNoRun || study.runs.length > 0) && (page.applies?.(run, study) ?? true),
    );
    const [, page] = pages.find(([id]) => id === state.page) ?? pages[0];
    drawFrame(state, study, pages, page);
    await page.render(state, show);
  } catch (error) {
    await show(
      card("This cannot be shown", h("p", { class: "error" }, error instanceof Error ? error.message : `${error}`)),
    );
  }
}

// One drawing at a time, so that a slow one cannot overwrite a later one.
let [drawing, wanted] = [Promise.resolve(), 0];
function schedule() {
  const turn = ++wanted;
  main.ariaBusy = "true";
  drawing = drawing.then(async () => {
    if (turn === wanted) await render();
    if (turn === wanted) main.ariaBusy = "false";
  });
}
addEventListener("hashchange", schedule);
schedule();

/** Draws the page again whenever a running job has got further. */
async function follow() {
  await drawing;
  while (progress?.goes_on) {
    // A drawing under way must not mix two states of the job.
    if (!current().paused && !document.hidden && main.ariaBusy === "false" && (await fetchNews())) {
      const scrolled = scrollY;
      schedule();
      await drawing;
      scrollTo(scrollX, scrolled);
    }
    await new Promise((done) => setTimeout(done, FOLLOW_EVERY));
  }
}
follow().catch((error) => header.querySelector("[role=status]")?.replaceChildren(error.message));
