import { ask, canAsk } from "ranklens/api.js";
import { card, choice, columns, controls, figures, h, hint, link, notice, stack, table, term } from "ranklens/dom.js";
import { chartCard, plain, rankAxis } from "ranklens/figure.js";
import { count, counted, percent, shortenApart, size } from "ranklens/format.js";
import { heat, theme } from "ranklens/palette.js";
import { go } from "ranklens/state.js";

export const title = "Messages";
export const ignoresSelection = true;

/** @param {{has_links: boolean}} run */
export const applies = (run) => run.has_links;

/** @typedef {{first: string, last: string, rank: number | null, container: number}} Group neighbouring ranks, or one */
/** @typedef {{count: number, bytes: number | null, one_sided: number}} Traffic */
/** @typedef {{sender: Group, receiver: Group, traffic: Traffic}} Pair */
/** @typedef {[row: number, column: number, count: number, bytes: number | null, oneSided: number]} Cell */
/** @typedef {{group: number, zoomed_size: number, senders: Group[], receivers: Group[], cells: Cell[]}} Picture */
/**
 * @typedef {object} Facts
 * @property {number[]} members the container of each rank that sends or receives
 * @property {Traffic & {inferred: number}} total
 * @property {number} flows
 * @property {number} pairs
 * @property {number} silent_ranks
 * @property {Record<Measure, Pair[]>} busiest
 */
/** @typedef {Picture & Facts} Whole */
/** @typedef {"messages" | "bytes"} Measure */
/** @typedef {{senders: number, receivers: number, size?: number}} Window its first members; the whole has no size */
/** @typedef {{window: Window, picture: Picture}} View */
/** @typedef {{row: number, column: number}} Spot */

const WHOLE = { senders: 0, receivers: 0 };
const NO_WINDOW = { senders: null, receivers: null, size: null };
const NO_PAIR = { sender: null, receiver: null, finding: null };
/** With more rows, gaps between the cells would hide them. */
const MOST_ROWS_WITH_GAPS = 48;
const NAME_LETTERS = 28;

/** @param {Group} group */
const nameOf = ({ first, last }) => (first === last ? first : `${first} to ${last}`);

/** @param {Cell | undefined} cell */
const trafficOf = (cell) => ({ count: cell?.[2] ?? 0, bytes: cell?.[3] ?? null, one_sided: cell?.[4] ?? 0 });

/** @type {(sender: Group, receiver: Group) => import("ranklens/state.js").Change} */
const choosing = (sender, receiver) => ({
  ...NO_WINDOW,
  ...NO_PAIR,
  sender: sender.container,
  receiver: receiver.container,
});

/**
 * The window that a click on a cell of joined ranks leads to.
 * @param {View} view
 * @param {Spot} spot
 */
function windowAround({ window, picture: { group, zoomed_size: size } }, { row, column }) {
  const start = (/** @type {number} */ at) => Math.floor((at * group) / size) * size;
  return { senders: window.senders + start(row), receivers: window.receivers + start(column), size };
}

/**
 * Zooms in on two members, as far as there are pictures.
 * @param {View} view
 * @param {number} sender
 * @param {number} receiver
 * @returns {Promise<View & {spot: Spot}>}
 */
async function zoomTo(view, sender, receiver) {
  const { group } = view.picture;
  const spot = {
    row: Math.floor((sender - view.window.senders) / group),
    column: Math.floor((receiver - view.window.receivers) / group),
  };
  const window = windowAround(view, spot);
  if (group === 1 || !canAsk("matrix", window)) return { ...view, spot };
  return zoomTo({ window, picture: await ask("matrix", window) }, sender, receiver);
}

/**
 * What the address asks for: a pair, else a window, else the whole.
 * @param {import("ranklens/state.js").State} state
 * @param {Whole} whole
 * @returns {Promise<View & {spot?: Spot, remark?: string}>}
 */
async function viewOf(state, whole) {
  const all = { window: WHOLE, picture: whole };
  if (state.sender && state.receiver) {
    const [sender, receiver] = [state.sender, state.receiver].map((id) => whole.members.indexOf(Number(id)));
    if (sender >= 0 && receiver >= 0) return zoomTo(all, sender, receiver);
    return { ...all, remark: "No pair is marked, since one of the two has no messages here." };
  }
  if (!state.size) return all;
  const window = { senders: Number(state.senders ?? 0), receivers: Number(state.receivers ?? 0), size: +state.size };
  if (canAsk("matrix", window)) return { window, picture: await ask("matrix", window) };
  return { ...all, remark: "This report cannot zoom in there. “ranklens view” can." };
}

