// Where each lane lies. A band is one line of the list of names; it has a strip for each lane that it shows.

/** @typedef {import("ranklens/timeline/lanes.js").Lane} Lane */
/** @typedef {import("ranklens/timeline/lanes.js").Container} Container */
/**
 * @typedef {object} Arrangement
 * @property {number | null} rowHeight if the user has chosen one
 * @property {boolean} fits all lanes share the screen
 * @property {boolean} collapses stacks show only their innermost state
 * @property {Set<number>} toggled the containers whose stacks do otherwise
 * @property {Set<number>} folded
 * @property {Set<number>} pinned
 * @property {import("ranklens/timeline/order.js").Order | null} order
 */
/**
 * @typedef {object} Strip
 * @property {Lane} lane
 * @property {Band} band
 * @property {number} offset from the top of its band
 * @property {number} height
 * @property {boolean} isFlat all its rows are drawn in one
 */
/**
 * @typedef {object} Band
 * @property {Container} container
 * @property {Lane[]} lanes all that it stands for
 * @property {Strip[]} strips
 * @property {number} top
 * @property {number} height
 * @property {number} indent
 * @property {boolean} isFirst of its container
 * @property {boolean} isFolded
 * @property {boolean} isPinned
 */
/** @typedef {Pick<Band, "container" | "lanes" | "indent" | "isFirst" | "isFolded" | "isPinned">} Entry */

/** Rows of this height or more get a margin, and their lanes room for a name. */
export const ROOMY = 6;
/** Rows of this height or more have room for the names of their calls. */
export const LEGIBLE = 12;
const MARGIN = 2;
const LEAST_NAMED = 14;
const FOLDED = { perLane: 5, most: 40 };
const MOST_FITTED = 24;
const TALLEST_ROW = 36;

/** @param {Lane} lane */
const isHeading = (lane) => lane.kind === "Container";

/**
 * The lines from top to bottom. Pinned containers, and ranks that are sorted, leave their places in the tree. Where all
 * lanes share the screen, a thread that has states does without its samples.
 * @param {Container[]} containers
 * @param {Arrangement} arrangement
 */
function entriesOf(containers, { folded, pinned, order, fits }) {
  const sorted = (/** @type {Container[]} */ some) => (order ? some.toSorted(order.compare) : some);
  const atTop = [...pinned].flatMap((id) => containers[id] ?? []);
  const isFree = (/** @type {Container} */ own) => !own.lineage().some(({ id }) => pinned.has(id));
  const ranks = order ? sorted(containers.filter((own) => own.isRank && isFree(own))) : [];
  const lifted = new Set([...atTop, ...ranks]);

  /** @type {(container: Container, indent: number, isPinned: boolean) => Entry[]} */
  function walk(container, indent, isPinned) {
    const { id, children } = container;
    const lanes = container.lanes.filter((lane, at) => !fits || at === 0 || lane.kind !== "Samples");
    const common = { container, indent, isPinned };
    const staying = sorted(children.filter((child) => !lifted.has(child)));
    const inner = staying.flatMap((child) => walk(child, id === 0 ? 0 : indent + 1, isPinned));
    if (folded.has(id) && id !== 0 && inner.length > 0) {
      const all = [...lanes, ...inner.flatMap((entry) => entry.lanes)];
      return [{ ...common, lanes: all, isFirst: true, isFolded: true }];
    }
    const isLeftEmpty = order && children.length > 0 && inner.length === 0 && lanes.every(isHeading) && !isPinned;
    if (isLeftEmpty && !container.isRank) return [];
    return [...lanes.map((lane, at) => ({ ...common, lanes: [lane], isFirst: at === 0, isFolded: false })), ...inner];
  }
  const rest = [...ranks, containers[0]].filter(({ id }) => !pinned.has(id));
  return [...atTop.flatMap((own) => walk(own, 0, true)), ...rest.flatMap((own) => walk(own, 0, false))];
}

/**
 * A folded container is summed up by its lanes of states, if it has any.
 * @param {Entry} entry
 */
function shownLanes({ lanes }) {
  const states = lanes.filter((lane) => lane.kind === "State");
  return states.length > 0 ? states : lanes.filter((lane) => !isHeading(lane));
}

