// The names of the lanes, with their handles for folding, collapsing and pinning.
import { counted, duration, shorten } from "ranklens/format.js";
import { LETTER } from "ranklens/timeline/pen.js";
import { AXIS, LABELS } from "ranklens/timeline/scene.js";

/** @typedef {import("ranklens/timeline/draw.js").Drawing} Drawing */
/** @typedef {import("ranklens/timeline/layout.js").Band} Band */

const LINE = 13;
const HANDLE = 16;
const TICK = 5;
const INDENT = { step: 7, most: 4 };
const LEAST_LETTERS = 8;

/**
 * Keeps a name's number, which tells a thread from its siblings, before the words around it.
 * @param {string} name
 * @param {number} letters
 */
function shortenAroundNumber(name, letters) {
  const [, words, number] = name.match(/^(\D*)(\d+)\D*$/) ?? [];
  if (name.length <= letters || !number || number.length >= letters) return shorten(name, letters);
  const room = letters - number.length - 1;
  return words.length <= room ? `${words}${number}…` : `${words.slice(0, room)}…${number}`;
}

/**
 * Shortens a container's own name before what tells it apart.
 * @param {import("ranklens/timeline/lanes.js").Container} container
 * @param {number} letters
 */
function fitted({ prefix, name, fullName }, letters) {
  const left = letters - prefix.length;
  const hasRoom = left >= Math.min(LEAST_LETTERS, name.length);
  return hasRoom ? prefix + shortenAroundNumber(name, left) : shorten(fullName, letters);
}

/** @param {Band} band */
function describe({ container, lanes, strips, isFolded }) {
  const path = container.lineage().map((own) => own.name);
  const summary = `folded: ${counted(strips.length, "lane")} with the innermost state of each, and all anomalies`;
  const lines = [
    container.fullName,
    path.length > 1 && path.reverse().join(" › "),
    container.host && `on ${container.host}`,
    isFolded ? summary : lanes[0].type,
  ];
  return lines.filter(Boolean).join("\n");
}

/**
 * @param {Drawing} drawing
 * @param {Band} band
 * @param {number} middle
 */
function drawPin({ pen, scene, colours, spots }, { container }, middle) {
  const x = LABELS - HANDLE / 2 - 2;
  const isPinned = scene.arrangement.pinned.has(container.id);
  const shape = `M${x - 2.5},${middle - 5}h5v4l2,2.5h-4v4h-1v-4h-4l2,-2.5z`;
  pen.path(shape, isPinned ? colours.accent : `${colours.faint}66`);
  spots.push({
    box: { x: x - HANDLE / 2, y: middle - LINE / 2, width: HANDLE, height: LINE },
    text: () => (isPinned ? `Unpin ${container.fullName}` : `Pin ${container.fullName} to the top`),
    action: { toggle: "pinned", container: container.id },
  });
}

/**
 * @param {Drawing} drawing
 * @param {Band} band
 * @param {number} middle
 */
function drawStackHandle({ pen, colours, spots }, { container, strips: [{ isFlat }] }, middle) {
  const x = LABELS - 1.5 * HANDLE - 2;
  const bars = [10, 7, 4].map((width, at) => `M${x - 5},${middle - 4.5 + 3.5 * at}h${width}v2h${-width}z`);
  pen.path(bars.join(""), isFlat ? colours.accent : `${colours.faint}99`);
  spots.push({
    box: { x: x - HANDLE / 2, y: middle - LINE / 2, width: HANDLE, height: LINE },
    text: () => (isFlat ? "Only the innermost state is drawn. Show the whole stack" : "Collapse the stack to one row"),
    action: { toggle: "toggled", container: container.id },
  });
}

/**
 * @param {Drawing} drawing
 * @param {Band} band
 * @param {number} middle
 * @param {boolean} hasStack
 */
