// The canvas with its scroll bar, its tip, its remarks and its legend.
import { h, refill, swatch } from "ranklens/dom.js";
import { picture } from "ranklens/figure.js";
import { count, shortenApart } from "ranklens/format.js";
import { Drawing } from "ranklens/timeline/draw.js";
import { Layout } from "ranklens/timeline/layout.js";
import { LETTER, canvasPen, svgPen } from "ranklens/timeline/pen.js";
import { spotAt } from "ranklens/timeline/pointing.js";
import { AXIS, LABELS } from "ranklens/timeline/scene.js";

const LEGEND = { names: 12, letters: 30, height: 30 };
const REMARK_HEIGHT = 16;
/** The frame's two borders. */
const BORDERS = 2;
/** While tiles come in, drawing takes no more than about this share of the time. */
const SHARE_FOR_DRAWING = 1 / 4;

/** @param {number} others the names that a legend leaves out */
const andMore = (others) => `and ${count(others)} more`;

export class Viewport {
  canvas = h("canvas", { tabindex: 0, "aria-label": "Timeline" });
  #filler = h("div");
  frame = h("div", { class: "timeline", scroll: () => this.redraw() }, this.canvas, this.#filler);
  tip = h("div", { class: "tip", hidden: "" });
  failure = h("p", { class: "timeline-failure", role: "alert", hidden: "" });
  remarks = h("p", { class: "hint timeline-remarks" });
  legend = h("div", { class: "legend" });
  /** @type {Drawing | null} */
  #drawing = null;
  #isScheduled = false;
  #isWaiting = false;
  #drawingTime = 0;
  #observer = new ResizeObserver(() => this.redraw());

  /**
   * @param {import("ranklens/timeline/scene.js").Scene} scene
   * @param {{onDraw: () => void, onName: (name: string) => void}} listeners the latter for a click in the legend
   */
  constructor(scene, listeners) {
    this.scene = scene;
    this.listeners = listeners;
    this.#observer.observe(this.frame);
  }

  dispose() {
    this.#observer.disconnect();
  }

  /** @param {number} room the most pixels from top to bottom */
  arrange(room) {
    const { scene, frame } = this;
    scene.layout = new Layout(scene.containers, scene.arrangement, room - AXIS - BORDERS);
    scene.height = Math.min(room, Math.ceil(scene.layout.height) + AXIS + BORDERS);
    frame.style.height = `${scene.height + BORDERS}px`;
    this.canvas.style.height = `${scene.height}px`;
    this.#filler.style.height = `${Math.max(0, scene.layout.height + AXIS - scene.height)}px`;
    this.#measure();
    this.redraw();
  }

  #measure() {
    this.scene.width = Math.max(LABELS + 50, this.frame.clientWidth);
    this.scene.scroll = this.frame.scrollTop;
  }

  /**
   * Scrolls to a container or one of its rows, unless that is in sight.
   * @param {Omit<import("ranklens/timeline/scene.js").Stretch, "start" | "end">} stretch
   */
  scrollTo(stretch) {
    const { scene } = this;
    this.#measure();
    const box = scene.boxOf(stretch);
    if (!box || scene.isFixed(box.band)) return;
    const top = box.y - AXIS + scene.scroll;
    this.scrollOver(top, top + box.height);
  }

  /**
   * Scrolls so that a part of the layout is in sight, and tells whether all of it fits.
   * @param {number} top
   * @param {number} bottom
   */
  scrollOver(top, bottom) {
    const { height, layout } = this.scene;
    const spare = height - AXIS - layout.fixed - (bottom - top);
    const latest = top - layout.fixed;
    const isInSight = this.frame.scrollTop <= latest && this.frame.scrollTop >= latest - spare;
    if (!isInSight) this.frame.scrollTop = latest - Math.max(0, spare / 2);
    return spare >= 0;
  }

