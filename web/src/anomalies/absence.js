// Says why an anomaly view has nothing to show, and how to get on.
import { ask } from "ranklens/api.js";
import { card, controls, hint, link } from "ranklens/dom.js";
import { UNSELECTED, hasSelection } from "ranklens/state.js";

/** @typedef {import("ranklens/state.js").State} State */

/** @type {Record<string, string>} */
const WIDENINGS = { container: "All ranks", bin: "All bins", path: "All paths" };

/** @param {State} state */
function waysOut(state) {
  const chosen = Object.entries(WIDENINGS).filter(([key]) => state[key]);
  const wider = chosen.map(([key, text]) => link(text, { [key]: null }, "button"));
  return controls(...wider, link("All anomalies", UNSELECTED, "button"));
}

/** @param {State} state */
export const leftOut = (state) =>
  card(
    "Not in this report",
    hint(
      "This report keeps the more severe selections, and none that is empty. This one is not among them. " +
        "“ranklens view” shows every selection.",
    ),
    waysOut(state),
  );

async function whyNone() {
  const { detector, counts } = await ask("overview");
  if (!detector) return "This database holds no call that Chimbuko judged abnormal.";
  if (counts.states === 0) return "This run has no timed calls to judge.";
  return (
    "No call took abnormally long beside others of its kind. " +
    "A function that is always slow, or that is called only a few times, has no anomalies: see the Overview for those."
  );
}

/** @param {State} state */
export async function noAnomalies(state) {
  return hasSelection(state)
    ? card("No anomalies in this selection", hint("No anomaly fits all the choices above."), waysOut(state))
    : card("No anomalies", hint(await whyNone()));
}
