// A function's source beside its instructions. Choosing a row of either marks its counterparts.

/** @import { Row } from "#model/documents.js" */
/** @import { Listing } from "#model/listings.js" */
/** @import { Loop } from "#model/loops.js" */
/** @import { Metric } from "#model/breakdown.js" */
/** @import { State } from "#ui/state.js" */
import { textOf } from "#model/grouping.js";
import { findListing, loadListing, loadListingNames } from "#model/listings.js";
import { loadLoops } from "#model/loops.js";
import { loadProfile } from "#model/profile.js";
import { css, h } from "#ui/dom.js";
import { metricMenu } from "#ui/filters.js";
import * as format from "#ui/format.js";
import { functionButtons, sourceLink } from "#ui/links.js";
import { linkTo, noteChange } from "#ui/state.js";
import { basis, button, empty, menu, notes } from "#ui/widgets.js";
import { instructionPane, sourcePane } from "#views/source_panes.js";

const DENSITY_BUCKETS = 64;

/**
 * Where along its instructions the function's own cost lies.
 * @param {Listing} listing
 * @param {string} metric
 * @param {(instruction: Row) => void} choose
 */
function densityStrip({ instructions, totals }, metric, choose) {
  const count = Math.min(instructions.length, DENSITY_BUCKETS);
  const stretches = Map.groupBy(instructions, (_, i) =>
    Math.floor((i * count) / instructions.length),
  );
  const shares = [...stretches.values()].map(
    (rows) => rows.reduce((sum, row) => sum + Number(row[metric]), 0) / Number(totals[metric]),
  );
  const most = Math.max(...shares);
  if (!(most > 0)) return null;
  const bars = [...stretches.values()].map((rows, i) => {
    const title = `${rows[0].address}: ${format.percent(shares[i])}`;
    const fill = h("span", { style: `height: ${css(shares[i] / most)}` });
    const bar = h("button", { title, tabindex: -1, "data-share": shares[i] }, fill);
    bar.addEventListener("click", () => choose(costliest(rows, metric)));
    return bar;
  });
  return h(
    "div",
    { class: "density", role: "group", "aria-label": "Cost along the function" },
    bars,
  );
}

/**
 * @param {Row[]} rows
 * @param {string} metric
 */
function costliest(rows, metric) {
  const cost = (/** @type {Row} */ row) =>
    Number(row[metric]) || Number(row[`total_${metric}`]) / 1e9 || 0;
  return rows.reduce((best, row) => (cost(row) > cost(best) ? row : best), rows[0]);
}

/** @type {(a: Row, b: Row) => boolean} */
const isSameLine = (a, b) => a.line !== null && a.file === b.file && a.line === b.line;

/**
 * The row that the state names, or else the costliest instruction.
 * @param {Listing} listing
 * @param {string} metric
 * @param {State} state
 */
function chosenRow({ lines, instructions }, metric, { address, file, line }) {
  const isNamed = (/** @type {Row} */ row) => row.file === file && textOf(row.line) === line;
  const named = address ? instructions.find((row) => row.address === address) : lines.find(isNamed);
  return named ?? costliest(instructions, metric);
}

/**
 * @param {Listing} listing
 * @param {Metric} metric
 * @param {Loop[]} loops
 * @param {State} state
 */
function drawListing(listing, metric, loops, state) {
  const choose = (/** @type {Row} */ row, isFromStrip = false) => {
    noteChange({ address: row.address, file: row.file, line: row.line });
    const [line, instruction] = mark(row);
    if (row.address) line?.scrollIntoView({ block: "nearest" });
    if (!row.address || isFromStrip) instruction?.scrollIntoView({ block: "nearest" });
  };
  const panes = [
    sourcePane(listing, metric, choose),
    instructionPane(listing, metric, loops, choose),
  ];

  /**
   * Gives the element that matters most in each pane.
   * @param {Row} chosen
   */
  function mark(chosen) {
    return panes.map(({ elements }) => {
      const related = [...elements.keys()].filter(
        (row) => row === chosen || isSameLine(row, chosen),
      );
      for (const [row, element] of elements) {
        element.classList.toggle("chosen", row === chosen || isSameLine(row, chosen));
      }
      return elements.get(chosen) ?? elements.get(costliest(related, metric.name));
    });
  }
  const first = chosenRow(listing, metric.name, state);
  for (const element of first ? mark(first) : []) element?.toggleAttribute("data-reveal");
  const strip = densityStrip(listing, metric.name, (row) => choose(row, true));
  const hasText = listing.lines.some(({ source }) => source !== null);
  const remedy = listing.lines.length
    ? "The source was not found. If you have it: payoff html --source-map OLD=NEW"
    : "This code has no line information. Build it with -g.";
  return [
    strip,
    !hasText && notes([remedy]),
    h(
      "div",
      hasText ? "panes" : "panes textless",
      panes.map(({ pane }) => pane),
    ),
  ];
}

/** @param {State} state */
function noListing({ function: name, module }) {
  if (name === undefined) {
    return empty("No source", "This run holds no function's code or source.", "payoff ./program");
  }
  const reason = [
    `A page holds the costliest functions whose code the run kept, and ${name} is not one. `,
    "The kernel's code and generated code are never kept.",
  ];
  const quoted = `'${name.replaceAll("'", "'\\''")}'`;
  const box = empty(
    `No listing of ${format.shortName(name)}`,
    reason,
    `payoff annotate --function ${quoted}`,
  );
  const lines = button(linkTo("tables", { by: "line", function: name, module }), "Costs by line");
  box.append(h("div", "toolbar", lines, functionButtons({ function: name, module }, "source")));
  return box;
}

/** @param {State} state */
export async function sourceView(state) {
  const [names, profile, { loops }] = await Promise.all([
    loadListingNames(),
    loadProfile(),
    loadLoops(),
  ]);
  const metric = profile.metric(state.metric);
  const own = (/** @type {number} */ position) =>
    Number(names.functions[position].totals[metric.name]);
  const ranked = [...names.functions.keys()].sort((a, b) => own(b) - own(a));
  const isUsers = (/** @type {number} */ i) =>
    profile.userModules.has(names.functions[i].module ?? "");
  const usual = ranked.find((i) => isUsers(i) && own(i)) ?? ranked[0] ?? -1;
  const position = state.function ? await findListing(state.function, state.module) : usual;
  if (position < 0) return noListing(state);
  const listing = await loadListing(position);

  const whole = profile.whole(metric) / (metric.unit === "ns" ? 1e9 : 1);
  /** @type {[string, string][]} */
  const options = ranked.map((i) => [
    String(i),
    `${format.shortName(names.functions[i].function)} · ${format.percent(own(i) / whole)}`,
  ]);
  const picker = menu("Function", "listing", String(position), options, (chosen) => {
    location.hash = sourceLink(names.functions[Number(chosen)]);
  });
  const toolbar = h(
    "div",
    "toolbar",
    picker,
    metricMenu(profile, metric.name),
    h("span", "faint", "Shares of this function's total, over the whole run", basis(metric.basis)),
    h("span", "push"),
    functionButtons({ function: listing.function, module: listing.module }, "source"),
  );
  const ownLoops = loops.filter(
    (loop) => loop.function === listing.function && loop.module === listing.module,
  );
  const warnings = names.notes.filter((note) => note.includes(format.place(listing.file)));
  return h(
    "section",
    "card",
    toolbar,
    notes(warnings),
    drawListing(listing, metric, ownLoops, state),
  );
}
