// Draws branches as rows of boxes, the root on top. A click or Enter zooms to a box.

/** @import { Branch } from "#model/branches.js" */
/** @import { Content } from "#ui/dom.js" */
import { css, h, rove } from "#ui/dom.js";
import { change } from "#ui/state.js";
import { explain } from "#ui/tooltip.js";

/**
 * @typedef {object} Box
 * @property {Branch} branch
 * @property {Box | null} parent
 * @property {number} depth
 * @property {number} left  as a fraction of the graph's width
 * @property {number} width
 *
 * @typedef {object} Look
 * @property {(branch: Branch) => string} classes
 * @property {(branch: Branch) => Content} describe
 */

const LEAST_WIDTH = 0.002;
const LEAST_LABELLED_WIDTH = 0.02;
const MOST_BOXES = 1200;
const SHADES = 4;

/**
 * The boxes from the root to the one that is zoomed to, or as far as that path still leads.
 * @param {Branch} root
 * @param {string | undefined} zoom
 */
function followZoom(root, zoom) {
  /** @type {Box[]} */
  const boxes = [{ branch: root, parent: null, depth: 0, left: 0, width: 1 }];
  for (const id of zoom ? zoom.split(" ") : []) {
    const parent = boxes[boxes.length - 1];
    const branch = parent.branch.children(0).find((child) => child.id === id);
    if (!branch) break;
    boxes.push({ ...parent, branch, parent, depth: boxes.length });
  }
  return boxes;
}

/**
 * All below a box, widest first, so that it is the slivers that go when there are too many.
 * @param {Box} top
 */
function spread(top) {
  const whole = top.branch.amount;
  const boxes = [];
  const waiting = [top]; // widest last
  for (let box; boxes.length < MOST_BOXES && (box = waiting.pop()); ) {
    boxes.push(box);
    let { left } = box;
    for (const branch of box.branch.children(whole * LEAST_WIDTH).sort(byAmount)) {
      const width = branch.amount / whole;
      const place = waiting.findLastIndex((other) => other.width < width) + 1;
      waiting.splice(place, 0, { branch, parent: box, depth: box.depth + 1, left, width });
      left += width;
    }
  }
  return boxes;
}

/** @type {(a: Branch, b: Branch) => number} */
const byAmount = (a, b) => b.amount - a.amount || a.name.localeCompare(b.name);

/** @param {Box} box */
function zoomPath(box) {
  const ids = [];
  for (let at = box; at.parent; at = at.parent) ids.push(at.branch.id);
  return ids.reverse().join(" ") || null;
}

/**
 * Tells neighbours apart, and gives a function the same shade wherever it is.
 * @param {string} name
 */
function shade(name) {
  let sum = 0;
  for (let i = 0; i < name.length; i++) sum += name.charCodeAt(i);
  return sum % SHADES;
}

/**
 * @param {Box} box
 * @param {string} classes
 */
function drawBox({ branch, depth, left, width }, classes) {
  const element = document.createElement("button");
  element.className = `box shade-${shade(branch.name)} ${classes}`;
  element.style.cssText = `left: ${css(left)}; width: ${css(width)}; --depth: ${depth}`;
  element.tabIndex = -1;
  element.ariaLabel = branch.name;
  if (width >= LEAST_LABELLED_WIDTH) element.dataset.name = branch.name;
  return element;
}

/**
 * @param {Box[]} boxes  by depth, then from the left
 * @param {Box} box
 * @param {string} key
 */
function boxToward(boxes, box, key) {
  if (key === "ArrowUp") return box.parent;
  if (key === "ArrowDown") return boxes.find((other) => other.parent === box);
  const step = Number(key === "ArrowRight") - Number(key === "ArrowLeft");
  const next = boxes[boxes.indexOf(box) + step];
  return step && next?.depth === box.depth ? next : null;
}

/**
 * @param {Branch} root
 * @param {string | undefined} zoom  from the state
 * @param {Look} look
 * @returns {{ graph: HTMLElement, zoomed: Branch, drawn: Map<Element, Box> }}
 */
export function flameGraph(root, zoom, look) {
  const above = followZoom(root, zoom);
  const top = /** @type {Box} */ (above.pop());
  const boxes = [...above, ...spread(top)].sort((a, b) => a.depth - b.depth || a.left - b.left);
  const elements = boxes.map((box) =>
    drawBox(box, `${look.classes(box.branch)} ${box.depth < top.depth ? "above" : ""}`),
  );
  /** @type {Map<Element, Box>} */
  const drawn = new Map(elements.map((element, i) => [element, boxes[i]]));
  const style = `--depth: ${boxes[boxes.length - 1].depth + 1}`;
  const graph = h("div", { class: "flame", style, role: "group", "aria-label": "Flame graph" });
  graph.append(...elements);

  elements[top.depth].dataset.focus = "flame";
  graph.dataset.focus = "flame";
  rove(graph, elements[top.depth], (element, key) => {
    const next = boxToward(boxes, /** @type {Box} */ (drawn.get(element)), key);
    return next ? elements[boxes.indexOf(next)] : undefined;
  });
  graph.addEventListener("click", ({ target }) => {
    const box = drawn.get(/** @type {Element} */ (target));
    if (box) change({ zoom: zoomPath(box) });
  });
  graph.addEventListener("keydown", ({ key }) => key === "Escape" && change({ zoom: null }));
  explain(graph, (target) => {
    const box = drawn.get(target);
    return box && look.describe(box.branch);
  });
  return { graph, zoomed: top.branch, drawn };
}
