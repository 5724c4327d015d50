// The channels of two runs, as a graph, a list and a matrix. A channel is all that one thread sends to another.
import { describeChannel, ringGraph } from "ranklens/comparing/ring.js";
import { briefName } from "ranklens/comparing/sides.js";
import { bar, card, columns, controls, dropdown, h, hint, named, refill, table, term } from "ranklens/dom.js";
import { chartCard, plain, rankAxis, savingCard } from "ranklens/figure.js";
import { count, counted, percent } from "ranklens/format.js";
import { mix, theme } from "ranklens/palette.js";
import { remember } from "ranklens/state.js";

/** @typedef {import("ranklens/comparing/ring.js").Channel} Channel */
/**
 * @typedef {object} Channels
 * @property {string[]} chains the names of the threads
 * @property {Channel[]} channels those that differ most first, and then the busiest
 * @property {number} channel_count
 * @property {number} differing_channels
 */

/** How many channels the graph can be told to draw. */
const LIMITS = [10, 30, 100, 300, 1000];
const USUAL_LIMIT = 30;
/** So many can be told apart at a glance: all that eight ranks can have. */
const FEW_CHANNELS = 64;
/** Fewer make no pattern that the list does not show. */
const LEAST_FOR_MATRIX = 12;
/** Beyond this, the cells of the matrix would be thinner than a pixel. */
const MOST_PER_AXIS = 320;

const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

const CHANNEL = "All messages from one rank to another. 3.1 stands for thread 1 of rank 3.";

/**
 * @param {number} limit
 * @param {number} total
 * @param {(limit: number) => void} choose
 */
function limitPicker(limit, total, choose) {
  const limits = new Set([...LIMITS, limit].map((each) => Math.min(each, total)).sort((a, b) => a - b));
  const offers = [...limits].map((value) => ({
    value,
    text: `${value === total ? "all" : "the first"} ${counted(value, "channel")}`,
  }));
  return limits.size > 1 && dropdown("Channels", offers, limit, (value) => choose(Number(value)));
}

/**
 * The first channels. Of those that tie for the last places, a scattered sample is taken: the first in order of rank
 * would all be of one sender, who would then seem to be the cause.
 * @param {Channel[]} channels
 * @param {number} limit
 */
function foremost(channels, limit) {
  if (channels.length <= limit) return { shown: channels, ties: 0 };
  const last = channels[limit - 1];
  const tied = channels.filter(({ differing, messages }) => differing === last.differing && messages === last.messages);
  const ahead = channels.slice(0, channels.indexOf(tied[0]));
  const places = limit - ahead.length;
  // Each is from a stretch of its own. Steps of the golden ratio within those fall in with no period of the ranks.
  const sample = Array.from({ length: places }, (_, place) => {
    const [start, end] = [place, place + 1].map((edge) => Math.floor((edge * tied.length) / places));
    return tied[start + Math.floor(((place * GOLDEN_RATIO) % 1) * (end - start))];
  });
  return { shown: [...ahead, ...sample], ties: tied.length - places };
}

/** @param {Channels} found */
function leftOut({ channels, channel_count }) {
  const kept = channels.length;
  return kept < channel_count ? ` The page has only the first ${count(kept)} of ${count(channel_count)} channels.` : "";
}

/**
 * The graph, and beside it a list of the same channels.
 * @param {Channels} found
 * @param {[string, string]} runs such as "run 1"
 * @param {import("ranklens/state.js").State} state
 */
