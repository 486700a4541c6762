// A few iterations of a loop, cycle by cycle, on the model's ideal core.

/** @import { Loop, PipelineEvent } from "#model/loops.js" */
import { css, h } from "#ui/dom.js";
import { sourceLink } from "#ui/links.js";
import { basis, card, legend } from "#ui/widgets.js";

const MOST_TICKS = 24;
const MOST_ROWS = 400;

/**
 * @param {PipelineEvent} event
 * @param {number} cycles  the diagram's width
 * @param {boolean} isOnChain
 */
function track({ issued, ready, started, completed, waited_for_unit: unit }, cycles, isOnChain) {
  /** @type {(from: number, to: number, classes: string, what: string) => HTMLElement | false} */
  function stretch(from, to, classes, what) {
    const style = `left: ${css(from / cycles)}; width: ${css((to - from) / cycles)}`;
    return (
      to > from && h("i", { class: classes, style, title: `${what}: cycles ${from} to ${to}` })
    );
  }
  const end = Math.max(completed ?? 0, started + 1);
  const running = isOnChain ? "running critical" : "running";
  return h(
    "span",
    "track",
    stretch(issued, ready, "awaits-input", "Waits for an input"),
    stretch(ready, started, "awaits-unit", `Waits for a unit (${unit})`),
    completed === null
      ? stretch(started, end, "unpriced", "Its cost is unknown")
      : stretch(started, end, running, "Executes"),
  );
}

/** @param {Loop} loop */
export function pipelineCard(loop) {
  const events = (loop.pipeline ?? []).slice(0, MOST_ROWS);
  if (!events.length) return null;
  const instructions = new Map(loop.instructions?.map((listed) => [listed.address, listed]));
  const cycles = Math.max(...events.map(({ started, completed }) => completed ?? started)) + 1;
  const step = Math.ceil(cycles / MOST_TICKS);
  const ticks = Array.from({ length: Math.ceil(cycles / step) }, (_, i) =>
    h("span", { style: `left: ${css((i * step) / cycles)}` }, i * step),
  );
  const rows = events.map((event, i) => {
    const listed = instructions.get(event.address);
    const isFirst = event.iteration !== events[i - 1]?.iteration;
    const href = sourceLink({
      function: loop.full_name,
      module: loop.module,
      address: event.address,
    });
    const text = h(
      "a",
      { class: "code cut", href, tabindex: -1 },
      listed?.instruction ?? event.address,
    );
    const iteration = h("span", "faint", isFirst && event.iteration + 1);
    const mark = h("span", "mark", listed?.on_chain && "◆");
    return h(
      "li",
      isFirst ? "first" : "",
      iteration,
      mark,
      text,
      track(event, cycles, Boolean(listed?.on_chain)),
    );
  });
  const head = h("li", {}, h("span", "faint heading", "Iteration"), h("span", "axis", ticks));
  const key = legend([
    ["awaits-input", "waits for an input"],
    ["awaits-unit", "waits for a unit"],
    ["running", "executes"],
    ["running critical", "◆ on the critical chain"],
  ]);
  const diagram = h(
    "ol",
    { class: "pipeline", style: `--step: ${css(step / cycles)}` },
    head,
    rows,
  );
  const cut =
    events.length < Number(loop.pipeline?.length) &&
    h("p", "faint", `The first ${MOST_ROWS} are shown.`);
  return card(["Pipeline, by cycle", basis("modelled")], key, diagram, cut);
}
