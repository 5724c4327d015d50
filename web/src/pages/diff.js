import { ask } from "ranklens/api.js";
import { card, columns, figures, findingList, h, hint, link, stack, svg, table } from "ranklens/dom.js";
import { chartCard, drawingCard, picture } from "ranklens/figure.js";
import { count, counted, shorten } from "ranklens/format.js";
import { series, theme } from "ranklens/palette.js";

export const title = "Differences";
export const ignoresSelection = true;

/** @type {import("ranklens/main.js").Page["applies"]} */
export const applies = (_run, study) => study.has_diff;

/** @typedef {{call: string, deed: string, peer: [number, string] | null, is_send: boolean, differs: boolean, is_focus: boolean}} Row */

/**
 * One thread's events in both runs, time running down, with a column for each of its peers.
 * @param {{run: number, sides: Row[][], thread: string}} excerpt
 * @param {string[]} runs
 */
function sideBySide({ run, sides, thread }, runs) {
  const [{ ink, faint, line, alert, wash }, STEP, WIDTH] = [theme(), 27, 520];
  const peers = [...new Map(sides.flat().flatMap((row) => (row.peer ? [row.peer] : [])))].sort((a, b) => a[0] - b[0]);
  const height = 70 + STEP * Math.max(...sides.map((rows) => rows.length));
  const half = (/** @type {Row[]} */ rows, /** @type {number} */ side) => {
    const xOf = (/** @type {number} */ peer) =>
      170 + (320 * (1 + peers.findIndex(([label]) => label === peer))) / Math.max(2, peers.length);
    /** @type {(x: number, name: string, isOwn: boolean) => Node} */
    const lifeline = (x, name, isOwn) =>
      svg(
        "g",
        {},
        svg("text", { x, y: 42, "text-anchor": "middle", fill: isOwn ? ink : faint }, name),
        svg("line", { x1: x, x2: x, y1: 50, y2: height - 8, stroke: isOwn ? ink : line }),
      );
    const events = rows.map((row, index) => {
      const [y, colour, x] = [70 + STEP * index, row.differs ? alert : faint, row.peer ? xOf(row.peer[0]) : 150];
      const [tip, back] = row.is_send ? [x, -8] : [154, 8];
      return svg(
        "g",
        { class: row.differs ? "differs" : null },
        svg("title", {}, row.deed),
        row.is_focus && svg("rect", { x: 4, y: y - 12, width: WIDTH - 16, height: 24, rx: 5, fill: wash }),
        svg("text", { x: 138, y: y + 4, "text-anchor": "end", fill: row.differs ? alert : ink }, shorten(row.call, 18)),
        row.peer &&
          svg("line", { x1: 150, x2: x, y1: y, y2: y, stroke: colour, "stroke-width": row.differs ? 2.2 : 1.2 }),
        row.peer && svg("path", { d: `M${tip},${y}l${back},-4.5v9z`, fill: colour }),
        svg("circle", { cx: row.is_send ? 150 : x, cy: y, r: 3.5, fill: colour }),
      );
    });
    const heading = svg(
      "text",
      { x: 8, y: 18, fill: ink, "font-weight": 600 },
      `Run ${side ? run + 1 : 1}: ${shorten(runs[side ? run : 0], 50)}`,
    );
    const others = peers.map(([label, name]) =>
      lifeline(xOf(label), peers.length > 6 ? name.replace("rank ", "") : shorten(name, 10), false),
    );
    return svg(
      "g",
      { transform: `translate(${side * WIDTH})` },
      heading,
      lifeline(150, shorten(thread, 16), true),
      ...others,
      ...events,
    );
  };
  return picture(2 * WIDTH, height, ...sides.map(half));
}

