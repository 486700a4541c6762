// The hot loops in a list, and the chosen one in detail.

/** @import { Loop } from "#model/loops.js" */
/** @import { State } from "#ui/state.js" */
import { loadLoops } from "#model/loops.js";
import { h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { loopLink } from "#ui/links.js";
import { bar, basis, card, empty, notes } from "#ui/widgets.js";
import { loopDetail, loopName } from "#views/loop_detail.js";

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
    h("span", {}, format.percent(loop.share)),
    h("span", "faint cut", format.shortName(loop.inline ?? loop.function)),
    h("span", "faint", loop.part === "main" ? kind : loop.part),
    bar(loop.share ?? 0),
  );
  return h("li", {}, link);
}

/** @param {State} state */
export async function loopsView({ function: name, address }) {
  const { loops, notes: warnings, failure } = await loadLoops();
  if (!loops.length) {
    const reason = failure ?? "The code that this run holds has no loops. To model any binary's:";
    return empty("No loops", reason, "payoff ./program\npayoff loops ./program");
  }
  const named = loops.find((loop) => loop.address === address && loop.function === name);
  const chosen = named ?? loops[0];
  const listed = loops.filter((loop) => loop.share !== 0 || loop === chosen);
  const list = h(
    "ol",
    "loop-list scrolls",
    listed.map((loop) => listItem(loop, loop === chosen)),
  );
  const heading = ["Share of the time", chosen.share !== null && basis("measured")];
  return [
    h("aside", "stack", card(heading, list), warnings.length > 0 && card("Notes", notes(warnings))),
    h("div", "stack", loopDetail(chosen)),
  ];
}
