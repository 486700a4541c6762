// The hot loops in a list, and the chosen one in detail.

/** @import { Loop } from "#model/loops.js" */
/** @import { State } from "#ui/state.js" */
import { loadLoops } from "#model/loops.js";
import { commandToSample } from "#model/summary.js";
import { h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { loopLink } from "#ui/links.js";
import { shortName } from "#ui/names.js";
import { bar, basis, card, empty, notes } from "#ui/widgets.js";
import { loopDetail, loopName } from "#views/loop_detail.js";

/** @param {Loop} loop */
function shareOf(loop) {
  return loop.share ?? loop.Ir_share;
}

/**
 * @param {Loop} loop
 * @param {boolean} isChosen
 */
function listItem(loop, isChosen) {
  const attributes = {
    href: loopLink(loop),
    "aria-current": isChosen,
    "data-reveal": isChosen,
    "data-focus": `loop ${loop.module} ${loop.address}`,
  };
  const kind = loop.innermost ? loop.bound : "outer";
  const link = h(
    "a",
    attributes,
    h("b", "code cut", loopName(loop)),
    h("span", {}, format.percent(shareOf(loop))),
    h("span", "faint cut", shortName(loop.inline === loop.function ? loop.full_name : loop.inline)),
    h("span", "faint", loop.part === "main" ? kind : loop.part),
    bar(shareOf(loop) ?? 0),
  );
  return h("li", {}, link);
}

/** @param {State} state */
export async function loopsView({ function: name, address }) {
  const { loops, notes: warnings, failure } = await loadLoops();
  if (!loops.length) {
    const reason = failure ?? "The code that this run holds has no loops.";
    return empty("No loops", reason, commandToSample());
  }
  const named = loops.find((loop) => loop.address === address && loop.function === name);
  const chosen = named ?? loops[0];
  const listed = loops.filter((loop) => shareOf(loop) !== 0 || loop.experiment || loop === chosen);
  const list = h(
    "ol",
    "loop-list scrolls",
    listed.map((loop) => listItem(loop, loop === chosen)),
  );
  const heading =
    chosen.share === null && chosen.Ir !== undefined
      ? ["Share of instructions", basis("simulated")]
      : ["Share of the time", chosen.share !== null && basis("measured")];
  return [
    h("aside", "stack", card(heading, list), warnings.length > 0 && card("Notes", notes(warnings))),
    h("div", "stack", loopDetail(chosen)),
  ];
}