/**
 * The marked pair's own numbers.
 * @param {Pair} pair
 * @param {Traffic} total
 */
function pairCard({ sender, receiver, traffic }, total) {
  const isJoined = [sender, receiver].some(({ first, last }) => first !== last);
  /** @type {([string, string | Element] | false)[]} */
  const numbers = [
    [count(traffic.count), `of ${counted(total.count, "message")}`],
    traffic.bytes !== null && [size(traffic.bytes), `${percent(traffic.bytes / (total.bytes || 1))} of all bytes`],
    traffic.one_sided > 0 && [count(traffic.one_sided), term("one-sided")],
  ];
  return card(
    `${nameOf(sender)} → ${nameOf(receiver)}`,
    figures(numbers.filter((number) => number !== false)),
    hint(isJoined && "This report has only the sums of these ranks. “ranklens view” shows the single pair."),
    controls(
      link("The sender on the timeline", { page: "timeline", lane: sender.container, finding: null }, "button"),
      link("The receiver on the timeline", { page: "timeline", lane: receiver.container, finding: null }, "button"),
    ),
  );
}

/**
 * Stands in for a pair's card, so that the list below does not move when one is chosen.
 * @param {Whole} whole
 */
function totalCard({ total, pairs }) {
  /** @type {([string, string] | false)[]} */
  const numbers = [
    [count(total.count), total.count === 1 ? "message" : "messages"],
    total.bytes !== null && [size(total.bytes), `in ${counted(pairs, "pair")}`],
  ];
  const advice = h("span", { class: "hint" }, "Choose a pair in the list or in the matrix for its own numbers.");
  return card("All pairs", figures(numbers.filter((number) => number !== false)), controls(advice));
}

/**
 * @param {Whole} whole
 * @param {Measure} measure
 * @param {(pair: Pair) => boolean} isChosen
 */
function busiestCard({ busiest, pairs, total }, measure, isChosen) {
  const listed = busiest[measure];
  const names = listed.flatMap(({ sender, receiver }) => [sender.first, receiver.first]);
  const shortNames = shortenApart(names, NAME_LETTERS);
  /** @type {(pair: Pair, at: number) => Element} */
  const end = ({ sender, receiver }, at) =>
    h("span", { title: names[at] }, link(shortNames[at], choosing(sender, receiver)));
  const hasOneSided = total.one_sided > 0;
  const rows = table(
    [
      "sender",
      "receiver",
      ">messages",
      hasOneSided ? [">of them ", term("one-sided")] : "",
      total.bytes ? ">size" : "",
    ],
    listed,
    (pair, index) => [
      end(pair, 2 * index),
      end(pair, 2 * index + 1),
      count(pair.traffic.count),
      hasOneSided ? count(pair.traffic.one_sided) : "",
      size(pair.traffic.bytes),
    ],
    isChosen,
  );
  const extent = listed.length < pairs ? `The first ${listed.length} of ${count(pairs)} pairs` : counted(pairs, "pair");
  return card("The busiest pairs", hint(`${extent}, by ${measure}.`), rows);
}

/**
 * Says how the picture differs from one cell for each pair of ranks.
 * @param {Whole} whole
 * @param {Picture} picture
 * @param {Measure} measure
 */
function caption({ silent_ranks: silent, total, flows }, { group, cells }, measure) {
  const unsized = measure === "bytes" ? cells.filter((cell) => trafficOf(cell).bytes === null).length : 0;
  const sentences = [
    group > 1 &&
      `A row or column joins ${group} ranks, and a cell is the sum of their pairs. The diagonal thus has messages between neighbours. Click a cell to zoom in.`,
    silent > 0 && `Left out: ${counted(silent, "rank")} without messages.`,
    unsized > 0 && `Left blank: ${counted(unsized, "cell")} whose messages have no size.`,
    flows > 0 &&
      `${count(flows)} of the ${count(total.count)} that are counted here are flows. ` +
        "A flow need not be a message: it may lead from a launch to its kernel, or from a forward step to a backward one.",
    total.inferred > 0 && `The ends of ${counted(total.inferred, "message")} were paired by inference.`,
  ];
  return hint(sentences.filter(Boolean).join(" "));
}

/**
 * @param {Picture} picture
 * @param {Measure} measure
 */
