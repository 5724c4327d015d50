// The run's lanes, and the tree of containers that they belong to, with names that tell them apart.

/**
 * @typedef {object} Lane
 * @property {number} container
 * @property {"Container" | "State" | "Samples" | "Event" | "Variable"} kind
 * @property {string} type
 * @property {number} rows
 * @property {boolean} is_cut
 * @property {number} block
 * @property {number} inBlock its place in the tiles of its block
 * @property {[number, number] | null} range
 */
/**
 * The answer to `lanes`.
 * @typedef {object} Run
 * @property {number} start
 * @property {number} end
 * @property {number} columns
 * @property {number} deepest_level
 * @property {string[]} polling the names of calls that may stand for a loop of polls
 * @property {boolean} has_samples
 * @property {Omit<Lane, "inBlock">[]} lanes
 * @property {[string, number | null, number | null, string | null, string | null][]} containers name, parent, rank,
 *   device and host
 */

const SEPARATOR = " · ";

export class Container {
  /** @type {Container | null} */
  parent = null;
  /** @type {Container[]} */
  children = [];
  /** @type {Lane[]} */
  lanes = [];
  /** What tells it from its namesakes, such as its rank and its device. @type {string[]} */
  context = [];

  /**
   * @param {number} id
   * @param {Run["containers"][number]} facts
   */
  constructor(id, [name, , rank, device, host]) {
    this.id = id;
    this.name = id === 0 ? "root" : name;
    this.rank = rank;
    this.device = device;
    this.host = host;
  }

  /** Whether it is the outermost container of its rank. */
  get isRank() {
    return this.rank !== null && this.parent?.rank !== this.rank;
  }

  get prefix() {
    return this.context.map((part) => part + SEPARATOR).join("");
  }

  get fullName() {
    return this.prefix + this.name;
  }

  /** Itself, then those around it, without the root. */
  lineage() {
    const all = [];
    for (let own = /** @type {Container} */ (this); own.parent; own = own.parent) all.push(own);
    return all;
  }

  /** Itself and all within it, each before its children. */
  family() {
    /** @type {Container[]} */
    const waiting = [this];
    const all = [];
    for (let own = waiting.pop(); own; own = waiting.pop()) {
      all.push(own);
      for (const child of own.children.toReversed()) waiting.push(child);
    }
    return all;
  }
}

/** @param {Container} container */
function rankAndDevice({ name, rank, device, isRank }) {
  const namesRank = isRank && name.match(/\d+/g)?.some((digits) => Number(digits) === rank);
  const parts = [rank !== null && !namesRank && `rank ${rank}`, device && !name.includes(device) && device];
  return parts.flatMap((part) => part || []);
}

/** @param {Container} root */
function giveContexts(root) {
  const all = root.family().slice(1);
  /** @type {Map<string, number>} */
  const uses = new Map();
  for (const own of all) {
    own.context = rankAndDevice(own);
    uses.set(own.fullName, (uses.get(own.fullName) ?? 0) + 1);
  }
  for (const own of all) {
    const { parent, fullName } = own;
    if (uses.get(fullName) === 1 || !parent?.parent) continue;
    own.context = [...new Set([...parent.context, parent.name, ...(own.isRank ? own.context : [])])];
  }
}

/**
 * @param {Run} run
 * @returns {Container[]} by id
 */
export function containersOf(run) {
  const containers = run.containers.map((facts, id) => new Container(id, facts));
  let inBlock = 0;
  run.lanes.forEach((lane, index) => {
    inBlock = run.lanes[index - 1]?.block === lane.block ? inBlock + 1 : 0;
    containers[lane.container].lanes.push({ ...lane, inBlock });
  });
  run.containers.forEach(([, parent], id) => {
    if (parent === null) return;
    containers[id].parent = containers[parent];
    containers[parent].children.push(containers[id]);
  });
  giveContexts(containers[0]);
  return containers;
}
