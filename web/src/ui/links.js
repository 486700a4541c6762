// Links between the views of one function.

/** @import { Value } from "#model/documents.js" */
import { h } from "#ui/dom.js";
import { linkTo } from "#ui/state.js";
import { button } from "#ui/widgets.js";

/**
 * @typedef {object} Place  A Target of model/places.js, or a row that has a full name.
 * @property {Value} [function]
 * @property {Value} [full_name]
 * @property {Value} [name]
 * @property {Value} [module]
 * @property {Value} [file]
 * @property {Value} [line]
 * @property {Value} [address]
 */

/**
 * The place of a row whose `function` is as the source has it: a plain name, and perhaps inlined.
 * @param {Place} row
 * @returns {Place}
 */
export function inSource({ function: name, module, file, line }) {
  return { name, module, file, line };
}

/**
 * @param {string} key  "function" or "inline"
 * @param {Value} name  its value
 * @param {Value} module
 * @returns {Place}
 */
export function placeOf(key, name, module) {
  return key === "inline" ? { name, module } : { function: name, module };
}

/** @param {Place} place */
function subjectOf({ function: plain, full_name: full, name, module, file, line }) {
  return name == null ? { function: full ?? plain, module } : { name, module, file, line };
}

/** @param {Place} place */
export function sourceLink(place) {
  const { function: host, file, line, address } = place;
  return linkTo("source", { function: host, ...subjectOf(place), file, line, address });
}

/** @param {Place} place */
export function callersLink(place) {
  return linkTo("callers", subjectOf(place));
}

/**
 * @param {Place} place
 * @param {string} [except]  the view that they are in
 */
export function functionButtons(place, except) {
  return [
    except !== "source" && button(sourceLink(place), "Source"),
    except !== "callers" && button(callersLink(place), "Callers"),
    except !== "flame" && button(linkTo("flame", subjectOf(place)), "Flame graph"),
  ];
}

/**
 * A function's name, shortened, with the whole of it on hover.
 * @param {Value | undefined} name
 * @param {string} href
 */
export function functionLink(name, href) {
  const whole = String(name ?? "[unknown]");
  return h("a", { href, title: whole, "data-name": whole });
}

/** @param {{ function: string | null, address: string }} loop */
export function loopLink({ function: name, address }) {
  return linkTo("loops", { function: name, address });
}
