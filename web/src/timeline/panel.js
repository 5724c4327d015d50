// A place below the timeline whose content is asked for, and stays until it is closed.
import { RETRY_AFTER, Unreachable, messageOf } from "ranklens/api.js";
import { errorText, h, refill } from "ranklens/dom.js";

/** @typedef {import("ranklens/dom.js").Child} Child */

/**
 * Gives an answer to `show`, or says why there is none. After a lost connection it tries again while it is wanted.
 * @template Answer
 * @param {() => Promise<Answer>} ask
 * @param {{isWanted: () => boolean, show: (answer: Answer) => void, fail: (message: string) => void}} receiver
 */
export async function persist(ask, receiver) {
  try {
    const answer = await ask();
    if (receiver.isWanted()) receiver.show(answer);
  } catch (error) {
    if (!receiver.isWanted()) return;
    receiver.fail(messageOf(error));
    if (error instanceof Unreachable) setTimeout(() => receiver.isWanted() && persist(ask, receiver), RETRY_AFTER);
  }
}

export class Panel {
  #heading = h("h3");
  #body = h("div", { class: "body" });
  #turn = 0;

  /**
   * @param {string} label
   * @param {{onClose: () => void, onChange: () => void}} listeners
   */
  constructor(label, listeners) {
    this.listeners = listeners;
    const close = h("button", { click: listeners.onClose, "aria-label": `Close the ${label.toLowerCase()}` }, "✕");
    const top = h("div", { class: "title" }, this.#heading, close);
    this.element = h("aside", { class: "timeline-panel", "aria-label": label, hidden: "" }, top, this.#body);
  }

  get isOpen() {
    return !this.element.hidden;
  }

  /**
   * @template {{title: Child[], body: Child[]}} Content
   * @param {() => Promise<Content>} make
   * @param {(content: Content) => void} [onShown]
   */
  async open(make, onShown) {
    const turn = ++this.#turn;
    this.element.setAttribute("aria-busy", "true");
    if (!this.isOpen) this.#fill(["Loading…"], []);
    await persist(make, {
      isWanted: () => turn === this.#turn && this.element.isConnected,
      show: (content) => {
        this.#fill(content.title, content.body);
        onShown?.(content);
      },
      fail: (message) => this.#fill(["This cannot be shown"], [errorText(message)]),
    });
    if (turn === this.#turn) this.element.removeAttribute("aria-busy");
  }

  close() {
    this.#turn++;
    this.element.removeAttribute("aria-busy");
    this.element.hidden = true;
    this.#heading.replaceChildren();
    this.#body.replaceChildren();
    this.listeners.onChange();
  }

  /**
   * @param {Child[]} title
   * @param {Child[]} body
   */
  #fill(title, body) {
    const height = this.element.offsetHeight;
    this.element.hidden = false;
    refill(this.#heading, ...title);
    refill(this.#body, ...body);
    if (this.element.offsetHeight !== height) this.listeners.onChange();
  }
}
