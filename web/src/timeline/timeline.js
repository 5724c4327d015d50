// The timeline's parts, and what a user can do with them.
import { reportNotes } from "ranklens/api.js";
import { h } from "ranklens/dom.js";
import { colourer } from "ranklens/palette.js";
import { UNSELECTED, go, remember } from "ranklens/state.js";
import { UNMARKED, callAddress, messageAddress } from "ranklens/timeline/address.js";
import { Describer } from "ranklens/timeline/details.js";
import { served } from "ranklens/timeline/facts.js";
import { listen } from "ranklens/timeline/gestures.js";
import { Held } from "ranklens/timeline/held.js";
import { oddnessOfLanes } from "ranklens/timeline/order.js";
import { Panel } from "ranklens/timeline/panel.js";
import { Scene } from "ranklens/timeline/scene.js";
import { Search } from "ranklens/timeline/search.js";
import { describeRange } from "ranklens/timeline/statistics.js";
import { Tiles } from "ranklens/timeline/tiles.js";
import { Viewport } from "ranklens/timeline/viewport.js";

/** @typedef {import("ranklens/timeline/scene.js").Stretch} Stretch */
/** @typedef {import("ranklens/timeline/details.js").Description} Description */

/** The pixels below the lanes: for the remarks alone, and with the legend and the help. */
const BELOW = { remarks: 50, all: 115 };
const LEAST_ROOM = 150;
/** Browsers limit how often the address may change. */
const REMEMBER_AFTER = 150;
/** A call is shown with so many times its length on either side. */
const SURROUNDINGS = 2;
/** What takes no time is shown within this share of the run. */
const AROUND_INSTANT = 1e-3;
const LEAST_PIXELS = 4;
/** Times that are closer, relative to their size, cannot be told apart. */
const FINEST = 1e-12;

export class Timeline {
  #leaving = new AbortController();
  #remembering = 0;
  #hasAskedOddness = false;

  /**
   * @param {import("ranklens/timeline/lanes.js").Run} run
   * @param {import("ranklens/timeline/lanes.js").Container[]} containers
   * @param {import("ranklens/timeline/layout.js").Arrangement} arrangement
   * @param {string[]} names the states that get the clearest colours
   */
  constructor(run, containers, arrangement, names) {
    const onTile = () => this.viewport.redrawSoon();
    const tiles = { states: new Tiles("tile", run, onTile), critical: new Tiles("critical_tile", run, onTile) };
    /** @type {Scene} */
    this.scene = new Scene(containers, arrangement, tiles, colourer(names));
    this.length = this.scene.to - this.scene.from;
    this.facts = reportNotes ? new Held(this.scene) : served;
    this.describer = new Describer(this.scene, this.facts);
    /** Called whenever the picture or the address has changed. */
    this.onChange = () => {};
    /** @type {Viewport} */
    this.viewport = new Viewport(this.scene, {
      onDraw: () => this.#isLeft || this.onChange(),
      onName: (name) => this.search.lookFor(name === this.search.input.value ? "" : name),
    });
    /** @type {Search} */
    this.search = new Search(this.facts, run.has_samples, {
      onText: (search) => this.change({ search }),
      onNames: (isSought) => {
        this.scene.isSought = isSought;
        this.viewport.redraw();
      },
      onHit: (call) => {
        this.lookAround(call.start, call.end);
        this.unfold([call.container]);
        this.showCall(call);
      },
    });
    const onChange = () => this.arrange();
    this.details = new Panel("Details", { onClose: () => this.closeDetails(), onChange });
    this.sums = new Panel("Sums", { onClose: () => this.select(null, true), onChange });
    this.panels = h("div", { class: "timeline-panels" }, this.details.element, this.sums.element);
    listen(this.viewport.canvas, this);

    const { signal } = this.#leaving;
    addEventListener("hashchange", () => this.dispose(), { signal });
    addEventListener("resize", () => (this.panels.isConnected ? this.arrange() : this.dispose()), { signal });
  }

  /** Lets go of the window and the address, so that nothing keeps this timeline alive. */
  dispose() {
    this.#leaving.abort();
    this.viewport.dispose();
  }