/** @param {Entry} entry */
const isOnlyTitle = ({ container, isFolded, lanes }) =>
  !isFolded && container.children.length > 0 && isHeading(lanes[0]);

/**
 * As tall as fits, but legible.
 * @param {Container[]} containers
 * @param {number} room
 */
function fittingRowHeight(containers, room) {
  const lanes = containers.flatMap((container) => container.lanes);
  const rows = lanes.reduce((sum, lane) => sum + lane.rows, 0);
  return Math.max(LEGIBLE, Math.min(TALLEST_ROW, Math.floor((room - 2 * MARGIN * lanes.length) / rows)));
}

export class Layout {
  /** @type {Band[]} */
  bands = [];
  height = 0;
  /** The height of the pinned bands, unless they are too many to stay in place. */
  fixed = 0;
  /** @type {Map<Lane, Strip>} */
  #strips = new Map();
  /** @type {Map<number, Band>} */
  #bandsOfContainers = new Map();

  /**
   * @param {Container[]} containers
   * @param {Arrangement} arrangement
   * @param {number} room
   */
  constructor(containers, arrangement, room) {
    const { fits, collapses, toggled } = arrangement;
    const rowHeight = arrangement.rowHeight ?? fittingRowHeight(containers, room);
    this.rowHeight = rowHeight;
    const entries = entriesOf(containers, arrangement);
    const isSqueezed = (/** @type {Entry} */ entry) => fits && !entry.isPinned;
    const isFlat = (/** @type {Entry} */ entry) =>
      isSqueezed(entry) || entry.isFolded || collapses !== toggled.has(entry.container.id);
    /** @param {Entry} entry */
    const fullHeight = (entry) => {
      const [lane] = entry.lanes;
      const rows = entry.isFolded || (isFlat(entry) && lane.kind === "State") ? 1 : lane.rows;
      if (rowHeight < ROOMY) return entry.isPinned ? Math.max(LEAST_NAMED, rows * rowHeight) : rows * rowHeight;
      const summary = entry.isFolded ? Math.min(FOLDED.most, FOLDED.perLane * shownLanes(entry).length) : 0;
      return Math.max(LEAST_NAMED, Math.max(summary, rows * rowHeight) + 2 * MARGIN);
    };
    const pinnedHeight = entries.reduce((sum, entry) => sum + (entry.isPinned ? fullHeight(entry) : 0), 0);
    const sharing = entries.filter((entry) => isSqueezed(entry) && !isOnlyTitle(entry)).length;
    const share = Math.min(MOST_FITTED, Math.max(room / 2, room - pinnedHeight) / sharing);
    for (const entry of entries) {
      const height = !isSqueezed(entry) ? fullHeight(entry) : isOnlyTitle(entry) ? 0 : share;
      this.#add(entry, height, isFlat(entry));
    }
    this.fixed = pinnedHeight <= 0.6 * room ? pinnedHeight : 0;
  }

  /**
   * @param {Entry} entry
   * @param {number} height
   * @param {boolean} isFlat
   */
  #add(entry, height, isFlat) {
    /** @type {Band} */
    const band = { ...entry, top: this.height, height, strips: [] };
    const lanes = shownLanes(entry);
    const margin = height >= LEAST_NAMED ? MARGIN : 0;
    const each = (height - 2 * margin) / lanes.length;
    band.strips = lanes.map((lane, at) => ({ lane, band, offset: margin + at * each, height: each, isFlat }));
    for (const strip of band.strips) this.#strips.set(strip.lane, strip);
    for (const { container } of entry.lanes) {
      if (!this.#bandsOfContainers.has(container)) this.#bandsOfContainers.set(container, band);
    }
    this.bands.push(band);
    this.height += height;
  }

  /** @param {Lane} lane */
  stripOf(lane) {
    return this.#strips.get(lane);
  }

  /**
   * Its first band, or that of the folded container that hides it. None if it is not among the chosen ranks.
   * @param {number} container
   */
  bandOf(container) {
    return this.#bandsOfContainers.get(container);
  }
}
