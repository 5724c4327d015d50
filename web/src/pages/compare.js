import { ask } from "ranklens/api.js";
import { card, figures, findingList, hint, svg, table } from "ranklens/dom.js";
import { drawingCard, picture } from "ranklens/figure.js";
import { count, duration, setTimeUnit, shorten } from "ranklens/format.js";
import { inkOn, mix, theme } from "ranklens/palette.js";
import { LETTER_WIDTH } from "ranklens/shapes.js";

export const title = "Compare";
export const ignoresSelection = true;

/** @type {import("ranklens/main.js").Page["applies"]} */
export const applies = (_run, study) => study.has_comparison;

/** @param {[number | null, string, number[], number[], string][]} flames caller, name, inclusive and exclusive times, and verdict */
function flameGraph(flames) {
  const [WIDTH, ROW, DEEPEST, { line, card: page }] = [1300, 22, 40, theme()];
  const total = (/** @type {number[]} */ times) => times[0] + times[1];
  const whole = flames.reduce((sum, [caller, , inclusive]) => sum + (caller === null ? total(inclusive) : 0), 0) || 1;
  // For each box: its depth, and where its next callee starts.
  const [root, placed] = [{ depth: -1, next: 0 }, /** @type {{depth: number, next: number}[]} */ ([])];
  const boxes = flames.map(([caller, name, inclusive, [before, after], verdict]) => {
    const [above, width] = [caller === null ? root : placed[caller], (WIDTH * total(inclusive)) / whole];
    const [x, depth] = [above.next, above.depth + 1];
    above.next += width;
    placed.push({ depth, next: x });
    const strength = 0.45 + (0.55 * Math.abs(after - before)) / Math.max(after, before, 1e-300);
    // A caller that is in one run only may have no time of its own.
    const fill =
      verdict === "same" || after === before ? line : mix(line, after > before ? "#d55e00" : "#0072b2", strength);
    return (
      depth < DEEPEST &&
      svg(
        "g",
        { class: verdict },
        svg(
          "title",
          {},
          `${name}\n${verdict}: ${duration(before)} → ${duration(after)} by itself\n${inclusive.map(duration).join(" → ")} with its callees`,
        ),
        svg("rect", {
          x,
          y: depth * ROW,
          width,
          height: ROW,
          fill,
          stroke: page,
          "stroke-width": Math.min(1, width / 4),
        }),
        width > 40 &&
          svg(
            "text",
            { x: x + 5, y: depth * ROW + 15, fill: inkOn(fill) },
            shorten(name, Math.floor((width - 10) / LETTER_WIDTH)),
          ),
      )
    );
  });
  return picture(WIDTH, ROW * Math.min(DEEPEST, 1 + Math.max(0, ...placed.map(({ depth }) => depth))), ...boxes);
}

/** @type {import("ranklens/main.js").Page["render"]} */
export async function render(_state, show) {
  const comparison = await ask("comparison", { run: 0 });
  const { runs, headline, findings, unchanged, durations, anomalies, flames, changes } = comparison;
  setTimeUnit(comparison.time_unit);
  const rows = table(
    ["*call path", "", ">before", ">after", ">scatter"],
    changes,
    (/** @type {any[]} */ [path, verdict, times, scatter]) => [
      path,
      verdict,
      ...times.map(duration),
      duration(scatter),
    ],
  );
  const numbers = figures([
    [durations.map(duration).join(" → "), `${runs.join(" → ")}, with start-up`],
    [anomalies.map((/** @type {any} */ sums) => count(sums.count)).join(" → "), "anomalies"],
  ]);
  await show(
    card(headline, numbers, findingList(findings), ...comparison.caveats.map(hint)),
    drawingCard(
      "Differential flame graph",
      flameGraph(flames),
      hint(
        "Width is the time of both runs together. Orange takes longer, blue less long, and grey is within 10% or the scatter. An MPI call's time includes its waiting.",
      ),
    ),
    card("Changes in exclusive time per rank", changes.length ? rows : hint(unchanged)),
  );
}
