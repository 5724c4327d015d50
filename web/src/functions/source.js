// A function's source, with the time of each line.
import { ask, canAsk } from "ranklens/api.js";
import { card, h, hint, named, numberTitle, table } from "ranklens/dom.js";
import { duration } from "ranklens/format.js";

/** @typedef {ReturnType<import("ranklens/functions/profile.js").Profile["lines"]>} Lines */
/** @typedef {{file: string, source: import("ranklens/listing.js").Listing}} File */

const NOT_KEPT = "This report has the source of the foremost functions only. “ranklens view” has that of all.";
/** @type {Record<string, string | undefined>} */
const WITHOUT_LINES = {
  mpi: "It stands for all that MPI does within it, and has no lines.",
  system: "It is a system library's, and its lines are not known. The program's line that called it has its time too.",
  program: "Its lines are not known, since its code has no debug information. Build it with -g.",
};

/**
 * @param {string} file
 * @param {Lines} lines
 * @param {import("ranklens/listing.js").Listing} source
 */
function annotated(file, lines, { lines: texts, remark }) {
  const [textOf, timesOf] = [new Map(texts), new Map(lines.map((own) => [own.line, own]))];
  const numbers = [...new Set([...textOf.keys(), ...timesOf.keys()])].sort((a, b) => a - b);
  const most = lines.reduce((most, { total }) => Math.max(most, total), 0);
  const hottest = lines.toSorted((a, b) => b.own - a.own || b.total - a.total)[0];
  const cells = (/** @type {number} */ number) => {
    const { own = 0, total = 0 } = timesOf.get(number) ?? {};
    const heat = h(
      "i",
      { style: `width:${(100 * total) / most}%` },
      h("i", { style: `width:${(100 * own) / total}%` }),
    );
    const text = h("code", {}, textOf.get(number));
    return [
      own > 0 && duration(own),
      total > 0 && duration(total),
      h("span", { class: "heat" }, total > 0 && heat),
      `${number}`,
      text,
    ];
  };
  const titles = [numberTitle("own"), numberTitle("total"), "", ">line", named(file, 60)];
  const rows = table(titles, numbers, cells, (number) => number === hottest.line);
  rows.classList.add("annotated");
  rows
    .querySelectorAll("tbody tr")
    .forEach((row, at) => row.classList.toggle("gap", numbers[at] > numbers[at - 1] + 1));
  return [rows, hint(remark)];
}

/**
 * @param {import("ranklens/functions/profile.js").Profile} profile
 * @param {import("ranklens/functions/profile.js").FunctionTimes} chosen
 */
export async function sourceCard(profile, { name, owner }) {
  const title = h("span", {}, "The lines of ", named(name, 60));
  const all = profile.lines(name);
  const lines = all.filter(({ line }) => line > 0);
  if (lines.length === 0)
    return card(
      title,
      hint(name.startsWith("[") ? "It is no single function, and so has no lines." : WITHOUT_LINES[owner]),
    );
  /** @type {File[]} */
  const files = canAsk("function_source", { name }) ? await ask("function_source", { name }) : [];
  const tables = [...new Set(lines.map(({ file }) => file ?? ""))].flatMap((file) => {
    const source = files.find((own) => own.file === file)?.source ?? { lines: [], remark: NOT_KEPT };
    const own = lines.filter((line) => line.file === file);
    return annotated(file, own, source);
  });
  const unplaced = all.reduce((sum, { line, total }) => sum + (line > 0 ? 0 : total), 0);
  return card(title, ...tables, hint(unplaced > 0 && `Another ${duration(unplaced)} have no line.`));
}
