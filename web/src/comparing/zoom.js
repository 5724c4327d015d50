// Lets the wheel, a drag and three buttons move about in a square drawing.
import { h, svg } from "ranklens/dom.js";

const DEEPEST = 24;
const BUTTON_FACTOR = 1.6;
const WHEEL_FACTOR = 1.25;
/** A press that moves by more pixels is a drag, and no click. */
const CLICK_SLACK = 4;

/**
 * @param {{width: number, height: number}} size of the window onto the drawing
 * @param {number} extent of the drawing, which lies around the origin
 * @param {Node[]} content
 */
export function zoomable(size, extent, content) {
  // Without it, only what is drawn would take the wheel.
  const ground = svg("rect", { x: -extent / 2, y: -extent / 2, width: extent, height: extent, "fill-opacity": 0 });
  const drawing = svg("svg", { class: "zoomable", ...size }, ground, ...content);
  const view = { x: 0, y: 0, span: extent };

  function show() {
    const slack = (extent - view.span) / 2;
    view.x = Math.max(-slack, Math.min(slack, view.x));
    view.y = Math.max(-slack, Math.min(slack, view.y));
    drawing.setAttribute("viewBox", `${view.x - view.span / 2} ${view.y - view.span / 2} ${view.span} ${view.span}`);
  }

  /**
   * @param {number} factor
   * @param {{x: number, y: number}} [fixed] the point that stays where it is
   */
  function zoom(factor, fixed = { ...view }) {
    const span = Math.max(extent / DEEPEST, Math.min(extent, view.span / factor));
    view.x = fixed.x + ((view.x - fixed.x) * span) / view.span;
    view.y = fixed.y + ((view.y - fixed.y) * span) / view.span;
    view.span = span;
    show();
  }

  /** @param {MouseEvent} event */
  const pointOf = (event) =>
    new DOMPoint(event.clientX, event.clientY).matrixTransform(ground.getScreenCTM()?.inverse());

  drawing.addEventListener("wheel", (event) => {
    const zoomsIn = event.deltaY < 0;
    // With all in view, the wheel goes on down the page.
    if (!zoomsIn && view.span === extent) return;
    event.preventDefault();
    zoom(zoomsIn ? WHEEL_FACTOR : 1 / WHEEL_FACTOR, pointOf(event));
  });

  /** @type {{event: MouseEvent, point: DOMPoint, isDrag: boolean} | null} */
  let press = null;
  drawing.addEventListener("pointerdown", (event) => (press = { event, point: pointOf(event), isDrag: false }));
  drawing.addEventListener("pointermove", (event) => {
    if (!press || event.buttons === 0) return;
    press.isDrag ||= Math.hypot(event.clientX - press.event.clientX, event.clientY - press.event.clientY) > CLICK_SLACK;
    const now = pointOf(event);
    view.x += press.point.x - now.x;
    view.y += press.point.y - now.y;
    show();
  });
  drawing.addEventListener("click", (event) => press?.isDrag && event.stopPropagation(), { capture: true });

  show();
  const buttons = [
    h("button", { "aria-label": "Zoom in", click: () => zoom(BUTTON_FACTOR) }, "+"),
    h("button", { "aria-label": "Zoom out", click: () => zoom(1 / BUTTON_FACTOR) }, "−"),
    h("button", { click: () => zoom(1 / DEEPEST) }, "Fit"),
  ];
  return { drawing, buttons };
}
