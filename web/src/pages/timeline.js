import { ask } from "ranklens/api.js";
import { controls, h, hint, swatch } from "ranklens/dom.js";
import { picture, savingCard } from "ranklens/figure.js";
import { shorten } from "ranklens/format.js";
import { colourer } from "ranklens/palette.js";
import { UNSELECTED, around, current, go, remember } from "ranklens/state.js";
import { AXIS, Drawing, LABELS } from "ranklens/timeline/draw.js";
import { listen } from "ranklens/timeline/gestures.js";
import { place } from "ranklens/timeline/layout.js";
import { canvasPen, svgPen } from "ranklens/timeline/pen.js";
import { statisticsCard } from "ranklens/timeline/statistics.js";
import { Tiles } from "ranklens/timeline/tiles.js";

export const title = "Timeline";

const HELP = "Scroll or W/S to zoom, drag or A/D to pan, 0 to see all. Shift-drag selects a range. ▼ marks an anomaly.";

class Timeline {
  canvas = h("canvas", { tabindex: 0, "aria-label": "Timeline" });
  filler = h("div");
  frame = h("div", { class: "timeline", scroll: () => this.redraw() }, this.canvas, this.filler);
  tip = h("div", { class: "tip", hidden: "" });
  legend = h("div", { class: "legend" });
  status = h("span", { class: "hint" });
  statistics = h("div");
  /** @type {import("ranklens/timeline/draw.js").Spot[]} */
  spots = [];
  isScheduled = false;
  remembering = 0;

  /**
   * @param {import("ranklens/state.js").State} state
   * @param {any} run the lanes and their containers
   * @param {string[]} names the states that get the clearest colours
   */
  constructor(state, run, names) {
    this.run = run;
    this.length = run.end - run.start || 1;
    this.room = Math.max(320, innerHeight - 270);
    this.tiles = new Tiles(run, (error) => (error ? (this.status.textContent = error.message) : this.redraw()));
    this.search = h("input", {
      type: "search",
      placeholder: "Search; Enter finds the longest",
      size: 30,
      value: state.search ?? state.function,
      input: () => this.searchFor(this.search.value),
    });
    const rows = run.lanes.reduce((/** @type {number} */ sum, /** @type {any} */ lane) => sum + lane.rows, 0);
    const rowHeight =
      Number(state.rows) || Math.max(6, Math.min(36, Math.floor((this.room - AXIS - 4 * run.lanes.length) / rows)));
    const folded = new Set(state.folded?.split(",").map(Number));
    const [low, high] = state.range?.split(",").map(Number) ?? [];
    /** @type {import("ranklens/timeline/draw.js").Scene} */
    this.scene = {
      from: run.start,
      to: run.start + this.length,
      width: 0,
      height: 0,
      scroll: 0,
      rowHeight,
      folded,
      layout: place(run, folded, rowHeight),
      containers: run.containers,
      pieces: (block) => this.tiles.cover(block, this.scene.from, this.scene.to, this.scene.width - LABELS),
      colourOf: colourer(names),
      search: this.search.value.toLowerCase(),
      anomaly: state.anomaly,
      showsLinks: state.arrows !== "off",
      criticalPath: [],
      range: low < high ? [low, high] : null,
    };
    listen(this.canvas, this);
    new ResizeObserver(() => this.redraw()).observe(this.frame);
  }

  /** @returns {[number, number]} */
  window = () => [this.scene.from, this.scene.to];
  reset = () => this.look(this.run.start, this.run.start + this.length);
  scroll = (/** @type {number} */ pixels) => this.frame.scrollBy(0, pixels);

  /**
   * @param {number} from
   * @param {number} to
   */
  look(from, to) {
    const length = Math.max(1e-12 * Math.max(this.length, Math.abs(to)), Math.min(this.length, to - from));
    this.scene.from = Math.max(this.run.start, Math.min(from, this.run.start + this.length - length));
    this.scene.to = this.scene.from + length;
    // Browsers limit how often the address may change.
    clearTimeout(this.remembering);
    this.remembering = setTimeout(
      () =>
        current().page === "timeline" &&
        this.canvas.isConnected &&
        remember({ from: this.scene.from, to: this.scene.to }),
      150,
    );
    this.redraw();
  }

  /** @param {string} text */
  searchFor(text) {
    [this.search.value, this.scene.search] = [text, text.toLowerCase()];
    remember({ search: text });
    this.redraw();
  }

  async goToLongest() {
    const found = (await ask("longest")).find((/** @type {any} */ call) =>
      call.name.toLowerCase().includes(this.scene.search),
    );
    if (found)
      go(around({ start: found.start, duration: found.end - found.start || this.length / 1e3 }, found.container));
    else this.status.textContent = "No state has such a name.";
  }

  /**
   * @param {[number, number] | null} range
   * @param {boolean} isDone
   */
  async select(range, isDone) {
    this.scene.range = range;
    this.redraw();
    if (!isDone) return;
    remember({ range: range?.join() });
    this.statistics.replaceChildren(range ? await statisticsCard(this.scene, range) : "");
  }

  /** @param {PointerEvent} event */
  spotAt({ offsetX: x, offsetY: y }) {
    return this.spots.findLast(
      (spot) =>
        y >= AXIS && x >= spot.x - 0.5 && x <= spot.x + spot.width + 0.5 && y >= spot.y && y <= spot.y + spot.height,
    );
  }