  redraw() {
    this.frame.setAttribute("aria-busy", "true");
    if (!this.#isScheduled) requestAnimationFrame(() => this.#draw());
    this.#isScheduled = true;
  }

  redrawSoon() {
    this.frame.setAttribute("aria-busy", "true");
    if (this.#isWaiting) return;
    this.#isWaiting = true;
    const tiles = Object.values(this.scene.tiles);
    const draw = () => {
      this.#isWaiting = false;
      this.redraw();
    };
    setTimeout(draw, tiles.some((own) => own.isLoading) ? this.#drawingTime / SHARE_FOR_DRAWING : 0);
  }

  #draw() {
    const { scene, canvas } = this;
    const context = canvas.getContext("2d");
    this.#isScheduled = false;
    if (!context || !canvas.isConnected) return;
    const began = performance.now();
    this.#measure();
    canvas.width = scene.width * devicePixelRatio;
    canvas.height = scene.height * devicePixelRatio;
    canvas.style.width = `${scene.width}px`;
    context.scale(devicePixelRatio, devicePixelRatio);
    scene.beginPicture();
    this.#drawing = new Drawing(canvasPen(context), scene);
    this.#drawingTime = performance.now() - began;

    const tiles = Object.values(scene.tiles);
    const failure = tiles.find((own) => own.failure)?.failure;
    this.failure.hidden = !failure;
    this.failure.textContent = failure
      ? `${failure.message} The timeline keeps trying; until then it lacks detail.`
      : "";
    this.remarks.textContent = [...this.#drawing.remarks].join(" ");
    this.#fillLegend(this.#drawing);
    this.frame.setAttribute("aria-busy", `${this.#isWaiting || tiles.some((own) => own.isLoading)}`);
    this.listeners.onDraw();
  }

  /**
   * The names that fill the most pixels.
   * @param {Drawing} drawing
   */
  #commonest({ names }) {
    const first = [...names].sort((a, b) => b[1] - a[1]).slice(0, LEGEND.names);
    const whole = first.map(([name]) => name);
    return shortenApart(whole, LEGEND.letters).map((short, at) => ({ name: whole[at], short }));
  }

  /** @param {Drawing} drawing */
  #fillLegend(drawing) {
    const { isSought, colourOf } = this.scene;
    const entries = this.#commonest(drawing).map(({ name, short }) => {
      const click = () => this.listeners.onName(name);
      const attributes = { title: name, "aria-pressed": isSought?.(name) ?? false, click };
      return h("button", attributes, swatch(colourOf(name)), short);
    });
    const others = drawing.names.size - entries.length;
    const focused = this.legend.querySelector(":focus")?.getAttribute("title");
    refill(this.legend, ...entries, others > 0 && h("span", { class: "hint" }, andMore(others)));
    entries.find((entry) => entry.title === focused)?.focus({ preventScroll: true });
  }

  /** @param {PointerEvent} event */
  spotAt({ offsetX, offsetY }) {
    return this.#drawing ? spotAt(this.#drawing, offsetX, offsetY) : undefined;
  }

  /** @param {PointerEvent | null} event */
  hover(event) {
    const { tip } = this;
    const spot = event && this.spotAt(event);
    tip.hidden = !spot;
    this.canvas.style.cursor = spot?.action ? "pointer" : "";
    if (!event || !spot) return;
    tip.textContent = spot.text();
    tip.style.left = `${Math.max(0, Math.min(event.x + 14, innerWidth - tip.offsetWidth - 20))}px`;
    const fitsBelow = event.y + 16 + tip.offsetHeight < innerHeight;
    tip.style.top = `${fitsBelow ? event.y + 16 : event.y - 8 - tip.offsetHeight}px`;
  }

  /** What is on the screen, with its legend and its remarks. */
  picture() {
    const { width, height } = this.scene;
    const below = LEGEND.height + REMARK_HEIGHT * (this.#drawing?.remarks.size ?? 0);
    const drawn = picture(width, height + below);
    const pen = svgPen(drawn);
    const drawing = new Drawing(pen, this.scene);
    const { card, faint } = drawing.colours;
    pen.rectangle(0, height, width, below, card);
    this.#drawLegend(drawing);
    [...drawing.remarks].forEach((remark, at) =>
      pen.text(remark, LABELS, height + LEGEND.height + REMARK_HEIGHT * at + 5, faint),
    );
    return drawn;
  }

  /**
   * One line below a saved picture, with the names that fit and the number of the others.
   * @param {Drawing} drawing
   */
  #drawLegend(drawing) {
    const { pen, colours, names } = drawing;
    const { width, height, colourOf } = this.scene;
    let x = LABELS;
    let others = names.size;
    for (const { name, short } of this.#commonest(drawing)) {
      const next = x + 36 + LETTER * short.length;
      const roomForRest = others > 1 ? LETTER * andMore(others - 1).length : 0;
      if (next + roomForRest > width) break;
      pen.rectangle(x, height + 10, 11, 11, colourOf(name));
      pen.text(short, x + 16, height + 15, colours.ink);
      x = next;
      others -= 1;
    }
    if (others > 0) pen.text(andMore(others), x, height + 15, colours.faint);
  }
}
