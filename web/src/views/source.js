// A function's source beside its instructions. Choosing a row of either marks its counterparts.

/** @import { Row, Value } from "#model/documents.js" */
/** @import { Instruction, Listing, ListingName } from "#model/listings.js" */
/** @import { Loop } from "#model/loops.js" */
/** @import { Site } from "#model/places.js" */
/** @import { Profile } from "#model/profile.js" */
/** @import { Pane } from "#views/source_panes.js" */
/** @import { Metric } from "#model/breakdown.js" */
/** @import { State } from "#ui/state.js" */
import { textOf } from "#model/grouping.js";
import { loadListing, loadListingNames } from "#model/listings.js";
import { loadLoops } from "#model/loops.js";
import { findSites, rankOwnLines } from "#model/places.js";
import { loadProfile } from "#model/profile.js";
import { commandToSample } from "#model/summary.js";
import { css, h } from "#ui/dom.js";
import { metricMenu } from "#ui/filters.js";
import * as format from "#ui/format.js";
import { functionButtons, functionLink, sourceLink } from "#ui/links.js";
import { shortName } from "#ui/names.js";
import { linkTo, noteChange } from "#ui/state.js";
import { basis, button, empty, menu, notes } from "#ui/widgets.js";
import { instructionPane, sourcePane } from "#views/source_panes.js";

const DENSITY_BUCKETS = 64;
const MOST_OTHER_SITES = 8;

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

/** @type {(a: Row, b: Row | Site) => boolean} */
const isSameLine = (a, b) => a.line !== null && a.file === b.file && a.line === b.line;

/**
 * An instruction's own line, and then those of the calls that it is inlined through.
 * @param {Instruction} row
 * @returns {Row[]}
 */
function linesOf(row) {
  return [row, ...(row.inlined_at ?? [])];
}

/**
 * The row that the state names, or else the user's costliest line, or else the costliest instruction.
 * @param {Listing} listing
 * @param {string} metric
 * @param {State} state
 * @param {Site | undefined} ownLine
 */
function chosenRow({ lines, instructions }, metric, { address, file, line }, ownLine) {
  const isNamed = (/** @type {Row} */ row) => row.file === file && textOf(row.line) === line;
  const named = address ? instructions.find((row) => row.address === address) : lines.find(isNamed);
  const usual = ownLine && lines.find((row) => isSameLine(row, ownLine));
  return named ?? usual ?? costliest(instructions, metric);
}

/**
 * Marks a line with all the instructions that came of it, or an instruction with the lines that it
 * came of. Gives the element that matters most in each pane.
 * @param {Pane[]} panes
 * @param {Instruction} chosen
 * @param {string} metric
 * @param {Set<Value | undefined>} ownFiles
 */
function mark([source, code], chosen, metric, ownFiles) {
  const places = linesOf(chosen);
  const lines = places.flatMap((at) =>
    [...source.elements.keys()].filter((row) => isSameLine(row, at)),
  );
  const instructions = [...code.elements.keys()].filter(
    (row) => row === chosen || linesOf(row).some((at) => isSameLine(at, chosen)),
  );
  const marked = new Set([...lines, ...instructions]);
  for (const [row, element] of [...source.elements, ...code.elements]) {
    element.classList.toggle("chosen", marked.has(row));
  }
  return [
    source.elements.get(lines.find(({ file }) => ownFiles.has(file)) ?? lines[0]),
    code.elements.get(chosen) ?? code.elements.get(costliest(instructions, metric)),
  ];
}

/**
 * @param {Listing} listing
 * @param {Metric} metric
 * @param {Loop[]} loops
 * @param {Site[]} ownLines  the function's, the costliest first
 * @param {State} state
 */