  get #isLeft() {
    return this.#leaving.signal.aborted;
  }

  /**
   * Notes in the address what has been changed in the scene, and draws that.
   * @param {import("ranklens/state.js").Change} change
   */
  change(change) {
    if (this.#isLeft || !this.panels.isConnected) return;
    remember(change);
    this.onChange();
    this.viewport.redraw();
  }

  /** The pixels that the window leaves for the lanes. */
  get room() {
    const top = this.viewport.frame.getBoundingClientRect().top + scrollY;
    const isOpen = this.details.isOpen || this.sums.isOpen;
    const below = isOpen ? BELOW.remarks + this.panels.offsetHeight : BELOW.all;
    return Math.max(LEAST_ROOM, Math.floor(innerHeight - top - below));
  }

  arrange() {
    const { arrangement } = this.scene;
    this.viewport.arrange(this.room);
    if (this.scene.layout.bands.some(({ strips }) => strips[0]?.height < 1)) this.#askOddness();
    const listed = (/** @type {Set<number>} */ ids) => [...ids].join() || null;
    this.change({
      folded: listed(arrangement.folded),
      pinned: listed(arrangement.pinned),
      stacks: listed(arrangement.toggled),
      collapsed: arrangement.collapses ? "on" : null,
      fit: arrangement.fits ? "on" : null,
    });
  }

  /** It takes a pass over the whole run, so it is asked for only when lanes share lines of pixels. */
  async #askOddness() {
    if (this.#hasAskedOddness) return;
    this.#hasAskedOddness = true;
    this.panels.setAttribute("aria-busy", "true");
    this.scene.oddness = await oddnessOfLanes().catch(() => null);
    this.viewport.redraw();
    this.panels.removeAttribute("aria-busy");
  }

  /** @returns {[number, number]} */
  window = () => [this.scene.from, this.scene.to];
  reset = () => this.look(this.scene.run.start, this.scene.run.start + this.length);
  scroll = (/** @type {number} */ pixels) => this.viewport.frame.scrollBy(0, pixels);
  hover = (/** @type {PointerEvent | null} */ event) => this.viewport.hover(event);
  dismiss = () => (this.details.isOpen ? this.closeDetails() : this.select(null, true));

  /**
   * @param {number} from
   * @param {number} to
   */
  look(from, to) {
    const { scene } = this;
    const length = Math.max(FINEST * Math.max(this.length, Math.abs(to)), Math.min(this.length, to - from));
    scene.from = Math.max(scene.run.start, Math.min(from, scene.run.start + this.length - length));
    scene.to = scene.from + length;
    clearTimeout(this.#remembering);
    this.#remembering = setTimeout(() => this.change({ from: scene.from, to: scene.to }), REMEMBER_AFTER);
    this.viewport.redraw();
  }

  /**
   * @param {number} start
   * @param {number} end
   */
  lookAround(start, end) {
    const { from, to } = this.scene;
    const margin = SURROUNDINGS * (end - start) || Math.min(to - from, AROUND_INSTANT * this.length) / 2;
    this.look(start - margin, end + margin);
    this.change({ from: this.scene.from, to: this.scene.to });
  }

  /**
   * Moves only if that time cannot be seen well.
   * @param {number} start
   * @param {number} end
   */
  bringIntoView(start, end) {
    const { from, to, timePerPixel, run } = this.scene;
    const isWithin = Math.max(start, run.start) >= from - timePerPixel && Math.min(end, run.end) <= to + timePerPixel;
    const isWide = start === end || end - start >= LEAST_PIXELS * timePerPixel;
    if (!isWithin || !isWide) this.lookAround(start, end);
  }

  /**
   * Unfolds what hides some containers.
   * @param {number[]} ids
   */
  unfold(ids) {
    const { containers, arrangement } = this.scene;
    for (const { id } of ids.flatMap((own) => containers[own]?.lineage() ?? [])) arrangement.folded.delete(id);
    this.arrange();
  }

  /**
   * Scrolls to some containers, and tells whether they all fit.
   * @param {number[]} ids
   */
  #scrollOver(ids) {
    const { scene } = this;
    const bands = ids.flatMap((id) => scene.layout.bandOf(id) ?? []).filter((band) => !scene.isFixed(band));
    const top = bands.reduce((least, band) => Math.min(least, band.top), Infinity);
    const bottom = bands.reduce((most, band) => Math.max(most, band.top + band.height), 0);
    return bands.length === 0 || this.viewport.scrollOver(top, bottom) || new Set(bands).size === 1;
  }

  /**
   * Unfolds a container, and scrolls to it and what is within it.
   * @param {number} id
   */
  showLane(id) {
    this.scene.goals = new Set([id]);
    this.unfold([id]);
    this.#scrollOver(this.scene.containers[id]?.family().map((own) => own.id) ?? []);
  }

  /**
   * Unfolds some containers and scrolls to them. If they lie too far apart for that, all lanes share the screen.
   * @param {number[]} ids
   */
  showTogether(ids) {
    this.scene.goals = new Set(ids);
    this.unfold(ids);
    if (this.#scrollOver(ids)) return;
    this.scene.arrangement.fits = true;
    this.arrange();
  }

  /**
   * @param {[number, number] | null} range
   * @param {boolean} isDone
   */
  async select(range, isDone) {
    this.scene.range = range;
    this.viewport.redraw();
    if (!isDone) return;
    this.change({ range: range?.join() });
    if (range) await this.sums.open(() => describeRange(this.scene, this.facts, range));
    else this.sums.close();
  }

  /**
   * @param {() => Promise<Description>} describe
   * @param {boolean} [scrolls] to what is marked
   */
  #showDetails(describe, scrolls = true) {
    return this.details.open(describe, ({ marked, links }) => {
      this.scene.marked = marked;
      this.scene.markedLinks = links;
      if (marked && scrolls) this.viewport.scrollTo(marked);
      this.change(marked ? callAddress(marked) : links[0] ? messageAddress(links[0]) : UNMARKED);
    });
  }

  /**
   * @param {Stretch} call
   * @param {boolean} [scrolls]
   */
  showCall(call, scrolls) {
    return this.#showDetails(() => this.describer.call(call), scrolls);
  }

  /** @param {import("ranklens/timeline/tiles.js").Link} link */
  showMessage(link) {
    return this.#showDetails(() => this.describer.message(link));
  }

  closeDetails() {
    this.scene.marked = null;
    this.scene.markedLinks = [];
    this.details.close();
    this.change(UNMARKED);
  }

  /** @param {PointerEvent} event */
  click(event) {
    const { anomaly, link, call, near, toggle, container } = this.viewport.spotAt(event)?.action ?? {};
    if (anomaly) go({ ...UNSELECTED, page: "path", anomaly, finding: null });
    else if (link) this.showMessage(link);
    else if (call) this.showCall(call);
    else if (near) {
      this.#showDetails(async () => {
        const found = await this.facts.nearest(near);
        return found ? this.describer.call(found) : this.describer.sample(near);
      });
    } else if (toggle && container !== undefined) {
      const chosen = this.scene.arrangement[toggle];
      if (!chosen.delete(container)) chosen.add(container);
      this.hover(null);
      this.arrange();
    }
  }
}
