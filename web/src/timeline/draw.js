// Draws the visible part of the timeline, and notes what lies where for the pointer.
import { shorten } from "ranklens/format.js";
import { inkOn, mix, theme } from "ranklens/palette.js";
import { drawAnomalies } from "ranklens/timeline/anomalies.js";
import { drawArrows } from "ranklens/timeline/arrows.js";
import { drawCriticalPath } from "ranklens/timeline/critical.js";
import { drawLabels } from "ranklens/timeline/labels.js";
import { LEGIBLE, ROOMY } from "ranklens/timeline/layout.js";
import { LETTER } from "ranklens/timeline/pen.js";
import { AXIS, LABELS } from "ranklens/timeline/scene.js";
import { innermost, rowsOf } from "ranklens/timeline/spans.js";
import { chooseStrips } from "ranklens/timeline/thin.js";
import { instant } from "ranklens/timeline/times.js";

/** @typedef {import("ranklens/timeline/layout.js").Band} Band */
/** @typedef {import("ranklens/timeline/layout.js").Strip} Strip */
/** @typedef {import("ranklens/timeline/spans.js").Span} Span */
/** @typedef {import("ranklens/timeline/pointing.js").Spot} Spot */

const BETWEEN_TICKS = 120;
const EVENT_WIDTH = 2;
const CAPTION = { height: 18, padding: 5, gap: 3 };

export class Drawing {
  /** All but the states, which are looked up when they are pointed at. @type {Spot[]} */
  spots = [];
  /** Those that are drawn, the most telling first. @type {Strip[]} */
  strips = [];
  /** The pixels of each name. @type {Map<string, number>} */
  names = new Map();
  /** How the picture falls short of the run. @type {Set<string>} */
  remarks = new Set();
  colours = theme();
  /** @type {Map<string, string>} */
  #shades = new Map();

  /**
   * @param {import("ranklens/timeline/pen.js").Pen} pen
   * @param {import("ranklens/timeline/scene.js").Scene} scene
   */
  constructor(pen, scene) {
    this.pen = pen;
    this.scene = scene;
    /** The bands in sight. */
    this.bands = scene.layout.bands.filter((band) => scene.isInSight(band));
    const { width, height, layout } = scene;
    const fixed = this.bands.filter((band) => scene.isFixed(band));
    const scrolling = this.bands.filter((band) => !scene.isFixed(band));

    if (scene.run.lanes.every((lane) => lane.kind === "Container"))
      this.remarks.add("This input has no calls to draw, only its anomalies.");
    this.#lanes(scrolling, height);
    if (fixed.length > 0) this.#lanes(fixed, AXIS + layout.fixed);
    if (scene.run.polling.some((name) => this.names.has(name)))
      this.remarks.add("One test or probe may stand for a whole loop of polls.");
    if (scene.showsLinks) drawArrows(this);
    for (const band of this.bands) drawAnomalies(this, band);
    if (scene.showsCriticalPath) drawCriticalPath(this);
    this.#marked();
    drawLabels(this, scrolling, height);
    if (fixed.length > 0) {
      drawLabels(this, fixed, AXIS + layout.fixed);
      pen.rectangle(0, AXIS + layout.fixed - 1, width, 1, this.colours.faint);
    }
    this.#axis();
    this.#range();
  }