function drawListing(listing, metric, loops, ownLines, state) {
  const ownFiles = new Set(ownLines.map(({ file }) => file));
  const markRow = (/** @type {Row} */ row) => mark(panes, row, metric.name, ownFiles);
  const choose = (/** @type {Row} */ row, isFromStrip = false) => {
    const subject = { function: listing.full_name, module: listing.module };
    noteChange({ ...subject, address: row.address, file: row.file, line: row.line });
    const [line, instruction] = markRow(row);
    if (row.address) line?.scrollIntoView({ block: "nearest" });
    if (!row.address || isFromStrip) instruction?.scrollIntoView({ block: "nearest" });
  };
  const panes = [
    sourcePane(listing, metric, choose),
    instructionPane(listing, metric, loops, choose),
  ];

  const first = chosenRow(listing, metric.name, state, ownLines[0]);
  for (const element of first ? markRow(first) : []) element?.toggleAttribute("data-reveal");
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

/** @param {{ function?: Value, module?: Value }} place */
function noListing({ function: name, module }) {
  if (name == null) {
    return empty("No source", "This run holds no function's code or source.", commandToSample());
  }
  const reason = [
    "A page holds the costliest functions whose code the run kept, and this is not one. ",
    "The kernel's code and generated code are never kept.",
  ];
  const command = `payoff annotate --function ${format.quoted(String(name))}`;
  const box = empty(["No listing of ", shortName(name)], reason, command);
  const lines = button(linkTo("tables", { by: "line", function: name, module }), "Costs by line");
  box.append(h("div", "toolbar", lines, functionButtons({ function: name, module }, "source")));
  return box;
}

/**
 * @param {ListingName[]} functions
 * @param {number} position  of the one that is shown
 * @param {Profile} profile
 * @param {Metric} metric
 */
function picker(functions, position, profile, metric) {
  const own = (/** @type {number} */ i) => Number(functions[i].totals[metric.name]);
  const whole = profile.whole(metric) / (metric.unit === "ns" ? 1e9 : 1);
  const ranked = [...functions.keys()].sort((a, b) => own(b) - own(a));
  /** @type {[string, string][]} */
  const options = ranked.map((i) => [String(i), ` · ${format.percent(own(i) / whole)} self`]);
  const field = menu("Function", "listing", String(position), options, (chosen) => {
    location.hash = sourceLink(functions[Number(chosen)]);
  });
  for (const option of field.querySelectorAll("option")) {
    option.dataset.name = functions[Number(option.value)].function;
  }
  return field;
}

/**
 * Links to the other functions that a name may mean, with its cost in each.
 * @param {Site[]} others
 * @param {Metric} metric
 * @param {State} state
 */
function otherSites(others, metric, { name, file, line }) {
  const links = others.slice(0, MOST_OTHER_SITES).map((site) => {
    const link = functionLink(site.function, sourceLink({ ...site, name, file, line }));
    return h("span", {}, h("span", "code", link), ` ${format.amount(site.amount, metric)}`);
  });
  const lead = h("span", "faint", shortName(name), " is also in");
  return links.length > 0 && h("div", { id: "also", class: "toolbar" }, lead, links);
}

/** @type {(a: { function?: Value, module?: Value }, b: typeof a) => boolean} */
const isSameFunction = (a, b) => a.function === b.function && (!b.module || a.module === b.module);

/**
 * What is to be shown, in order of preference.
 * @param {ListingName[]} functions
 * @param {Site[]} sites  that the state may mean
 * @param {Site[]} ownLines
 * @param {State} state
 * @returns {{ function?: Value, module?: Value }[]}
 */
function candidates(functions, sites, ownLines, state) {
  if (!state.name && !state.function) return [...ownLines, ...functions];
  const isExact = functions.some((entry) => isSameFunction(entry, state));
  return isExact || !sites.length ? [{ ...state, function: state.function ?? state.name }] : sites;
}

/** @param {State} state */
export async function sourceView(state) {
  const [{ functions, notes: warnings }, profile, { loops }] = await Promise.all([
    loadListingNames(),
    loadProfile(),
    loadLoops(),
  ]);
  const metric = profile.metric(state.metric);
  const sites = (state.name ?? state.function) ? findSites(profile, metric, state) : [];
  const allOwnLines = rankOwnLines(profile, metric);
  const wanted = candidates(functions, sites, allOwnLines, state);
  const positionOf = (/** @type {(typeof wanted)[0]} */ place) =>
    functions.findIndex((entry) => isSameFunction(entry, place));
  const found = wanted.find((place) => positionOf(place) >= 0);
  if (!found) return noListing(wanted[0] ?? {});
  const position = positionOf(found);
  const [subject, listing] = [functions[position], await loadListing(position)];

  const toolbar = h(
    "div",
    "toolbar",
    picker(functions, position, profile, metric),
    metricMenu(profile, metric.name),
    h("span", "faint", "Shares of this function's total, over the whole run", basis(metric.basis)),
    h("span", "push"),
    functionButtons(subject, "source"),
  );
  const others = sites.filter((site) => state.name && !isSameFunction(site, subject));
  const ownLoops = loops.filter((loop) =>
    isSameFunction({ ...loop, function: loop.full_name }, subject),
  );
  const isInlined = (/** @type {Site} */ site) => Number(site.inline === state.name);
  const ownLines = allOwnLines
    .filter((site) => isSameFunction(site, subject))
    .sort((a, b) => isInlined(b) - isInlined(a));
  return h(
    "section",
    "card",
    toolbar,
    otherSites(others, metric, state),
    notes(warnings.filter((note) => note.includes(format.place(listing.file)))),
    drawListing(listing, metric, ownLoops, ownLines, state),
  );
}
