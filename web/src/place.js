// Keeps the reader's place when elements are replaced by new ones: how far lists are scrolled, and what has the focus.

/** How much of its text tells an element from others of its kind. */
const LABEL_LENGTH = 160;

/** @type {Set<Element>} */
const scrolled = new Set();
addEventListener("scroll", ({ target }) => target instanceof Element && scrolled.add(target), { capture: true });

/** @param {Element} element */
const labelOf = (element) => element.getAttribute("aria-label") ?? element.textContent?.slice(0, LABEL_LENGTH);

/** @param {Element} element */
const labelOfList = (element) => element.querySelector("td[title]")?.getAttribute("title") ?? labelOf(element);

/**
 * Gives a way to find the element that will stand for this one: that with the same label, or if `mayChange`, that at
 * the same position.
 * @param {Element} root
 * @param {Element} element
 * @param {typeof labelOf} label
 * @param {boolean} mayChange
 * @returns {() => Element | undefined}
 */
function successorOf(root, element, label, mayChange) {
  const own = label(element);
  const ofKind = () =>
    [...root.querySelectorAll(element.localName)].filter((other) => other.classList[0] === element.classList[0]);
  const namesakes = () => ofKind().filter((other) => label(other) === own);
  const [kin, turn] = [ofKind(), namesakes().indexOf(element)];
  const atSamePosition = () => (ofKind().length === kin.length ? ofKind()[kin.indexOf(element)] : undefined);
  return () => namesakes()[turn] ?? (mayChange ? atSamePosition() : undefined);
}

/**
 * Replaces what is in `root`. A page may afterwards scroll and focus as it likes.
 * @param {Element} root
 * @param {Node[]} children
 * @param {"same" | "changed" | "other"} address whether it is the same, another of the same page, or another page
 */
export function replaceKeepingPlace(root, children, address) {
  const lists = [...scrolled]
    .filter((list) => address !== "other" && root.contains(list))
    .map((list) => ({
      find: successorOf(root, list, labelOfList, address === "same"),
      position: { top: list.scrollTop, left: list.scrollLeft },
    }));
  const focused = address !== "other" && root.contains(document.activeElement) ? document.activeElement : null;
  // A button's label may say what pressing it has changed.
  const findFocused = focused && successorOf(root, focused, labelOf, address === "same" || focused.matches("button"));

  root.replaceChildren(...children);

  for (const list of scrolled) if (!list.isConnected) scrolled.delete(list);
  root.querySelectorAll(".scroll").forEach(revealChosen);
  for (const { find, position } of lists) {
    const list = find();
    list?.scrollTo(position);
    if (list) scrolled.add(list);
  }
  const successor = findFocused?.();
  if (successor instanceof HTMLElement || successor instanceof SVGElement) successor.focus({ preventScroll: true });
}

/**
 * Scrolls a list, but not the window, to its chosen row.
 * @param {Element} list
 */
export function revealChosen(list) {
  const row = list.querySelector(".chosen")?.getBoundingClientRect();
  if (!row) return;
  const { top, bottom } = list.getBoundingClientRect();
  if (row.bottom > bottom) list.scrollTop += row.top - (top + bottom) / 2;
}
