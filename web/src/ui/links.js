// Links between the views of one function.

import { h } from "#ui/dom.js";
import { shortName } from "#ui/format.js";
import { linkTo } from "#ui/state.js";
import { button } from "#ui/widgets.js";

/** @import { Value } from "#model/documents.js" */
/** @typedef {{ function?: Value, module?: Value, file?: Value, line?: Value }} Place */

/** @param {Place & { address?: Value }} place  its function may be an inlined one */
export function sourceLink({ function: name, module, file, line, address }) {
  return linkTo("source", { function: name, module, file, line, address });
}

/**
 * @param {Place} place
 * @param {string} [except]  the view that they are in
 */
export function functionButtons(place, except) {
  const subject = { function: place.function, module: place.module };
  return [
    except !== "source" && button(sourceLink(place), "Source"),
    except !== "callers" && button(linkTo("callers", subject), "Callers"),
    except !== "flame" && button(linkTo("flame", { search: place.function }), "Flame graph"),
  ];
}

/**
 * A function's name, shortened, with the whole of it on hover.
 * @param {Value | undefined} name
 * @param {string} href
 */
export function functionLink(name, href) {
  const whole = String(name ?? "[unknown]");
  return h("a", { href, title: whole }, shortName(whole));
}

/** @param {{ function: string | null, address: string }} loop */
export function loopLink({ function: name, address }) {
  return linkTo("loops", { function: name, address });
}
