import { ask, askNearest, canAsk } from "ranklens/api.js";
import { card, controls, h, hint, link, noAnomalies, stack, svg, table } from "ranklens/dom.js";
import { drawingCard, picture } from "ranklens/figure.js";
import { count, describeSums, duration, shorten } from "ranklens/format.js";
import { provenanceCards } from "ranklens/pages/provenance.js";
import { theme } from "ranklens/palette.js";
import { BOX_HEIGHT, LETTER_WIDTH, arrow, box } from "ranklens/shapes.js";
import { selection } from "ranklens/state.js";

export const title = "Call path";

/** @param {{folds: {frames: string[], repeats: number}[], cut: number}} frames */
function chain({ folds, cut }) {
  const [STEP, { faint, accent }] = [46, theme()];
  const all = [...(cut ? [{ frames: [`${count(cut)} outer calls`], repeats: 1 }] : []), ...folds];
  const names = all.flatMap((fold) => fold.frames);
  const width = 24 + LETTER_WIDTH * Math.max(...names.map((name) => shorten(name, 38).length));
  const [x, yOf] = [width / 2 + 70, (/** @type {number} */ index) => 20 + STEP * index];
  let first = 0;
  const loops = all.map(({ frames, repeats }) => {
    const [top, bottom, edge] = [yOf(first) - 6, yOf((first += frames.length) - 1) + 6, x + width / 2];
    if (repeats === 1) return null;
    return svg(
      "g",
      { fill: accent, class: "fold" },
      svg("path", { d: `M${edge},${bottom}h16V${top}h-11`, fill: "none", stroke: accent, "stroke-width": 1.6 }),
      svg("path", { d: `M${edge},${top}l7,-3.5v7z` }),
      svg("text", { x: edge + 21, y: (top + bottom) / 2 + 4 }, `×${count(repeats)}`),
    );
  });
  const arrows = names.slice(1).map((_, at) =>
    arrow(
      [
        [x, yOf(at) + BOX_HEIGHT / 2],
        [x, yOf(at + 1) - BOX_HEIGHT / 2],
      ],
      faint,
    ),
  );
  const boxes = names.map((name, at) =>
    box({ x, y: yOf(at), width, label: shorten(name, 38), title: name, isAlert: at === names.length - 1 }),
  );
  return picture(width + 140, yOf(names.length - 1) + 20, ...arrows, ...loops, ...boxes);
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(state, show) {
  const [answer, remark] = await askNearest("paths", selection(state));
  if (answer.count === 0) return show(noAnomalies());
  const id = state.anomaly ?? answer.worst[0].id;
  const provenance = canAsk("anomaly", { anomaly: id }) ? await ask("anomaly", { anomaly: id }) : null;
  const path =
    answer.paths.find((/** @type {any} */ each) => each.id === provenance?.anomaly.call_path) ?? answer.paths[0];

  const others = answer.paths
    .slice(0, 12)
    .map((/** @type {any} */ each) => link(each.id, { function: each.function, path: each.id, anomaly: null }, "chip"));
  const graph = drawingCard(
    `Call path ${[path.id, path.frames.location].filter(Boolean).join(", ")}`,
    chain(path.frames),
    hint(`${describeSums(path)}. ${remark}`),
    others.length > 1 && controls("Narrow to", ...others),
  );
  const worst = table(
    ["id", "*function", "path", "container", ">start", ">exclusive", ">usual"],
    answer.worst,
    (/** @type {any} */ one) => [
      link(one.id, { anomaly: one.id }),
      one.function,
      one.call_path,
      shorten(one.container, 30),
      duration(one.start),
      duration(one.severity),
      duration(one.usual),
    ],
    (one) => one.id === id,
  );
  worst.style.maxHeight = "206px";
  const detail = provenance
    ? provenanceCards(provenance)
    : { cards: [card(id, hint("This report is a summary, and does not have this anomaly in full."))], draw: () => {} };
  await show(
    h("div", { class: "columns wide-right" }, graph, stack(card("The worst anomalies", worst), ...detail.cards)),
  );
  await detail.draw();
}
