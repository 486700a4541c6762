// Puts a newly drawn view on the screen without disturbing the reader: a click that has begun
// still lands, and the focus, what is being typed and the places scrolled to carry over.

import { hideTooltip } from "#ui/tooltip.js";

const FOCUSABLE = 'a[href]:not([tabindex="-1"]), input, select';

/** Pending from a press until its click, or its choice in a menu. */
let gesture = Promise.resolve();

addEventListener(
  "pointerdown",
  ({ target }) => {
    const isMenu = target instanceof HTMLSelectElement;
    const endings = isMenu ? ["change", "keyup"] : ["pointerup", "pointercancel", "contextmenu"];
    const listening = new AbortController();
    gesture = new Promise((end) => {
      const finish = () => (listening.abort(), setTimeout(end));
      const options = { capture: true, signal: listening.signal };
      for (const type of [...endings, "pointerdown"]) addEventListener(type, finish, options);
      if (isMenu) target.addEventListener("blur", finish, options);
    });
  },
  true,
);

export async function untilUndisturbed() {
  for (let awaited; awaited !== gesture; ) await (awaited = gesture);
}

/** The window, and then each pane that scrolls. */
function scrollers() {
  return [document.documentElement, ...document.querySelectorAll(".scrolls")];
}

/** @type {Map<number, number[]>} by entry of the history */
const scrolled = new Map();
let shownEntry = 0;
history.scrollRestoration = "manual";

/**
 * In a pane that scrolls, brings what is chosen to the middle.
 * @param {HTMLElement} main
 */
function reveal(main) {
  for (const chosen of main.querySelectorAll("[data-reveal]")) {
    const pane = /** @type {HTMLElement} */ (chosen.closest(".scrolls"));
    const offset = chosen.getBoundingClientRect().top - pane.getBoundingClientRect().top;
    pane.scrollTop += offset - pane.clientHeight / 2;
  }
}

/**
 * Notes the scroll positions, and gives what sets those of the next view.
 * @param {HTMLElement} main  the next
 */
function carryScroll(main) {
  const isNewView = document.querySelector("main")?.id !== main.id;
  scrolled.set(
    shownEntry,
    scrollers().map(({ scrollTop }) => scrollTop),
  );
  if (history.state === null) history.replaceState(Math.random(), "");
  const tops = scrolled.get((shownEntry = history.state));
  return () => {
    if (tops) return scrollers().forEach((element, i) => (element.scrollTop = tops[i] ?? 0));
    if (isNewView) scrollTo(0, 0);
    reveal(main);
  };
}

/**
 * Notes what has the focus, and gives what finds its successor: the element with the same
 * `data-focus`, or else the first link of the same table, or else what has come in its place.
 * @param {HTMLElement} main  the next
 * @returns {() => Element}
 */
function carryFocus(main) {
  const [old, active] = [document.querySelector("main"), document.activeElement];
  const key = active?.closest("[data-focus]")?.getAttribute("data-focus") ?? "";
  const table = active?.closest("table")?.id;
  const position = active && old ? [...old.querySelectorAll(FOCUSABLE)].indexOf(active) : -1;
  return () => {
    const same = [...document.querySelectorAll(`[data-focus="${CSS.escape(key)}"]`)].at(-1);
    if (same || old?.id !== main.id || position < 0) return same ?? main;
    const all = [...main.querySelectorAll(FOCUSABLE)];
    const first = table && main.querySelector(`#${CSS.escape(table)} tbody a`);
    return first || (all[position] ?? all.at(-1) ?? main);
  };
}

/**
 * @param {Element | null} from
 * @param {Element} to
 */
function carryTyping(from, to) {
  if (!(from instanceof HTMLInputElement && to instanceof HTMLInputElement)) return;
  if (from.value === from.defaultValue) return to.select();
  to.value = from.value;
  to.setSelectionRange(from.selectionStart, from.selectionEnd);
}

/**
 * @param {HTMLElement} header
 * @param {HTMLElement} main
 */
export function replaceScreen(header, main) {
  const [active, scroll, findFocus] = [document.activeElement, carryScroll(main), carryFocus(main)];
  hideTooltip();
  document.body.replaceChildren(header, main);
  scroll();
  const focus = /** @type {HTMLElement} */ (findFocus());
  focus.focus({ preventScroll: !active?.matches("tbody a") });
  carryTyping(active, focus);
}