export function channelCards(found, runs, state) {
  const { chains: names, channels } = found;
  const of = (/** @type {number | undefined} */ thread) =>
    channels.filter(({ from, to }) => thread === undefined || from === thread || to === thread);
  let centre = of(Number(state.centre)).length > 0 ? Number(state.centre) : undefined;
  let limit = LIMITS.find((each) => each === Number(state.channels));
  const tools = controls();
  const frame = h("div", { class: "drawing" });
  const extent = h("p", { class: "hint" });
  const list = h("div");
  /** @type {SVGSVGElement} */
  let drawing;

  /** @param {number | undefined} thread */
  function centreOn(thread) {
    centre = thread === centre ? undefined : thread;
    remember({ centre });
    draw();
  }

  /** @param {number} chosen */
  function limitTo(chosen) {
    limit = LIMITS.find((each) => each >= chosen);
    remember({ channels: limit });
    draw();
    tools.querySelector("select")?.focus();
  }

  /** @param {number} thread */
  const centring = (thread) => h("button", { class: "plain", click: () => centreOn(thread) }, named(names[thread], 24));

  function draw() {
    const own = of(centre);
    const { shown, ties } = foremost(own, limit ?? (own.length <= FEW_CHANNELS ? FEW_CHANNELS : USUAL_LIMIT));
    const graph = ringGraph(shown, names, { centre, choose: centreOn });
    drawing = graph.drawing;
    frame.replaceChildren(drawing);

    const release = centre !== undefined && h("button", { click: () => centreOn(centre) }, `${names[centre]}  ✕`);
    refill(tools, ...graph.buttons, limitPicker(shown.length, own.length, limitTo), release);

    const whose = centre === undefined ? "" : ` of ${names[centre]}`;
    const order = found.differing_channels > 0 ? "that differ most" : "with most messages";
    const all = counted(own.length, "channel") + whose;
    const part = shown.length < own.length ? `the ${count(shown.length)} ${order} of the ${all}` : `the ${all}`;
    const sampling = ties > 0 ? ` Another ${count(ties)} tie with the last, so those are a scattered sample.` : "";
    extent.textContent = `Shown: ${part}, and only their ranks.${sampling}${leftOut(found)}`;
    list.replaceChildren(
      table(["sender", "receiver", ">messages", ">differ", "share"], shown, ({ from, to, messages, differing }) => [
        centring(from),
        centring(to),
        count(messages),
        count(differing),
        bar(differing / messages, percent(differing / messages)),
      ]),
    );
  }

  draw();
  const meaning = hint([
    `${count(found.differing_channels)} of ${count(found.channel_count)} `,
    term("channel", found.channel_count === 1 ? "channel" : "channels", CHANNEL),
    ` of ${runs[0]} differ. A message differs if the receive that took it got another one in ${runs[1]}, or none.`,
    ` Messages that only ${runs[1]} has are not shown.`,
  ]);
  const usage = hint("Click a rank for its own channels. Scroll to zoom, and drag to move.");
  return columns(
    savingCard(`Meta-process graph of ${runs.join(" against ")}`, () => drawing, tools, frame, extent, usage),
    card(found.differing_channels > 0 ? "The channels that differ most" : "The busiest channels", meaning, list),
  );
}

/**
 * The threads at one end of the first channels, in their order.
 * @param {Channel[]} channels
 * @param {"from" | "to"} end
 */
function axisOf(channels, end) {
  const all = [...new Set(channels.map((channel) => channel[end]))];
  const threads = all.slice(0, MOST_PER_AXIS).sort((a, b) => a - b);
  return { threads, total: all.length, places: new Map(threads.map((thread, place) => [thread, place])) };
}

/**
 * All channels at once, if enough of them make a pattern.
 * @param {Channels} found
 * @param {[string, string]} runs
 */
export function channelMatrix(found, runs) {
  const { chains: names, channels } = found;
  if (found.differing_channels === 0 || channels.length < LEAST_FOR_MATRIX) return null;
  const [senders, receivers] = [axisOf(channels, "from"), axisOf(channels, "to")];
  const cuts = Object.entries({ senders, receivers })
    .filter(([, { threads, total }]) => threads.length < total)
    .map(([noun, { total }]) => ` Of ${count(total)} ${noun}, it has the ${MOST_PER_AXIS} whose channels differ most.`);
  const chart = chartCard(
    `Differing messages of ${runs.join(" against ")}`,
    380,
    hint(
      "Grey channels do not differ, and blank cells have no messages. The axes have only the ranks that send, and " +
        `that receive. Drag to zoom, and click twice to go back.${cuts.join("")}${leftOut(found)}`,
    ),
  );

  function draw() {
    const blank = () => senders.threads.map(() => Array(receivers.threads.length).fill(null));
    const [z, text] = [blank(), blank()];
    for (const channel of channels) {
      const [row, column] = [senders.places.get(channel.from), receivers.places.get(channel.to)];
      if (row === undefined || column === undefined) continue;
      z[row][column] = channel.differing;
      text[row][column] = plain(describeChannel(channel, names));
    }
    const { card: page, line, alert } = theme();
    const most = channels[0].differing;
    const colorscale = [
      [0, line],
      [0.5 / most, line],
      [0.5 / most, mix(page, alert, 0.25)],
      [1, alert],
    ];
    const colorbar = { title: { text: "differ" }, thickness: 12, outlinewidth: 0, dtick: most < 10 ? 1 : null };
    const cells = { type: "heatmap", z, text, zmin: 0, zmax: most, colorscale, colorbar };
    /** @type {(threads: number[], title: string) => {range: number[]}} */
    const axis = (threads, title) =>
      rankAxis(
        threads.map((thread) => ({ name: briefName(names[thread]), rank: null })),
        title,
      );
    const yaxis = axis(senders.threads, "sender");
    return chart.draw([{ ...cells, hoverinfo: "text", hoverongaps: false }], {
      xaxis: axis(receivers.threads, "receiver"),
      yaxis: { ...yaxis, range: yaxis.range.toReversed() },
    });
  }
  return { card: chart.card, draw };
}
