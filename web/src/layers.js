// Lays out the union of some call paths in layers, callers above callees.

/**
 * @typedef {object} Node
 * @property {string | null} name null for a bend in a line that passes the layer
 * @property {boolean} isEnd whether paths end here
 * @property {number} layer
 * @property {number} place within its layer, from the middle
 */
/** @typedef {{rows: Node[][], routes: Node[][]}} Layout the layers in order, and the nodes that each path passes */

const SWEEPS = 8;

/** @type {(name: string | null, isEnd: boolean, layer?: number) => Node} */
const newNode = (name, isEnd, layer = 0) => ({ name, isEnd, layer, place: 0 });

/**
 * Gives every frame a node. Frames of one function share a node unless that would close a circle, as where a path
 * repeats the function or two paths disagree on the order. So every line is a call, and every call a line.
 * @param {string[][]} paths
 */
function joinFrames(paths) {
  /** @type {Map<Node, Set<Node>>} */
  const callees = new Map();
  /** @type {(from: Node, to: Node, seen: Set<Node>) => boolean} */
  const reaches = (from, to, seen) =>
    from === to ||
    (!seen.has(from) && [...(callees.get(from) ?? [])].some((next) => reaches(next, to, seen.add(from))));
  /** @type {(name: string, callee?: Node) => Node} */
  const nodeFor = (name, callee) => {
    const suits = (/** @type {Node} */ node) =>
      callee ? !node.isEnd && !reaches(callee, node, new Set()) : node.isEnd;
    const node = [...callees.keys()].find((other) => other.name === name && suits(other)) ?? newNode(name, !callee);
    const own = callees.get(node) ?? new Set();
    callees.set(node, callee ? own.add(callee) : own);
    return node;
  };
  return paths.map((path) => {
    /** @type {Node[]} */
    const chain = [];
    for (const name of path.toReversed()) chain.unshift(nodeFor(name, chain[0]));
    return chain;
  });
}

/**
 * Puts each node below all its callers.
 * @param {Node[][]} chains
 */
function assignLayers(chains) {
  const calls = chains.flatMap((chain) => chain.slice(1).map((callee, at) => ({ caller: chain[at], callee })));
  const rising = () => calls.filter(({ caller, callee }) => callee.layer <= caller.layer);
  for (let wrong = rising(); wrong.length > 0; wrong = rising()) {
    for (const { caller, callee } of wrong) callee.layer = Math.max(callee.layer, caller.layer + 1);
  }
}

/**
 * Adds a bend wherever a line passes a layer. Lines to the same node share theirs.
 * @param {Node[][]} chains
 */
function withBends(chains) {
  const bendsAbove = (/** @type {Node} */ node) =>
    Array.from({ length: node.layer }, (_, layer) => newNode(null, false, layer));
  const bends = new Map(chains.flat().map((node) => [node, bendsAbove(node)]));
  return chains.map((chain) =>
    chain.flatMap((node, at) => [node, ...(bends.get(chain[at + 1])?.slice(node.layer + 1) ?? [])]),
  );
}

/**
 * Sorting by the mean place of the neighbours undoes most crossings.
 * @param {Layout} layout
 */
function untangle({ rows, routes }) {
  const pullOn = (/** @type {Node} */ node) => {
    const passing = routes.filter((route) => route.includes(node));
    const near = passing.flatMap((route) => route.filter((other) => Math.abs(other.layer - node.layer) <= 1));
    return near.reduce((sum, other) => sum + other.place, 0) / near.length;
  };
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const row of sweep % 2 ? rows.toReversed() : rows) {
      const pulls = new Map(row.map((node) => [node, pullOn(node)]));
      row.sort((a, b) => (pulls.get(a) ?? 0) - (pulls.get(b) ?? 0));
      row.forEach((node, at) => (node.place = at - (row.length - 1) / 2));
    }
  }
}

/**
 * @param {string[][]} paths each from its outermost function to its innermost
 * @returns {Layout}
 */
export function layOut(paths) {
  const chains = joinFrames(paths);
  assignLayers(chains);
  const routes = withBends(chains);
  const nodes = [...new Set(routes.flat())];
  const depth = Math.max(...nodes.map((node) => node.layer)) + 1;
  const rows = Array.from({ length: depth }, (_, layer) => nodes.filter((node) => node.layer === layer));
  untangle({ rows, routes });
  return { rows, routes };
}
