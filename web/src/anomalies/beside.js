// An anomaly's cause: its figures and its functions, beside those of a usual call.
import { bar, card, columnsOf, h, hint, table } from "ranklens/dom.js";
import { linkTo } from "ranklens/evidence.js";
import { count, duration, size } from "ranklens/format.js";
import { functionsAddress } from "ranklens/functions/samples.js";

/** @typedef {Record<string, number | null>} Usage */
/** @typedef {{name: string, file: string | null, line: number | null, time: number, usual: number | null}} Excess */

const whole = (/** @type {number} */ number) => count(Math.round(number));
const bytes = (/** @type {number} */ number) => size(Math.round(number));

/** @type {[key: string, label: string, write: (value: number) => string][]} */
const FIGURES = [
  ["cpu", "on the processor", duration],
  ["kernel", "of that in the kernel", duration],
  ["blocked", "blocked", duration],
  ["queued", "waiting for a core", duration],
  ["idle", "waiting for other threads", duration],
  ["stolen", "neither running nor asleep", duration],
  ["sleeps", "sleeps", whole],
  ["preemptions", "preemptions", whole],
  ["minor_faults", "minor page faults", whole],
  ["major_faults", "major page faults", whole],
  ["bytes_read", "read", bytes],
  ["bytes_written", "written", bytes],
];

/**
 * @param {import("ranklens/anomalies/answers.js").Provenance} provenance
 */
export function besideUsual({ anomaly, container }) {
  const { figures: own, usual_figures: usual, differences, start, duration: length } = anomaly;
  // Within MPI, waiting looks like running or sleeping.
  if (anomaly.cause === "waiting" || (!own && differences.length === 0)) return null;
  /** @type {(value: number | null | undefined, write: (value: number) => string) => import("ranklens/dom.js").Child} */
  const cell = (value, write) => {
    if (value == null) return h("span", { class: "hint" }, "unknown");
    return write === duration ? bar(value / length, duration(value)) : write(value);
  };
  const present = FIGURES.filter(([key]) => own?.[key] != null && (own[key] || usual?.[key]));
  const figures = table(["", "this call", "a usual one"], present, ([key, label, write]) => [
    label,
    cell(own?.[key], write),
    cell(usual?.[key], write),
  ]);
  const address = functionsAddress([start, start + length], container);
  const functions = table(
    ["*function that took longer", "hot line", "this call", "a usual one"],
    differences,
    (own) => [
      linkTo(own.name, { ...address, inspect: own.name }),
      own.line !== null && `${own.file?.split("/").at(-1)}:${own.line}`,
      cell(own.time, duration),
      cell(own.usual, duration),
    ],
  );
  const both = columnsOf(620, present.length > 0 && figures, differences.length > 0 && functions);
  const meaning =
    own && !usual
      ? "No ordinary call of this path was measured, so all time in a function counts as extra."
      : "A usual call is the mean of the ordinary ones of this path.";
  const element = card("Beside a usual call", both, hint(meaning));
  element.querySelector("h2")?.after(linkTo("See its functions →", address));
  return element;
}