function drawName(drawing, band, middle, hasStack) {
  const { pen, scene, colours } = drawing;
  const { container, isFirst, lanes } = band;
  const x = 6 + INDENT.step * Math.min(band.indent, INDENT.most);
  const time = isFirst ? scene.arrangement.order?.times?.[container.id] : undefined;
  const figure = time ? duration(time) : "";
  const right = LABELS - HANDLE * (hasStack ? 2 : 1) - 4 - LETTER * figure.length;
  const sign = isFirst && canFold(band) ? (band.isFolded ? "▸ " : "▾ ") : "";
  const letters = Math.floor((right - x) / LETTER) - sign.length;

  if (isFirst) pen.text(sign + fitted(container, letters), x, middle, colours.ink);
  else pen.text(shorten(lanes[0].type, letters - 2), x + 10, middle, colours.faint);
  if (isFirst && !band.isFolded && lanes[0].kind === "Variable" && band.height >= 2.5 * LINE)
    pen.text(shorten(lanes[0].type, letters - 2), x + 10, middle + LINE, colours.faint);
  if (figure) pen.text(figure, right, middle, colours.faint);
  if (isFirst) drawPin(drawing, band, middle);
  if (hasStack) drawStackHandle(drawing, band, middle);
}

/**
 * The name of a tall lane stays in sight as long as the lane does.
 * @param {import("ranklens/timeline/scene.js").Scene} scene
 * @param {Band} band
 */
function middleOfName(scene, band) {
  const y = scene.y(band);
  const edge = AXIS + (scene.isFixed(band) ? 0 : scene.layout.fixed);
  const top = Math.max(y, Math.min(edge, y + band.height - 2 * LINE));
  const middle = top + Math.min(band.height / 2, LINE + 1);
  return middle < edge || middle > scene.height
    ? null
    : Math.max(edge + LINE / 2, Math.min(scene.height - LINE / 2, middle));
}

/** @param {Band} band */
const canFold = ({ container }) => container.id !== 0 && container.children.length > 0;

/**
 * Those that may get a name, in order of precedence. Of bands that share a line of pixels, only the drawn one may.
 * @param {Drawing} drawing
 * @param {Band[]} bands
 */
function namedBands({ strips }, bands) {
  const sharing = new Set(bands.filter((band) => band.height < 1 && band.strips.length > 0));
  const drawn = new Set(strips.map((strip) => strip.band).filter((band) => sharing.has(band)));
  return [...drawn, ...bands.filter((band) => band.height > 0 && !sharing.has(band))];
}

/**
 * Where the lanes are too thin for all names, the most telling have one, and a tick at their line.
 * @param {Drawing} drawing
 * @param {Band[]} bands
 * @param {number} bottom of their background
 */
export function drawLabels(drawing, bands, bottom) {
  const { pen, scene, colours, spots } = drawing;
  pen.rectangle(0, 0, LABELS, bottom, colours.card);
  pen.rectangle(LABELS - 1, 0, 1, bottom, colours.line);
  const shown = namedBands(drawing, bands);
  /** @param {Band} band */
  const hasStack = ({ lanes: [lane], isFolded, isPinned }) =>
    lane.kind === "State" && lane.rows > 1 && !isFolded && (isPinned || !scene.arrangement.fits);
  for (const band of shown) {
    const toggle = band.isFirst && canFold(band) ? "folded" : hasStack(band) ? "toggled" : null;
    spots.push({
      box: { x: 0, y: scene.y(band), width: LABELS, height: Math.max(1, band.height) },
      text: () => describe(band),
      action: toggle ? { toggle, container: band.container.id } : undefined,
    });
  }
  const goals = new Set([...scene.goals, scene.marked?.container ?? -1].map((id) => scene.layout.bandOf(id)));
  /** @type {number[]} */
  const taken = [];
  for (const band of [...shown.filter((own) => goals.has(own)), ...shown.filter((own) => !goals.has(own))]) {
    const middle = middleOfName(scene, band);
    if (middle === null || taken.some((other) => Math.abs(other - middle) < LINE)) continue;
    taken.push(middle);
    if (goals.has(band)) pen.rectangle(0, middle - LINE / 2, LABELS - 1, LINE + 1, colours.wash);
    drawName(drawing, band, middle, hasStack(band));
    if (band.height < LINE / 2)
      pen.rectangle(LABELS - TICK, Math.floor(scene.y(band) + band.height / 2), TICK, 1, colours.ink);
  }
}
