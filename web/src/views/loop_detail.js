// One loop: what bounds it in the model, what its variants measured, and how often it goes round.

/** @import { Loop, Variant } from "#model/loops.js" */
import { commandToMeasure } from "#model/summary.js";
import { css, h } from "#ui/dom.js";
import * as format from "#ui/format.js";
import { functionButtons } from "#ui/links.js";
import { shortName } from "#ui/names.js";
import { barChart, basis, card, facts, notes, tile } from "#ui/widgets.js";
import { pipelineCard } from "#views/pipeline.js";

/** @type {Record<string, string>} */
const CHANGES = {
  vectorized: "Vectorised",
  fma: "With FMA",
  bound_lifted: "Top bound lifted",
};

/** Of those that the simulator gives for an iteration. */
const RATES = {
  instructions: "Instructions",
  flops: "Flops",
  accesses: "Loads and stores",
  l1_misses: "L1 misses",
  l2_misses: "L2 misses",
  ll_misses: "Last-level misses",
  dtlb2_misses: "TLB misses",
  mispredictions: "Mispredictions",
};

/** @param {{ file: string | null, line: number | null, address: string }} loop */
export function loopName({ file, line, address }) {
  return file && line ? format.place(file, line) : address;
}

/** @param {Loop} loop */
export function cyclesText({ cycles, is_lower_bound: isLowerBound, is_noisy: isNoisy }) {
  if (cycles === null) return format.UNKNOWN;
  return `${isLowerBound ? "≥ " : ""}${isNoisy ? "~" : ""}${cycles.toFixed(2)}`;
}

/** @param {Loop} loop */
function overview(loop) {
  const heading = h(
    "div",
    "toolbar",
    h("h2", "code", loopName(loop)),
    h("span", "faint cut", "in ", shortName(loop.full_name)),
    h("span", "push"),
    functionButtons({ ...loop, address: null }),
  );
  const tiles = h(
    "div",
    "tiles",
    loop.time === null && loop.Ir !== undefined
      ? tile(format.count(loop.Ir), "own instructions", basis("simulated"))
      : tile(format.seconds(loop.time), "own time", basis("measured")),
    tile(format.number(loop.measured_cycles), "cycles an iteration", basis("measured")),
    tile(cyclesText(loop), "with data in L1", basis("modelled")),
    tile(format.percent(loop.vector_ratio), "vectorised"),
    loop.experiment?.side
      ? tile(format.title(loop.experiment.side), "limits it", basis("measured"))
      : null,
  );
  const remarks = loop.remarks.map(({ text }) => `The compiler: ${text}`);
  const outer = loop.innermost ? [] : ["Only innermost loops are modelled."];
  return h("section", "card", heading, tiles, notes([...outer, ...loop.hints, ...remarks]));
}

/** @param {Loop} loop */
function boundsCard({ bounds, bound }) {
  if (!bounds) return null;
  const bars = Object.entries(bounds).map(([name, cycles]) => ({
    label: format.title(name),
    value: cycles,
    text: cycles?.toFixed(2) ?? format.UNKNOWN,
    isMarked: name === bound,
  }));
  const caption = h(
    "p",
    "faint",
    "Cycles an iteration that each limit allows. The longest decides.",
  );
  return card(["Bounds", basis("modelled")], barChart(bars, "bounds"), caption);
}

/** @param {Loop} loop */
function changesCard({ what_if: changes, cycles }) {
  const gains = Object.entries(changes ?? {}).filter(([, { speedup }]) => Number(speedup) > 1.005);
  if (!gains.length) return null;
  const bars = gains.map(([name, change]) => ({
    label: CHANGES[name] ?? format.title(name),
    value: change.cycles,
    text: `${change.cycles?.toFixed(2)} · ${format.times(change.speedup)}`,
  }));
  const now = { label: "As it is", value: cycles, text: `${cycles?.toFixed(2)}`, isMarked: true };
  const caption = h("p", "faint", "Cycles for the same work after a change, and the loop's gain.");
  return card(["What if", basis("modelled")], barChart([now, ...bars]), caption);
}

/** @param {Variant} variant */
function variantBar({ name, title, ratio, spread, is_partial: isPartial }) {
  const text = `${isPartial ? "≤ " : ""}${ratio?.toFixed(2)} ± ${spread?.toFixed(2) ?? format.UNKNOWN}`;
  return {
    label: [h("span", "code variant", name), h("span", "faint", title)],
    value: ratio,
    text,
  };
}

/** @param {Loop} loop */
function variantsCard({ experiment, innermost, function: name }) {
  if (!experiment) {
    const budget = commandToMeasure() ? "" : " --budget 30";
    const command = h(
      "code",
      {},
      `payoff run${budget} --function ${format.quoted(name)} ./program`,
    );
    const text = h("p", "faint", "This loop was not timed. To time it: ", command);
    return innermost && card("Variants", text);
  }
  const { problem, variants } = experiment;
  if (problem)
    return card("Variants", h("p", "faint", `This loop could not be timed: ${problem}.`));
  const bars = variants.filter(({ ratio }) => ratio !== null).map(variantBar);
  const now = { label: "As it is", value: 1, text: "1.00", isMarked: true };
  const problems = Map.groupBy(
    variants.filter((variant) => variant.problem),
    (variant) => variant.problem,
  );
  const missing = [...problems].map(
    ([why, some]) => `No ${some.map(({ name }) => name).join(", ")}: ${why}.`,
  );
  const caption = h(
    "p",
    "faint",
    "The time of an altered copy of the loop, over the loop's own. ",
    missing.join(" "),
  );
  return card(
    ["Variants", basis("measured")],
    bars.length > 0 && barChart([now, ...bars], "variants"),
    caption,
  );
}

/** @param {Loop} loop */
function tripsCard({ trips }) {
  if (trips?.mean == null) return null;
  const deciles = trips.deciles ?? [];
  const most = Math.max(...deciles);
  const columns = deciles.map((count) =>
    h("li", {}, format.count(count), h("span", { style: `height: ${css((0.75 * count) / most)}` })),
  );
  const chart =
    deciles.length > 0 && h("ol", { class: "deciles", "aria-label": "Deciles" }, columns);
  const caption = `Iterations for each entry: ${format.number(trips.mean)} on average`;
  const text = h(
    "p",
    "faint",
    caption,
    chart ? ", and from the shortest tenth to the longest." : ".",
  );
  return card(["Trip counts", basis("simulated")], chart, text);
}

/** @param {Loop} loop */
function simulationCard({ simulated }) {
  if (!simulated) return null;
  const list = facts(
    Object.entries(RATES).map(([name, title]) => [title, format.number(simulated[name])]),
  );
  const how = simulated.is_estimate ? "Estimated from" : "Counted over all";
  const caption = h("p", "faint", `${how} ${format.count(simulated.iterations)} iterations.`);
  return card(["In each iteration", basis("simulated")], list, caption);
}

/** @param {Loop} loop */
export function loopDetail(loop) {
  const charts = [boundsCard(loop), changesCard(loop), tripsCard(loop), simulationCard(loop)];
  return [overview(loop), variantsCard(loop), h("div", "halves", charts), pipelineCard(loop)];
}
