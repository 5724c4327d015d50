// Lines of source code, or why there are none.
import { h, hint } from "ranklens/dom.js";

/** @typedef {{lines: [number, string][], remark: string | null}} Listing */

/**
 * @param {Listing} source
 * @param {number | null} chosen the line to mark
 */
export function listing({ lines, remark }, chosen) {
  const width = `${lines.at(-1)?.[0]}`.length;
  const rows = lines.map(([number, text]) =>
    h("div", { class: number === chosen ? "chosen" : null }, `${`${number}`.padStart(width)}  ${text}`),
  );
  return h("div", { class: "listing" }, rows.length > 0 && h("pre", {}, ...rows), hint(remark));
}
