// The sums of a selected range.
import { bar, h, hint, numberTitle, swatch, table, term } from "ranklens/dom.js";
import { linkTo } from "ranklens/evidence.js";
import { count, duration, percent } from "ranklens/format.js";
import { functionsAddress } from "ranklens/functions/samples.js";
import { bounds } from "ranklens/timeline/times.js";

/** More rows take long to lay out, so they wait for a click. */
const FIRST_ROWS = 3000;
/** An exclusive time is a difference of sums, which leaves about this share of them over. */
const ROUNDING = 1e-8;

/**
 * @param {import("ranklens/timeline/scene.js").Scene} scene
 * @param {import("ranklens/timeline/facts.js").Facts} facts
 * @param {[number, number]} range
 */
export async function describeRange(scene, facts, [from, to]) {
  const { shares, isEstimated, lacks } = await facts.sums(from, to);
  const title = [`The selected ${duration(to - from)}`, h("small", {}, `${bounds(from, to).join(" to ")}, all lanes`)];
  if (scene.run.has_samples) title.push(h("small", {}, linkTo("See its functions →", functionsAddress([from, to]))));
  if (shares.length === 0) return { title, body: [hint("No state lies in this range."), hint(lacks)] };

  const whole = shares.reduce((sum, share) => sum + share.time, 0);
  const shareTitle = term("share", "share", "Of the exclusive time of all states in the range.");
  const titles = ["*state", shareTitle, numberTitle("exclusive"), numberTitle("inclusive"), ">count"];
  const tableOf = (/** @type {typeof shares} */ some) =>
    table(titles, some, (share) => [
      h("span", {}, swatch(scene.colourOf(share.name)), share.name),
      bar(share.time / whole || 0, percent(share.time / whole || 0)),
      duration(share.time < ROUNDING * share.inclusive ? 0 : share.time),
      duration(share.inclusive),
      `${isEstimated ? "≥ " : ""}${count(share.count)}`,
    ]);
  const showAll = () => rows.replaceChildren(tableOf(shares));
  const more = shares.length > FIRST_ROWS && h("button", { click: showAll }, `Show all ${count(shares.length)} names`);
  const rows = h("div", { class: "whole" }, tableOf(shares.slice(0, FIRST_ROWS)), more);
  return { title, body: [hint(lacks), rows] };
}