function heatMap({ senders, receivers, cells }, measure) {
  const [z, text] = [null, ""].map((empty) => senders.map(() => Array(receivers.length).fill(empty)));
  let most = 1;
  for (const cell of cells) {
    const [[row, column], { count: messages, bytes, one_sided: oneSided }] = [cell, trafficOf(cell)];
    z[row][column] = measure === "bytes" ? bytes : messages;
    most = Math.max(most, z[row][column] ?? 0);
    text[row][column] = plain(
      `${nameOf(senders[row])} → ${nameOf(receivers[column])}`,
      `${counted(messages, "message")} ${oneSided ? `(${count(oneSided)} one-sided) ` : ""}${size(bytes)}`,
    );
  }
  const gap = senders.length > MOST_ROWS_WITH_GAPS ? 0 : 1;
  return {
    type: "heatmap",
    z,
    text,
    hoverinfo: "text",
    hoverongaps: false,
    zmin: 0,
    zmax: most,
    xgap: gap,
    ygap: gap,
    colorscale: heat(),
    // There are no fractions of a message.
    colorbar: {
      title: { text: measure, side: "right" },
      thickness: 12,
      outlinewidth: 0,
      ...(most < 8 && { dtick: 1 }),
    },
  };
}

/**
 * A frame around a cell, with lines to both axes, since a cell may be a few pixels wide.
 * @param {Spot} spot
 * @param {number} rows
 */
function mark({ row, column }, rows) {
  const line = { color: theme().alert, width: 2 };
  const guide = { type: "line", line: { ...line, width: 1, dash: "dot" } };
  return [
    { type: "rect", x0: column - 0.5, x1: column + 0.5, y0: row - 0.5, y1: row + 0.5, line },
    { ...guide, x0: -0.5, x1: column - 0.5, y0: row, y1: row },
    { ...guide, x0: column, x1: column, y0: row + 0.5, y1: rows - 0.5 },
  ];
}

/**
 * @param {Picture} picture
 * @param {Spot | undefined} spot
 */
function layout({ senders, receivers }, spot) {
  const axis = (/** @type {Group[]} */ groups, /** @type {string} */ name) => ({
    ...rankAxis(
      groups.map(({ first, rank }) => ({ name: first, rank })),
      name,
    ),
    constrain: "domain",
    showline: true,
    mirror: true,
  });
  return {
    xaxis: axis(receivers, "receiver"),
    yaxis: {
      ...axis(senders, "sender"),
      range: [senders.length - 0.5, -0.5],
      scaleanchor: "x",
      constraintoward: "top",
    },
    shapes: spot ? mark(spot, senders.length) : [],
  };
}

/**
 * @param {Picture} picture
 * @param {Spot} spot
 * @returns {Pair}
 */
function pairAt({ senders, receivers, cells }, { row, column }) {
  const cell = cells.find(([from, to]) => from === row && to === column);
  return { sender: senders[row], receiver: receivers[column], traffic: trafficOf(cell) };
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  /** @type {Whole} */
  const whole = await ask("matrix");
  if (whole.pairs === 0) return show(card("No messages", hint("This part of the run has no messages.")));
  const view = await viewOf(state, whole);
  const { picture, spot } = view;
  const hasSizes = whole.total.bytes !== null;
  const measure = hasSizes && state.measure === "bytes" ? "bytes" : "messages";
  const isChosen = (/** @type {Pair} */ { sender, receiver }) =>
    `${sender.container}` === state.sender && `${receiver.container}` === state.receiver;
  const listed = Object.values(whole.busiest).flat().find(isChosen);
  const marked = spot && (listed ?? pairAt(picture, spot));

  const isZoomed = picture !== whole;
  const below = controls(
    ...(hasSizes ? choice({ messages: "Messages", bytes: "Bytes" }, measure, (value) => go({ measure: value })) : []),
    (isZoomed || marked) && link(isZoomed ? "Show all ranks" : "Unmark", { ...NO_WINDOW, ...NO_PAIR }, "button"),
  );
  const heading = isZoomed ? "Part of the communication matrix" : "Communication matrix";
  const chart = chartCard(heading, Math.min(600, innerWidth), below, caption(whole, picture, measure));
  await show(
    notice(view.remark),
    columns(
      chart.card,
      stack(marked ? pairCard(marked, whole.total) : totalCard(whole), busiestCard(whole, measure, isChosen)),
    ),
  );
  await chart.draw([heatMap(picture, measure)], layout(picture, spot), {
    click({ points: [{ x: column, y: row }] }) {
      if (picture.group > 1) go({ ...NO_PAIR, ...windowAround(view, { row, column }) });
      else go(choosing(picture.senders[row], picture.receivers[column]));
    },
  });
}
