// Made-up inputs for the cases that the examples lack.
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PROJECT, scratch } from "./browser.js";

export const STENCIL = "examples/runs/stencil.trace";

export function save(name, text) {
  writeFileSync(join(scratch, name), text);
  return join(scratch, name);
}

/** A Chimbuko dump of `count` anomalies; `describe` gives each one's rank and frames. */
export function database(count, describe) {
  const record = (_, index) => {
    const [[rid, ...frames], entry, time] = [describe(index), 1.7e15 + 1000 * index, 10 + ((index * 7919) % 997)];
    const call_stack = frames.reverse().map((func) => ({ func, entry }));
    return JSON.stringify({ call_stack, func: frames[0], rid, entry, runtime_total: time });
  };
  return save("anomalies.jsonl", Array.from({ length: count }, record).join("\n"));
}

/** A trace with the event ids of SimGrid. */
export function trace(body) {
  const header = readFileSync(join(PROJECT, STENCIL), "utf8")
    .match(/^%.*\n/gm)
    .join("");
  return save("run.trace", `${header}${body.join("\n")}\n`);
}