  /** @param {PointerEvent | null} event */
  hover(event) {
    const spot = event && this.spotAt(event);
    this.tip.hidden = !spot;
    this.canvas.style.cursor = spot?.anomaly || spot?.container ? "pointer" : "";
    if (!event || !spot) return;
    this.tip.textContent = spot.text();
    this.tip.style.left = `${Math.min(event.x + 14, innerWidth - this.tip.offsetWidth - 20)}px`;
    this.tip.style.top = `${event.y + 16}px`;
  }

  /** @param {PointerEvent} event */
  click(event) {
    const [{ anomaly, container } = {}, { folded }] = [this.spotAt(event), this.scene];
    if (anomaly) go({ ...UNSELECTED, page: "path", anomaly });
    if (!container) return;
    if (!folded.delete(container)) folded.add(container);
    this.arrange(this.scene.rowHeight);
  }

  /** @param {number} rowHeight */
  arrange(rowHeight) {
    const { scene } = this;
    [scene.rowHeight, scene.layout] = [rowHeight, place(this.run, scene.folded, rowHeight)];
    scene.height = Math.min(this.room, scene.layout.height + AXIS + 2);
    this.frame.style.height = `${scene.height + 2}px`;
    this.canvas.style.height = `${scene.height}px`;
    this.filler.style.height = `${Math.max(0, scene.layout.height + AXIS - scene.height)}px`;
    remember({ folded: [...scene.folded].join() || null });
    this.redraw();
  }

  redraw() {
    this.frame.ariaBusy = "true";
    if (!this.isScheduled) requestAnimationFrame(() => this.#draw());
    this.isScheduled = true;
  }

  #draw() {
    const [{ scene, canvas }, context] = [this, this.canvas.getContext("2d")];
    this.isScheduled = false;
    if (!context || !canvas.isConnected) return;
    [scene.width, scene.scroll] = [Math.max(LABELS + 50, this.frame.clientWidth), this.frame.scrollTop];
    [canvas.width, canvas.height, canvas.style.width] = [
      scene.width * devicePixelRatio,
      scene.height * devicePixelRatio,
      `${scene.width}px`,
    ];
    context.scale(devicePixelRatio, devicePixelRatio);
    const { spots, names, hidesLinks, isCoarse } = new Drawing(canvasPen(context), scene);
    this.spots = spots;
    const remarks = [hidesLinks && "Zoom in to see the messages.", isCoarse && "This report has no finer detail here."];
    this.status.textContent = remarks.filter(Boolean).join(" ");
    const entries = [...names]
      .sort((a, b) => b[1] - a[1])
      .slice(0, 12)
      .map(([name]) => {
        const isSought = name === this.search.value;
        return h(
          "button",
          { title: name, "aria-pressed": isSought, click: () => this.searchFor(isSought ? "" : name) },
          swatch(scene.colourOf(name)),
          shorten(name, 30),
        );
      });
    this.legend.replaceChildren(...entries);
    this.frame.ariaBusy = `${this.tiles.isLoading}`;
  }

  /** What is on the screen, with its legend. */
  picture() {
    const { width, height, colourOf } = this.scene;
    const drawn = picture(width, height + 30);
    const pen = svgPen(drawn);
    const { names, colours } = new Drawing(pen, this.scene);
    pen.rectangle(0, height, width, 30, colours.card);
    let x = LABELS;
    for (const [name] of [...names].sort((a, b) => b[1] - a[1])) {
      const next = x + 36 + 6.8 * shorten(name, 30).length;
      if (next > width) break;
      pen.rectangle(x, height + 10, 11, 11, colourOf(name));
      pen.text(shorten(name, 30), x + 16, height + 15, colours.ink);
      x = next;
    }
    return drawn;
  }
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const [run, overview] = await Promise.all([ask("lanes"), ask("overview")]);
  const timeline = new Timeline(state, run, [...new Set(overview.profile.map((/** @type {any} */ each) => each.name))]);
  const { scene, search, frame } = timeline;
  search.addEventListener("keydown", (event) => event.key === "Enter" && timeline.goToLongest());
  const resize = () => {
    remember({ rows: heights.value });
    timeline.arrange(Number(heights.value));
  };
  const heights = h("input", { type: "range", min: 1, max: 40, value: scene.rowHeight, input: resize });
  const arrows = h("input", {
    type: "checkbox",
    checked: scene.showsLinks ? "" : null,
    change: () => go({ arrows: arrows.checked ? null : "off" }),
  });
  if (state.critical) scene.criticalPath = await ask("critical_path");
  const critical = h("input", {
    type: "checkbox",
    checked: state.critical,
    change: () => go({ critical: critical.checked ? "on" : null }),
  });
  const hasWaits = (await ask("study", { run: 0 })).runs[state.run ?? 0].has_waits;
  const tools = controls(
    search,
    h("button", { click: timeline.reset }, "Whole run"),
    h("label", {}, arrows, " Messages"),
    hasWaits && h("label", {}, critical, " Critical path"),
    h("label", { class: "controls" }, "Rows", heights),
    timeline.status,
  );
  await show(
    savingCard("Timeline", () => timeline.picture(), tools, frame, timeline.legend, hint(HELP), timeline.tip),
    timeline.statistics,
  );

  timeline.arrange(scene.rowHeight);
  if (Number(state.from) < Number(state.to)) timeline.look(Number(state.from), Number(state.to));
  frame.scrollTop = scene.layout.middleOf(Number(state.lane ?? state.container)) - scene.height / 2;
  timeline.canvas.focus({ preventScroll: true });
  if (scene.range) setTimeout(() => timeline.select(scene.range, true), 300);
}
