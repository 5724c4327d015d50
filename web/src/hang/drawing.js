// Draws who waits for whom: the ranks that a cause names above, and the bystanders below.
import { svg } from "ranklens/dom.js";
import { picture } from "ranklens/figure.js";
import { count, shorten } from "ranklens/format.js";
import { key, levelArrow, patch } from "ranklens/key.js";
import { theme } from "ranklens/palette.js";
import { LETTER_WIDTH } from "ranklens/shapes.js";

/** @typedef {import("ranklens/pages/hang.js").Party} Party */
/** @typedef {[number, number]} Point */

const BOX = { width: 176, height: 62, gap: 44 };
const LETTERS = Math.floor((BOX.width - 12) / LETTER_WIDTH);
const LEAST_WIDTH = 720;
/** An arrow within a row rises by so much, and more for each box that it passes. */
const ARC = { least: 34, step: 16 };
const BETWEEN_ROWS = 110;
const HEAD = 10;

/** @param {Party} party */
function linesOf({ name, count: ranks, call, position, site_count: sites, state }) {
  const heading = name.length > LETTERS ? `${count(ranks)} ranks` : name;
  if (sites > 1) return [heading, `in ${count(sites)} places`];
  return [heading, call ?? (state ? "waits for nobody" : "in no call"), position ?? ""];
}

/**
 * @param {Party} party
 * @param {Point} middle
 */
function box(party, [x, y]) {
  const { card, ink, faint, alert } = theme();
  const frame = { x: x - BOX.width / 2, y: y - BOX.height / 2, width: BOX.width, height: BOX.height, rx: 8 };
  const look = { fill: party.is_culprit ? alert : card, stroke: party.is_culprit ? alert : faint };
  const line = (/** @type {string} */ text, /** @type {number} */ at) => {
    const style = { fill: party.is_culprit ? card : ink, "font-weight": at === 0 ? 700 : null };
    return svg("text", { x, y: y - 12 + 17 * at, "text-anchor": "middle", ...style }, shorten(text, LETTERS));
  };
  return svg(
    "g",
    { class: party.is_culprit ? "party culprit" : "party" },
    svg("title", {}, party.name),
    party.count > 1 &&
      svg("rect", { ...frame, ...look, stroke: party.is_culprit ? card : faint, x: frame.x + 5, y: frame.y - 5 }),
    svg("rect", { ...frame, ...look, stroke: party.count > 1 && party.is_culprit ? card : look.stroke }),
    ...linesOf(party).map(line),
  );
}

/**
 * @param {[Point, Point, Point, Point]} curve its start, its two handles and its end
 * @param {string} colour
 * @param {boolean} isDashed
 */
function arrow([start, first, second, [x, y]], colour, isDashed) {
  const turn = (180 * Math.atan2(y - second[1], x - second[0])) / Math.PI;
  const look = { fill: "none", stroke: colour, "stroke-width": 1.8, "stroke-dasharray": isDashed ? "5 4" : null };
  const head = {
    d: `M1,0l${-HEAD},${-HEAD / 2}v${HEAD}z`,
    transform: `translate(${x},${y}) rotate(${turn})`,
    fill: colour,
  };
  return svg(
    "g",
    { class: "waits-for" },
    svg("path", { d: `M${start}C${first} ${second} ${x},${y}`, ...look }),
    svg("path", head),
  );
}

/**
 * Within a row, arrows to the right go over the boxes, and those to the left under them.
 * @param {Point} from
 * @param {Point} to
 * @returns {[Point, Point, Point, Point]}
 */
function curveOf([fromX, fromY], [toX, toY]) {
  const [edge, aside] = [BOX.height / 2 + 2, BOX.width / 6];
  if (fromY !== toY) {
    const [down, lean] = [Math.sign(toY - fromY), Math.max(-aside, Math.min(aside, (fromX - toX) / 12))];
    const [start, end] = [fromY + down * edge, toY - down * edge];
    return [
      [fromX, start],
      [fromX, (start + end) / 2],
      [toX + lean, (start + end) / 2],
      [toX + lean, end],
    ];
  }
  const side = toX >= fromX ? -1 : 1;
  const shift = toX === fromX ? -aside : -2 * side * aside;
  const y = fromY + side * (edge + (side < 0 ? 4 : 0));
  const peak = y + side * (ARC.least + (ARC.step * Math.abs(toX - fromX)) / (BOX.width + BOX.gap));
  return [
    [fromX + shift, y],
    [fromX + shift, peak],
    [toX - shift, peak],
    [toX - shift, y],
  ];
}

/** @param {Party[]} parties */
export function waitGraph(parties) {
  const { card, faint, alert } = theme();
  const rows = [true, false]
    .map((isNamed) => parties.filter((own) => own.is_named === isNamed))
    .filter((row) => row.length > 0);
  const longest = Math.max(...rows.map((row) => row.length));
  const width = Math.max(LEAST_WIDTH, longest * (BOX.width + BOX.gap));
  const margin = ARC.least + ARC.step * (longest - 1) + BOX.height / 2;
  /** @type {(party: Party) => Point} */
  const middleOf = (party) => {
    const level = rows.findIndex((row) => row.includes(party));
    const place = rows[level].indexOf(party) - (rows[level].length - 1) / 2;
    return [width / 2 + place * (BOX.width + BOX.gap), margin + level * (BOX.height + BETWEEN_ROWS)];
  };
  const arrows = parties.flatMap((party) =>
    party.awaits.map((at) =>
      arrow(curveOf(middleOf(party), middleOf(parties[at])), party.is_named ? alert : faint, party.any_of),
    ),
  );
  /** @type {import("ranklens/key.js").Entry[]} */
  const entries = [
    [patch({ fill: alert }), "to blame"],
    [patch({ fill: card, stroke: faint }), "held up by that"],
    [levelArrow({ colour: faint }), "waits for"],
  ];
  if (parties.some((own) => own.any_of && own.awaits.length > 0))
    entries.push([levelArrow({ colour: faint, isDashed: true }), "waits for any one of them"]);
  const legend = key(entries, 2 * margin + (rows.length - 1) * (BOX.height + BETWEEN_ROWS) - 20, width);
  return picture(width, legend.bottom, ...arrows, ...parties.map((own) => box(own, middleOf(own))), legend.drawing);
}
