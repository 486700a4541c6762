// The small parts that views are made of.

/** @import { Content } from "#ui/dom.js" */
import { css, h } from "#ui/dom.js";
import { change, linkWith } from "#ui/state.js";

/** @type {Record<string, string>} */
const BASES = {
  measured: "Timed or counted as the code ran on the real machine",
  tried: "The change was made, and the whole program timed with and without it",
  simulated: "Counted by a simulation of the hardware",
  modelled: "Worked out from the machine code and the costs of its instructions",
  bound: "The gain if all of that time vanished; a real fix usually gains less",
};

/**
 * Says what a figure rests on.
 * @param {string | null | undefined} name
 */
export function basis(name) {
  return name
    ? h("span", { class: `basis ${name}`, title: BASES[name.split(" ")[0]] }, name)
    : null;
}

/** @param {number} fraction */
export function bar(fraction, classes = "") {
  const width = css(Math.min(Math.max(fraction, 0), 1) || 0);
  return h("span", `bar ${classes}`, h("span", { style: `width: ${width}` }));
}

/**
 * @typedef {object} Bar
 * @property {Content} label
 * @property {number | null} value  null if there is none, and the text says why
 * @property {string} text
 * @property {boolean} [isMarked]
 */

/**
 * Labelled bars on one scale.
 * @param {Bar[]} bars
 * @param {string} [id]
 */
export function barChart(bars, id) {
  const most = Math.max(...bars.map(({ value }) => value ?? 0));
  const rows = bars.map(({ label, value, text, isMarked }) => {
    const cells =
      value == null
        ? h("td", { class: "faint", colspan: 2 }, text)
        : [h("td", "track", bar(value / most, isMarked ? "" : "quiet")), h("td", "figure", text)];
    return h(
      "tr",
      { class: isMarked && "marked", "data-value": value },
      h("th", { scope: "row" }, label),
      cells,
    );
  });
  return h("table", { class: "bars", id }, h("tbody", {}, rows));
}

/**
 * @param {Content} heading
 * @param {Content[]} content
 */
export function card(heading, ...content) {
  return h("section", "card", h("h3", {}, heading), ...content);
}

/**
 * A large figure with its name.
 * @param {Content} figure
 * @param {Content[]} label
 */
export function tile(figure, ...label) {
  return h("div", "tile", h("strong", {}, figure), h("span", {}, ...label));
}

/** @param {[string, Content][]} pairs  those with no content are left out */
export function facts(pairs) {
  const known = pairs.filter(([, content]) => content != null && content !== false);
  return h(
    "dl",
    "facts",
    known.map(([name, content]) => [h("dt", {}, name), h("dd", {}, content)]),
  );
}

/**
 * Stands in for what the run has no data for, and gives the command that would, if any.
 * @param {Content} heading
 * @param {Content} reason
 * @param {string | null} command
 */
export function empty(heading, reason, command) {
  return h(
    "div",
    "empty",
    h("h2", {}, heading),
    h("p", {}, reason),
    command && h("pre", {}, command),
  );
}

/** @param {string[]} sentences */
export function notes(sentences) {
  if (!sentences.length) return null;
  const items = sentences.map((text) => h("li", {}, text));
  return h("ul", { class: "notes", "aria-label": "Notes" }, items);
}

/** @param {[string, Content][]} entries  the classes of a swatch, and what it means */
export function legend(entries) {
  const items = entries.map(([classes, text]) => h("li", {}, h("i", `swatch ${classes}`), text));
  return h("ul", "legend", items);
}

/**
 * @param {string} href
 * @param {string} text
 */
export function button(href, text) {
  return h("a", { class: "button", href }, text);
}

/**
 * A row of links of which one is current.
 * @param {string} label
 * @param {{ text: string, href: string, isCurrent: boolean }[]} links
 */
export function segments(label, links) {
  const items = links.map(({ text, href, isCurrent }) =>
    h("a", { href, "aria-current": isCurrent, "data-focus": `${label} ${text}` }, text),
  );
  return h("span", { class: "segments", role: "group", "aria-label": label }, items);
}

/**
 * Segments that set one name in the state, and end any zoom.
 * @param {string} name
 * @param {string} current
 * @param {Record<string, string>} texts  by value
 */
export function choice(name, current, texts) {
  const links = Object.entries(texts).map(([value, text]) => ({
    text,
    href: linkWith({ [name]: value, zoom: null }),
    isCurrent: value === current,
  }));
  return segments(name, links);
}

/**
 * A menu that sets one name in the state, unless it is given something else to do.
 * @param {string} label
 * @param {string} name
 * @param {string} current
 * @param {[string, string][]} options  values and their texts
 * @param {(value: string) => void} choose
 */
export function menu(label, name, current, options, choose = (value) => change({ [name]: value })) {
  const items = options.map(([value, text]) =>
    h("option", { value, selected: value === current }, text),
  );
  const select = h("select", { name, "data-focus": name }, items);
  select.addEventListener("change", () => choose(select.value));
  return h("label", "field", label, select);
}
