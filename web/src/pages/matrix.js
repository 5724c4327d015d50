import { ask, reportNotes } from "ranklens/api.js";
import { card, choice, columns, controls, h, link, table } from "ranklens/dom.js";
import { chartCard, plain, rankAxis } from "ranklens/figure.js";
import { count, counted, size } from "ranklens/format.js";
import { heat } from "ranklens/palette.js";
import { go } from "ranklens/state.js";

export const title = "Messages";
export const ignoresSelection = true;

/** @param {any} run */
export const applies = (run) => run.has_links;

const ZOOMED = 128;

/** @typedef {{first: string, last: string, rank: number | null, container: number}} Group */

/** @param {Group} group */
const nameOf = ({ first, last }) => (first === last ? first : `${first} to ${last}`);

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  /** @type {{group: number, senders: Group[], receivers: Group[], cells: [number, number, number, number | null, number][]}} */
  const { group, senders, receivers, cells } = await ask("matrix", {
    senders: state.senders,
    receivers: state.receivers,
    size: state.size,
  });
  const hasSizes = cells.some((cell) => cell[3] !== null);
  const hasOneSided = cells.some((cell) => cell[4] > 0);
  const measure = hasSizes && state.measure === "bytes" ? "bytes" : "messages";
  const valueOf = (/** @type {typeof cells[0]} */ cell) => (measure === "bytes" ? (cell[3] ?? 0) : cell[2]);
  const canZoom = group > 1 && !reportNotes;
  const help = `${group > 1 ? `A row or column joins ${group} ranks. ` : ""}${canZoom ? "Click to zoom in." : "Click to see the sender on the timeline."}`;
  const below = controls(
    ...(hasSizes ? choice({ messages: "Messages", bytes: "Bytes" }, measure, (value) => go({ measure: value })) : []),
    state.size && link("Show all ranks", { senders: null, receivers: null, size: null }, "button"),
    h("span", { class: "hint" }, help),
  );
  const chart = chartCard("Communication matrix", 600, below);
  const busiest = [...cells].sort((a, b) => valueOf(b) - valueOf(a)).slice(0, 100);
  const rows = table(
    ["~sender", "~receiver", ">messages", hasOneSided ? ">of them one-sided" : "", hasSizes ? ">size" : ""],
    busiest,
    ([from, to, number, bytes, oneSided]) => [
      nameOf(senders[from]),
      nameOf(receivers[to]),
      count(number),
      hasOneSided ? count(oneSided) : "",
      size(bytes),
    ],
  );
  await show(columns(chart.card, card("The busiest pairs", rows)));

  const [z, text] = [null, ""].map((empty) => senders.map(() => Array(receivers.length).fill(empty)));
  for (const cell of cells) {
    const [from, to, number, bytes, oneSided] = cell;
    z[from][to] = valueOf(cell);
    text[from][to] = plain(
      `${nameOf(senders[from])} → ${nameOf(receivers[to])}`,
      `${counted(number, "message")} ${oneSided ? `(${count(oneSided)} one-sided) ` : ""}${size(bytes)}`,
    );
  }
  const gap = senders.length > 48 ? 0 : 1;
  const colorbar = { title: { text: measure, side: "right" }, thickness: 12, outlinewidth: 0 };
  const trace = {
    type: "heatmap",
    z,
    text,
    hoverinfo: "text",
    hoverongaps: false,
    zmin: 0,
    zmax: busiest.length ? valueOf(busiest[0]) : 1,
    xgap: gap,
    ygap: gap,
    colorscale: heat(),
    colorbar,
  };
  const axis = (/** @type {Group[]} */ groups, /** @type {string} */ name) => ({
    ...rankAxis(
      groups.map(({ first, rank }) => ({ name: first, rank })),
      name,
    ),
    constrain: "domain",
    showline: true,
    mirror: true,
  });
  const yaxis = { ...axis(senders, "sender"), range: [senders.length - 0.5, -0.5], scaleanchor: "x" };
  await chart.draw(
    [trace],
    { xaxis: axis(receivers, "receiver"), yaxis },
    {
      click({ points: [{ x, y }] }) {
        const first = (/** @type {number} */ at) => Math.max(0, Math.round((at + 0.5) * group - ZOOMED / 2));
        go(
          canZoom
            ? { senders: first(y), receivers: first(x), size: ZOOMED }
            : { page: "timeline", lane: senders[y].container },
        );
      },
    },
  );
}
