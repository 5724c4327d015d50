// Where each lane lies, given the height of a row and the containers that are folded.

/**
 * @typedef {object} Lane
 * @property {number} container
 * @property {string} kind
 * @property {string} type
 * @property {number} rows
 * @property {boolean} is_cut
 * @property {number} block
 * @property {[number, number] | null} range
 */
/** @typedef {Lane & {name: string, top: number, height: number, inBlock: number, indent: number, isFirst: boolean, hasChildren: boolean}} Placed */

/**
 * @param {{lanes: Lane[], containers: [string, number | null][]}} run
 * @param {Set<number>} folded
 * @param {number} rowHeight
 */
export function place({ lanes, containers }, folded, rowHeight) {
  const parents = new Set(containers.map(([, parent]) => parent));
  /** @type {Map<number, {indent: number, isHidden: boolean, y: number}>} */
  const known = new Map([[0, { indent: -1, isHidden: false, y: 0 }]]);
  /** @type {Placed[]} */
  const placed = [];
  let [top, inBlock] = [0, 0];
  lanes.forEach((lane, index) => {
    const [[name, parent], before] = [containers[lane.container], lanes[index - 1]];
    inBlock = before?.block === lane.block ? inBlock + 1 : 0;
    const [isFirst, above] = [
      before?.container !== lane.container,
      known.get(parent ?? 0) ?? { indent: 0, isHidden: false, y: 0 },
    ];
    const isHidden = above.isHidden || folded.has(parent ?? -1);
    const height = rowHeight >= 6 ? Math.max(14, lane.rows * rowHeight + 4) : lane.rows * rowHeight;
    const indent = lane.container ? above.indent + 1 : 0;
    // A hidden container's messages go to the one that hides it.
    if (isFirst && lane.container)
      known.set(lane.container, { indent, isHidden, y: isHidden ? above.y : top + height / 2 });
    if (isHidden) return;
    placed.push({
      ...lane,
      name: lane.container ? name : "root",
      top,
      height,
      inBlock,
      indent,
      isFirst,
      hasChildren: lane.container > 0 && parents.has(lane.container),
    });
    top += height;
  });
  return { placed, height: top, middleOf: (/** @type {number} */ container) => known.get(container)?.y ?? 0 };
}
