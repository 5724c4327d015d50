// Cards that hold a chart or a drawing, which can be saved for a paper.
import { ask } from "ranklens/api.js";
import { card, h, svg } from "ranklens/dom.js";
import { shorten } from "ranklens/format.js";
import { theme } from "ranklens/palette.js";

export const FONT = "system-ui, Helvetica, Arial, sans-serif";
const PNG_SCALE = 3;

/**
 * Lines of a Plotly label, which would otherwise be read as markup.
 * @param {(string | false)[]} lines
 */
export const plain = (...lines) =>
  lines
    .filter((line) => line !== false)
    .map((line) =>
      line.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("%{", "%\u200b{"),
    )
    .join("<br>");

/**
 * An axis with a few labels, for ranks at 0, 1, 2 and so on.
 * @param {{name: string, rank: number | null}[]} ranks
 * @param {string} [text]
 */
export function rankAxis(ranks, text = "rank") {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(ranks.length / 16)));
  const tickvals = ranks.map((_, index) => index).filter((index) => index % step === 0);
  const ticktext = tickvals.map((index) => plain(`${ranks[index].rank ?? shorten(ranks[index].name, 16)}`));
  return { title: { text }, tickvals, ticktext, range: [-0.5, ranks.length - 0.5], showgrid: false };
}

/** @type {Promise<any> | undefined} */
let library;

/** Plotly is large, so only the pages that draw with it load it. */
async function loadPlotly() {
  const code = new Blob([await ask("plotly", { run: 0, stop: null })], { type: "text/javascript" });
  await new Promise((load, error) =>
    document.head.append(h("script", { src: URL.createObjectURL(code), load, error })),
  );
  return Reflect.get(window, "Plotly");
}

/** Charts hold listeners and WebGL contexts, of which a browser has few. */
export async function releaseCharts() {
  const plotly = await library?.catch(() => {
    // The next chart tries to load it again.
    library = undefined;
  });
  document.querySelectorAll(".js-plotly-plot").forEach((element) => plotly.purge(element));
}

/**
 * @param {HTMLElement} section
 * @param {(format: string) => Promise<string>} picture gives an address
 */
function addSaving(section, picture) {
  const name = section.querySelector("h2")?.textContent?.toLowerCase().replace(/\W+/g, "-").slice(0, 60);
  for (const format of ["svg", "png"]) {
    const click = async () => h("a", { href: await picture(format), download: `${name}.${format}` }).click();
    section.firstElementChild?.append(h("button", { click, title: "Save this picture" }, format.toUpperCase()));
  }
  return section;
}

/**
 * A card whose chart is drawn once the card is in the page.
 * @param {import("ranklens/dom.js").Child} title
 * @param {number} height
 * @param {import("ranklens/dom.js").Child[]} below
 */
export function chartCard(title, height, ...below) {
  const element = h("div", { style: `height:${height}px` });
  const picture = async (/** @type {string} */ format) =>
    (await library).toImage(element, { format, width: null, height: null, scale: format === "png" ? PNG_SCALE : 1 });
  /**
   * @param {object[]} traces
   * @param {Record<string, any>} layout
   * @param {Record<string, (event: any) => unknown>} [listeners]
   */
  async function draw(traces, layout, listeners = {}) {
    const [plotly, colours] = [await (library ??= loadPlotly()), theme()];
    const axis = { gridcolor: colours.line, linecolor: colours.line, zeroline: false, automargin: true };
    const axes = Object.fromEntries(["xaxis", "yaxis"].map((name) => [name, { ...axis, ...layout[name] }]));
    const common = {
      font: { family: FONT, size: 12.5, color: colours.ink },
      paper_bgcolor: colours.card,
      plot_bgcolor: colours.card,
      margin: { l: 8, r: 8, t: 8, b: 8 },
      hoverlabel: { align: "left", bgcolor: colours.ink, bordercolor: colours.ink, font: { color: colours.card } },
    };
    const chart = await plotly.react(
      element,
      traces,
      { ...common, ...layout, ...axes },
      { responsive: true, displayModeBar: false },
    );
    for (const [name, listener] of Object.entries(listeners)) {
      chart.removeAllListeners(`plotly_${name}`);
      chart.on(`plotly_${name}`, listener);
    }
  }
  return { card: addSaving(card(title, element, ...below), picture), draw };
}

/**
 * An empty picture.
 * @param {number} width
 * @param {number} height
 * @param {import("ranklens/dom.js").Child[]} children
 */
export function picture(width, height, ...children) {
  const attributes = { width, height, viewBox: `0 0 ${width} ${height}`, "font-family": FONT, "font-size": 12.5 };
  return svg("svg", attributes, svg("rect", { width, height, fill: theme().card }), ...children);
}

/**
 * A card that saves what `drawing` gives at that moment.
 * @param {import("ranklens/dom.js").Child} title
 * @param {() => SVGSVGElement} drawing
 * @param {import("ranklens/dom.js").Child[]} children
 */
export function savingCard(title, drawing, ...children) {
  return addSaving(card(title, ...children), async (format) => {
    const address = `data:image/svg+xml,${encodeURIComponent(new XMLSerializer().serializeToString(drawing()))}`;
    if (format === "svg") return address;
    const image = Object.assign(new Image(), { src: address });
    await image.decode();
    const canvas = h("canvas", { width: PNG_SCALE * image.width, height: PNG_SCALE * image.height });
    canvas.getContext("2d")?.drawImage(image, 0, 0, canvas.width, canvas.height);
    return canvas.toDataURL();
  });
}

/**
 * @param {import("ranklens/dom.js").Child} title
 * @param {SVGSVGElement} drawing
 * @param {import("ranklens/dom.js").Child[]} below
 */
export const drawingCard = (title, drawing, ...below) =>
  savingCard(title, () => drawing, h("div", { class: "drawing" }, drawing), ...below);
