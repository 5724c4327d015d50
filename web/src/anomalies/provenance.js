// One anomaly in full.
import { besideUsual } from "ranklens/anomalies/beside.js";
import { cutHint } from "ranklens/anomalies/columns.js";
import { histogram } from "ranklens/anomalies/histogram.js";
import { card, columnsOf, figures, h, hint, link, table, term } from "ranklens/dom.js";
import { chartCard } from "ranklens/figure.js";
import { describePolls, duration, shorten, size } from "ranklens/format.js";
import { UNSELECTED, around } from "ranklens/state.js";

/** @typedef {import("ranklens/anomalies/answers.js").Anomaly} Anomaly */
/** @typedef {import("ranklens/anomalies/answers.js").Provenance} Provenance */

/** @type {Record<string, string>} */
const CAUSES = {
  work: "more work",
  "page-faults": "page faults",
  blocked: "being blocked",
  preempted: "being preempted",
};

const SAMPLED_FIGURES =
  "These figures are parts of the call's time, each against its mean over the ordinary calls of this path.";

/** @param {Anomaly} anomaly */
export const anomalyTitle = (anomaly) =>
  h("span", {}, term("A", anomaly.id), `: ${shorten(anomaly.function, 60)} on ${shorten(anomaly.container)}`);

/** @param {Anomaly} anomaly */
export function anomalyFigures(anomaly) {
  /** @type {[string | null | undefined, import("ranklens/dom.js").Child][]} */
  const numbers = [
    [duration(anomaly.severity), term("exclusive")],
    [duration(anomaly.duration), term("inclusive")],
    [duration(anomaly.usual), term("usual")],
    [duration(anomaly.time_lost), term("time lost", "lost")],
    [duration(anomaly.start), "start"],
    [anomaly.score?.toFixed(2), term("score")],
    [anomaly.host, "host"],
  ];
  return figures(numbers.filter(([value]) => value));
}

/** @param {Provenance} provenance */
function explanation({ anomaly, why, polls }) {
  const { spent_in: seat, caused_by: step } = anomaly;
  const cause = CAUSES[anomaly.cause ?? ""];
  const lost = [cause && `to ${cause}`, seat && `in ${shorten(seat, 60)}`].filter(Boolean).join(" ");
  const loop = describePolls(polls);
  const sentences = new Set([
    loop && `${loop} The calls that it is compared with may stand for fewer.`,
    lost && `The time was lost ${lost}.`,
    why,
    anomaly.waited_for,
  ]);
  const toStep = step && link(`See the slow step, ${step} →`, { ...UNSELECTED, anomaly: step, finding: null });
  const isMeasured = anomaly.usual_figures && why && why !== anomaly.waited_for;
  const basis = isMeasured && h("span", { class: "hint" }, ` ${SAMPLED_FIGURES}`);
  return h("p", {}, [...sentences].filter(Boolean).join(" "), toStep && " ", toStep, basis);
}

/** @param {Provenance} provenance */
function timelineLink({ anomaly, container }) {
  const call = [container, anomaly.start, anomaly.start + anomaly.duration, anomaly.function].join(",");
  const dropped = { search: null, range: null, critical: null, finding: null };
  const change = {
    ...dropped,
    ...around(anomaly, container),
    call,
    about: `Anomaly ${anomaly.id}`,
    anomaly: anomaly.id,
  };
  return link("Show on the timeline →", change, "button");
}

/** @param {Provenance} provenance */
function context({ anomaly, around: { calls, messages, call_stack: open }, counters, left_out: leftOut }) {
  if (open.length === 0) {
    return card("Calls around it", hint("They are unknown: its record cannot be read again, as from a pipe."));
  }
  const offset = (/** @type {number} */ time) => duration(time - anomaly.start);
  const offsetTitle = () => term("offset", ">offset", "The time from the start of the anomaly.");
  /** @param {import("ranklens/anomalies/answers.js").Call[]} rows */
  const callTable = (rows) =>
    table(
      ["*function", offsetTitle(), ">duration"],
      rows,
      (call) => [call.name, offset(call.start), call.end === null ? "running" : duration(call.end - call.start)],
      (call) => call.is_subject,
    );
  const messageTable = table(["", "~peer", offsetTitle(), ">size"], messages, (message) => [
    message.kind,
    message.peer,
    offset(message.time),
    size(message.bytes),
  ]);
  const counterTable = table(["*counter", ">value"], counters, (cells) => cells.map(String));
  /** @type {(list: unknown[], more: number, which: string) => import("ranklens/dom.js").Child} */
  const cut = (list, more, which) => cutHint(list.length, list.length + more, which);
  return columnsOf(
    340,
    calls.length > 0 && card("Calls around it", callTable(calls)),
    messages.length > 0 && card("Messages around it", messageTable, cut(messages, leftOut.messages, "first")),
    open.length > 1 && card("Open calls", callTable(open), cut(open, leftOut.calls, "innermost")),
    counters.length > 0 && card("Counters", counterTable, cut(counters, leftOut.counters, "first")),
  );
}

/** @param {Provenance} provenance */
export function provenanceCards(provenance) {
  const [title, times] = [anomalyTitle(provenance.anomaly), histogram(provenance)];
  const chart = times && chartCard(title, 200, hint(times.remark));
  const main = chart?.card ?? card(title, hint("The times of other calls of this function are not known."));
  main.firstElementChild?.after(anomalyFigures(provenance.anomaly), explanation(provenance));
  main.querySelector("h2")?.after(timelineLink(provenance));
  const cards = [main, besideUsual(provenance), context(provenance)];
  return { cards, draw: async () => times && chart?.draw([times.bars], times.layout) };
}
