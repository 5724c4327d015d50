// The mouse and the keyboard.
import { LABELS } from "ranklens/timeline/scene.js";

/**
 * @typedef {object} Target
 * @property {() => [number, number]} window
 * @property {(from: number, to: number) => void} look
 * @property {() => void} reset
 * @property {(pixels: number) => void} scroll
 * @property {(range: [number, number], isDone: boolean) => void} select
 * @property {(event: PointerEvent | null) => void} hover
 * @property {(event: PointerEvent) => void} click
 * @property {() => void} dismiss
 */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Target} target
 */
export function listen(canvas, target) {
  const shareAt = (/** @type {number} */ x) => (x - LABELS) / (canvas.clientWidth - LABELS);
  const timeAt = (/** @type {number} */ share) => target.window()[0] * (1 - share) + target.window()[1] * share;
  const pan = (/** @type {number} */ share) => target.look(timeAt(share), timeAt(1 + share));
  /** @type {(factor: number, share: number) => void} */
  const zoom = (factor, share) => target.look(timeAt(share * (1 - factor)), timeAt(share + (1 - share) * factor));

  canvas.addEventListener("wheel", (event) => {
    if (event.offsetX < LABELS) return;
    event.preventDefault();
    const [across, down] = [event.deltaX, event.deltaY].map((delta) => (event.deltaMode ? 30 * delta : delta));
    if (event.shiftKey) target.scroll(down || across);
    else if (Math.abs(across) > Math.abs(down)) pan(across / canvas.clientWidth);
    else zoom(Math.exp(down / 400), shareAt(event.offsetX));
  });

  /** @type {Record<string, () => void>} */
  const actions = {
    "+ = w": () => zoom(1 / 1.5, 0.5),
    "- s": () => zoom(1.5, 0.5),
    "ArrowLeft a": () => pan(-0.15),
    "ArrowRight d": () => pan(0.15),
    ArrowUp: () => target.scroll(-60),
    ArrowDown: () => target.scroll(60),
    "0 Home": target.reset,
    Escape: target.dismiss,
  };
  canvas.addEventListener("keydown", (event) => {
    const action = Object.entries(actions).find(([keys]) => keys.split(" ").includes(event.key));
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action[1]();
  });

  /** @type {{first: PointerEvent, last: PointerEvent, hasMoved: boolean} | null} */
  let drag = null;
  /** @type {(first: PointerEvent, last: PointerEvent) => [number, number]} */
  const between = (first, last) => {
    const times = [first, last].map((event) => timeAt(Math.max(0, shareAt(event.offsetX))));
    return [Math.min(...times), Math.max(...times)];
  };
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = { first: event, last: event, hasMoved: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    target.hover(drag ? null : event);
    if (!drag) return;
    drag.hasMoved ||= Math.hypot(event.x - drag.first.x, event.y - drag.first.y) > 3;
    if (!drag.hasMoved) return;
    if (drag.first.shiftKey) target.select(between(drag.first, event), false);
    else {
      pan(shareAt(drag.last.x) - shareAt(event.x));
      target.scroll(drag.last.y - event.y);
    }
    drag.last = event;
  });
  canvas.addEventListener("pointerup", (event) => {
    if (drag && !drag.hasMoved) target.click(event);
    else if (drag?.first.shiftKey) target.select(between(drag.first, event), true);
    drag = null;
  });
  canvas.addEventListener("pointercancel", () => (drag = null));
  canvas.addEventListener("pointerleave", () => target.hover(null));
}