/** @param {{chains: string[], channels: {from: number, to: number, messages: number, differing: number}[]}} diff */
function metaGraph({ chains, channels }) {
  const [{ ink, faint, alert, accent }, SIZE] = [theme(), 400];
  const at = (/** @type {number} */ chain, radius = 165) =>
    [Math.sin, (/** @type {number} */ angle) => -Math.cos(angle)].map(
      (wave) => SIZE / 2 + radius * wave((2 * Math.PI * chain) / chains.length),
    );
  const most = Math.max(...channels.map((channel) => channel.messages));
  const edges = [...channels].reverse().map(({ from, to, messages, differing }) => {
    const [[x0, y0], [x1, y1]] = [at(from), at(to)];
    // The two directions of a pair bend apart.
    const d = `M${x0},${y0}Q${(x0 + x1) / 2 + (y1 - y0) / 9},${(y0 + y1) / 2 - (x1 - x0) / 9} ${x1},${y1}`;
    const look = {
      fill: "none",
      stroke: differing ? alert : faint,
      opacity: differing ? 0.3 + (0.6 * differing) / messages : 0.3,
      "stroke-width": 0.5 + (2 * messages) / most,
    };
    return svg(
      "path",
      { d, ...look },
      svg(
        "title",
        {},
        `${chains[from]} → ${chains[to]}: ${count(differing)} of ${counted(messages, "message")} differ`,
      ),
    );
  });
  const nodes = chains.flatMap((name, chain) => [
    svg("circle", { cx: at(chain)[0], cy: at(chain)[1], r: Math.min(7, 300 / chains.length + 0.5), fill: accent }),
    chain % Math.ceil(chains.length / 32) === 0 &&
      svg(
        "text",
        { x: at(chain, 185)[0], y: at(chain, 185)[1] + 4, "text-anchor": "middle", fill: ink },
        shorten(name.replace("rank ", ""), 8),
      ),
  ]);
  return picture(SIZE, SIZE, ...edges, ...nodes);
}

/** @param {any} chosen */
function siteCard({ site, source }) {
  const lines = source.map((/** @type {[number, string]} */ [number, text]) =>
    h("div", { class: number === site.line ? "chosen" : null }, `${`${number}`.padStart(5)}  ${text}`),
  );
  return card(
    [site.call, site.function].filter(Boolean).join(" in "),
    h("p", {}, `${site.first}.`),
    site.aftermath && h("p", {}, `${site.aftermath}.`),
    lines.length > 0 && h("pre", { class: "scroll" }, ...lines),
    hint(site.call_stack.join(" › ")),
  );
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const diff = await ask("diff", { run: 0 });
  if (diff.sites.length === 0) return show(card(diff.headline, findingList(diff.findings), hint(diff.runs.join(", "))));
  const chosen = diff.sites[state.site] ?? diff.sites[0];
  const rows = table(
    ["kind", "call", "~function", "~place", ">count", ">runs"],
    diff.sites,
    (/** @type {any} */ { site, position }, index) => [
      site.kind + (site.inferred ? " (inferred)" : ""),
      link(site.call, { site: index }),
      site.function,
      position,
      count(site.count),
      count(site.runs),
    ],
    (each) => each === chosen,
  );
  const numbers = figures([
    [count(diff.runs.length), "runs"],
    [count(diff.groups.length), "behaviours"],
    [count(diff.differing_receives), "receives got another message"],
    [count(diff.unpaired_messages), "messages are in one run only"],
  ]);
  const kernel = chartCard(
    "Kernel distance between the runs",
    380,
    hint(
      diff.slices.length
        ? `Slices are cut by ${diff.sliced_by}. ▲ marks a jump.`
        : "It is measured only for whole runs.",
    ),
  );
  const cut =
    diff.channel_count > diff.channels.length
      ? ` The first ${count(diff.channels.length)} of ${count(diff.channel_count)} are drawn.`
      : "";
  const shown =
    diff.site_count > diff.sites.length && `${count(diff.sites.length)} of ${count(diff.site_count)} are shown.`;
  await show(
    h("section", {}, numbers, findingList(diff.findings)),
    columns(card("Sites, causes first", rows, hint(shown)), stack(siteCard(chosen))),
    chosen.excerpt &&
      drawingCard(
        "The two runs around its first difference",
        sideBySide(chosen.excerpt, diff.runs),
        hint(chosen.site.kind === "data" && "Red calls that look alike in both runs differ in their data."),
      ),
    columns(
      drawingCard(
        "Meta-process graph",
        metaGraph(diff),
        hint(`Red channels have messages that another receive got in run 2.${cut}`),
      ),
      kernel.card,
    ),
  );
  /** @type {any[]} */
  const slices = diff.slices;
  const boxes = [
    ["weisfeiler_lehman", "Weisfeiler-Lehman"],
    ["histogram", "vertex histogram"],
  ].map(([key, name], index) => ({
    ...(diff.runs.length > 2 ? { type: "box", boxpoints: false } : { type: "bar" }),
    name,
    x: slices.flatMap((slice, at) => slice[key].map(() => at)),
    y: slices.flatMap((slice) => slice[key]),
    marker: { color: series(index) },
  }));
  const annotations = slices.flatMap((slice, x) =>
    slice.jumps ? [{ x, y: 1, yref: "paper", text: "▲", showarrow: false, font: { color: theme().alert } }] : [],
  );
  const axes = { xaxis: { title: { text: "slice" } }, yaxis: { title: { text: "distance" }, rangemode: "tozero" } };
  await kernel.draw(boxes, { ...axes, boxmode: "group", annotations, legend: { orientation: "h", y: 1.12 } });
}
