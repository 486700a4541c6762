// Makes elements. Strings only ever become text nodes and attribute values, never markup.

/**
 * @typedef {Node | string | number | null | undefined | false} Leaf  what is absent is skipped
 * @typedef {Leaf | { [position: number]: Content, length: number }} Content  lists may nest
 * @typedef {Record<string, string | number | boolean | null | undefined>} Attributes
 */

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value != null) element.setAttribute(name, String(value));
  }
  append(element, content);
  return element;
}

/**
 * @param {Element} element
 * @param {Content} content
 */
function append(element, content) {
  if (Array.isArray(content)) content.forEach((part) => append(element, part));
  else if (content instanceof Node) element.append(content);
  else if (content !== false && content != null) element.append(String(content));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes | string} attributes  or just the classes
 * @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  const all = typeof attributes === "string" ? { class: attributes || null } : attributes;
  return fill(document.createElement(tag), all, content);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Content[]} content
 */
export function svg(tag, attributes, ...content) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);
}

/**
 * A fraction as a CSS length.
 * @param {number} fraction
 */
export function css(fraction) {
  return `${(100 * fraction).toFixed(3)}%`;
}

/**
 * Makes a set of elements one stop for the Tab key, within which the arrow keys move.
 * @param {HTMLElement} container
 * @param {HTMLElement | undefined} first
 * @param {(from: HTMLElement, key: string) => HTMLElement | undefined} neighbour
 */
export function rove(container, first, neighbour) {
  let current = first;
  current?.setAttribute("tabindex", "0");
  container.addEventListener("focusin", ({ target }) => {
    if (!(target instanceof HTMLElement) || target.getAttribute("tabindex") !== "-1") return;
    current?.setAttribute("tabindex", "-1");
    current = target;
    current.setAttribute("tabindex", "0");
  });
  container.addEventListener("keydown", (event) => {
    const next = current && !event.altKey && neighbour(current, event.key);
    if (!next) return;
    event.preventDefault();
    next.focus();
  });
}
