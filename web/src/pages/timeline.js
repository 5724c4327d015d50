// Opens the timeline as its address asks.
import { ask, canAsk } from "ranklens/api.js";
import { card, hint } from "ranklens/dom.js";
import { savingCard } from "ranklens/figure.js";
import { shorten } from "ranklens/format.js";
import { address, current, hasSelection, remember } from "ranklens/state.js";
import { UNMARKED, parseCall, parseIds, parseMessage, parseRange } from "ranklens/timeline/address.js";
import { criticalContainers } from "ranklens/timeline/critical.js";
import { containersOf } from "ranklens/timeline/lanes.js";
import { orderOf } from "ranklens/timeline/order.js";
import { Timeline } from "ranklens/timeline/timeline.js";
import { toolbar } from "ranklens/timeline/toolbar.js";

/** @typedef {import("ranklens/state.js").State} State */

export const title = "Timeline";
export const ignoresSelection = true;

const HELP =
  "Scroll or W/S to zoom, drag or A/D to pan, 0 to see all. Click a call or an arrow for its details. " +
  "Shift-drag sums a range. ▼ marks an anomaly. An arrow is drawn if one of its lanes is in sight.";

/**
 * How the timeline was last seen. When it is drawn again, as for a running job, it then stays where it is.
 * @type {{address: string, scroll: number} | null}
 */
let seen = null;
/** @type {Timeline | null} */
let shown = null;

const ownAddress = () => address({ theme: null, paused: null, finding: null });

// Links keep what the address has, and a marked call would draw the next visit away from its own goal.
addEventListener("hashchange", () => {
  if (current().page === "timeline" || !seen) return;
  seen = shown = null;
  // An emptied search must not put out a function that is chosen later.
  remember({ ...UNMARKED, range: null, lane: null, search: current().search || null });
});

/**
 * Says what becomes of the choices of other pages, if there are any.
 * @param {State} state
 * @param {import("ranklens/timeline/lanes.js").Container[]} containers
 */
function choicesInWords(state, containers) {
  if (!hasSelection(state)) return null;
  const hasOtherGoal = state.lane || state.call || state.message;
  const goal = hasOtherGoal ? undefined : containers[Number(state.container)];
  const lit = state.search === undefined && state.function;
  const sentences = [
    "What is chosen on other pages does not narrow the timeline.",
    goal && `It opens at ${goal.fullName}.`,
    lit && `Its search begins with the chosen function, ${shorten(lit, 44)}.`,
  ];
  return hint(sentences.filter(Boolean).join(" "));
}

/**
 * Brings into view what the address names. What it names more exactly comes later, and so wins.
 * @param {Timeline} timeline
 * @param {State} state
 */
async function arrive(timeline, state) {
  const { scene, viewport, search } = timeline;
  const call = parseCall(state, scene.containers.length);
  const link = parseMessage(state.message, scene.containers.length);
  const lane = state.lane ?? state.container;

  if (scene.showsCriticalPath && !call && !link) timeline.showTogether(await criticalContainers(scene));
  else if (search.sought && !lane && !call && !link) timeline.showLane(search.sought.names[0].container);
  const isOnlyAnomaly = !lane && !call && !link && !state.from && !state.search && !state.critical && !scene.range;
  if (isOnlyAnomaly && state.anomaly && canAsk("anomaly", { anomaly: state.anomaly })) {
    const { anomaly, container } = await ask("anomaly", { anomaly: state.anomaly });
    timeline.lookAround(anomaly.start, anomaly.start + anomaly.duration);
    timeline.showLane(container);
  }
  if (lane) timeline.showLane(Number(lane));
  if (scene.range && (scene.range[1] < scene.from || scene.range[0] > scene.to)) timeline.lookAround(...scene.range);
  if (link) {
    const [start, end, sender, receiver] = link;
    timeline.bringIntoView(Math.min(start, end), Math.max(start, end));
    timeline.showTogether([sender, receiver]);
  }
  if (call) {
    timeline.bringIntoView(call.start, call.end);
    timeline.unfold([call.container]);
    viewport.scrollTo(scene.marked ?? call);
  }
}

/**
 * Opens the search, the sums and the details that the address has.
 * @param {Timeline} timeline
 * @param {State} state
 */
function reopen(timeline, state) {
  const call = parseCall(state, timeline.scene.containers.length);
  const link = parseMessage(state.message, timeline.scene.containers.length);
  const range = parseRange(state.range);
  const sought = state.search ?? state.function;
  return Promise.all([
    sought && timeline.search.light(sought),
    range && timeline.select(range, true),
    call ? timeline.showCall(call, false) : link && timeline.showMessage(link),
  ]);
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  /** @type {[import("ranklens/timeline/lanes.js").Run, {profile: {name: string}[]}, {runs: Parameters<typeof toolbar>[1][]}]} */
  const [run, { profile }, study] = await Promise.all([ask("lanes"), ask("overview"), ask("study", { run: 0 })]);
  if (run.lanes.length === 0)
    return show(card(title, hint("This run has no containers, so there is nothing to draw.")));
  const traits = study.runs[Number(state.run ?? 0)];
  const containers = containersOf(run);
  const arrangement = {
    rowHeight: Number(state.rows) > 0 ? Number(state.rows) : null,
    fits: state.fit === "on",
    collapses: state.collapsed === "on",
    toggled: parseIds(state.stacks),
    folded: parseIds(state.folded),
    pinned: parseIds(state.pinned),
    order: await orderOf(state.sort, containers),
  };
  const timeline = new Timeline(run, containers, arrangement, [...new Set(profile.map(({ name }) => name))]);
  shown?.dispose();
  shown = timeline;
  const { scene, viewport } = timeline;
  scene.anomaly = state.anomaly;
  scene.showsLinks = state.arrows !== "off";
  scene.showsCriticalPath = Boolean(state.critical) && traits.has_waits;
  const tools = toolbar(timeline, traits, state.sort);
  const before = seen;
  const isAsSeen = before?.address === ownAddress();
  const { failure, frame, remarks, legend, tip } = viewport;
  const choices = choicesInWords(state, containers);
  const parts = [choices, tools.element, failure, frame, remarks, timeline.panels, legend, hint(HELP), tip];
  await show(savingCard(title, () => viewport.picture(), ...parts));

  timeline.onChange = () => {
    tools.update();
    seen = { address: ownAddress(), scroll: frame.scrollTop };
  };
  timeline.arrange();
  if (Number(state.from) < Number(state.to)) timeline.look(Number(state.from), Number(state.to));
  frame.scrollTop = before?.scroll ?? 0;
  if (!document.activeElement?.closest(".timeline-tools")) viewport.canvas.focus({ preventScroll: true });
  await reopen(timeline, state);
  if (isAsSeen) frame.scrollTop = before.scroll;
  else await arrive(timeline, state);
}