  /** It is pale over the lanes, whose colours must stay those of the legend. */
  #range() {
    const { pen, scene } = this;
    const { accent } = this.colours;
    if (!scene.range) return;
    const [left, right] = scene.range.map((time) => scene.x(time));
    pen.rectangle(left, 0, right - left, AXIS, `${accent}44`);
    pen.rectangle(left, AXIS, right - left, scene.height, `${accent}1c`);
    for (const time of scene.range.filter((time) => scene.from <= time && time <= scene.to))
      pen.rectangle(scene.x(time) - 0.75, 0, 1.5, scene.height, accent);
  }

  #ticks() {
    const { from, to, timePerPixel } = this.scene;
    const rough = BETWEEN_TICKS * timePerPixel;
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
    const first = Math.ceil(from / step);
    const times = Array.from({ length: Math.ceil((to - from) / step) }, (_, at) => (first + at) * step);
    const scale = Math.max(Math.abs(from), Math.abs(to));
    return times
      .filter((time) => time < to)
      .map((time) => ({ x: Math.round(this.scene.x(time)), text: instant(time, step, scale) }));
  }

  #axis() {
    const { pen, scene, colours } = this;
    pen.rectangle(0, 0, scene.width, AXIS, colours.card);
    pen.rectangle(0, AXIS - 1, scene.width, 1, colours.line);
    for (const { x, text } of this.#ticks()) {
      pen.rectangle(x, AXIS - 7, 1, 7, colours.faint);
      if (x + LETTER * text.length < scene.width) pen.text(text, x + 4, AXIS / 2, colours.faint);
    }
  }

  /**
   * @param {Band[]} bands
   * @param {number} bottom of their background
   */
  #lanes(bands, bottom) {
    const { pen, scene, colours } = this;
    pen.rectangle(0, 0, scene.width, bottom, colours.card);
    for (const { x } of this.#ticks()) pen.rectangle(x, 0, 1, bottom, colours.line);
    const strips = chooseStrips(
      this,
      bands.flatMap((band) => band.strips),
    );
    for (const strip of strips) this.#strip(strip);
    this.strips = [...strips, ...this.strips];
  }

  /** @param {Strip} strip */
  #strip(strip) {
    const { scene, remarks } = this;
    const pieces = scene.pieces(strip.lane.block);
    this.#missing(strip, pieces);
    if (pieces.some((piece) => piece.isCoarse)) remarks.add("This report has no finer detail here.");
    if (strip.lane.is_cut) remarks.add(`Only the outer ${strip.lane.rows} levels of a stack are drawn.`);
    if (strip.lane.kind === "Samples")
      remarks.add("Each sample fills the time since the one before, so sampled functions have rough edges and gaps.");
    if (strip.lane.kind === "Variable") return this.#steps(strip, pieces);
    const rows = rowsOf(pieces, strip.lane, scene.from, scene.to);
    if (strip.isFlat) this.#row(strip, innermost(rows), 0);
    else rows.forEach((spans, depth) => this.#row(strip, spans, depth));
  }

  /**
   * Hatches what has no tile, since a blank would mean that nothing ran.
   * @param {Strip} strip
   * @param {import("ranklens/timeline/tiles.js").Piece[]} pieces
   */
  #missing(strip, pieces) {
    const { scene } = this;
    const { y, height } = scene.rowOf(strip);
    let covered = LABELS;
    for (const { from, to } of [...pieces, { from: Infinity, to: Infinity }]) {
      const left = scene.x(from);
      for (let x = covered; x + 2 < left; x += 8) this.pen.rectangle(x, y, 2, height, this.colours.line);
      if (covered + 2 < left) this.remarks.add("Hatched parts have not been loaded.");
      covered = scene.x(to);
    }
  }

  /** @param {string} name */
  #shadeOf(name) {
    const { isSought, colourOf } = this.scene;
    const known = this.#shades.get(name);
    if (known) return known;
    const shade = !isSought || isSought(name) ? colourOf(name) : mix(colourOf(name), this.colours.card, 0.85);
    this.#shades.set(name, shade);
    return shade;
  }

  /**
   * A call fills the pixels whose middles it covers, so a colour's share of a row is its share of the time.
   * @param {Strip} strip
   * @param {Span[]} spans
   * @param {number} depth
   */
  #row(strip, spans, depth) {
    const { pen, scene, names } = this;
    const row = scene.rowOf(strip, depth);
    const height = row.height - (row.height >= ROOMY ? 1 : 0);
    const isEvent = strip.lane.kind === "Event";
    const boxes = spans.map((span) => {
      const x = Math.round(scene.x(span.from));
      const width = Math.round(scene.x(span.to)) - x;
      return { span, x, width, isBrief: !isEvent && (width === 0 || span.kind === "brief") };
    });
    /** @type {(box: (typeof boxes)[0], tall: number) => void} */
    const tick = ({ span, x, width }, tall) => {
      pen.rectangle(x, row.y + height - tall, Math.max(1, width), tall, this.#shadeOf(span.name));
      names.set(span.name, names.get(span.name) ?? 0);
    };
    const ticked = row.height >= ROOMY ? boxes.filter((box) => box.isBrief) : [];
    if (ticked.length > 0) this.remarks.add("Ticks at the foot of a row are calls too brief for a pixel.");
    if (!isEvent && spans.some((span) => span.kind !== "call"))
      this.remarks.add("In dense rows, a pixel shows one instant.");

    for (const box of ticked) tick(box, Math.min(3, Math.ceil(height / 6)));
    for (const { span, x, width } of boxes.filter((box) => !box.isBrief)) {
      const colour = this.#shadeOf(span.name);
      const isWhole = span.kind === "call" && width > 6;
      const drawn = isEvent ? Math.max(EVENT_WIDTH, width) : width - (isWhole ? 0.5 : 0);
      pen.rectangle(Math.min(x, scene.width - drawn), row.y, drawn, height, colour);
      names.set(span.name, (names.get(span.name) ?? 0) + drawn * height);
      if (isWhole && row.height >= LEGIBLE && width > 10 + LETTER * Math.min(12, span.name.length))
        pen.text(shorten(span.name, Math.floor((width - 10) / LETTER)), x + 4, row.y + height / 2, inkOn(colour));
    }
    for (const box of ticked.filter(({ span }) => scene.isSought?.(span.name))) tick(box, Math.ceil(height / 3));
  }

  /**
   * @param {Strip} strip
   * @param {import("ranklens/timeline/tiles.js").Piece[]} pieces
   */
  #steps(strip, pieces) {
    const { pen, scene, colours } = this;
    const { lane } = strip;
    const box = scene.rowOf(strip);
    const least = Math.min(0, lane.range?.[0] ?? 0);
    const most = Math.max(0, lane.range?.[1] ?? 0);
    const y = (/** @type {number} */ value) => box.y + box.height * (1 - (value - least) / (most - least || 1));
    const pale = mix(colours.accent, colours.card, 0.7);
    for (const piece of pieces) {
      for (const [start, end, low, high] of piece.tile.lanes[lane.inBlock].steps) {
        if (end < Math.max(piece.from, scene.from) || start > Math.min(piece.to, scene.to)) continue;
        const x = Math.round(scene.x(start));
        const width = Math.max(1, Math.round(scene.x(end)) - x);
        pen.rectangle(x, Math.min(y(0), y(low)), width, Math.abs(y(0) - y(low)), pale);
        pen.rectangle(x, y(high) - 0.5, width, y(low) - y(high) + 1, colours.accent);
        const value = low === high ? low : `${low} to ${high}`;
        const text = () => `${lane.type}: ${value}\n${scene.containers[lane.container].fullName}`;
        this.spots.push({ box: { x, width, ...box }, text });
      }
    }
  }

  #marked() {
    const { pen, scene, colours } = this;
    const { marked } = scene;
    const box = marked && scene.boxOf(marked);
    if (!box || marked.end < scene.from || marked.start > scene.to || !scene.isInSight(box.band)) return;
    const x = scene.x(marked.start) - 1;
    const width = scene.x(marked.end) + 1 - x;
    // The outline must not cover a low row.
    const gap = box.height < ROOMY ? 3 : 0;
    const outline = `M${x},${box.y - 1 - gap}h${width}v${box.height + 1 + 2 * gap}h${-width}z`;
    pen.path(outline, colours.card, 4.5);
    pen.path(outline, colours.ink, 2.5);
    if (marked.about) this.#caption(marked.about, x, box);
  }

  /**
   * Above a box, or below it where there is no room.
   * @param {string} whole
   * @param {number} left
   * @param {{y: number, height: number}} box
   */
  #caption(whole, left, box) {
    const { pen, scene, colours } = this;
    const { height, padding, gap } = CAPTION;
    const letters = Math.floor((scene.width - LABELS - 2 * padding) / LETTER);
    const text = whole.length > letters ? `${whole.slice(0, letters - 1)}…` : whole;
    const width = LETTER * text.length + 2 * padding;
    const x = Math.max(LABELS, Math.min(left, scene.width - width));
    const above = box.y - gap - height;
    const y = above >= AXIS ? above : Math.min(box.y + box.height + gap, scene.height - height);
    pen.rectangle(x, y, width, height, colours.ink);
    pen.text(text, x + padding, y + height / 2, colours.card);
  }
}
