// The guided tour: its list of stops, and the card that opens each.
import { card, h, hint } from "ranklens/dom.js";
import { current } from "ranklens/state.js";

/**
 * @typedef {object} Stop
 * @property {string} title
 * @property {string} question
 * @property {string} program
 * @property {string[]} commands the one that made the runs, and the one that answers
 * @property {string} answer
 * @property {string[]} pages it opens with the first
 */

/**
 * A link that keeps nothing but the theme.
 * @param {string} text
 * @param {number | null} stop from 1, or null for the list
 * @param {string} [className]
 */
export function toStop(text, stop, className) {
  const kept = Object.entries({ stop, theme: current().theme }).flatMap(([key, value]) =>
    value ? [[key, `${value}`]] : [],
  );
  return h("a", { href: `#${new URLSearchParams(kept)}`, class: className }, text);
}

/** @param {string[]} commands */
const typed = (commands) => h("pre", { class: "typed" }, commands.map((command) => `$ ${command}`).join("\n"));

/** @param {Stop[]} stops */
export function contents(stops) {
  const opening = card(
    "A tour of ranklens",
    h(
      "p",
      {},
      "Each of these small MPI programs has one fault. They were recorded as they ran, and ranklens has just worked out every answer and picture from those recordings.",
    ),
    hint(
      "“ranklens demo” puts the programs and their recordings beside this file. There, try the second command of each stop.",
    ),
  );
  const cards = stops.map(({ question, commands, answer }, at) =>
    card(`${at + 1}. ${question}`, typed(commands), h("p", {}, answer), toStop("See the pictures →", at + 1)),
  );
  return [opening, h("div", { class: "columns stops" }, ...cards)];
}

/**
 * @param {Stop[]} stops
 * @param {number} number from 1
 */
export function stopCard(stops, number) {
  const [{ question, program, commands, answer }, next] = [stops[number - 1], stops[number]];
  const body = h(
    "div",
    { class: "columns" },
    h("div", {}, hint(program), typed(commands)),
    h("p", { class: "answer" }, answer),
  );
  const element = card(`${number}. ${question}`, body);
  element.classList.add("stop");
  element.firstElementChild?.append(toStop("All stops", null, "button"));
  if (next) element.firstElementChild?.append(toStop(`Next: ${next.title} →`, number + 1, "button"));
  return element;
}
