// Lays out the union of some call paths in layers, callers above callees.

/** @typedef {{name: string | null, layer: number, place: number, neighbours: Node[]}} Node a null name is a bend */

/**
 * Each function gets a layer below all its callers. Where paths disagree on the order of two
 * functions, the earlier path wins and the later one skips that call.
 * @param {string[][]} paths without repeats
 */
function assignLayers(paths) {
  /** @type {Map<string, Set<string>>} */
  const callees = new Map(paths.flat().map((name) => [name, new Set()]));
  /** @type {(from: string, to: string, seen: Set<string>) => boolean} */
  const reaches = (from, to, seen) =>
    from === to ||
    (!seen.has(from) && [...(callees.get(from) ?? [])].some((next) => reaches(next, to, seen.add(from))));
  const kept = paths.map((path) => {
    const chain = path.slice(-1);
    for (const caller of path.slice(0, -1).reverse()) {
      if (reaches(chain[0], caller, new Set())) continue;
      callees.get(caller)?.add(chain[0]);
      chain.unshift(caller);
    }
    return chain;
  });
  const layers = new Map(kept.flat().map((name) => [name, 0]));
  for (let changed = true; changed;) {
    changed = false;
    for (const [caller, callee] of kept.flatMap((path) => path.slice(1).map((name, at) => [path[at], name]))) {
      const below = (layers.get(caller) ?? 0) + 1;
      changed ||= below > (layers.get(callee) ?? 0);
      layers.set(callee, Math.max(below, layers.get(callee) ?? 0));
    }
  }
  return { kept, layers };
}

/**
 * @param {string[][]} paths from the outermost function to the one that they share
 * @returns {{rows: Node[][], routes: Node[][]}} the layers in order, and the nodes that each path passes
 */
export function layOut(paths) {
  const { kept, layers } = assignLayers(paths.map((path) => [...new Set([...path].reverse())].reverse()));
  /** @type {Map<string, Node>} */
  const nodes = new Map();
  /** @type {(key: string, name: string | null, layer: number) => Node} */
  const node = (key, name, layer) => {
    const found = nodes.get(key) ?? { name, layer, place: 0, neighbours: [] };
    nodes.set(key, found);
    return found;
  };
  const routes = kept.map((path) =>
    path.flatMap((name, at) => {
      const [layer, next] = [layers.get(name) ?? 0, layers.get(path[at + 1]) ?? 0];
      const bends = Array.from({ length: next - layer - 1 }, (_, step) =>
        node(JSON.stringify([path[at + 1], layer + step + 1]), null, layer + step + 1),
      );
      return [node(JSON.stringify(name), name, layer), ...bends];
    }),
  );
  for (const route of routes)
    route.forEach((each, at) => each.neighbours.push(...route.slice(Math.max(0, at - 1), at + 2)));
  const rows = Array.from({ length: Math.max(...layers.values()) + 1 }, (_, layer) =>
    [...nodes.values()].filter((each) => each.layer === layer),
  );
  // Sorting by the mean place of the neighbours undoes most crossings.
  for (let sweep = 0; sweep < 8; sweep++) {
    for (const row of sweep % 2 ? [...rows].reverse() : rows) {
      const pull = new Map(
        row.map((each) => [
          each,
          each.neighbours.reduce((sum, other) => sum + other.place, 0) / each.neighbours.length,
        ]),
      );
      row.sort((a, b) => (pull.get(a) ?? 0) - (pull.get(b) ?? 0));
      row.forEach((each, at) => (each.place = at - (row.length - 1) / 2));
    }
  }
  return { rows, routes };
}
