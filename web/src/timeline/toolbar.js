// The controls above the timeline.
import { checkbox, controls, dropdown, h, term } from "ranklens/dom.js";
import { go } from "ranklens/state.js";
import { ORDERS } from "ranklens/timeline/order.js";

const ROW_HEIGHTS = { min: 1, max: 40 };

/**
 * The ranks that have containers within them, or else the outermost containers that do.
 * @param {import("ranklens/timeline/lanes.js").Container[]} containers
 */
function foldable(containers) {
  const ranks = containers.filter((own) => own.isRank);
  return (ranks.length > 0 ? ranks : containers[0].children).filter((own) => own.children.length > 0);
}

/**
 * Gives the controls, and a function that makes them show the timeline's present settings.
 * @param {import("ranklens/timeline/timeline.js").Timeline} timeline
 * @param {{has_waits: boolean, has_links: boolean}} run
 * @param {string | undefined} order
 */
export function toolbar(timeline, run, order) {
  const { scene, search } = timeline;
  const { arrangement } = scene;
  /** @param {Partial<typeof arrangement>} change */
  const rearrange = (change) => {
    Object.assign(arrangement, change);
    timeline.arrange();
  };
  const arrows = checkbox("Messages", scene.showsLinks, (isOn) => {
    scene.showsLinks = isOn;
    timeline.change({ arrows: isOn ? null : "off" });
  });
  const critical = checkbox(term("critical path", "Critical path"), scene.showsCriticalPath, (isOn) =>
    go({ critical: isOn ? "on" : null, lane: null }),
  );
  const ranks = foldable(scene.containers).map(({ id }) => id);
  const fold = checkbox("Fold all", false, (isOn) => rearrange({ folded: new Set(isOn ? ranks : []) }));
  const collapse = checkbox("Collapse stacks", false, (collapses) => rearrange({ collapses, toggled: new Set() }));
  const fit = checkbox("Fit all lanes", false, (fits) => rearrange({ fits }));
  const resize = () => {
    rearrange({ rowHeight: Number(heights.value), fits: false });
    timeline.change({ rows: heights.value });
  };
  const heights = h("input", { type: "range", ...ROW_HEIGHTS, input: resize });
  const orders = Object.entries(ORDERS).map(([value, text]) => ({ value, text }));
  const sort = dropdown("Sort the lanes", orders, order, (sort) => go({ sort }));

  const hasStates = scene.run.lanes.some((lane) => lane.kind === "State" || lane.kind === "Event");
  const hasStacks = scene.run.lanes.some((lane) => lane.kind === "State" && lane.rows > 1);
  const hasSeveral = scene.run.lanes.length > 1;
  const element = h(
    "div",
    { class: "timeline-tools" },
    hasStates && controls(search.input, ...search.buttons, search.status),
    controls(
      h("button", { click: timeline.reset }, "Whole run"),
      run.has_links && arrows.label,
      run.has_waits && critical.label,
      hasSeveral && sort,
      ranks.length > 0 && fold.label,
      hasStacks && collapse.label,
      hasSeveral && fit.label,
      h("label", {}, "Rows ", heights),
    ),
  );
  const update = () => {
    fold.box.checked = ranks.every((id) => arrangement.folded.has(id));
    collapse.box.checked = arrangement.collapses;
    fit.box.checked = arrangement.fits;
    heights.value = `${scene.layout.rowHeight}`;
  };
  return { element, update };
}
