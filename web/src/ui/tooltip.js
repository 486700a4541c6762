// One tooltip, which follows the pointer and the keyboard's focus alike.

/** @import { Content } from "#ui/dom.js" */
import { h } from "#ui/dom.js";

const GAP = 14;

const tooltip = h("div", { id: "tooltip", role: "tooltip", hidden: true });

export function hideTooltip() {
  tooltip.hidden = true;
}

/**
 * @param {Content} content
 * @param {number} x
 * @param {number} y
 */
function show(content, x, y) {
  tooltip.replaceChildren(h("div", {}, content));
  tooltip.hidden = false;
  document.body.append(tooltip);
  const { width, height } = tooltip.getBoundingClientRect();
  const left = Math.max(Math.min(x + GAP, innerWidth - width - GAP), 0);
  const top = y + GAP + height < innerHeight ? y + GAP : y - GAP - height;
  tooltip.style.translate = `${left}px ${top}px`;
}

/**
 * @param {HTMLElement} container
 * @param {(target: Element, x: number) => Content} describe  gives nothing for no tooltip
 */
export function explain(container, describe) {
  /** @type {(target: EventTarget | null, x: number, y: number) => void} */
  const update = (target, x, y) => {
    const content = target instanceof Element && describe(target, x);
    if (content) show(content, x, y);
    else hideTooltip();
  };
  container.addEventListener("pointermove", (event) => update(event.target, event.x, event.y));
  container.addEventListener("focusin", ({ target }) => {
    if (!(target instanceof Element) || !target.matches(":focus-visible")) return;
    const { left, bottom } = target.getBoundingClientRect();
    update(target, left, bottom);
  });
  container.addEventListener("pointerleave", hideTooltip);
  container.addEventListener("focusout", hideTooltip);
}
